#include "analysis/sql/sql.h"

#include "analysis/sql/gather.h"
#include "analysis/sql/source.h"
#include "analysis/sql/statement.h"

static struct vt_error *run_in_place(const struct vt_recording *recording, const char *query,
                                     enum vt_rows_format format, FILE *out)
{
    VT_TRY(vt_source_lift_work_limit(recording, query));
    sqlite3_stmt *statement = NULL;
    VT_TRY(vt_statement_prepare(recording->db, query, &statement));
    struct vt_error *error = vt_rows_print(statement, format, out);
    sqlite3_finalize(statement);
    return error;
}

/* Fails only for a statement that would write. */
static struct vt_error *try_in_place(const struct vt_recording *recording, const char *query,
                                     bool *compiles)
{
    sqlite3_stmt *statement = NULL;
    struct vt_error *error = vt_statement_prepare(recording->db, query, &statement);
    *compiles = !error;
    if (error && sqlite3_errcode(recording->db) == SQLITE_AUTH)
        return error;
    vt_error_destroy(error);
    sqlite3_finalize(statement);
    return NULL;
}

static struct vt_error *run_query(const struct vt_runs *runs, const struct vt_recording *first,
                                  const char *query, enum vt_rows_format format, FILE *out)
{
    /* A query that names the added columns does not compile in place and is gathered too, so that
     * it works for any number of files. A real mistake is reported from there. */
    bool compiles = false;
    VT_TRY(try_in_place(first, query, &compiles));
    if (compiles && runs->list.count == 1 && runs->list.items[0].files.count == 1)
        return run_in_place(first, query, format, out);
    VT_CLEANUP(vt_gather_deinit) struct vt_gather gather = {0};
    VT_TRY(vt_gather_init(&gather, first, query));
    /* A question about the schema names no table, and only a recording can answer it. */
    if (compiles && gather.tables.count == 0)
        return run_in_place(first, query, format, out);
    VT_TRY(vt_gather_fill(&gather, runs));
    return vt_rows_print(gather.statement, format, out);
}

struct vt_error *vt_sql_run(const struct vt_runs *runs, const char *query,
                            enum vt_rows_format format, FILE *out)
{
    struct vt_recording *first = NULL;
    VT_TRY(vt_source_open(runs->list.items[0].files.items[0], &first));
    struct vt_error *error = run_query(runs, first, query, format, out);
    vt_recording_close(first);
    return error;
}
