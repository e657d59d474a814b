/* How sources say what the recording holds: their layers, and versions and settings. Any thread. */
#ifndef VT_CORE_LAYERS_H
#define VT_CORE_LAYERS_H

#include "plugin/core/event.h"

void vt_layer_begin(enum vt_layer layer);
/* Ends the layer's span, or records that it could not start. */
void vt_layer_end(enum vt_layer layer, const char *why);
/* The same, and tells the user on stderr. */
void vt_layer_fail(enum vt_layer layer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
bool vt_layer_active(enum vt_layer layer);
/* For a forked child's own recording, which inherits the parent's hooks. */
void vt_layers_restate(void);

void vt_setting(const char *name, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
