/* The launcher's own remarks. They go to stderr, marked apart from the program's output. */
#ifndef VT_LAUNCH_NOTICE_H
#define VT_LAUNCH_NOTICE_H

#include "analysis/base/error.h"
#include "analysis/base/text.h"

#define vt_notice(...) vt_line(stderr, VT_PLAIN, 0, "vramtrace: " __VA_ARGS__)

/* Prints and destroys an error that must not change the program's exit status. NULL does nothing.
 */
void vt_notice_error(struct vt_error *error);

#endif
