/* The face of the fake libc10_cuda.so: the allocator object, its vtable and the current stream. As
 * in the wheel, the methods are named in .symtab only. PYTORCH_CUDA_ALLOC_CONF may hold
 * expandable_segments:True, per_process_memory_fraction:F and backend:cudaMallocAsync. */
#include <stdlib.h>
#include <string.h>

#include "tests/fake_cuda/torch/cache.h"

#define NATIVE_CLASS "3c104cuda20CUDACachingAllocator6Native22NativeCachingAllocator"
#define ASYNC_CLASS "3c104cuda20CUDACachingAllocator15CudaMallocAsync24CudaMallocAsyncAllocator"
#define NATIVE(name) __asm__("_ZN" NATIVE_CLASS name)
#define ASYNC(name) __asm__("_ZN" ASYNC_CLASS name)
#define METHOD(field) static __typeof__(*((struct allocator_vtable *)0)->field)
#define SELF struct cuda_allocator *self __attribute__((unused))

METHOD(allocate) allocate NATIVE("8allocateEm");
METHOD(empty_cache) empty_cache NATIVE("10emptyCacheESt4pairIyyE");
METHOD(raw_alloc) raw_alloc NATIVE("9raw_allocEm");
METHOD(raw_alloc_with_stream) raw_alloc_on NATIVE("21raw_alloc_with_streamEmP11CUstream_st");
METHOD(raw_delete) raw_delete NATIVE("10raw_deleteEPv");
METHOD(set_memory_fraction) set_memory_fraction NATIVE("17setMemoryFractionEda");
METHOD(record_stream) record_stream NATIVE("12recordStreamERKNS_7DataPtrENS0_10CUDAStreamE");
METHOD(begin_allocate_to_pool)
begin_pool NATIVE("19beginAllocateToPoolEaSt4pairIyyESt8functionIFbP11CUstream_stEE");
METHOD(end_allocate_to_pool) end_pool NATIVE("17endAllocateToPoolEaSt4pairIyyE");
METHOD(release_pool) release_pool NATIVE("11releasePoolEaSt4pairIyyE");
METHOD(allocate) async_allocate ASYNC("8allocateEm");
METHOD(raw_delete) async_delete ASYNC("10raw_deleteEPv");

static struct cache caches[FAKE_MAX_DEVICES];
static _Thread_local cudaStream_t thread_stream;

/* Runs a statement on `cache`, the device's cache, under its lock. */
#define LOCKED(device, statement)                                                                  \
    do {                                                                                           \
        struct cache *cache = &caches[device];                                                     \
        pthread_mutex_lock(&cache->lock);                                                          \
        statement;                                                                                 \
        pthread_mutex_unlock(&cache->lock);                                                        \
    } while (0)

static int current_device(void)
{
    int device;
    if (cudaGetDevice(&device) != cudaSuccess)
        fake_fail("no CUDA device");
    return device;
}

/* An id is not the handle, so that the plugin must ask for the handle. */
struct c10_stream stream_of_handle(cudaStream_t handle)
{
    return (struct c10_stream){{C10_CUDA, current_device()}, -(intptr_t)handle};
}

cudaStream_t stream_handle(const struct c10_stream *stream)
{
    return (cudaStream_t)-stream->id;
}

struct c10_stream current_stream(int8_t device)
{
    (void)device;
    return stream_of_handle(thread_stream);
}

void torch_set_stream(cudaStream_t stream)
{
    thread_stream = stream;
}

struct torch_counters torch_counters(int device)
{
    struct torch_counters counters;
    LOCKED(device, counters = cache->counters);
    return counters;
}

static void *serve(size_t bytes, cudaStream_t stream)
{
    void *address;
    if (!bytes)
        return NULL;
    LOCKED(current_device(), address = cache_allocate(cache, bytes, stream));
    if (!address)
        fake_throw();
    return address;
}

static struct data_ptr *allocate(struct data_ptr *result, SELF, size_t bytes)
{
    *result = (struct data_ptr){.data = serve(bytes, thread_stream)};
    return result;
}

