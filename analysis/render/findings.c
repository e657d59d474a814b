/* Findings, the times that memory ran out, and what to do. */
#include "analysis/render/sections.h"

#define FAILURES_SHOWN 6
#define TEXT_INDENT (2 * VT_SECTION_INDENT)

void vt_section_shares(FILE *out, const struct vt_shares *shares, int indent)
{
    if (shares->rows.count == 0)
        return;
    struct vt_table table = {.alignment = "rl", .indent = indent};
    vt_table_row(&table, "MiB", NULL);
    VT_FOR_EACH (share, &shares->rows)
        vt_table_row(&table, vt_mib(share->bytes).text, share->label);
    vt_table_print(&table, out);
}

void vt_section_failures(FILE *out, const struct vt_report_entry *entry)
{
    size_t count = entry->findings.failures.count;
    if (count == 0)
        return;
    size_t first = count > FAILURES_SHOWN ? count - FAILURES_SHOWN : 0;
    vt_section_heading(out, "Requests that did not fit at once%s",
                       first ? " (the latest; --json lists them all)" : "");
    struct vt_table table = {.alignment = "rrrrll", .indent = VT_SECTION_INDENT};
    vt_table_row(&table, "step", "times", "MiB", "missing", "outcome", "where");
    for (size_t i = first; i < count; i++) {
        const struct vt_failure *failure = &entry->findings.failures.items[i];
        vt_table_row(&table, failure->step == VT_NULL ? NULL : vt_number(failure->step).text,
                     vt_number(failure->count).text, vt_mib(failure->requested).text,
                     failure->missing == VT_NULL ? NULL : vt_mib(failure->missing).text,
                     failure->outcome, failure->site);
    }
    vt_table_print(&table, out);
}

static void print_title(FILE *out, const struct vt_finding *finding)
{
    vt_line(out, finding->is_warning ? VT_WARNING : VT_DIM, VT_SECTION_INDENT, "%s: %s, %s",
            finding->is_warning ? "warning" : "note", finding->kind, vt_size(finding->bytes).text);
}

static void print_other_warning(FILE *out, const struct vt_other_warning *other)
{
    VT_AUTO_FREE char *name = vt_report_entry_name(other->entry);
    if (other->count == 1)
        vt_paragraph(out, VT_WARNING, VT_SECTION_INDENT, "warning: %s, %s in %s",
                     other->finding->kind, vt_size(other->bytes).text, name);
    else
        vt_paragraph(out, VT_WARNING, VT_SECTION_INDENT,
                     "warning: %s, %s in %s other places, such as %s", other->finding->kind,
                     vt_size(other->bytes).text, vt_number(other->count).text, name);
    vt_paragraph(out, VT_PLAIN, TEXT_INDENT, "%s", other->finding->text);
}

void vt_section_findings(FILE *out, const struct vt_report *report)
{
    const struct vt_report_entry *entry = &report->entries.items[report->focus];
    vt_section_heading(out, "Findings");
    if (entry->findings.list.count == 0 && report->other_warnings.count == 0)
        vt_line(out, VT_GOOD, VT_SECTION_INDENT, "None: nothing here is worth acting on.");
    VT_FOR_EACH (finding, &entry->findings.list) {
        print_title(out, finding);
        vt_paragraph(out, VT_PLAIN, TEXT_INDENT, "%s", finding->text);
        if (finding->is_warning && finding != vt_report_entry_verdict(entry))
            vt_section_shares(out, &finding->evidence, TEXT_INDENT);
    }
    VT_FOR_EACH (other, &report->other_warnings)
        print_other_warning(out, other);
}

void vt_section_advice_item(FILE *out, size_t index, const struct vt_advice *advice)
{
    if (index == 0)
        vt_section_heading(out, "What to do");
    vt_paragraph(out, VT_PLAIN, VT_SECTION_INDENT, "%zu. %s", index + 1, advice->text);
    if (advice->command) {
        vt_line(out, VT_DIM, TEXT_INDENT, "Prove it:");
        vt_line(out, VT_GOOD, TEXT_INDENT, "%s", advice->command);
    }
}

void vt_section_advice(FILE *out, const struct vt_report *report)
{
    const struct vt_advice *picked[VT_REPORT_ADVICE];
    size_t count = vt_report_advice(report, picked);
    for (size_t i = 0; i < count; i++)
        vt_section_advice_item(out, i, picked[i]);
}
