/* Tells the user what an import found, and what the snapshot could not say. */
#include "analysis/base/text.h"
#include "analysis/snapshot/snapshot.h"

static void print_device(const struct vt_history *history, FILE *out)
{
    const struct vt_device *device = &history->totals;
    if (!device->allocations && !history->events.count) {
        vt_paragraph(out, VT_PLAIN, 0,
                     "GPU %d: %s allocated and %s reserved, with no history. To record one, call "
                     "torch.cuda.memory._record_memory_history() before the work.",
                     device->id, vt_size(device->peak_allocated).text,
                     vt_size(device->peak_reserved).text);
        return;
    }
    vt_paragraph(out, VT_PLAIN, 0, "GPU %d: %s allocation%s; peak %s allocated and %s reserved.",
                 device->id, vt_number(device->allocations).text,
                 device->allocations == 1 ? "" : "s", vt_size(device->peak_allocated).text,
                 vt_size(device->peak_reserved).text);
    int64_t older = 0;
    VT_FOR_EACH (segment, &history->segments)
        older += segment->row.start_ns ? 0 : segment->row.bytes;
    if (older)
        vt_paragraph(out, VT_PLAIN, 2,
                     "The history begins in mid-run, with %s reserved. Earlier peaks are unknown.",
                     vt_size(older).text);
}

void vt_snapshot_print_summary(const struct vt_snapshot *snapshot, FILE *out)
{
    VT_FOR_EACH (history, &snapshot->devices)
        if (vt_history_is_used(history))
            print_device(history, out);
    if (snapshot->contradictions)
        vt_paragraph(out, VT_WARNING, 0,
                     "The history lacks at least %s of its events, so totals may be too high.",
                     vt_number(snapshot->contradictions).text);
}
