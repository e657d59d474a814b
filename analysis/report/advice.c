/* Picks the few things to do that a report ends with; declared in report.h. */
#include <string.h>

#include "analysis/report/report.h"

struct picking {
    const struct vt_advice **picked;
    size_t count;
};

static bool same_advice(const struct vt_advice *a, const struct vt_advice *b)
{
    /* Two findings can lead to the same setting in other words; the command gives that away. */
    if (a->replayed && b->replayed && a->command && b->command)
        return strcmp(a->command, b->command) == 0;
    return strcmp(a->text, b->text) == 0;
}

static void offer(struct picking *picking, const struct vt_finding *finding, size_t rank)
{
    if (rank >= finding->advice.count || picking->count == VT_REPORT_ADVICE)
        return;
    for (size_t i = 0; i < picking->count; i++) {
        if (same_advice(picking->picked[i], &finding->advice.items[rank]))
            return;
    }
    picking->picked[picking->count++] = &finding->advice.items[rank];
}

size_t vt_report_advice(const struct vt_report *report,
                        const struct vt_advice *picked[VT_REPORT_ADVICE])
{
    if (report->entries.count == 0)
        return 0;
    const struct vt_report_entry *focus = &report->entries.items[report->focus];
    const struct vt_finding *verdict = vt_report_entry_verdict(focus);
    struct picking picking = {picked, 0};
    /* A way out of the failure comes before all else; then each warning's best before its next. */
    for (size_t rank = 0; verdict && rank < VT_REPORT_ADVICE; rank++)
        offer(&picking, verdict, rank);
    for (size_t rank = 0; rank < VT_REPORT_ADVICE; rank++) {
        VT_FOR_EACH (finding, &focus->findings.list) {
            if (finding->is_warning)
                offer(&picking, finding, rank);
        }
        VT_FOR_EACH (other, &report->other_warnings)
            offer(&picking, other->finding, rank);
    }
    VT_FOR_EACH (finding, &focus->findings.list)
        offer(&picking, finding, 0);
    return picking.count;
}
