/* Kernel and graph launches: the most frequent callback, so names are looked up once. */
#ifndef VT_SOURCES_CUPTI_LAUNCHES_H
#define VT_SOURCES_CUPTI_LAUNCHES_H

#include "plugin/sources/cupti/parameters.h"

struct vt_launch {
    struct vt_launch_target target;
    uint64_t name;
};

/* At entry. Returns whether this context has not run that kernel or graph before. */
bool vt_launch_begin(struct vt_launch *launch, CUpti_CallbackId id, const CUpti_CallbackData *data);
/* At the exit of a launch that succeeded. */
void vt_launch_end(const struct vt_launch *launch, int device, uint32_t correlation);
/* Code or a graph was unloaded, so its handle may come to mean another. */
void vt_launches_forget_handles(void);

#endif
