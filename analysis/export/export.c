#include "analysis/export/export.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/base/draft.h"
#include "analysis/recording/moment.h"

static const struct format {
    const char *name;
    bool binary;
    struct vt_error *(*write)(const struct vt_run *run, const char *moment, FILE *out);
} formats[] = {
    {"perfetto", true, vt_export_perfetto},
    {"snapshot", true, vt_export_snapshot},
    {"folded", false, vt_export_folded},
};

struct job {
    const struct format *format;
    const struct vt_run *run;
    const char *moment, *path;
};

/* Closes the stream, which may be NULL with errno set. */
static struct vt_error *write_stream(const struct job *job, FILE *out)
{
    if (!out)
        return vt_errorf("cannot write %s: %s", job->path, strerror(errno));
    struct vt_error *error =
        job->format->binary && isatty(fileno(out))
            ? vt_errorf("the %s format is binary; send it to a file or a pipe", job->format->name)
            : job->format->write(job->run, job->moment, out);
    bool failed = ferror(out);
    if ((fclose(out) != 0 || failed) && !error)
        error = vt_errorf("cannot write %s: %s", job->path, strerror(errno));
    return error;
}

static bool is_database(const char *path)
{
    static const char magic[] = "SQLite format 3";
    char start[sizeof magic] = "";
    FILE *file = fopen(path, "rbe");
    if (!file)
        return false;
    bool matches = fread(start, sizeof start, 1, file) && memcmp(start, magic, sizeof magic) == 0;
    fclose(file);
    return matches;
}

static struct vt_error *write_path(const struct job *job)
{
    if (strcmp(job->path, "-") == 0)
        return write_stream(job, fdopen(dup(STDOUT_FILENO), "wb"));
    struct stat status;
    if (stat(job->path, &status) == 0 && S_ISREG(status.st_mode) && is_database(job->path))
        return vt_errorf("%s is a database, perhaps a recording; choose another name", job->path);
    /* A pipe, a device or a link to one must stay what it is. */
    if (lstat(job->path, &status) == 0 && !S_ISREG(status.st_mode))
        return write_stream(job, fopen(job->path, "wbe"));
    struct vt_draft draft;
    VT_TRY(vt_draft_begin(&draft, job->path, VT_DRAFT_REPLACE));
    return vt_draft_end(&draft, write_stream(job, fopen(draft.temporary, "wbe")));
}

struct vt_error *vt_export(const struct vt_run *run, const char *format, const char *moment,
                           const char *path)
{
    VT_TRY(vt_moment_check(moment));
    for (size_t i = 0; i < VT_COUNT(formats); i++)
        if (strcmp(format, formats[i].name) == 0)
            return write_path(&(struct job){&formats[i], run, moment, path});
    return vt_errorf("unknown format '%s'; use perfetto, snapshot or folded", format);
}
