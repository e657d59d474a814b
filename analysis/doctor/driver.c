#include "analysis/doctor/driver.h"

#include <cuda.h>
#include <dlfcn.h>
#include <link.h>
#include <nvml.h>

#include "analysis/launch/environment.h"
#include "common/cupti_search.h"

/* NVIDIA's headers turn many names into versioned ones, so `function` is expanded first. */
#define NAME_OF(function) #function
#define CALL(library, missing, function, ...)                                                      \
    __extension__({                                                                                \
        __typeof__(&(function)) found_ = dlsym(library, NAME_OF(function));                        \
        found_ ? found_(__VA_ARGS__) : (missing);                                                  \
    })
#define CUDA(...) CALL(cuda, CUDA_ERROR_NOT_FOUND, __VA_ARGS__)
#define NVML(...) CALL(nvml, NVML_ERROR_FUNCTION_NOT_FOUND, __VA_ARGS__)

#define OLDEST_CUDA 12000

static void *load(const char *name)
{
    return dlopen(name, RTLD_LAZY | RTLD_LOCAL);
}

static const char *cuda_words(void *cuda, CUresult result)
{
    const char *words = NULL;
    return CUDA(cuGetErrorString, result, &words) == CUDA_SUCCESS ? words : "unknown error";
}

static const char *cuda_remedy(CUresult result)
{
    switch (result) {
    case CUDA_ERROR_NO_DEVICE:
        return "Check CUDA_VISIBLE_DEVICES. On a cluster, run this inside a job that has a GPU.";
    case CUDA_ERROR_STUB_LIBRARY:
        return "Take the toolkit's stubs folder out of LD_LIBRARY_PATH.";
    case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
        return "The driver was updated while its old kernel module was loaded. Reboot.";
    default:
        return "Get `nvidia-smi` to work first; the fault is the driver's or the card's.";
    }
}

bool vt_check_driver(struct vt_checks *checks)
{
    void *cuda = load("libcuda.so.1");
    if (!cuda) {
        vt_check_add(checks, "driver", VT_CHECK_FAILED,
                     "Install NVIDIA's driver. On a cluster, run this on a GPU node; start a "
                     "container with --gpus all (Docker) or --nv (Apptainer).",
                     "%s", dlerror());
        return false;
    }
    int version = 0, count = 0;
    CUdevice device = 0;
    char name[128] = "";
    CUresult result = CUDA(cuInit, 0);
    result = result ?: CUDA(cuDriverGetVersion, &version);
    result = result ?: CUDA(cuDeviceGetCount, &count);
    result = result ?: count ? CUDA(cuDeviceGet, &device, 0) : CUDA_ERROR_NO_DEVICE;
    result = result ?: CUDA(cuDeviceGetName, name, sizeof name, device);
    if (result) {
        vt_check_add(checks, "driver", VT_CHECK_FAILED, cuda_remedy(result),
                     "CUDA does not start: %s (error %d)", cuda_words(cuda, result), result);
        return false;
    }
    bool old = version < OLDEST_CUDA;
    vt_check_add(checks, "driver", old ? VT_CHECK_WARNING : VT_CHECK_OK,
                 old ? "vramtrace needs CUDA 12 or 13. Update the driver to 525 or newer." : NULL,
                 "CUDA %d.%d; %d GPU%s %s", version / 1000, version % 1000 / 10, count,
                 count == 1 ? "," : "s, the first", name);
    return true;
}

const char *vt_driver_exercise(size_t bytes)
{
    void *cuda = load("libcuda.so.1");
    if (!cuda)
        return dlerror();
    CUdevice device = 0;
    CUcontext context = NULL;
    CUdeviceptr memory = 0;
    CUresult result = CUDA(cuInit, 0);
    result = result ?: CUDA(cuDeviceGet, &device, 0);
    result = result ?: CUDA(cuDevicePrimaryCtxRetain, &context, device);
    result = result ?: CUDA(cuCtxSetCurrent, context);
    result = result ?: CUDA(cuMemAlloc, &memory, bytes);
    result = result ?: CUDA(cuMemFree, memory);
    return result ? cuda_words(cuda, result) : NULL;
}

void vt_check_nvml(struct vt_checks *checks)
{
    static const char remedy[] =
        "Without NVML the ledger lacks nvidia-smi's figure, the context and the code. It comes "
        "with the driver; in a container, add `utility` to NVIDIA_DRIVER_CAPABILITIES.";
    void *nvml = load("libnvidia-ml.so.1");
    if (!nvml) {
        vt_check_add(checks, "nvml", VT_CHECK_WARNING, remedy, "%s", dlerror());
        return;
    }
    nvmlReturn_t result = NVML(nvmlInit);
    if (result != NVML_SUCCESS) {
        vt_check_add(checks, "nvml", VT_CHECK_WARNING, remedy, "NVML does not start: error %d",
                     result);
        return;
    }
    char version[NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE] = "unknown";
    NVML(nvmlSystemGetDriverVersion, version, sizeof version);
    NVML(nvmlShutdown);
    vt_check_add(checks, "nvml", VT_CHECK_OK, NULL, "driver version %s", version);
}

static char *path_of(void *library)
{
    struct link_map *map = NULL;
    return library && dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 ? vt_strdup(map->l_name) : NULL;
}

static char *cupti_outside_python(void)
{
    VT_AUTO_FREE char *plugin = NULL;
    vt_error_destroy(vt_plugin_find(&plugin));
    void *cuda = load("libcuda.so.1");
    int version = 0;
    bool old = cuda && CUDA(cuDriverGetVersion, &version) == CUDA_SUCCESS && version < 13000;
    return path_of(vt_cupti_search(&(struct vt_cupti_search){NULL, plugin, old}));
}

char *vt_check_cupti(struct vt_checks *checks, const char *from_python)
{
    const char *chosen = getenv("VRAMTRACE_CUPTI");
    bool is_chosen = chosen && chosen[0];
    VT_AUTO_FREE char *for_all = is_chosen ? path_of(load(chosen)) : cupti_outside_python();
    char *path = vt_strdup(from_python && !is_chosen ? from_python : for_all);

    if (path)
        vt_check_add(checks, "cupti", VT_CHECK_OK,
                     for_all ? NULL
                             : "Only Python finds it there. To record other CUDA programs, set "
                               "VRAMTRACE_CUPTI to that path.",
                     "%s", path);
    else if (is_chosen)
        vt_check_add(checks, "cupti", VT_CHECK_WARNING,
                     "Driver allocations and kernels go unseen. Unset the variable, or set it to "
                     "the path of libcupti.so.",
                     "none, for VRAMTRACE_CUPTI is '%s'", chosen);
    else
        vt_check_add(checks, "cupti", VT_CHECK_WARNING,
                     "Driver allocations and kernels go unseen. Run `pip install "
                     "nvidia-cuda-cupti` (for CUDA 12, nvidia-cuda-cupti-cu12), or set "
                     "VRAMTRACE_CUPTI to the path of libcupti.so.",
                     "not in the Python environment, the library path or the toolkit");
    return path;
}
