#include "analysis/findings/scene.h"

#include <inttypes.h>

#include "analysis/findings/compose.h"
#include "analysis/replay/rules.h"
#include "analysis/replay/window.h"
#include "common/frames.h"

/* The cap that the script had set by then, or VT_NULL. */
static int64_t stated_limit(const struct vt_recording *recording, const struct vt_device *device,
                            int64_t time_ns)
{
    int64_t limit = VT_NULL;
    bool any = false;
    VT_FOR_EACH (event, &recording->allocator_events) {
        if (event->kind == VT_ALLOCATOR_LIMIT && vt_event_concerns(event, device->id)) {
            any = true;
            limit = event->time_ns <= time_ns ? event->bytes : limit;
        }
    }
    return any ? limit : device->limit_bytes;
}

static bool is_in_a_model(const struct vt_recording *recording, uint32_t site_id)
{
    const struct vt_site *site = &recording->sites.items[site_id];
    for (uint32_t id = site->stack_id; id; id = recording->stacks.items[id].parent_id) {
        const struct vt_frame *frame =
            &recording->frames.items[recording->stacks.items[id].frame_id];
        if (vt_frame_hints(frame->file, frame->function) & VT_HINT_MODULE_CALL)
            return true;
    }
    return site->module_id != 0;
}

static struct vt_squeeze squeeze_of_allocator(const struct vt_scene *scene,
                                              struct vt_adviser *adviser)
{
    const struct vt_allocator_event *event = scene->shortage->event;
    const struct vt_device *device = adviser->device;
    const struct vt_conditions *recorded = vt_adviser_conditions(adviser);
    struct vt_squeeze squeeze = {
        .request = vt_max(event->bytes, 0),
        .segment = vt_rule_segment_size(&recorded->settings, vt_max(event->bytes, 0)),
        .allocated = vt_max(event->allocated, 0),
        .reserved = vt_max(event->reserved, 0),
        .limit = stated_limit(adviser->recording, device, event->time_ns),
        .lowest_limit = VT_NULL,
        .free = event->device_free,
        .others = scene->card.others,
        .needs_gradient =
            event->phase == VT_PHASE_FORWARD && is_in_a_model(adviser->recording, event->site_id),
    };
    if (device->limit_bytes == VT_NULL && squeeze.limit == VT_NULL) {
        squeeze.limit = recorded->limit;
        if (recorded->settings.memory_fraction >= 1 || device->total_bytes == VT_NULL)
            squeeze.lowest_limit = vt_max(device->peak_reserved, 0);
    }
    return squeeze;
}

/* To a driver call, PyTorch's cache and the idle part of a pool are alike: reserved, not in use. */
static struct vt_squeeze squeeze_of_driver(const struct vt_scene *scene)
{
    const struct vt_ledger *ledger = &scene->ledger;
    int64_t held = ledger->process != VT_NULL ? ledger->process : ledger->tracked;
    int64_t idle = ledger->totals[VT_CATEGORY_CACHE] + ledger->totals[VT_CATEGORY_POOL];
    int64_t in_use = vt_max(scene->state.allocated, 0);
    VT_FOR_EACH (group, &scene->state.allocations) {
        idle -= group->kind == VT_ALLOCATION_POOL ? group->bytes : 0;
        in_use += group->kind == VT_ALLOCATION_POOL ? group->bytes : group->charged;
    }
    int64_t total = scene->state.device->total_bytes;
    if (total == VT_NULL && scene->card.total != VT_NULL)
        total = scene->card.total - vt_max(scene->card.reserved, 0);
    return (struct vt_squeeze){
        .request = vt_max(scene->shortage->bytes, 0),
        .segment = vt_max(scene->shortage->bytes, 0),
        .allocated = in_use,
        .reserved = in_use + vt_max(idle, 0),
        .limit = VT_NULL,
        .lowest_limit = VT_NULL,
        .free =
            total == VT_NULL ? VT_NULL : vt_max(total - held - vt_max(scene->card.others, 0), 0),
        .others = scene->card.others,
    };
}

