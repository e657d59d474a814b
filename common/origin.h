/* Tells the user's own native code from what came with the system, a toolkit or a package. */
#ifndef VT_COMMON_ORIGIN_H
#define VT_COMMON_ORIGIN_H

#include <stdbool.h>

/* For the path of a binary or of a source file. */
bool vt_path_is_installed(const char *path);

/* For runtime code that is linked into the user's own binary, such as static cudart. */
bool vt_function_is_runtime(const char *function);

#endif
