/* Counts repeated kernel launches without CUPTI, so that its launch callbacks can be paused.
 *
 * Every library keeps a pointer to cuLaunchKernel and cuLaunchKernelEx. At a library's first
 * launch, those pointers are turned to functions here, which pass each call on. While the program
 * repeats itself they count known kernels themselves, and anything new brings the callbacks back.
 * If some caller's pointer cannot be found, the callbacks are never paused. A library that first
 * launches during a pause, with no code to load, is missed until that pause ends. Any thread. */
#ifndef VT_SOURCES_CUPTI_SHORTCUT_H
#define VT_SOURCES_CUPTI_SHORTCUT_H

#include <cupti.h>
#include <stdbool.h>

/* Whether launches through that driver call can take the shortcut. */
bool vt_shortcut_serves(CUpti_CallbackId id);

enum vt_route {
    VT_ROUTE_OTHER,    /* the launch did not come through the shortcut */
    VT_ROUTE_CALLBACK, /* the shortcut holds the callbacks on, and they record it */
    VT_ROUTE_RESUMED,  /* the same, and the callbacks were paused until this launch */
    VT_ROUTE_COUNTED,  /* the shortcut records it */
};

/* Call in the entry callback of such a call. */
enum vt_route vt_shortcut_on_callback(void);

#endif
