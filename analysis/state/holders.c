#include "analysis/state/holders.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/recording/describe.h"

const char *vt_grouping_name(enum vt_grouping by)
{
    static const char *const names[VT_BY_COUNT] = {"line", "module", "op", "role", "library"};
    return names[by];
}

struct vt_origin vt_origin_of_allocation(const struct vt_recording *recording,
                                         const struct vt_allocation *allocation)
{
    bool is_workspace = allocation->account_id &&
                        vt_account_category(&recording->accounts.items[allocation->account_id]) ==
                            VT_CATEGORY_WORKSPACE;
    return (struct vt_origin){allocation->site_id, allocation->stack_id,
                              is_workspace ? VT_ROLE_CUDNN_WORKSPACE : VT_ROLE_UNKNOWN};
}

/* The innermost frame of the user's own code, or else the innermost of all. */
static const struct vt_frame *frame_to_show(const struct vt_recording *recording, uint32_t stack_id)
{
    const struct vt_stack *stacks = recording->stacks.items;
    for (uint32_t id = stack_id; id; id = stacks[id].parent_id) {
        if (recording->frames.items[stacks[id].frame_id].is_user)
            return &recording->frames.items[stacks[id].frame_id];
    }
    return stack_id ? &recording->frames.items[stacks[stack_id].frame_id] : NULL;
}

static char *native_line(const struct vt_recording *recording, uint32_t stack_id)
{
    const struct vt_frame *frame = frame_to_show(recording, stack_id);
    if (frame && frame->file && frame->line != VT_NULL)
        return vt_format("%s:%" PRId64, basename(frame->file), frame->line);
    if (!frame || !frame->binary)
        return NULL;
    if (frame->function)
        return vt_format("%s in %s", frame->function, basename(frame->binary));
    return vt_format("%s+0x%" PRIx64, basename(frame->binary), vt_max(frame->offset, 0));
}

static char *known_name(const struct vt_recording *recording, struct vt_origin origin,
                        enum vt_grouping by)
{
    if (by == VT_BY_MODULE)
        return vt_strdup(vt_site_module(recording, origin.site_id));
    if (by == VT_BY_OP)
        return vt_strdup(vt_site_op(recording, origin.site_id));
    if (by == VT_BY_ROLE)
        return origin.role == VT_ROLE_UNKNOWN ? NULL : vt_strdup(vt_role_name(origin.role));
    char *line = vt_site_line(recording, origin.site_id);
    return line ? line : native_line(recording, origin.native_stack_id);
}

char *vt_origin_name(const struct vt_recording *recording, struct vt_origin origin,
                     enum vt_grouping by, bool *named)
{
    static const char *const nameless[] = {[VT_BY_LINE] = "(no line)",
                                           [VT_BY_MODULE] = "(no module)",
                                           [VT_BY_OP] = "(no operator)",
                                           [VT_BY_ROLE] = "unknown"};
    char *name = known_name(recording, origin, by);
    if (named)
        *named = name != NULL;
    return name ? name : vt_strdup(nameless[by]);
}

/* `rows` maps the hash of a name to its row, counted from 1. */
static void add(struct vt_holders *holders, struct vt_map *rows, struct vt_holder part)
{
    int64_t *row = vt_map_at(rows, vt_hash_text(part.named, part.name));
    if (!*row) {
        *VT_PUSH(&holders->rows) = (struct vt_holder){vt_strdup(part.name), part.named, 0, 0};
        *row = (int64_t)holders->rows.count;
    }
    holders->rows.items[*row - 1].bytes += part.bytes;
    holders->rows.items[*row - 1].count += part.count;
    holders->total += part.bytes;
}

static void add_origin(struct vt_holders *holders, struct vt_map *rows,
                       const struct vt_state *state, enum vt_grouping by, struct vt_origin origin,
                       int64_t bytes)
{
    bool named = false;
    VT_AUTO_FREE char *name = vt_origin_name(state->recording, origin, by, &named);
    add(holders, rows, (struct vt_holder){name, named, bytes, 1});
}

static int largest_first(const void *left, const void *right)
{
    const struct vt_holder *a = left, *b = right;
    return a->bytes != b->bytes ? vt_compare(b->bytes, a->bytes) : strverscmp(a->name, b->name);
}

void vt_holders_init(struct vt_holders *holders, const struct vt_state *state, enum vt_grouping by)
{
    *holders = (struct vt_holders){0};
    VT_CLEANUP(vt_map_deinit) struct vt_map rows = {0};
    VT_FOR_EACH (block, &state->blocks.list) {
        struct vt_origin origin = {.site_id = block->site_id, .role = block->role};
        if (vt_block_live_at(block, state->time_ns))
            add_origin(holders, &rows, state, by, origin, block->bytes);
    }
    VT_FOR_EACH (allocation, &state->allocations) {
        if (!vt_device_has_blocks(state->device) && vt_allocation_is_own(allocation->kind))
            add_origin(holders, &rows, state, by,
                       vt_origin_of_allocation(state->recording, allocation), allocation->bytes);
    }
    VT_SORT(&holders->rows, largest_first);
}

void vt_holders_init_by_library(struct vt_holders *holders, const struct vt_ledger *ledger)
{
    *holders = (struct vt_holders){0};
    VT_CLEANUP(vt_map_deinit) struct vt_map rows = {0};
    VT_FOR_EACH (row, &ledger->rows) {
        char *name = row->owner ? row->owner : (char *)vt_category_name(row->category);
        add(holders, &rows, (struct vt_holder){name, row->owner != NULL, row->bytes, 1});
    }
    VT_SORT(&holders->rows, largest_first);
}

void vt_holders_init_growth(struct vt_holders *holders, const struct vt_holders *before,
                            const struct vt_holders *after)
{
    *holders = (struct vt_holders){0};
    VT_CLEANUP(vt_map_deinit) struct vt_map earlier = {0};
    VT_CLEANUP(vt_map_deinit) struct vt_map rows = {0};
    VT_FOR_EACH (row, &before->rows)
        *vt_map_at(&earlier, vt_hash_text(0, row->name)) = row->bytes;
    VT_FOR_EACH (row, &after->rows) {
        struct vt_holder grown = *row;
        grown.bytes -= vt_map_get(&earlier, vt_hash_text(0, row->name), 0);
        if (grown.bytes > 0)
            add(holders, &rows, grown);
    }
    VT_SORT(&holders->rows, largest_first);
}

void vt_holders_deinit(struct vt_holders *holders)
{
    VT_FOR_EACH (row, &holders->rows)
        free(row->name);
    free(holders->rows.items);
}
