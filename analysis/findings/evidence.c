#include "analysis/findings/evidence.h"

/* The end of the last step, or with no steps the moment of the most reserved memory. */
static int64_t steady_moment(const struct vt_device *device)
{
    return device->steps.count ? device->steps.items[device->steps.count - 1].end_ns
                               : device->peak_reserved_ns;
}

struct vt_error *vt_evidence_init(struct vt_evidence *evidence,
                                  const struct vt_recording *recording,
                                  const struct vt_device *device)
{
    *evidence = (struct vt_evidence){.recording = recording, .device = device};
    VT_TRY(vt_shortages_init(&evidence->shortages, recording, device));
    vt_scratch_init(&evidence->scratch, recording, steady_moment(device));
    const struct vt_shortage *fatal = vt_shortages_fatal(&evidence->shortages);
    vt_growth_init(&evidence->growth, device, fatal ? fatal->time_ns : INT64_MAX, fatal != NULL);
    VT_TRY(vt_evidence_read_blocks(evidence));
    return vt_evidence_read_driver(evidence);
}

static void lanes_deinit(struct vt_lanes *lanes)
{
    free(lanes->list.items);
    vt_map_deinit(&lanes->index);
}

void vt_evidence_deinit(struct vt_evidence *evidence)
{
    free(evidence->shortages.list.items);
    vt_scratch_deinit(&evidence->scratch);
    vt_growth_deinit(&evidence->growth);
    lanes_deinit(&evidence->streams);
    lanes_deinit(&evidence->pools);
}
