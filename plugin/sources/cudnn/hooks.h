/* The cuDNN functions that each part of this folder hooks or calls. */
#ifndef VT_SOURCES_CUDNN_HOOKS_H
#define VT_SOURCES_CUDNN_HOOKS_H

#include <cudnn.h>

#include "plugin/hooks/patch.h"

/* The legacy calls are deprecated, and programs use them all the same. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

/* For a struct `real` with one member named after each function. */
#define VT_CUDNN_POINTER(name) __typeof__(name) *name /* NOLINT(bugprone-macro-parentheses) */
#define VT_CUDNN_HOOK(name, replacement)                                                           \
    {                                                                                              \
#name, replacement, &real.name                                                             \
    }

extern const struct vt_hook vt_cudnn_backend_hooks[];
extern const struct vt_hook vt_cudnn_descriptor_hooks[];
extern const struct vt_hook vt_cudnn_convolution_hooks[];
extern const struct vt_hook vt_cudnn_reserve_hooks[];

#endif
