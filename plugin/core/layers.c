#include "plugin/core/layers.h"

#include <stdarg.h>
#include <stdio.h>

#include "plugin/core/queue.h"
#include "plugin/core/warn.h"

static atomic_bool active[VT_LAYER_COUNT];

static void state(enum vt_layer layer, bool on, const char *why)
{
    struct vt_layer_event event = {.head.type = VT_EV_LAYER, .layer = layer, .on = on};
    VT_EMIT_TEXTS(&event, why);
}

void vt_layer_begin(enum vt_layer layer)
{
    if (!atomic_exchange(&active[layer], true))
        state(layer, true, NULL);
}

void vt_layer_end(enum vt_layer layer, const char *why)
{
    atomic_store(&active[layer], false);
    state(layer, false, why);
}

void vt_layer_fail(enum vt_layer layer, const char *format, ...)
{
    char why[768];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why, sizeof why, format, arguments);
    va_end(arguments);
    vt_layer_end(layer, why);
    vt_warn("%s", why);
}

bool vt_layer_active(enum vt_layer layer)
{
    return atomic_load_explicit(&active[layer], memory_order_relaxed);
}

void vt_layers_restate(void)
{
    for (enum vt_layer layer = 0; layer < VT_LAYER_COUNT; layer++)
        if (vt_layer_active(layer))
            state(layer, true, NULL);
}

void vt_setting(const char *name, const char *format, ...)
{
    char value[VT_MAX_TEXT];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(value, sizeof value, format, arguments);
    va_end(arguments);
    struct vt_text_event event = {.head.type = VT_EV_SETTING};
    VT_EMIT_TEXTS(&event, name, value);
}
