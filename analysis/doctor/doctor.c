#include "analysis/doctor/doctor.h"

#include "analysis/base/text.h"
#include "analysis/doctor/driver.h"
#include "analysis/doctor/machine.h"
#include "analysis/doctor/python.h"
#include "analysis/doctor/trial.h"
#include "analysis/launch/notice.h"

#define PATIENT_VARIABLE "VRAMTRACE_DOCTOR_PATIENT"

void vt_doctor_be_patient_if_asked(void)
{
    if (!getenv(PATIENT_VARIABLE))
        return;
    const char *failure = vt_driver_exercise(VT_TRIAL_BYTES);
    if (failure)
        vt_notice("the tiny program failed: %s", failure);
    exit(failure ? EXIT_FAILURE : EXIT_SUCCESS);
}

static void judge_recording(struct vt_checks *checks, const struct vt_trial *trial)
{
    const struct vt_device *device = trial->recording->devices.items;
    const char *no_driver = vt_trial_lacks(trial, "driver");
    if (no_driver)
        vt_check_add(checks, "recording", VT_CHECK_WARNING,
                     "Only PyTorch's tensors will be recorded. Use a CUPTI that is no newer than "
                     "the driver's CUDA version, with no other profiler attached.",
                     "driver calls were not seen: %s", no_driver);
    else if (!device || device->peak_driver < VT_TRIAL_BYTES)
        vt_check_add(checks, "recording", VT_CHECK_FAILED,
                     "Please report this, with the output of `vramtrace doctor --json`.",
                     "the recording lacks the tiny program's allocation");
    else if (device->peak_process == VT_NULL)
        vt_check_add(checks, "recording", VT_CHECK_WARNING,
                     "The ledger will have no total. Mend NVML, or start the container with "
                     "--pid=host.",
                     "an allocation was recorded, but not nvidia-smi's figure");
    else
        vt_check_add(checks, "recording", VT_CHECK_OK, NULL,
                     "a tiny program allocated %s, and its process held %s",
                     vt_size(VT_TRIAL_BYTES).text, vt_size(device->peak_process).text);
}

static void check_recording(struct vt_checks *checks, const char *cupti)
{
    VT_AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    /* The tiny program is not Python, so the plugin might not find Python's CUPTI. */
    if (cupti)
        setenv("VRAMTRACE_CUPTI", cupti, true);
    VT_CLEANUP(vt_trial_deinit) struct vt_trial trial;
    struct vt_error *error =
        vt_trial_init(&trial, (char *[]){self, "doctor", NULL}, PATIENT_VARIABLE "=1");
    if (error)
        vt_check_add(checks, "recording", VT_CHECK_FAILED,
                     "Set TMPDIR to a folder with room, and try again.", "%s", error->message);
    else if (trial.result.exit_status)
        vt_check_add(checks, "recording", VT_CHECK_FAILED,
                     "See with `nvidia-smi` whether the first GPU is full or in exclusive use.",
                     "the tiny program ended with status %d", trial.result.exit_status);
    else if (!trial.recording)
        vt_check_add(checks, "recording", VT_CHECK_FAILED,
                     "Make sure that libcuda.so.1 is NVIDIA's own, and not a wrapper or a stub.",
                     "the driver did not load the plugin");
    else
        judge_recording(checks, &trial);
    vt_error_destroy(error);
}

void vt_doctor_examine(struct vt_checks *checks, const char *folder, const char *python)
{
    bool has_plugin = vt_check_plugin(checks);
    vt_check_injection(checks);
    /* Otherwise the driver would inject into the doctor itself. */
    unsetenv("CUDA_INJECTION64_PATH");
    unsetenv("NVTX_INJECTION64_PATH");
    bool has_gpu = vt_check_driver(checks);
    vt_check_nvml(checks);
    VT_AUTO_FREE char *python_cupti = has_plugin ? vt_check_python(checks, python, has_gpu) : NULL;
    VT_AUTO_FREE char *cupti = vt_check_cupti(checks, python_cupti);
    vt_check_symbols(checks);
    vt_check_folder(checks, folder);
    if (has_plugin && has_gpu)
        check_recording(checks, cupti);
    else
        vt_check_add(checks, "recording", VT_CHECK_SKIPPED, NULL, "needs the plugin and a GPU");
}
