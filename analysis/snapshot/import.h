/* Turns a PyTorch memory snapshot into a recording. */
#ifndef VT_SNAPSHOT_IMPORT_H
#define VT_SNAPSHOT_IMPORT_H

#include <sqlite3.h>
#include <stdio.h>

#include "analysis/base/error.h"
#include "analysis/snapshot/limits.h"

struct vt_snapshot;

/* Reads a snapshot and works out its history. Closes the descriptor. Errors speak of the file as
 * "it". Destroy `*snapshot` also on failure. */
struct vt_error *vt_snapshot_create(int descriptor, const struct vt_import_limits *limits,
                                    struct vt_snapshot **snapshot);
void vt_snapshot_destroy(struct vt_snapshot *snapshot);

/* Fills an empty database. `batch_size` may be VT_NULL. */
struct vt_error *vt_snapshot_write(struct vt_snapshot *snapshot, int64_t batch_size, sqlite3 *db);

/* Does both, from a path or "-" for standard input. `output` must not exist, and appears only when
 * it is whole. What was found is printed to `out`. */
struct vt_error *vt_import(const char *path, int64_t batch_size, const char *output, FILE *out);

#endif
