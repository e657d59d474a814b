/* What was live on one device at one moment. The ledger, the cache split and the holders are all
 * worked out from it. Reading one scans the block table, so keep it rather than read it twice. */
#ifndef VT_STATE_STATE_H
#define VT_STATE_STATE_H

#include "analysis/recording/events.h"

enum vt_allocation_kind {
    VT_ALLOCATION_DEVICE, /* plain, pitched, virtual, array or graph */
    VT_ALLOCATION_POOL,   /* carved from a stream-ordered pool */
    VT_ALLOCATION_MANAGED,
    VT_ALLOCATION_IMPORT,
    VT_ALLOCATION_HOST,
};

/* Live driver allocations that agree in all but size and time, summed. */
struct vt_allocation_group {
    enum vt_allocation_kind kind;
    uint32_t account_id, stack_id, site_id;
    int64_t count, bytes, charged;
};

struct vt_state {
    const struct vt_recording *recording; /* borrowed, like the device */
    const struct vt_device *device;
    int64_t time_ns;
    int64_t allocated, reserved; /* PyTorch's counters; VT_NULL without the blocks layer */
    struct vt_blocks blocks;     /* live or waiting for other streams, by address */
    VT_ARRAY(struct vt_allocation_group) allocations; /* with those behind segments left out */
};

/* Call vt_state_deinit even after a failure. The same holds for every _init in this folder. */
struct vt_error *vt_state_init(struct vt_state *state, const struct vt_recording *recording,
                               const struct vt_device *device, int64_t time_ns);
void vt_state_deinit(struct vt_state *state);

static inline bool vt_segment_live_at(const struct vt_segment *segment, int64_t time_ns)
{
    return segment->start_ns <= time_ns &&
           (segment->end_ns == VT_NULL || time_ns < segment->end_ns);
}

#endif
