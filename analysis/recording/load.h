/* Reads the small tables into a recording, and upholds what recording.h promises about them. */
#ifndef VT_RECORDING_LOAD_H
#define VT_RECORDING_LOAD_H

#include "analysis/recording/recording.h"

struct vt_error *vt_recording_load(struct vt_recording *recording);

#endif