struct vt_error *vt_scene_init(struct vt_scene *scene, struct vt_adviser *adviser,
                               const struct vt_shortage *shortage, bool in_full)
{
    *scene = (struct vt_scene){.shortage = shortage};
    VT_TRY(vt_card_init(&scene->card, adviser->recording, adviser->device->id, shortage->time_ns));
    if (in_full || !shortage->event) {
        VT_TRY(
            vt_state_init(&scene->state, adviser->recording, adviser->device, shortage->time_ns));
        VT_TRY(vt_ledger_init(&scene->ledger, &scene->state));
        VT_FOR_EACH (block, &scene->state.blocks.list)
            scene->by_role[block->role] +=
                vt_block_live_at(block, shortage->time_ns) * block->bytes;
    }
    scene->squeeze =
        shortage->event ? squeeze_of_allocator(scene, adviser) : squeeze_of_driver(scene);
    scene->verdict = vt_oom_judge(&scene->squeeze);
    return NULL;
}

void vt_scene_deinit(struct vt_scene *scene)
{
    vt_ledger_deinit(&scene->ledger);
    vt_state_deinit(&scene->state);
    vt_card_deinit(&scene->card);
}

static const struct vt_block *list_cache(const struct vt_scene *scene, struct vt_shares *rows)
{
    const struct vt_allocator_event *event = scene->shortage->event;
    VT_CLEANUP(vt_cache_deinit) struct vt_cache cache;
    vt_cache_init(&cache, &scene->state,
                  event ? event->stream_id : vt_state_main_stream(&scene->state));
    const struct vt_block *pin = vt_shares_add_pins(rows, &scene->state, &cache);
    vt_shares_add(rows, cache.parts[VT_CACHE_OTHER_STREAMS], "cache kept for other streams");
    vt_shares_add(rows, cache.parts[VT_CACHE_GRAPH_POOLS], "cache kept for graph pools");
    vt_shares_add(rows, cache.parts[VT_CACHE_PENDING], "freed blocks that wait on record_stream");
    vt_shares_add(rows, cache.parts[VT_CACHE_FREE_SEGMENTS] + cache.parts[VT_CACHE_UNMAPPED],
                  "other cache");
    return pin;
}

static void list_rest_of_card(const struct vt_scene *scene, struct vt_shares *rows)
{
    int64_t rest = scene->ledger.process != VT_NULL ? scene->ledger.process : scene->ledger.tracked;
    VT_FOR_EACH (row, &rows->rows)
        rest -= row->bytes;
    vt_shares_add(rows, vt_max(rest, 0), "context, code, libraries and the rest of this process");

    size_t first = rows->rows.count;
    int64_t unnamed = vt_max(scene->card.others, 0);
    VT_FOR_EACH (process, &scene->card.processes) {
        vt_shares_add(rows, process->bytes, "%s (pid %" PRId64 ")",
                      process->name ? process->name : "another process", process->pid);
        unnamed -= vt_max(process->bytes, 0);
    }
    vt_shares_shorten(rows, first, "other processes");
    vt_shares_add(rows, vt_max(unnamed, 0), "other processes");
    vt_shares_add(rows, scene->card.reserved, "the driver's reserve");
    vt_shares_add(rows, scene->squeeze.free, "free on the card");
}

const struct vt_block *vt_scene_list_holders(const struct vt_scene *scene, struct vt_shares *rows)
{
    VT_CLEANUP(vt_holders_deinit) struct vt_holders by_line;
    vt_holders_init(&by_line, &scene->state, VT_BY_LINE);
    VT_FOR_EACH (holder, &by_line.rows)
        vt_shares_add(rows, holder->bytes, "in use, from %s",
                      holder->named ? holder->name : "no recorded line");
    vt_shares_shorten(rows, 0, "in use, from other lines");
    const struct vt_block *pin = scene->state.reserved != VT_NULL ? list_cache(scene, rows) : NULL;
    if (!scene->verdict.by_limit)
        list_rest_of_card(scene, rows);
    else if (scene->squeeze.lowest_limit == VT_NULL)
        vt_shares_add(rows, vt_max(scene->squeeze.limit - scene->squeeze.reserved, 0),
                      "left under the memory fraction");
    return pin;
}
