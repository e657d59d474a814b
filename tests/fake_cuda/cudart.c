/* As much of the CUDA runtime as the other fakes call. Like the real one, it starts the driver and
 * takes a device's primary context at the first call that needs them. Its error numbers equal the
 * driver's. */
#include <cuda_runtime_api.h>

#include "tests/fake_cuda/driver/control.h"

static _Thread_local int current_device;

#define ON_DEVICE(call)                                                                            \
    ({                                                                                             \
        CUcontext context;                                                                         \
        cuCtxGetCurrent(&context);                                                                 \
        cudaError_t error = context ? cudaSuccess : cudaSetDevice(current_device);                 \
        error == cudaSuccess ? (cudaError_t)(call) : error;                                        \
    })

cudaError_t cudaSetDevice(int device)
{
    CUcontext context;
    CUresult result = cuInit(0);
    if (result == CUDA_SUCCESS)
        result = cuDevicePrimaryCtxRetain(&context, device);
    if (result == CUDA_SUCCESS) {
        current_device = device;
        cuCtxSetCurrent(context);
    }
    return (cudaError_t)result;
}

cudaError_t cudaGetDevice(int *device)
{
    *device = current_device;
    return ON_DEVICE(CUDA_SUCCESS);
}

cudaError_t cudaDeviceReset(void)
{
    return ON_DEVICE(cuDevicePrimaryCtxReset(current_device));
}

cudaError_t cudaDeviceSynchronize(void)
{
    return ON_DEVICE(cuCtxSynchronize());
}

cudaError_t cudaMalloc(void **devPtr, size_t size)
{
    CUdeviceptr address = 0;
    cudaError_t result = ON_DEVICE(cuMemAlloc(&address, size));
    *devPtr = (void *)address;
    return result;
}

cudaError_t cudaFree(void *devPtr)
{
    return ON_DEVICE(cuMemFree((CUdeviceptr)devPtr));
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    return ON_DEVICE(cuEventRecord(event, stream));
}

cudaError_t cudaEventQuery(cudaEvent_t event)
{
    return ON_DEVICE(cuEventQuery(event));
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    return ON_DEVICE(cuEventSynchronize(event));
}

cudaError_t cudaLaunchKernel(const void *func, dim3 gridDim, dim3 blockDim, void **args,
                             size_t sharedMem, cudaStream_t stream)
{
    return ON_DEVICE(cuLaunchKernel((CUfunction)func, gridDim.x, gridDim.y, gridDim.z, blockDim.x,
                                    blockDim.y, blockDim.z, sharedMem, stream, args, NULL));
}
