/* Reads what a driver call does from its parameters. They are valid only inside its callbacks. */
#ifndef VT_SOURCES_CUPTI_PARAMETERS_H
#define VT_SOURCES_CUPTI_PARAMETERS_H

#include <cupti.h>

#include "plugin/core/event.h"

/* At entry, so that a free is in the queue before another thread can be given its address. */
void vt_parameters_read_release(CUpti_CallbackId id, const void *parameters,
                                struct vt_driver_event *event);
/* At exit, with `status` and `device` already set. A failed allocation has a size and no address.
 */
void vt_parameters_read_result(CUpti_CallbackId id, const void *parameters,
                               struct vt_driver_event *event);
/* The device of a call that may make a context, or -1. */
int vt_parameters_context_device(CUpti_CallbackId id, const void *parameters);

struct vt_launch_target {
    const void *code; /* the function or the executable graph; NULL for an unknown call */
    CUstream stream;
    bool is_graph;
};

struct vt_launch_target vt_parameters_read_launch(CUpti_CallbackId id, const void *parameters);

#endif