static void *raw_alloc(SELF, size_t bytes)
{
    return serve(bytes, thread_stream);
}

static void *raw_alloc_on(SELF, size_t bytes, cudaStream_t stream)
{
    return serve(bytes, stream);
}

static void raw_delete(SELF, void *address)
{
    bool found = !address;
    for (int device = 0; device < fake_options.devices && !found; device++)
        LOCKED(device, found = cache_free(cache, address));
    if (!found)
        fake_fail("%p is no block", address);
}

static void empty_cache(SELF, struct pool_id pool)
{
    (void)pool;
    for (int device = 0; device < fake_options.devices; device++)
        LOCKED(device, cache_flush(cache));
}

static void set_memory_fraction(SELF, double fraction, int8_t device)
{
    LOCKED(device, cache->limit = (int64_t)(fraction * fake_options.memory));
}

static void share(struct cache *cache, void *address, cudaStream_t stream)
{
    struct block *block = (struct block *)vt_map_get(&cache->live, (uintptr_t)address, 0);
    if (block && block->segment->stream != stream) {
        block->is_shared = true;
        block->other_stream = stream;
    }
}

static void record_stream(SELF, const struct data_ptr *block, struct c10_stream stream)
{
    LOCKED(stream.device.index, share(cache, block->data, stream_handle(&stream)));
}

static void begin_pool(SELF, int8_t device, struct pool_id pool, void *filter)
{
    (void)filter;
    LOCKED(device, cache->pool = pool.graph);
}

static void end_pool(SELF, int8_t device, struct pool_id pool)
{
    (void)pool;
    LOCKED(device, cache->pool = 0);
}

static void release_pool(SELF, int8_t device, struct pool_id pool)
{
    LOCKED(device, cache->released_pools |= UINT64_C(1) << pool.graph);
}

static struct data_ptr *async_allocate(struct data_ptr *result, SELF, size_t bytes)
{
    CUmemoryPool pool;
    CUdeviceptr address;
    uint64_t keep_all = UINT64_MAX;
    cuDeviceGetDefaultMemPool(&pool, current_device());
    cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep_all);
    if (cuMemAllocAsync(&address, bytes, thread_stream) != CUDA_SUCCESS)
        fake_throw();
    *result = (struct data_ptr){.data = (void *)address};
    return result;
}

static void async_delete(SELF, void *address)
{
    cuMemFreeAsync((CUdeviceptr)address, thread_stream);
}

static const struct allocator_class native_class = {
    .type = &(const struct type_info){.name = "N" NATIVE_CLASS "E"},
    .methods = {.allocate = allocate,
                .empty_cache = empty_cache,
                .raw_alloc = raw_alloc,
                .raw_alloc_with_stream = raw_alloc_on,
                .raw_delete = raw_delete,
                .set_memory_fraction = set_memory_fraction,
                .record_stream = record_stream,
                .begin_allocate_to_pool = begin_pool,
                .end_allocate_to_pool = end_pool,
                .release_pool = release_pool}};

static const struct allocator_class async_class = {
    .type = &(const struct type_info){.name = "N" ASYNC_CLASS "E"},
    .methods = {.allocate = async_allocate, .raw_delete = async_delete}};

struct cuda_allocator *_Atomic allocator;

static const char *setting(const char *prefix)
{
    const char *all = getenv("PYTORCH_CUDA_ALLOC_CONF");
    const char *found = all ? strstr(all, prefix) : NULL;
    return found ? found + strlen(prefix) : NULL;
}

__attribute__((constructor)) static void configure(void)
{
    static struct cuda_allocator instance;
    instance.vtable =
        setting("backend:cudaMallocAsync") ? &async_class.methods : &native_class.methods;
    allocator = &instance;
    const char *fraction = setting("per_process_memory_fraction:");
    for (int device = 0; device < FAKE_MAX_DEVICES; device++) {
        caches[device] = (struct cache){.lock = PTHREAD_MUTEX_INITIALIZER,
                                        .device = device,
                                        .expandable = setting("expandable_segments:True")};
        if (fraction)
            set_memory_fraction(allocator, strtod(fraction, NULL), device);
    }
}
