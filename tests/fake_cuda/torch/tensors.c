/* libtorch_cuda.so: calls the allocator through its vtable, as PyTorch's operators do. */
#include <pthread.h>

#include "tests/fake_cuda/clients/cudnn_client.h"
#include "tests/fake_cuda/cublas.h"
#include "tests/fake_cuda/torch/abi.h"
#include "tests/fake_cuda/torch/torch.h"

struct request {
    enum { TENSOR, RAW, RAW_ON_STREAM } route;
    int64_t bytes;
    cudaStream_t stream;
    struct data_ptr result;
};

static void ask(void *argument)
{
    struct request *request = argument;
    const struct allocator_vtable *methods = allocator->vtable;
    if (request->route == TENSOR)
        methods->allocate(&request->result, allocator, request->bytes);
    else if (request->route == RAW)
        request->result.data = methods->raw_alloc(allocator, request->bytes);
    else
        request->result.data =
            methods->raw_alloc_with_stream(allocator, request->bytes, request->stream);
}

/* PyTorch starts CUDA before it first calls the allocator. */
static int8_t device(void)
{
    return current_stream(-1).device.index;
}

static void *try_request(struct request request)
{
    device();
    return fake_try(ask, &request) ? request.result.data : NULL;
}

void *torch_alloc(int64_t bytes)
{
    return try_request((struct request){TENSOR, .bytes = bytes});
}

void *torch_raw_alloc(int64_t bytes)
{
    return try_request((struct request){RAW, .bytes = bytes});
}

void *torch_raw_alloc_on(int64_t bytes, cudaStream_t stream)
{
    return try_request((struct request){RAW_ON_STREAM, .bytes = bytes, .stream = stream});
}

void torch_free(void *address)
{
    allocator->vtable->raw_delete(allocator, address);
}

void torch_empty_cache(void)
{
    allocator->vtable->empty_cache(allocator, (struct pool_id){0});
}

static struct data_ptr *plugged_allocate(struct data_ptr *result, struct cuda_allocator *self,
                                         size_t bytes)
{
    (void)self;
    cudaMalloc(&result->data, bytes);
    return result;
}

void torch_plug_allocator(void)
{
    static const struct type_info type = {
        .name = "N5torch4cuda22CUDAPluggableAllocator22CUDAPluggableAllocatorE"};
    static const struct allocator_class class = {.type = &type,
                                                 .methods.allocate = plugged_allocate};
    static struct cuda_allocator plugged = {&class.methods};
    allocator = &plugged;
}

void torch_set_limit(int64_t bytes)
{
    int8_t index = device();
    allocator->vtable->set_memory_fraction(allocator, (double)bytes / fake_options.memory, index);
}

void torch_record_stream(void *address, cudaStream_t stream)
{
    allocator->vtable->record_stream(allocator, &(struct data_ptr){.data = address},
                                     stream_of_handle(stream));
}

void torch_begin_pool(int64_t pool)
{
    int8_t index = device();
    void *filter[4] = {0};
    allocator->vtable->begin_allocate_to_pool(allocator, index, (struct pool_id){.graph = pool},
                                              filter);
}

void torch_end_pool(int64_t pool)
{
    allocator->vtable->end_allocate_to_pool(allocator, device(), (struct pool_id){.graph = pool});
}

void torch_release_pool(int64_t pool)
{
    allocator->vtable->release_pool(allocator, device(), (struct pool_id){.graph = pool});
}

void torch_launch(const char *kernel)
{
    struct c10_stream stream = current_stream(-1);
    dim3 one = {1, 1, 1};
    cudaLaunchKernel(fake_kernel(kernel, FAKE_PAGE, 0), one, one, NULL, 0, stream_handle(&stream));
}

void torch_use_cublas(void)
{
    static _Thread_local void *workspace;
    if (!workspace)
        workspace = torch_alloc(32 * VT_MIB);
    cublasSetWorkspace_v2(NULL, workspace, 32 * VT_MIB);
}

struct node {
    const char *name;
    int64_t sequence, gradient_bytes;
};

static void *run_node(void *argument)
{
    const struct node *node = argument;
    torch_backward_node(node->name, node->sequence);
    void *gradient = torch_alloc(node->gradient_bytes);
    torch_end();
    return gradient;
}

void *torch_run_node(const char *name, int64_t sequence, int64_t gradient_bytes)
{
    struct node node = {name, sequence, gradient_bytes};
    pthread_t engine;
    void *gradient = NULL;
    if (pthread_create(&engine, NULL, run_node, &node) == 0)
        pthread_join(engine, &gradient);
    return gradient;
}

const struct client_memory client_memory = {torch_alloc, torch_free, torch_empty_cache};
