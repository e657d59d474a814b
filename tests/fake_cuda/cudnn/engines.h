/* What the fake cuDNN's engines, and its legacy algorithms of the same numbers, need and do. */
#ifndef VT_FAKE_CUDNN_ENGINES_H
#define VT_FAKE_CUDNN_ENGINES_H

#include <cudnn.h>

#include "tests/fake_cuda/driver/control.h"

#define ENGINE_COUNT 4

static inline int64_t engine_workspace(int engine, int64_t input_bytes)
{
    static const int quarters_of_input[ENGINE_COUNT] = {0, 1, 8, 24};
    return input_bytes * quarters_of_input[engine] / 4;
}

static inline cudnnStatus_t launch_kernel(const char *name)
{
    CUresult result =
        cuLaunchKernel(fake_kernel(name, FAKE_PAGE, 0), 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
    return result == CUDA_SUCCESS ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_EXECUTION_FAILED;
}

static inline cudnnStatus_t engine_run(int engine)
{
    static const char *const kernels[ENGINE_COUNT] = {"implicit_gemm", "precomputed_gemm",
                                                      "winograd", "fft"};
    return launch_kernel(kernels[engine]);
}

#endif
