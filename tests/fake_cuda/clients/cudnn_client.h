/* Programs that call cuDNN. The same code is built into libtorch_cuda.so, where its memory comes
 * from the caching allocator, and into two plain clients: one linked to cuDNN, one that uses dlsym.
 * A convolution is 3x3, keeps its shape, and has an input of batch x channels x side x side. */
#ifndef VT_FAKE_CLIENTS_CUDNN_CLIENT_H
#define VT_FAKE_CLIENTS_CUDNN_CLIENT_H

#include <cudnn.h>

#include "tests/fake_cuda/driver/control.h"

enum direction { FORWARD, BACKWARD_DATA, BACKWARD_FILTER };

/* Through the graph API, as PyTorch does it. With `benchmark` the first call for a shape builds all
 * four plans, takes one buffer for the hungriest, times the first three, and picks the second.
 * Without, it takes the first. Returns 0 if no plan's workspace could be had. */
int64_t conv(int64_t batch, int64_t channels, int64_t side, int64_t direction, int64_t benchmark);

/* Through the legacy API: FindEx with a buffer of that size, and then the fastest algorithm. */
void conv_find_ex(int64_t batch, int64_t channels, int64_t side, int64_t direction,
                  int64_t buffer_bytes);
/* Forward, with the Find that takes its own buffer. */
void conv_find(int64_t batch, int64_t channels, int64_t side);

/* Forward and backward, with a new workspace for each call and one reserve space. */
void cudnn_lstm(int64_t batch, int64_t workspace_bytes, int64_t reserve_bytes);
void cudnn_batch_norm(int64_t batch, int64_t workspace_bytes, int64_t reserve_bytes);

/* Defined by whatever the client is built into. */
__attribute__((visibility("hidden"))) extern const struct client_memory {
    void *(*take)(int64_t bytes);
    void (*give_back)(void *address);
    void (*flush)(void);
} client_memory;

#ifdef CUDNN_BY_DLSYM
/* Looks the function up once and keeps the pointer, as XLA does. */
void *cudnn_look_up(const char *name);
#define CUDNN_FUNCTION(name)                                                                       \
    ({                                                                                             \
        static __typeof__(name) *kept;                                                             \
        kept ? kept : (kept = cudnn_look_up(#name));                                               \
    })
#else
#define CUDNN_FUNCTION(name) name
#endif

#define CUDNN(name, ...)                                                                           \
    (CUDNN_FUNCTION(name)(__VA_ARGS__) == CUDNN_STATUS_SUCCESS ? (void)0                           \
                                                               : fake_fail(#name " failed"))

#endif
