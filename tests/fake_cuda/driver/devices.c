/* cuInit with its injection protocol, and questions about devices. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/fake_cuda/driver/driver.h"

static _Atomic pid_t initialized_in;

static void inject(void)
{
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *library = path ? dlopen(path, RTLD_LAZY | RTLD_LOCAL) : NULL;
    if (!library)
        return;
    int (*initialize)(void) = dlsym(library, "InitializeInjection");
    if (!initialize || !initialize())
        dlclose(library);
}

CUresult cuInit(unsigned flags)
{
    static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    static bool injecting;
    pthread_mutex_lock(&lock);
    if (initialized_in != getpid() && !injecting) {
        injecting = true;
        inject();
        injecting = false;
        initialized_in = getpid();
        notify_resource(CUPTI_CBID_RESOURCE_CU_INIT_FINISHED, NULL, NULL);
    }
    pthread_mutex_unlock(&lock);
    return TRACED(cuInit, fake_options.devices ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE, flags);
}

CUresult cuDriverGetVersion(int *driverVersion)
{
    *driverVersion = 13000;
    return CUDA_SUCCESS;
}

static CUresult check_device(CUdevice device)
{
    if (!initialized_in)
        return CUDA_ERROR_NOT_INITIALIZED;
    return device >= 0 && device < fake_options.devices ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetCount(int *count)
{
    *count = fake_options.devices;
    return check_device(0);
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    *device = ordinal;
    return check_device(ordinal);
}

/* GPU-fa000000-0000-0000-0000-00000000000N */
CUuuid fake_uuid(int device)
{
    return (CUuuid){.bytes = {[0] = (char)0xfa, [15] = (char)device}};
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice dev)
{
    *uuid = fake_uuid(dev);
    return check_device(dev);
}

#undef cuDeviceGetUuid
CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice dev) __attribute__((alias("cuDeviceGetUuid_v2")));

CUresult cuDeviceGetName(char *name, int len, CUdevice dev)
{
    snprintf(name, len, FAKE_DEVICE_NAME);
    return check_device(dev);
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice dev)
{
    *bytes = fake_options.memory;
    return check_device(dev);
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev)
{
    if (attrib == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)
        *pi = MULTIPROCESSORS;
    else if (attrib == CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)
        *pi = THREADS_PER_MULTIPROCESSOR;
    else
        return CUDA_ERROR_INVALID_VALUE;
    return check_device(dev);
}

CUresult cuMemGetInfo_v2(size_t *available, size_t *total)
{
    if (!current_context)
        return CUDA_ERROR_INVALID_CONTEXT;
    *available = free_bytes(current_context->device);
    *total = fake_options.memory;
    return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **pStr)
{
    *pStr = error == CUDA_ERROR_NO_DEVICE ? "no CUDA-capable device is detected" : "a fake error";
    return CUDA_SUCCESS;
}
