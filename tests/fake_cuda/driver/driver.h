/* The inside of the fake driver. One lock guards all state; TRACED takes it around an entry
 * point's work, and every other function here expects it to be held. */
#ifndef VT_FAKE_DRIVER_DRIVER_H
#define VT_FAKE_DRIVER_DRIVER_H

#include <sys/queue.h>

#include "tests/fake_cuda/driver/control.h"

#pragma GCC visibility push(hidden)

#define MULTIPROCESSORS 132
#define THREADS_PER_MULTIPROCESSOR 2048

struct CUstream_st {
    CUcontext context;
    int64_t launched, finished; /* work stays pending until someone synchronises */
    CUgraph capture;
    LIST_ENTRY(CUstream_st) link;
};

struct CUctx_st {
    int device;
    uint32_t id;
    int references;
    int64_t overhead; /* bytes that only the context's end gives back */
    int64_t stack_bytes, heap_bytes;
    int streams_created;
    struct CUstream_st default_stream;
    LIST_HEAD(, CUstream_st) streams;
};

extern _Thread_local CUcontext current_context;

struct call {
    CUpti_CallbackId id;
    CUpti_CallbackData data;
    uint64_t correlation_data;
    CUresult result;
};

void call_enter(struct call *call, CUpti_CallbackId id, const char *name, const void *params,
                const char *symbol);
void call_leave(struct call *call);
/* These two run without the lock. */
void notify_resource(CUpti_CallbackId id, CUcontext context, CUstream stream);
void notify_kernel(const char *name, const struct call *call);
bool profiler_is_active(void);

/* Runs `work` between the entry and exit callbacks of `name`, whose arguments follow. */
#define TRACED(name, work, ...)                                                                    \
    ({                                                                                             \
        struct call call;                                                                          \
        name##_params params = {__VA_ARGS__};                                                      \
        call_enter(&call, CUPTI_DRIVER_TRACE_CBID_##name, #name, &params, NULL);                   \
        call.result = (work);                                                                      \
        call_leave(&call);                                                                         \
        call.result;                                                                               \
    })

void driver_lock(void);
void driver_unlock(void);

/* Moves the device's figure. Fails if the card has no room. */
CUresult charge(int device, int64_t bytes);
CUresult charge_overhead(int64_t bytes);
int64_t free_bytes(int device);
CUresult grow_stack(int64_t bytes_per_thread);

/* Addresses fall as they are taken, as the real driver's mostly do, and freed ones come back. */
CUdeviceptr address_take(int64_t bytes);
void address_release(CUdeviceptr address);

void memory_end_context(CUcontext context);
void pools_shrink(int device);
CUstream stream_resolve(CUstream stream);
void graph_add_kernel(CUgraph graph, CUfunction kernel);
void graph_invalidate(CUgraph graph);
/* Loads the kernel if need be, and queues one run of it. */
CUresult kernel_run(CUfunction kernel, CUstream stream);
const char *kernel_name(CUfunction kernel);

#pragma GCC visibility pop

#endif
