/* Tells the user's own native code from what came with the system, a toolkit or a package. */
#ifndef VT_COMMON_ORIGIN_H
#define VT_COMMON_ORIGIN_H

#include <stdbool.h>

/* A source file is judged by its folder; a binary also by its name. */
bool vt_source_is_installed(const char *path);
bool vt_binary_is_installed(const char *path);

/* For runtime code that is linked into the user's own binary, such as static cudart. */
bool vt_function_is_runtime(const char *function);

#endif
