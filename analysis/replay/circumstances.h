/* Works out the conditions that a recorded run ran under: its settings, its memory fraction and the
 * room on its card. Only trace.c uses it. */
#ifndef VT_REPLAY_CIRCUMSTANCES_H
#define VT_REPLAY_CIRCUMSTANCES_H

#include "analysis/replay/trace.h"

/* Fills the trace's `recorded`, `limit_inferred`, `ties` and `beside_allocator`. */
struct vt_error *vt_circumstances_read(struct vt_trace *trace, const struct vt_recording *recording,
                                       const struct vt_device *device);

/* Whether these conditions alone account for a recorded retry or failure. */
bool vt_circumstances_explain(const struct vt_conditions *conditions,
                              const struct vt_allocator_event *event);

#endif
