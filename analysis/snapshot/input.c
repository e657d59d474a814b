#include "analysis/snapshot/input.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "analysis/base/text.h"
#include "analysis/snapshot/opcodes.h"

#define MAGIC(text) text, sizeof(text) - 1
#define UNPACK(format, tool)                                                                       \
    "it is compressed with " format ", and only gzip is read; unpack it: " tool                    \
    " -dc FILE | vramtrace import - -o FILE.db"
#define SAVED_TENSORS                                                                              \
    ", as torch.save writes; a snapshot comes from torch.cuda.memory._dump_snapshot"

static const struct {
    const char *magic;
    size_t length;
    const char *verdict;
} foreign_formats[] = {
    {MAGIC("\xfd\x37zXZ"), UNPACK("xz", "xz")},
    {MAGIC("BZh"), UNPACK("bzip2", "bzip2")},
    {MAGIC("\x28\xb5\x2f\xfd"), UNPACK("zstd", "zstd")},
    {MAGIC("\x04\x22\x4d\x18"), UNPACK("lz4", "lz4")},
    {MAGIC("\x1f\x8b"), "it is gzipped twice; unpack it once"},
    {MAGIC("PK\x03\x04"), "it is a zip archive" SAVED_TENSORS},
    {MAGIC("\x80\x02\x8a\x0a\x6c\xfc\x9c\x46"), "it is an old-style checkpoint" SAVED_TENSORS},
    {MAGIC("SQLite format 3"), "it is an SQLite file; a recording needs no import"},
    {MAGIC("version https://git-lfs"), "it is a Git LFS pointer; fetch the file with git lfs pull"},
    {MAGIC("<"), "it is HTML or XML, not a snapshot pickle"},
    {MAGIC("{"), "it is JSON, not a snapshot pickle"},
    {MAGIC("["), "it is JSON, not a snapshot pickle"},
    {MAGIC("(dp0"), "it is a pickle of protocol 0, and only protocols 2 to 5 are read"},
    {MAGIC("}q"), "it is a pickle of protocol 1, and only protocols 2 to 5 are read"},
};

/* Keeps the unread bytes and reads until the window is full or the file ends. */
static struct vt_error *slide(struct vt_input *input)
{
    size_t kept = input->end - input->next;
    memmove(input->window, input->next, kept);
    int got = gzread(input->file, input->window + kept, sizeof input->window - kept);
    int status = Z_OK;
    gzerror(input->file, &status);
    if (status == Z_ERRNO)
        return vt_errorf("%s", strerror(errno));
    if (status == Z_BUF_ERROR)
        return vt_errorf("it is truncated: the gzip stream ends early");
    if (got < 0 || status != Z_OK)
        return vt_errorf("its gzip stream is corrupt");
    input->next = input->window;
    input->end = input->window + kept + got;
    input->filled += got;
    if (input->filled > input->max_bytes)
        return vt_errorf("it is larger than the limit of %s", vt_size(input->max_bytes).text);
    return NULL;
}

static struct vt_error *identify(const unsigned char *start, size_t length)
{
    if (!length)
        return vt_errorf("it is empty");
    for (size_t i = 0; i < VT_COUNT(foreign_formats); i++)
        if (length >= foreign_formats[i].length &&
            memcmp(start, foreign_formats[i].magic, foreign_formats[i].length) == 0)
            return vt_errorf("%s", foreign_formats[i].verdict);
    if (start[0] != VT_OP_PROTO)
        return vt_errorf("it is not a pickle; save one with torch.cuda.memory._dump_snapshot");
    return NULL;
}

struct vt_error *vt_input_create(int descriptor, int64_t max_bytes, struct vt_input **input)
{
    struct vt_input *made = *input = vt_alloc(1, sizeof *made);
    made->next = made->end = made->window;
    made->max_bytes = max_bytes;
    made->file = gzdopen(descriptor, "rb");
    if (!made->file) {
        close(descriptor);
        return vt_errorf("out of host memory");
    }
    VT_TRY(slide(made));
    return identify(made->next, made->end - made->next);
}

void vt_input_destroy(struct vt_input *input)
{
    if (input && input->file)
        gzclose(input->file);
    free(input);
}

struct vt_error *vt_input_refill(struct vt_input *input, size_t length)
{
    VT_TRY(slide(input));
    if ((size_t)(input->end - input->next) < length)
        return vt_errorf("it is truncated: the pickle ends early, after %" PRId64 " bytes",
                         input->filled);
    return NULL;
}

struct vt_error *vt_input_finish(struct vt_input *input)
{
    while (!gzdirect(input->file) && !gzeof(input->file)) {
        input->next = input->end;
        VT_TRY(slide(input));
    }
    return NULL;
}
