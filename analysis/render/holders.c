/* Who holds the memory: a few rows of each grouping in a report, and all of one in `top`. */
#include "analysis/render/sections.h"

#define ROWS_IN_REPORT 4
#define ROWS_IN_TOP 40

/* Adds the cells for size, share and name. */
static void add_cells(struct vt_table *table, const char *name, int64_t bytes, int64_t total)
{
    vt_table_cell(table, "%s", vt_size(bytes).text);
    vt_table_cell(table, "%.0f%%", total > 0 ? 100.0 * (double)bytes / (double)total : 0);
    vt_table_cell(table, "%s", name);
}

/* With a `label`, each row begins with one more cell. */
static void add_rows(struct vt_table *table, const struct vt_holders *holders, size_t limit,
                     const char *label)
{
    size_t count = holders->rows.count;
    size_t shown = count > limit + 1 ? limit : count;
    int64_t rest = holders->total;
    for (size_t i = 0; i < shown; i++) {
        const struct vt_holder *row = &holders->rows.items[i];
        if (label)
            vt_table_cell(table, "%s", i == 0 ? label : "");
        add_cells(table, row->name, row->bytes, holders->total);
        rest -= row->bytes;
    }
    if (shown == count)
        return;
    VT_AUTO_FREE char *others = vt_format("%s more", vt_number((int64_t)(count - shown)).text);
    if (label)
        vt_table_cell(table, "%s", "");
    add_cells(table, others, rest, holders->total);
}

static bool has_names(const struct vt_holders *holders)
{
    return holders->rows.count > 1 || (holders->rows.count == 1 && holders->rows.items[0].named);
}

void vt_section_holders(FILE *out, const struct vt_holders groupings[VT_BY_COUNT],
                        const char *heading)
{
    static const enum vt_grouping order[] = {VT_BY_ROLE, VT_BY_LINE, VT_BY_MODULE, VT_BY_OP};
    struct vt_table table = {.alignment = "lrrl", .indent = VT_SECTION_INDENT};
    for (size_t i = 0; i < VT_COUNT(order); i++) {
        const struct vt_holders *holders = &groupings[order[i]];
        if (!has_names(holders))
            continue;
        if (table.cells.count == 0)
            vt_table_row(&table, "by", "size", "share", NULL);
        add_rows(&table, holders, order[i] == VT_BY_ROLE ? VT_ROLE_COUNT : ROWS_IN_REPORT,
                 vt_grouping_name(order[i]));
    }
    if (table.cells.count == 0)
        return;
    vt_section_heading(out, "%s", heading);
    vt_table_print(&table, out);
}

void vt_render_top(FILE *out, const struct vt_report *report, const struct vt_report_entry *entry,
                   enum vt_grouping by)
{
    if (!entry) {
        vt_paragraph(out, VT_BOLD, 0, "%s", report->answer);
        return;
    }
    const struct vt_holders *holders = &entry->at.holders[by];
    VT_AUTO_FREE char *when = vt_report_moment_words(report);
    VT_AUTO_FREE char *name = vt_report_entry_name(entry);
    bool is_one_of_many = report->entries.count > 1;
    vt_paragraph(out, VT_BOLD, 0, "%s %s %s%s%s, by %s", vt_size(holders->total).text,
                 by == VT_BY_LIBRARY ? "in the ledger" : "allocated", when,
                 is_one_of_many ? " in the largest process, " : "", is_one_of_many ? name : "",
                 vt_grouping_name(by));
    if (holders->rows.count == 0)
        return;
    struct vt_table table = {.alignment = "rrl", .indent = VT_SECTION_INDENT};
    vt_table_row(&table, "size", "share", vt_grouping_name(by));
    add_rows(&table, holders, ROWS_IN_TOP, NULL);
    vt_table_print(&table, out);
    if (holders->rows.count > ROWS_IN_TOP + 1)
        vt_line(out, VT_DIM, VT_SECTION_INDENT, "--json lists them all.");
    if (!has_names(holders))
        vt_paragraph(out, VT_PLAIN, 0, "This recording holds no %s names; try another --by.",
                     vt_grouping_name(by));
}
