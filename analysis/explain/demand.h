/* What a run asked of the allocator once it had started up, whatever the cache made of that. */
#ifndef VT_EXPLAIN_DEMAND_H
#define VT_EXPLAIN_DEMAND_H

#include "analysis/recording/recording.h"

struct vt_demand {
    int64_t peak; /* allocated in the last whole step; VT_NULL if that was still start-up */
    /* Sums of the sizes requested in that step. Runs that agree on `tensors` did the same work. */
    uint64_t tensors, workspaces;
    bool used_cudnn, searched; /* in the whole run; inferred for a snapshot */
};

struct vt_error *vt_demand_read(struct vt_demand *demand, const struct vt_recording *recording,
                                const struct vt_device *device);

#endif
