/* The part of PyTorch 2.11's C++ interface that the plugin relies on, spelt in C with the real
 * symbol names. It is written apart from the plugin's own table so that each checks the other. */
#ifndef VT_FAKE_TORCH_ABI_H
#define VT_FAKE_TORCH_ABI_H

#include <cuda_runtime_api.h>

#include "tests/fake_cuda/driver/control.h"

struct c10_device {
    int8_t type, index;
};

enum { C10_CPU, C10_CUDA };

struct c10_stream {
    struct c10_device device;
    int64_t id;
};

struct data_ptr {
    void *data;
    void (*deleter)(void *);
    void *context;
    struct c10_device device;
};

struct pool_id {
    unsigned long long graph, user;
};

/* libc10.so */
void report_memory(
    void *address, int64_t bytes, size_t allocated, size_t reserved,
    struct c10_device device) __asm__("_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");
void report_out_of_memory(
    int64_t bytes, size_t allocated, size_t reserved,
    struct c10_device device) __asm__("_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE");

/* These stand in for a C++ exception: frames in between are unwound and never return. */
_Noreturn void fake_throw(void);
/* False if `body` threw. */
bool fake_try(void (*body)(void *), void *argument);

/* libc10_cuda.so */
struct cuda_allocator {
    const struct allocator_vtable *vtable;
};

struct allocator_vtable {
    void *destructors[2];
    struct data_ptr *(*allocate)(struct data_ptr *result, struct cuda_allocator *self,
                                 size_t bytes);
    void *others[4];
    void (*empty_cache)(struct cuda_allocator *self, struct pool_id pool);
    void *more[5];
    void *(*raw_alloc)(struct cuda_allocator *self, size_t bytes);
    void *(*raw_alloc_with_stream)(struct cuda_allocator *self, size_t bytes, cudaStream_t stream);
    void (*raw_delete)(struct cuda_allocator *self, void *address);
    void (*set_memory_fraction)(struct cuda_allocator *self, double fraction, int8_t device);
    void (*record_stream)(struct cuda_allocator *self, const struct data_ptr *block,
                          struct c10_stream stream);
    void (*begin_allocate_to_pool)(struct cuda_allocator *self, int8_t device, struct pool_id pool,
                                   void *filter);
    void (*end_allocate_to_pool)(struct cuda_allocator *self, int8_t device, struct pool_id pool);
    void (*release_pool)(struct cuda_allocator *self, int8_t device, struct pool_id pool);
};

/* A vtable as the C++ ABI lays it out: the object points at `methods`. */
struct allocator_class {
    ptrdiff_t offset_to_top;
    const struct type_info {
        const void *vtable;
        const char *name;
    } * type;
    struct allocator_vtable methods;
};

extern struct cuda_allocator *_Atomic
    allocator __asm__("_ZN3c104cuda20CUDACachingAllocator9allocatorE");

struct c10_stream current_stream(int8_t device) __asm__("_ZN3c104cuda20getCurrentCUDAStreamEa");
cudaStream_t
stream_handle(const struct c10_stream *stream) __asm__("_ZNK3c104cuda10CUDAStream6streamEv");
struct c10_stream stream_of_handle(cudaStream_t handle);

#endif
