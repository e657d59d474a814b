/* Reads a Python pickle of protocol 2 to 5 that holds only plain data. Opcodes that would import,
 * call or build an object are refused, so nothing in a file is ever executed. */
#ifndef VT_SNAPSHOT_PICKLE_H
#define VT_SNAPSHOT_PICKLE_H

#include "analysis/base/error.h"
#include "analysis/snapshot/limits.h"
#include "analysis/snapshot/value.h"

struct vt_pickle {
    struct vt_arena arena; /* owns all values */
    struct vt_value root;
    int64_t bytes; /* its length, after decompression */
};

/* Closes the descriptor. Deinit the pickle also on failure. Errors speak of the file as "it". */
struct vt_error *vt_pickle_init(struct vt_pickle *pickle, int descriptor,
                                const struct vt_import_limits *limits);
void vt_pickle_deinit(struct vt_pickle *pickle);

#endif
