/* The inside of the fake libc10_cuda.so: a best-fit cache with PyTorch's default rules, which calls
 * the runtime and the report functions in the real order. One lock guards each device. */
#ifndef VT_FAKE_TORCH_CACHE_H
#define VT_FAKE_TORCH_CACHE_H

#include <pthread.h>
#include <sys/queue.h>

#include "common/map.h"
#include "tests/fake_cuda/torch/abi.h"
#include "tests/fake_cuda/torch/torch.h"

#pragma GCC visibility push(hidden)

struct segment {
    char *address;
    int64_t bytes;
    cudaStream_t stream;
    uint64_t pool;
    bool is_small;
    CUmemGenericAllocationHandle *pages; /* expandable only; 0 where nothing is mapped */
};

struct block {
    char *address;
    int64_t bytes;
    struct segment *segment;
    struct block *before, *after; /* neighbours in the segment */
    bool is_free;
    bool is_shared; /* with other_stream, by record_stream */
    cudaStream_t other_stream;
    cudaEvent_t event;
    LIST_ENTRY(block) link; /* in the list of free or of waiting blocks */
};

struct cache {
    pthread_mutex_t lock;
    int device;
    bool expandable;
    int64_t limit;           /* 0 for none */
    uint64_t pool;           /* the private pool that serves requests now */
    uint64_t released_pools; /* one bit each */
    LIST_HEAD(, block) free_blocks, waiting_blocks;
    struct vt_map live; /* address -> block */
    struct torch_counters counters;
};

/* NULL when out of memory. */
void *cache_allocate(struct cache *cache, int64_t bytes, cudaStream_t stream);
/* False if the address is not this cache's. */
bool cache_free(struct cache *cache, void *address);
void cache_flush(struct cache *cache);

/* Segments, for the cache. The first fills in `wanted`; all keep the reserved counters. */
bool segment_open(struct cache *cache, struct segment *wanted, int64_t request);
/* Maps the pages under the first `bytes` of a block of an expandable segment. */
bool segment_back(struct cache *cache, const struct block *block, int64_t bytes);
/* Gives back what it can of a free block. True if that was the whole segment. */
bool segment_trim(struct cache *cache, const struct block *block);

#pragma GCC visibility pop

#endif
