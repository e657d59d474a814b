#include "tests/fake_cuda/torch/cache.h"

#include <stdlib.h>

#define MIN_BLOCK 512

static struct block *add_free_block(struct cache *cache, struct block block)
{
    struct block *added = fake_new(sizeof *added);
    *added = block;
    added->is_free = true;
    LIST_INSERT_HEAD(&cache->free_blocks, added, link);
    return added;
}

static void absorb_next(struct block *block)
{
    struct block *next = block->after;
    if (!block->is_free || !next || !next->is_free)
        return;
    block->bytes += next->bytes;
    block->after = next->after;
    if (next->after)
        next->after->before = block;
    LIST_REMOVE(next, link);
    free(next);
}

static void make_free(struct cache *cache, struct block *block)
{
    block->is_free = true;
    block->is_shared = false;
    LIST_INSERT_HEAD(&cache->free_blocks, block, link);
    absorb_next(block);
    if (block->before)
        absorb_next(block->before);
}

static void collect_waiting(struct cache *cache, bool wait)
{
    for (struct block *block = LIST_FIRST(&cache->waiting_blocks), *next; block; block = next) {
        next = LIST_NEXT(block, link);
        if ((wait ? cudaEventSynchronize(block->event) : cudaEventQuery(block->event)) !=
            cudaSuccess)
            continue;
        cuEventDestroy(block->event);
        LIST_REMOVE(block, link);
        make_free(cache, block);
    }
}

void cache_flush(struct cache *cache)
{
    collect_waiting(cache, true);
    for (struct block *block = LIST_FIRST(&cache->free_blocks), *next; block; block = next) {
        next = LIST_NEXT(block, link);
        if (segment_trim(cache, block)) {
            LIST_REMOVE(block, link);
            free(block);
        }
    }
}

static struct block *best_fit(struct cache *cache, const struct segment *wanted, int64_t bytes)
{
    struct block *best = NULL, *block;
    LIST_FOREACH(block, &cache->free_blocks, link)
    {
        const struct segment *segment = block->segment;
        if (segment->stream != wanted->stream || segment->pool != wanted->pool ||
            segment->is_small != wanted->is_small || block->bytes < bytes)
            continue;
        if (!best || block->bytes < best->bytes ||
            (block->bytes == best->bytes && block->address < best->address))
            best = block;
    }
    return best;
}

static struct block *find_or_open(struct cache *cache, int64_t bytes, cudaStream_t stream)
{
    struct segment wanted = {.stream = stream, .pool = cache->pool, .is_small = bytes <= VT_MIB};
    struct block *block = best_fit(cache, &wanted, bytes);
    if (!block && segment_open(cache, &wanted, bytes)) {
        struct segment *segment = fake_new(sizeof *segment);
        *segment = wanted;
        block = add_free_block(
            cache,
            (struct block){.address = wanted.address, .bytes = wanted.bytes, .segment = segment});
    }
    return block && segment_back(cache, block, bytes) ? block : NULL;
}

static void take(struct cache *cache, struct block *block, int64_t bytes)
{
    int64_t rest = block->bytes - bytes;
    LIST_REMOVE(block, link);
    block->is_free = false;
    if (block->segment->is_small || cache->expandable ? rest < MIN_BLOCK : rest <= VT_MIB)
        return;
    struct block *tail = add_free_block(cache, (struct block){.address = block->address + bytes,
                                                              .bytes = rest,
                                                              .segment = block->segment,
                                                              .before = block,
                                                              .after = block->after});
    if (tail->after)
        tail->after->before = tail;
    block->after = tail;
    block->bytes = bytes;
}

static void report(struct cache *cache, void *address, int64_t bytes)
{
    report_memory(address, bytes, cache->counters.allocated, cache->counters.reserved,
                  (struct c10_device){C10_CUDA, cache->device});
}

void *cache_allocate(struct cache *cache, int64_t bytes, cudaStream_t stream)
{
    struct torch_counters *counters = &cache->counters;
    bytes = fake_round_up(bytes, MIN_BLOCK);
    collect_waiting(cache, false);
    struct block *block = find_or_open(cache, bytes, stream);
    if (!block) {
        counters->retries++;
        cache_flush(cache);
        block = find_or_open(cache, bytes, stream);
    }
    if (!block) {
        counters->ooms++;
        report_out_of_memory(bytes, counters->allocated, counters->reserved,
                             (struct c10_device){C10_CUDA, cache->device});
        return NULL;
    }
    take(cache, block, bytes);
    vt_map_put(&cache->live, (uintptr_t)block->address, (intptr_t)block);
    counters->allocations++;
    counters->allocated += block->bytes;
    counters->peak_allocated = vt_max(counters->peak_allocated, counters->allocated);
    report(cache, block->address, block->bytes);
    return block->address;
}

bool cache_free(struct cache *cache, void *address)
{
    struct block *block = (struct block *)vt_map_take(&cache->live, (uintptr_t)address, 0);
    if (!block)
        return false;
    int64_t bytes = block->bytes;
    cache->counters.allocated -= bytes;
    if (block->is_shared) {
        cuEventCreate(&block->event, 0);
        cudaEventRecord(block->event, block->other_stream);
        LIST_INSERT_HEAD(&cache->waiting_blocks, block, link);
    } else {
        make_free(cache, block);
    }
    report(cache, address, -bytes);
    return true;
}
