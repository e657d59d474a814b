/* Compiles the user's SQL under the rule that it may only read. */
#ifndef VT_SQL_STATEMENT_H
#define VT_SQL_STATEMENT_H

#include <sqlite3.h>

#include "analysis/base/error.h"

/* After a failure in the SQL itself, sqlite3_errmsg still has SQLite's own words. */
struct vt_error *vt_statement_prepare(sqlite3 *db, const char *query, sqlite3_stmt **statement);

#endif
