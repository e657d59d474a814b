#include "analysis/sql/source.h"

#include <string.h>

#include "analysis/base/spelling.h"
#include "analysis/recording/query.h"

#define CREATE_VIEW "CREATE VIEW"

static char *temporary_views(void)
{
    char *sql = NULL;
    const char *rest = vt_schema_views;
    for (const char *found; (found = strstr(rest, CREATE_VIEW)); rest = found + strlen(CREATE_VIEW))
        vt_append(&sql, "%.*sCREATE TEMP VIEW", (int)(found - rest), rest);
    vt_append(&sql, "%s", rest);
    return sql;
}

struct vt_error *vt_source_open(const char *path, struct vt_recording **recording)
{
    VT_TRY(vt_recording_open(path, recording));
    VT_AUTO_FREE char *views = temporary_views();
    if (sqlite3_exec((*recording)->db, views, NULL, NULL, NULL) == SQLITE_OK)
        return NULL;
    struct vt_error *error = vt_file_error((*recording)->file);
    vt_recording_close(*recording);
    *recording = NULL;
    return error;
}

static struct vt_error *scan_table(const struct vt_recording *recording, const char *table)
{
    char *sql = sqlite3_mprintf("SELECT sum(1) FROM main.\"%w\" NOT INDEXED", table);
    struct vt_query query;
    vt_query_begin(&query, recording, sql);
    sqlite3_free(sql);
    vt_query_next(&query);
    return vt_query_end(&query);
}

struct vt_error *vt_source_lift_work_limit(const struct vt_recording *recording)
{
    struct vt_query tables;
    vt_query_begin(&tables, recording,
                   "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0");
    while (vt_query_next(&tables))
        tables.error = scan_table(recording, vt_query_text(&tables, 0));
    VT_TRY(vt_query_end(&tables));
    sqlite3_progress_handler(recording->db, 0, NULL, NULL);
    return NULL;
}

void vt_source_suggest_view(const struct vt_recording *recording, const char *name,
                            struct vt_error *error)
{
    VT_ARRAY(char *) views = {0};
    struct vt_spelling spelling = {.typed = name};
    struct vt_query query;
    vt_query_begin(&query, recording, "SELECT name FROM sqlite_temp_master ORDER BY name");
    while (vt_query_next(&query))
        vt_spelling_offer(&spelling, *VT_PUSH(&views) = vt_strdup(vt_query_text(&query, 0)));
    vt_error_destroy(vt_query_end(&query));
    if (spelling.best)
        vt_append(&error->message, ". Did you mean %s?", spelling.best);
    VT_FOR_EACH (view, &views) {
        vt_append(&error->message, "%s%s", view == views.items ? "\nThe views are " : ", ", *view);
        free(*view);
    }
    free(views.items);
}
