/* Marks and ranges, from NVTX and from record_function. */
#ifndef VT_STORE_ANNOTATIONS_H
#define VT_STORE_ANNOTATIONS_H

#include "common/map.h"
#include "plugin/core/event.h"

struct vt_store;

struct vt_annotations {
    struct vt_map open; /* range -> start_ns */
    int64_t unbalanced;
};

void vt_annotations_on_event(struct vt_store *store, const struct vt_annotation_event *event);

#endif
