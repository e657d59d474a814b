/* A recording opened for SQL. This release's views hide the file's own, which are never run. */
#ifndef VT_SQL_SOURCE_H
#define VT_SQL_SOURCE_H

#include "analysis/recording/recording.h"

/* Close it with vt_recording_close. */
struct vt_error *vt_source_open(const char *path, struct vt_recording **recording);
/* Proves that the tables that the query reads are whole, then lets it take as long as it needs.
 * The query must be known to be harmless: compiling a PRAGMA can run it. */
struct vt_error *vt_source_lift_work_limit(const struct vt_recording *recording, const char *query);
/* Adds to the error the views that there are, and the one that `name` may stand for. */
void vt_source_suggest_view(const struct vt_recording *recording, const char *name,
                            struct vt_error *error);

#endif
