/* Finds where in the forward pass each backward node was made, by autograd's sequence numbers.
 *
 * While operators are watched, each says which nodes it made. At other times only allocations show
 * the number. An allocation's own operator made the latest node; nodes of operators that allocate
 * nothing are recalled by their distance from the allocation before them. */
#ifndef VT_STORE_NODES_H
#define VT_STORE_NODES_H

#include "common/map.h"

#define VT_NODES_KEPT 131072

struct vt_nodes {
    struct {
        uint32_t sequence_above, place; /* the bits of the number that the index lacks, plus 1 */
    } recent[VT_NODES_KEPT];
    struct vt_map learned; /* anchor's place and distance -> place */
    int64_t anchor_sequence;
    uint32_t anchor_place;
    bool anchor_tracked;
    uint32_t latest_place; /* stands in for nodes that have no number */
};

void vt_nodes_deinit(struct vt_nodes *nodes);
/* An operator at this place made the nodes from `first` up to, but not including, `end`. */
void vt_nodes_on_operator(struct vt_nodes *nodes, uint32_t place, int64_t first, int64_t end);
/* An allocation outside the backward pass. Returns whether autograd tracked its operator. */
bool vt_nodes_on_allocation(struct vt_nodes *nodes, uint32_t place, int64_t sequence);
uint32_t vt_nodes_place(struct vt_nodes *nodes, int64_t sequence);

#endif
