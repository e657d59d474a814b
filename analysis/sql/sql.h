/* Runs one read-only SQL statement over recordings, with this release's own views.
 *
 * One file is queried in place. Over several, each view or table that the statement names holds
 * the rows of them all, behind three more columns: run, recording and batch_size. */
#ifndef VT_SQL_SQL_H
#define VT_SQL_SQL_H

#include "analysis/recording/run.h"
#include "analysis/sql/rows.h"

struct vt_error *vt_sql_run(const struct vt_runs *runs, const char *query,
                            enum vt_rows_format format, FILE *out);

#endif
