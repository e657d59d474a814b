/* Finds out what works on this machine, by trying it wherever that is possible. */
#ifndef VT_DOCTOR_DOCTOR_H
#define VT_DOCTOR_DOCTOR_H

#include "analysis/doctor/check.h"

/* `folder` is where recordings would go. A NULL `python` means the one on PATH. */
void vt_doctor_examine(struct vt_checks *checks, const char *folder, const char *python);

/* The doctor's tiny CUDA program is `vramtrace doctor` itself, started again under the plugin, so
 * that it needs no compiler. In that process this does the program's work and exits. */
void vt_doctor_be_patient_if_asked(void);

#endif
