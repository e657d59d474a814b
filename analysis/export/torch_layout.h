/* Where the memory of one device lies at the moment of a snapshot.
 *
 * Readers insist that every block lies in a segment, but a recording may hold reserved bytes whose
 * mapping was not seen. Those are swapped for pages under the blocks that have none. */
#ifndef VT_EXPORT_TORCH_LAYOUT_H
#define VT_EXPORT_TORCH_LAYOUT_H

#include "analysis/recording/events.h"

struct vt_torch_layout {
    struct vt_blocks blocks;
    VT_ARRAY(struct vt_segment) ranges; /* by address; pages that touch are one, as in PyTorch */
    struct vt_segment unseen;           /* what was swapped */
    VT_ARRAY(struct vt_segment) placed; /* and what for; empty if nothing was */
};

/* `addresses` has one for each segment id. Deinit the layout also on failure. */
struct vt_error *vt_torch_layout_init(struct vt_torch_layout *layout,
                                      const struct vt_recording *recording,
                                      const int64_t *addresses, int device, int64_t time_ns);
void vt_torch_layout_deinit(struct vt_torch_layout *layout);

#endif
