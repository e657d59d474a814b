/* Code and kernel launches. A module's image is only its size as text, such as "4M". */
#include <stdlib.h>
#include <string.h>

#include "common/map.h"
#include "tests/fake_cuda/driver/driver.h"

struct CUfunc_st {
    int64_t code_bytes, local_bytes;
    uint64_t loaded; /* one bit for each context */
    char name[];
};

struct CUmod_st {
    int64_t bytes;
};

static struct vt_map kernels; /* hash of the name -> CUfunction */

CUfunction fake_kernel(const char *name, int64_t code_bytes, int64_t local_bytes_per_thread)
{
    uint64_t key = vt_hash_text(0, name);
    driver_lock();
    CUfunction kernel = (CUfunction)vt_map_get(&kernels, key, 0);
    if (!kernel) {
        size_t size = strlen(name) + 1;
        kernel = fake_new(sizeof *kernel + size);
        kernel->code_bytes = code_bytes;
        kernel->local_bytes = local_bytes_per_thread;
        memcpy(kernel->name, name, size);
        vt_map_put(&kernels, key, (intptr_t)kernel);
    }
    driver_unlock();
    return kernel;
}

const char *kernel_name(CUfunction kernel)
{
    return kernel->name;
}

static CUresult load(CUfunction kernel)
{
    if (!current_context)
        return CUDA_ERROR_INVALID_CONTEXT;
    uint64_t bit = UINT64_C(1) << (current_context->id - 1);
    CUresult result = kernel->loaded & bit ? CUDA_SUCCESS : charge_overhead(kernel->code_bytes);
    if (result == CUDA_SUCCESS)
        kernel->loaded |= bit;
    return result;
}

CUresult kernel_run(CUfunction kernel, CUstream stream)
{
    CUresult result = load(kernel);
    if (result == CUDA_SUCCESS)
        result = grow_stack(kernel->local_bytes);
    if (result != CUDA_SUCCESS)
        return result;
    stream = stream_resolve(stream);
    if (stream->capture) {
        graph_add_kernel(stream->capture, kernel);
    } else {
        stream->launched++;
        fake_truth[current_context->device].kernels++;
    }
    return CUDA_SUCCESS;
}

static CUresult launch(CUpti_CallbackId id, const char *entry, const void *params,
                       CUfunction kernel, CUstream stream)
{
    struct call call;
    call_enter(&call, id, entry, params, kernel->name);
    call.result = kernel_run(kernel, stream);
    bool ran = call.result == CUDA_SUCCESS && !stream_resolve(stream)->capture;
    call_leave(&call);
    if (ran)
        notify_kernel(kernel->name, &call);
    return call.result;
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                        unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ,
                        unsigned sharedMemBytes, CUstream hStream, void **kernelParams,
                        void **extra)
{
    cuLaunchKernel_params params = {f,         gridDimX,     gridDimY,  gridDimZ,
                                    blockDimX, blockDimY,    blockDimZ, sharedMemBytes,
                                    hStream,   kernelParams, extra};
    return launch(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, __func__, &params, f, hStream);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction f, void **kernelParams,
                          void **extra)
{
    cuLaunchKernelEx_params params = {config, f, kernelParams, extra};
    return launch(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx, __func__, &params, f, config->hStream);
}

static CUresult inner_launch_ex(const CUlaunchConfig *config, CUfunction f, void **kernelParams,
                                void **extra)
{
    return cuLaunchKernelEx(config, f, kernelParams, extra);
}

/* As in the real driver, the address differs from that of the exported symbol. */
CUresult cuGetProcAddress(const char *symbol, void **pfn, int cudaVersion, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *symbolStatus)
{
    (void)cudaVersion, (void)flags;
    *pfn = strcmp(symbol, "cuLaunchKernelEx") == 0 ? inner_launch_ex : NULL;
    if (symbolStatus)
        *symbolStatus = *pfn ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}

CUresult cuFuncLoad(CUfunction function)
{
    return TRACED(cuFuncLoad, load(function), function);
}

/* A CUkernel is a CUfunction here. */
CUresult cuKernelGetFunction(CUfunction *pFunc, CUkernel kernel)
{
    return TRACED(cuKernelGetFunction, load(*pFunc = (CUfunction)kernel), pFunc, kernel);
}

static CUresult load_module(CUmodule *out, const char *image)
{
    int64_t bytes;
    if (!vt_size_parse(image, &bytes))
        return CUDA_ERROR_INVALID_IMAGE;
    CUresult result = charge_overhead(bytes);
    if (result == CUDA_SUCCESS) {
        *out = fake_new(sizeof **out);
        (*out)->bytes = bytes;
    }
    return result;
}

static CUresult unload_module(CUmodule module)
{
    CUresult result = charge_overhead(-module->bytes);
    free(module);
    return result;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    return TRACED(cuModuleLoadData, load_module(module, image), module, image);
}

CUresult cuModuleUnload(CUmodule hmod)
{
    return TRACED(cuModuleUnload, unload_module(hmod), hmod);
}
