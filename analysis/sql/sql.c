#include "analysis/sql/sql.h"

#include "analysis/sql/gather.h"
#include "analysis/sql/source.h"
#include "analysis/sql/statement.h"

static struct vt_error *run_in_place(const struct vt_recording *recording, sqlite3_stmt *statement,
                                     enum vt_rows_format format, FILE *out)
{
    VT_TRY(vt_source_lift_work_limit(recording));
    return vt_rows_print(statement, format, out);
}

static struct vt_error *run_gathered(const struct vt_runs *runs, const struct vt_recording *model,
                                     const char *query, enum vt_rows_format format, FILE *out)
{
    VT_CLEANUP(vt_gather_deinit) struct vt_gather gather = {0};
    VT_TRY(vt_gather_init(&gather, model, query));
    VT_TRY(vt_gather_fill(&gather, runs));
    return vt_rows_print(gather.statement, format, out);
}

struct vt_error *vt_sql_run(const struct vt_runs *runs, const char *query,
                            enum vt_rows_format format, FILE *out)
{
    const struct vt_run *first = runs->list.items;
    struct vt_recording *recording = NULL;
    VT_TRY(vt_source_open(first->files.items[0], &recording));
    sqlite3_stmt *statement = NULL;
    /* A query that names the added columns fails here and is gathered too, so that it works for
     * any number of files. A real mistake is reported from there. */
    if (runs->list.count == 1 && first->files.count == 1)
        vt_error_destroy(vt_statement_prepare(recording->db, query, &statement));
    struct vt_error *error = statement ? run_in_place(recording, statement, format, out)
                                       : run_gathered(runs, recording, query, format, out);
    sqlite3_finalize(statement);
    vt_recording_close(recording);
    return error;
}
