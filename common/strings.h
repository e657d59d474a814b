/* Questions about names and paths. */
#ifndef VT_COMMON_STRINGS_H
#define VT_COMMON_STRINGS_H

#include <stdbool.h>
#include <string.h>

static inline bool vt_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* The last part of a path. */
static inline const char *vt_file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

#endif
