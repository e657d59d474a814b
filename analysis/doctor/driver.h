/* NVIDIA's libraries, tried through dlopen. Each vt_check_ function adds one check. */
#ifndef VT_DOCTOR_DRIVER_H
#define VT_DOCTOR_DRIVER_H

#include "analysis/doctor/check.h"

/* False if there is no GPU to use. This starts CUDA in our own process. */
bool vt_check_driver(struct vt_checks *checks);
void vt_check_nvml(struct vt_checks *checks);

/* `from_python` is the CUPTI of the Python environment, or NULL. Gives the one to record with, or
 * NULL; the caller frees it. */
char *vt_check_cupti(struct vt_checks *checks, const char *from_python);

/* Allocates and frees so many bytes on the first GPU. NULL, or the driver's words for a failure. */
const char *vt_driver_exercise(size_t bytes);

#endif
