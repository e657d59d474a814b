/* How each request of one run grows with the batch size, learned from a second run. */
#ifndef VT_REPLAY_SCALING_H
#define VT_REPLAY_SCALING_H

#include "analysis/replay/trace.h"

struct vt_growth {
    double slope, curve; /* bytes for each sample, and for each sample squared */
    bool guessed;        /* the second run has no such request, or an unrelated size */
};

struct vt_scaling {
    const struct vt_trace *trace;
    int64_t batch;
    struct vt_growth *growth; /* by request */
    /* Shares of the requests that are not brief. By count, those that the second run makes too: */
    double agreement;
    /* By bytes, those whose size follows no exact rule, as with inputs of varying length: */
    double irregular;
};

/* The batch sizes must differ. The scaling refers to `trace`, but not to `other`. */
void vt_scaling_init(struct vt_scaling *scaling, const struct vt_trace *trace, int64_t batch,
                     const struct vt_trace *other, int64_t other_batch);
void vt_scaling_deinit(struct vt_scaling *scaling);

/* What to make of brief requests whose growth is a guess. */
enum vt_guess { VT_GUESS_GROWS, VT_GUESS_STAYS, VT_GUESS_VANISHES };

/* Fills in a size for each request. */
void vt_scaling_sizes(const struct vt_scaling *scaling, int64_t batch, enum vt_guess guess,
                      int64_t *sizes);

#endif
