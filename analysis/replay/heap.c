#include "analysis/replay/heap.h"

#include <string.h>

void vt_heap_init(struct vt_heap *heap)
{
    *heap = (struct vt_heap){0};
    VT_PUSH(&heap->spans)->state = VT_SPAN_UNUSED;
}

void vt_heap_deinit(struct vt_heap *heap)
{
    VT_FOR_EACH (bin, &heap->bins) {
        free(bin->free.ids.items);
        free(bin->unmapped.ids.items);
    }
    free(heap->bins.items);
    free(heap->spans.items);
}

uint32_t vt_heap_add(struct vt_heap *heap, struct vt_span span)
{
    uint32_t id = heap->unused;
    if (id) {
        heap->unused = vt_heap_span(heap, id)->after;
        *vt_heap_span(heap, id) = span;
        return id;
    }
    *VT_PUSH(&heap->spans) = span;
    return heap->spans.count - 1;
}

void vt_heap_drop(struct vt_heap *heap, uint32_t id)
{
    struct vt_span *span = vt_heap_span(heap, id);
    if (span->before)
        vt_heap_span(heap, span->before)->after = span->after;
    if (span->after)
        vt_heap_span(heap, span->after)->before = span->before;
    span->state = VT_SPAN_UNUSED;
    span->after = heap->unused;
    heap->unused = id;
}

uint32_t vt_heap_cut(struct vt_heap *heap, uint32_t id, int64_t bytes)
{
    struct vt_span rest = *vt_heap_span(heap, id);
    rest.address += bytes;
    rest.bytes -= bytes;
    rest.before = id;
    rest.state = VT_SPAN_UNUSED;
    uint32_t rest_id = vt_heap_add(heap, rest);
    if (rest.after)
        vt_heap_span(heap, rest.after)->before = rest_id;
    vt_heap_span(heap, id)->after = rest_id;
    vt_heap_span(heap, id)->bytes = bytes;
    return rest_id;
}

/* Invented addresses can coincide, so the index has the last word. */
static bool precedes(const struct vt_span *a, const struct vt_span *b)
{
    if (a->bytes != b->bytes && a->state == VT_SPAN_FREE)
        return a->bytes < b->bytes;
    if (a->rank != b->rank)
        return a->rank < b->rank;
    return a->address != b->address ? a->address < b->address : a < b;
}

/* Sorted arrays beat trees here: a list seldom holds more than a few hundred spans. */
static size_t position_of(const struct vt_heap *heap, const struct vt_span_list *list,
                          const struct vt_span *span)
{
    size_t low = 0, high = list->ids.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (precedes(vt_heap_span(heap, list->ids.items[middle]), span))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct vt_span_list *list_of(const struct vt_heap *heap, const struct vt_span *span)
{
    struct vt_bin *bin = &heap->bins.items[span->bin];
    return span->state == VT_SPAN_FREE ? &bin->free : &bin->unmapped;
}

void vt_heap_take(struct vt_heap *heap, uint32_t id)
{
    struct vt_span *span = vt_heap_span(heap, id);
    struct vt_span_list *list = list_of(heap, span);
    size_t at = position_of(heap, list, span);
    list->ids.count--;
    memmove(list->ids.items + at, list->ids.items + at + 1, (list->ids.count - at) * sizeof id);
    span->state = VT_SPAN_UNUSED;
}

static void swallow(struct vt_heap *heap, struct vt_span *span, uint32_t neighbour_id)
{
    const struct vt_span *neighbour = vt_heap_span(heap, neighbour_id);
    if (neighbour->state != span->state)
        return;
    vt_heap_take(heap, neighbour_id);
    span->address = vt_min(span->address, neighbour->address);
    span->bytes += neighbour->bytes;
    vt_heap_drop(heap, neighbour_id);
}

void vt_heap_put(struct vt_heap *heap, uint32_t id, enum vt_span_state state)
{
    struct vt_span *span = vt_heap_span(heap, id);
    span->state = state;
    swallow(heap, span, span->before);
    swallow(heap, span, span->after);

    struct vt_span_list *list = list_of(heap, span);
    size_t at = position_of(heap, list, span), later = list->ids.count - at;
    *VT_PUSH(&list->ids) = id;
    memmove(list->ids.items + at + 1, list->ids.items + at, later * sizeof id);
    list->ids.items[at] = id;
}

size_t vt_heap_first_fit(const struct vt_heap *heap, const struct vt_bin *bin, int64_t bytes)
{
    struct vt_span least = {.bytes = bytes, .rank = INT64_MIN, .state = VT_SPAN_FREE};
    return position_of(heap, &bin->free, &least);
}
