/* Where CUPTI is looked for, by the plugin and by `vramtrace doctor` alike. */
#ifndef VT_COMMON_CUPTI_SEARCH_H
#define VT_COMMON_CUPTI_SEARCH_H

#include <stdbool.h>

struct vt_cupti_search {
    const char *packages; /* the site-packages folder that the program uses, or NULL */
    const char *plugin;   /* its path, which may lie in a Python environment; or NULL */
    bool prefer_12;
};

/* Loads the first CUPTI among NVIDIA's wheels, else that of a toolkit. Gives its handle, or NULL.
 */
void *vt_cupti_search(const struct vt_cupti_search *search);

/* dlopen that leaves no error behind for the host to find. */
void *vt_cupti_open(const char *path);

#endif
