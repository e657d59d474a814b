/* Copies views and tables from any number of recordings into one scratch database.
 *
 * SQLite can attach only ten files, and a copy also gets automatic indexes for joins. Only what the
 * query names is copied, and only one recording is open at a time. */
#ifndef VT_SQL_GATHER_H
#define VT_SQL_GATHER_H

#include "analysis/recording/run.h"

struct vt_gathered_table {
    char *name;
    char *columns;     /* "run, recording, batch_size, ..." */
    char *select;      /* reads one recording's rows */
    int added_columns; /* 2 if it has its own batch_size, else 3 */
    sqlite3_stmt *insert;
};

struct vt_gather {
    const char *query;
    sqlite3 *db; /* spills to a temporary file when it grows */
    sqlite3_stmt *statement;
    VT_ARRAY(struct vt_gathered_table) tables;
};

/* Compiles the query over empty tables shaped like those of `model`, which comes from
 * vt_source_open. Call vt_gather_deinit even after a failure. */
struct vt_error *vt_gather_init(struct vt_gather *gather, const struct vt_recording *model,
                                const char *query);
void vt_gather_deinit(struct vt_gather *gather);

struct vt_error *vt_gather_fill(struct vt_gather *gather, const struct vt_runs *runs);

#endif
