#include "plugin/sources/cupti/launches.h"

#include "common/map.h"
#include "plugin/core/detail.h"
#include "plugin/core/queue.h"
#include "plugin/core/seen.h"
#include "plugin/sources/caller.h"
#include "plugin/sources/cupti/activity.h"
#include "plugin/sources/cupti/graphs.h"

#define CACHED_NAMES 512

static atomic_uint unloads;
static __thread struct {
    uint64_t tag, name;
} names[CACHED_NAMES];

void vt_launches_forget_handles(void)
{
    unloads++;
}

static bool is_new(uint64_t key)
{
    if (vt_seen(key))
        return false;
    vt_seen_add(key);
    return true;
}

bool vt_launch_begin(struct vt_launch *launch, CUpti_CallbackId id, const CUpti_CallbackData *data)
{
    launch->target = vt_parameters_read_launch(id, data->functionParams);
    uint64_t code = vt_hash_mix(vt_hash_mix(0, (uintptr_t)launch->target.code), data->contextUid);
    uint64_t tag = vt_hash_mix(code, atomic_load_explicit(&unloads, memory_order_relaxed));
    size_t slot = tag % CACHED_NAMES;
    if (names[slot].tag == tag) {
        launch->name = names[slot].name;
        return false;
    }
    launch->name = vt_name_key(launch->target.is_graph ? "CUDA graph" : data->symbolName);
    if (is_new(vt_hash_mix(launch->name, VT_EV_LAUNCH)))
        vt_detail_saw_something_new();
    /* A launch into a graph loads the code, but takes no local memory until it runs. */
    if (vt_graphs_capturing())
        return is_new(vt_hash_mix(~code, launch->name));
    names[slot].tag = tag;
    names[slot].name = launch->name;
    return is_new(launch->target.is_graph ? tag : vt_hash_mix(code, launch->name));
}

void vt_launch_end(const struct vt_launch *launch, int device, uint32_t correlation)
{
    const struct vt_launch_target *target = &launch->target;
    if (!target->code || vt_graphs_capture_launch(target->stream))
        return;
    bool timed = vt_activity_follow_detail() && !target->is_graph;
    struct vt_launch_event event = {
        .head.type = VT_EV_LAUNCH,
        .name = launch->name,
        .stream = target->stream == CU_STREAM_LEGACY ? 0 : (uintptr_t)target->stream,
        .plan = vt_caller.plan,
        .correlation = timed ? correlation : 0,
        .device = device,
        .for_search = vt_caller.finding,
        .count = target->is_graph ? vt_graphs_kernels((CUgraphExec)target->code) : 1};
    VT_EMIT(&event);
}
