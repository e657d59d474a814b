/* One convolution on the CUDA Runtime and cuDNN, with no framework: convolution BATCH.
 *
 * It times cuDNN's algorithms, takes the fastest one's workspace and runs it ten times. Which one
 * wins, and what it needs, depends on the batch size. The last line is JSON with the sizes. */
#include <cuda_runtime_api.h>
#include <cudnn.h>
#include <stdio.h>
#include <stdlib.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

enum { CHANNELS = 64, FILTERS = 128, SIDE = 112, KERNEL = 3, STEPS = 10 };

#define CHECK(call) check((int)(call), #call)

static void check(int status, const char *call)
{
    if (status != 0) {
        fprintf(stderr, "%s failed with status %d\n", call, status);
        exit(1);
    }
}

struct layer {
    cudnnHandle_t handle;
    cudnnTensorDescriptor_t x, y;
    cudnnFilterDescriptor_t w;
    cudnnConvolutionDescriptor_t convolution;
    void *input, *weights, *output;
    size_t tensor_bytes;
};

static void *floats(struct layer *layer, size_t count)
{
    void *memory = NULL;
    CHECK(cudaMalloc(&memory, count * sizeof(float)));
    CHECK(cudaMemset(memory, 0, count * sizeof(float)));
    layer->tensor_bytes += count * sizeof(float);
    return memory;
}

static cudnnTensorDescriptor_t images(int batch, int channels)
{
    cudnnTensorDescriptor_t tensor = NULL;
    CHECK(cudnnCreateTensorDescriptor(&tensor));
    CHECK(cudnnSetTensor4dDescriptor(tensor, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, batch, channels,
                                     SIDE, SIDE));
    return tensor;
}

static struct layer make_layer(int batch)
{
    struct layer layer = {.x = images(batch, CHANNELS), .y = images(batch, FILTERS)};
    CHECK(cudnnCreate(&layer.handle));
    CHECK(cudnnCreateFilterDescriptor(&layer.w));
    CHECK(cudnnSetFilter4dDescriptor(layer.w, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, FILTERS,
                                     CHANNELS, KERNEL, KERNEL));
    CHECK(cudnnCreateConvolutionDescriptor(&layer.convolution));
    CHECK(cudnnSetConvolution2dDescriptor(layer.convolution, 1, 1, 1, 1, 1, 1,
                                          CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
    layer.input = floats(&layer, (size_t)batch * CHANNELS * SIDE * SIDE);
    layer.weights = floats(&layer, (size_t)FILTERS * CHANNELS * KERNEL * KERNEL);
    layer.output = floats(&layer, (size_t)batch * FILTERS * SIDE * SIDE);
    return layer;
}

static cudnnConvolutionFwdAlgoPerf_t find_fastest(const struct layer *layer, size_t *trial_bytes)
{
    for (int algorithm = 0; algorithm < CUDNN_CONVOLUTION_FWD_ALGO_COUNT; algorithm++) {
        size_t bytes = 0;
        cudnnStatus_t status = cudnnGetConvolutionForwardWorkspaceSize(
            layer->handle, layer->x, layer->w, layer->convolution, layer->y, algorithm, &bytes);
        if (status == CUDNN_STATUS_SUCCESS && bytes > *trial_bytes)
            *trial_bytes = bytes;
    }
    void *trial_buffer = NULL;
    CHECK(cudaMalloc(&trial_buffer, *trial_bytes));
    cudnnConvolutionFwdAlgoPerf_t results[CUDNN_CONVOLUTION_FWD_ALGO_COUNT];
    int count = 0;
    CHECK(cudnnFindConvolutionForwardAlgorithmEx(layer->handle, layer->x, layer->input, layer->w,
                                                 layer->weights, layer->convolution, layer->y,
                                                 layer->output, CUDNN_CONVOLUTION_FWD_ALGO_COUNT,
                                                 &count, results, trial_buffer, *trial_bytes));
    CHECK(cudaFree(trial_buffer));
    return results[0];
}

int main(int argc, char **argv)
{
    int batch = argc == 2 ? (int)strtol(argv[1], NULL, 10) : 0;
    if (batch < 1) {
        fprintf(stderr, "usage: %s BATCH\n", argv[0]);
        return 2;
    }
    struct layer layer = make_layer(batch);
    size_t trial_bytes = 0;
    cudnnConvolutionFwdAlgoPerf_t fastest = find_fastest(&layer, &trial_bytes);

    void *workspace = NULL;
    CHECK(cudaMalloc(&workspace, fastest.memory));
    const float one = 1;
    const float zero = 0;
    for (int step = 0; step < STEPS; step++)
        CHECK(cudnnConvolutionForward(layer.handle, &one, layer.x, layer.input, layer.w,
                                      layer.weights, layer.convolution, fastest.algo, workspace,
                                      fastest.memory, &zero, layer.y, layer.output));
    CHECK(cudaDeviceSynchronize());
    printf("{\"batch\": %d, \"algorithm\": %d, \"workspace\": %zu, \"trial_buffer\": %zu, "
           "\"tensors\": %zu}\n",
           batch, fastest.algo, fastest.memory, trial_bytes, layer.tensor_bytes);
    return 0;
}
