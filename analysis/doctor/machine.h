/* The checks that need neither a GPU nor Python. Each adds one check. */
#ifndef VT_DOCTOR_MACHINE_H
#define VT_DOCTOR_MACHINE_H

#include "analysis/doctor/check.h"

/* False if the plugin cannot be loaded. */
bool vt_check_plugin(struct vt_checks *checks);
void vt_check_injection(struct vt_checks *checks);
void vt_check_folder(struct vt_checks *checks, const char *folder);
void vt_check_symbols(struct vt_checks *checks);

#endif
