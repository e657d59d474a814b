#include "plugin/store/nodes.h"

#include "common/size.h"

#define MAX_LEARNED 95000
#define MAX_RUN 1024 /* nodes between two allocations */

void vt_nodes_deinit(struct vt_nodes *nodes)
{
    vt_map_deinit(&nodes->learned);
}

static void set(struct vt_nodes *nodes, int64_t sequence, uint32_t place)
{
    nodes->recent[sequence % VT_NODES_KEPT].sequence_above = sequence / VT_NODES_KEPT + 1;
    nodes->recent[sequence % VT_NODES_KEPT].place = place;
}

static uint32_t get(const struct vt_nodes *nodes, int64_t sequence)
{
    bool kept = nodes->recent[sequence % VT_NODES_KEPT].sequence_above ==
                (uint32_t)(sequence / VT_NODES_KEPT + 1);
    return kept ? nodes->recent[sequence % VT_NODES_KEPT].place : 0;
}

static uint64_t distance_key(const struct vt_nodes *nodes, int64_t sequence)
{
    return (uint64_t)nodes->anchor_place << 32 | (uint32_t)(sequence - nodes->anchor_sequence);
}

static uint32_t recall(const struct vt_nodes *nodes, int64_t sequence)
{
    return get(nodes, sequence) ?: vt_map_get(&nodes->learned, distance_key(nodes, sequence), 0);
}

void vt_nodes_on_operator(struct vt_nodes *nodes, uint32_t place, int64_t first, int64_t end)
{
    for (int64_t sequence = vt_max(first, end - MAX_RUN); sequence < end; sequence++) {
        set(nodes, sequence, place);
        if (sequence >= nodes->anchor_sequence && nodes->learned.count < MAX_LEARNED)
            vt_map_put(&nodes->learned, distance_key(nodes, sequence), place);
    }
}

bool vt_nodes_on_allocation(struct vt_nodes *nodes, uint32_t place, int64_t sequence)
{
    if (sequence < 0)
        return false;
    int64_t first = vt_max(nodes->anchor_sequence, sequence - MAX_RUN);
    for (int64_t made = first; made < sequence; made++)
        set(nodes, made, recall(nodes, made) ?: place);
    /* The latest node may be that of a view, after which this operator went untracked. */
    if (sequence > nodes->anchor_sequence)
        nodes->anchor_tracked = get(nodes, sequence - 1) == place;
    else
        nodes->anchor_tracked &= place == nodes->anchor_place;
    nodes->anchor_sequence = sequence;
    nodes->anchor_place = place;
    return nodes->anchor_tracked;
}

uint32_t vt_nodes_place(struct vt_nodes *nodes, int64_t sequence)
{
    uint32_t place = sequence < 0 ? 0 : recall(nodes, sequence);
    if (place)
        nodes->latest_place = place;
    return nodes->latest_place;
}
