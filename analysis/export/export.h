/* Writes a run in the formats of other viewers. Memory use does not grow with the history. */
#ifndef VT_EXPORT_EXPORT_H
#define VT_EXPORT_EXPORT_H

#include <stdio.h>

#include "analysis/recording/run.h"

/* `format` is "perfetto", "snapshot" or "folded". `moment` may be NULL for the format's default.
 * `path` may be "-" for standard output; an existing file is replaced only if it is an export too.
 * Remarks on what the file lacks go to stderr. */
struct vt_error *vt_export(const struct vt_run *run, const char *format, const char *moment,
                           const char *path);

/* The formats. The caller checks the stream for write errors. */
struct vt_error *vt_export_perfetto(const struct vt_run *run, const char *moment, FILE *out);
struct vt_error *vt_export_snapshot(const struct vt_run *run, const char *moment, FILE *out);
struct vt_error *vt_export_folded(const struct vt_run *run, const char *moment, FILE *out);

/* Whether a file with this start, which has a NUL after it, was written by the functions above. */
bool vt_export_snapshot_is_ours(const char *start, size_t length);
bool vt_export_folded_is_ours(const char *start, size_t length);

#endif
