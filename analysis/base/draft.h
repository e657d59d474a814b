/* An output file that appears under its name only when it is whole. It is written beside its place
 * under a hidden name, which an error or a signal to stop removes. One draft at a time.
 * A device, a pipe or a link is written through instead. */
#ifndef VT_BASE_DRAFT_H
#define VT_BASE_DRAFT_H

#include "analysis/base/error.h"

enum vt_draft_mode {
    VT_DRAFT_NEW,     /* fail if the path exists */
    VT_DRAFT_REPLACE, /* take the place of what is there, unless that is a recording */
};

struct vt_draft {
    const char *path;
    char *temporary; /* an empty file for the caller to open, fill and close */
    enum vt_draft_mode mode;
};

struct vt_error *vt_draft_begin(struct vt_draft *draft, const char *path, enum vt_draft_mode mode);
/* Publishes the file if `error` is NULL, and else discards it and returns that error. */
struct vt_error *vt_draft_end(struct vt_draft *draft, struct vt_error *error);

#endif
