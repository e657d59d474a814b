/* Prints the rows of an SQLite statement as they come. */
#ifndef VT_SQL_ROWS_H
#define VT_SQL_ROWS_H

#include <sqlite3.h>
#include <stdio.h>

#include "analysis/base/error.h"

enum vt_rows_format { VT_ROWS_TABLE, VT_ROWS_CSV, VT_ROWS_JSON };

struct vt_error *vt_rows_print(sqlite3_stmt *statement, enum vt_rows_format format, FILE *out);

#endif
