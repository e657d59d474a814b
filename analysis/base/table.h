/* Tables for the terminal. */
#ifndef VT_BASE_TABLE_H
#define VT_BASE_TABLE_H

#include "analysis/base/text.h"

/* `alignment` has an 'l' or an 'r' for each column; set it and `indent`, and leave the rest zero.
 * Cells fill rows from the left, and the first row is the heading. When the table is too wide, the
 * widest left-aligned columns are narrowed. A cell then runs on to a second line at a space, or, if
 * two lines are not enough, is shortened in the middle. */
struct vt_table {
    const char *alignment;
    int indent;
    bool unlimited_width;
    VT_ARRAY(char *) cells;
};

void vt_table_cell(struct vt_table *table, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Adds one whole row: as many strings as there are columns. */
void vt_table_row(struct vt_table *table, ...);
/* Prints the table and frees its cells. A heading of empty cells is left out. */
void vt_table_print(struct vt_table *table, FILE *out);

#endif
