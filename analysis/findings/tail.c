#include "analysis/findings/tail.h"

void vt_tail_init(struct vt_tail *tail, const struct vt_device *device)
{
    const struct vt_step *last =
        device->steps.count ? &device->steps.items[device->steps.count - 1] : NULL;
    bool trained = last && !vt_step_ended_by(last, VT_STEP_REPETITION);
    *tail = (struct vt_tail){.start_ns = trained ? last->end_ns : INT64_MAX,
                             .turns = {.id = device->id}};
}

void vt_tail_deinit(struct vt_tail *tail)
{
    free(tail->turns.steps.items);
    free(tail->takings.items);
    vt_step_finder_deinit(&tail->finder);
}

static int64_t turn_start(const struct vt_tail *tail)
{
    size_t count = tail->turns.steps.count;
    return count ? tail->turns.steps.items[count - 1].end_ns : tail->start_ns;
}

static void end_turn(struct vt_tail *tail, int64_t end_ns, int64_t allocated, int64_t reserved)
{
    struct vt_step turn = {
        .number = (int64_t)tail->turns.steps.count,
        .start_ns = turn_start(tail),
        .end_ns = end_ns,
        .iterations = 1,
        .source = vt_step_source_name(VT_STEP_REPETITION),
        .allocations = VT_NULL,
        .peak_allocated = VT_NULL,
        .peak_reserved = VT_NULL,
        .allocated = allocated,
        .reserved = reserved,
        .process = VT_NULL,
    };
    *VT_PUSH(&tail->turns.steps) = turn;
}

void vt_tail_count(struct vt_tail *tail, const struct vt_event *allocation)
{
    const struct vt_block *block = allocation->block;
    struct vt_step_verdict verdict =
        vt_steps_on_allocation(&tail->finder, block->site_id, block->bytes, false);
    tail->turns.steps.count -= vt_min(verdict.reopen, (int64_t)tail->turns.steps.count);
    if (verdict.source != VT_STEP_NONE)
        end_turn(tail, block->start_ns - 1, allocation->allocated - block->bytes,
                 allocation->reserved);
}

void vt_tail_settle(struct vt_tail *tail, const struct vt_taking *taking)
{
    if (taking->start_ns <= turn_start(tail))
        *VT_PUSH(&tail->takings) = *taking;
}

static int earliest_first(const void *left, const void *right)
{
    const struct vt_taking *a = left, *b = right;
    return vt_compare(a->start_ns, b->start_ns);
}

void vt_tail_find_growth(struct vt_tail *tail, struct vt_growth *growth, int64_t until_ns,
                         bool ran_out)
{
    if (tail->turns.steps.count)
        end_turn(tail, INT64_MAX, VT_NULL, VT_NULL);
    vt_growth_init(growth, &tail->turns, until_ns, ran_out);
    VT_SORT(&tail->takings, earliest_first);
    VT_FOR_EACH (taking, &tail->takings)
        vt_growth_add(growth, taking);
}
