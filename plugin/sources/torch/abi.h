/* All that the plugin knows of PyTorch's binaries. A mangled name states its signature, so a
 * function that changes is not found, and its layer is lost instead of misread. */
#ifndef VT_SOURCES_TORCH_ABI_H
#define VT_SOURCES_TORCH_ABI_H

#include <stdbool.h>
#include <stdint.h>

/* Imported by libc10_cuda.so from libc10.so, since 2.1. */
#define VT_TORCH_REPORT_MEMORY "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
#define VT_TORCH_REPORT_OOM "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE"

/* Exported by libc10_cuda.so, since 2.1. */
#define VT_TORCH_ALLOCATOR "_ZN3c104cuda20CUDACachingAllocator9allocatorE"
#define VT_TORCH_CURRENT_STREAM "_ZN3c104cuda20getCurrentCUDAStreamEa"
#define VT_TORCH_STREAM_HANDLE "_ZNK3c104cuda10CUDAStream6streamEv"

/* The native allocator's virtual functions. `allocate` follows the two destructors in every
 * release. The others move, and are found by these names in .symtab, after the prefix. */
#define VT_TORCH_ALLOCATE_SLOT 2
#define VT_TORCH_NATIVE "_ZN3c104cuda20CUDACachingAllocator6Native22NativeCachingAllocator"
#define VT_TORCH_RAW_ALLOC "9raw_allocEm"
#define VT_TORCH_RAW_ALLOC_ON "21raw_alloc_with_streamEmP11CUstream_st"
#define VT_TORCH_RECORD_STREAM "12recordStreamERKNS_7DataPtrENS0_10CUDAStreamE"
#define VT_TORCH_EMPTY_CACHE "10emptyCacheESt4pairIyyE"
#define VT_TORCH_EMPTY_CACHE_2_7 "10emptyCacheEv"
#define VT_TORCH_SET_FRACTION "17setMemoryFractionEda"
#define VT_TORCH_SET_FRACTION_2_1 "17setMemoryFractionEdi"
#define VT_TORCH_BEGIN_POOL "19beginAllocateToPoolEaSt4pairIyyESt8functionIFbP11CUstream_stEE"
#define VT_TORCH_BEGIN_POOL_2_1 "25beginAllocateStreamToPoolEiP11CUstream_stSt4pairIyyE"
#define VT_TORCH_END_POOL "17endAllocateToPoolEaSt4pairIyyE"
#define VT_TORCH_END_POOL_2_1 "23endAllocateStreamToPoolEiP11CUstream_st"
#define VT_TORCH_RELEASE_POOL "11releasePoolEaSt4pairIyyE"
#define VT_TORCH_RELEASE_POOL_2_1 "11releasePoolEiSt4pairIyyE"

/* Exported by libtorch_cpu.so, since 2.1. */
#define VT_TORCH_ADD_CALLBACK "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE"
#define VT_TORCH_DISABLE_CALLBACK "_ZN2at15disableCallbackEm"
#define VT_TORCH_ENABLE_CALLBACK "_ZN2at16reenableCallbackEm"
#define VT_TORCH_FUNCTION_NAME "_ZNK2at14RecordFunction4nameEv"
#define VT_TORCH_PEEK_SEQUENCE "_ZN2at15sequence_number4peekEv"

/* A name does not state a struct's layout. The layouts below hold for these releases. */
#define VT_TORCH_MAJOR 2
#define VT_TORCH_FIRST_MINOR 1
#define VT_TORCH_LAST_MINOR 16

/* c10::Device */
struct vt_torch_device {
    int8_t type, index;
};

#define VT_TORCH_CUDA 1

/* c10::cuda::CUDAStream */
struct vt_torch_stream {
    struct vt_torch_device device;
    int64_t id;
};

/* c10::MempoolId_t */
struct vt_torch_pool {
    uint64_t graph, user;
};

enum { VT_TORCH_SCOPE_FUNCTION = 0, VT_TORCH_SCOPE_BACKWARD = 1, VT_TORCH_SCOPE_USER = 7 };

/* at::RecordFunctionCallback. `start` returns a std::unique_ptr, through its first argument. */
struct vt_torch_callback {
    void *(*start)(void **context, const void *function);
    void (*end)(const void *function, void *context);
    double probability;
    bool scopes[10];
    bool needs_inputs, needs_outputs, needs_ids;
};

/* Where an at::RecordFunction keeps its sequence number. No accessor is exported. */
#define VT_TORCH_SEQUENCE_WORD 25

#endif
