/* What a scenario can do with the fake PyTorch. Every argument is an integer or a string, so that
 * the host's scripts and Python's ctypes can call these as they are. */
#ifndef VT_FAKE_TORCH_TORCH_H
#define VT_FAKE_TORCH_TORCH_H

#include <cuda_runtime_api.h>

#include "tests/fake_cuda/driver/control.h"

/* The allocator's own statistics, named as in torch.cuda.memory_stats(). */
struct torch_counters {
    int64_t allocations, allocated, reserved, peak_allocated, peak_reserved;
    int64_t segments, retries, ooms;
};

struct torch_counters torch_counters(int device);

/* NULL when out of memory, as if the program had caught the exception. */
void *torch_alloc(int64_t bytes);
void *torch_raw_alloc(int64_t bytes);
void *torch_raw_alloc_on(int64_t bytes, cudaStream_t stream);
void torch_free(void *address);
void torch_empty_cache(void);
/* Replaces the caching allocator with one that calls cudaMalloc for each tensor. */
void torch_plug_allocator(void);
void torch_set_limit(int64_t bytes);
void torch_set_stream(cudaStream_t stream);
void torch_record_stream(void *address, cudaStream_t stream);
void torch_begin_pool(int64_t pool);
void torch_end_pool(int64_t pool);
void torch_release_pool(int64_t pool);
void torch_launch(const char *kernel);
/* Hands cuBLAS a workspace of 32 MiB, which the first call takes and keeps. */
void torch_use_cublas(void);
void torch_cpu_alloc(int64_t bytes);

/* These nest, and torch_end closes the innermost. An operator that autograd tracks returns its
 * sequence number, which its backward node takes. */
void torch_op(const char *name);
int64_t torch_tracked_op(const char *name);
void torch_backward_node(const char *name, int64_t sequence);
void torch_range(const char *name);
void torch_end(void);
/* Runs a backward node on a thread with no Python frames, and returns the gradient it makes. */
void *torch_run_node(const char *name, int64_t sequence, int64_t gradient_bytes);

/* torch.profiler. The newer Kineto takes over CUPTI's buffers and clock without subscribing. */
void torch_profiler_start(int64_t newer);
/* Returns the number of kernels that it saw. */
int64_t torch_profiler_stop(void);
void torch_profiler_teardown(void);

#endif
