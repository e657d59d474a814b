#include "plugin/sources/nvml/library.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>

#include "plugin/core/clock.h"
#include "plugin/core/layers.h"
#include "plugin/core/waiting.h"

#define INIT_DEADLINE (3 * VT_SECOND)

struct vt_nvml vt_nvml;

static __typeof__(nvmlInit_v2) *init;
static __typeof__(nvmlSystemGetDriverVersion) *driver_version;
static struct vt_signal tried;
static atomic_bool ready;

void vt_nvml_load(void)
{
    vt_signal_init(&tried);
    atomic_store(&ready, false);
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
    if (library) {
        init = dlsym(library, "nvmlInit_v2");
        driver_version = dlsym(library, "nvmlSystemGetDriverVersion");
        vt_nvml = (struct vt_nvml){
            .device_by_uuid = dlsym(library, "nvmlDeviceGetHandleByUUID"),
            .compute_processes = dlsym(library, "nvmlDeviceGetComputeRunningProcesses_v3"),
            .graphics_processes = dlsym(library, "nvmlDeviceGetGraphicsRunningProcesses_v3"),
            .mps_processes = dlsym(library, "nvmlDeviceGetMPSComputeRunningProcesses_v3"),
            .memory = dlsym(library, "nvmlDeviceGetMemoryInfo_v2"),
            .process_name = dlsym(library, "nvmlSystemGetProcessName"),
        };
    }
    dlerror(); /* the host must not find our error there */
}

static void start(void)
{
    if (!init || !vt_nvml.device_by_uuid || !vt_nvml.compute_processes) {
        vt_layer_end(VT_LAYER_NVML, "libnvidia-ml.so.1 is missing or too old");
        return;
    }
    char text[NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE];
    nvmlReturn_t result = init();
    if (result != NVML_SUCCESS) {
        snprintf(text, sizeof text, "NVML did not start (error %d)", result);
        vt_layer_end(VT_LAYER_NVML, text);
        return;
    }
    if (driver_version && driver_version(text, sizeof text) == NVML_SUCCESS)
        vt_setting("driver_version", "%s", text);
    atomic_store(&ready, true);
}

void vt_nvml_init(void)
{
    start();
    vt_signal_raise(&tried, 1);
}

bool vt_nvml_ready(void)
{
    if (!vt_signal_wait(&tried, 1, INIT_DEADLINE))
        vt_layer_end(VT_LAYER_NVML, "NVML took too long to start");
    return atomic_load(&ready);
}
