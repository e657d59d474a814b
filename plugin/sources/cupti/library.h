/* Finds and loads CUPTI. It is never linked: the program's own copy must be the only one. */
#ifndef VT_SOURCES_CUPTI_LIBRARY_H
#define VT_SOURCES_CUPTI_LIBRARY_H

#include <stdbool.h>

/* Makes sure that a libcupti is mapped: one that already is, else the user's choice, the Python
 * environment's, or the toolkit's. `cuda_version` is the driver's, such as 13000. */
bool vt_cupti_load(int cuda_version);

#endif
