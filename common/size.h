/* Sizes as people type them, and the value that stands for "not known". */
#ifndef VT_COMMON_SIZE_H
#define VT_COMMON_SIZE_H

#include <stdbool.h>
#include <stdint.h>

#define VT_KIB INT64_C(1024)
#define VT_MIB (VT_KIB * 1024)
#define VT_GIB (VT_MIB * 1024)

/* NULL in SQL and null in JSON. Never do arithmetic on it. */
#define VT_NULL INT64_MIN

/* Reads "8G", "8GiB", "8 gb", "7.5G", "8192M" or plain bytes. All units are powers of 1024. */
bool vt_size_parse(const char *text, int64_t *bytes);

static inline int64_t vt_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t vt_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

#define VT_COUNT(array) (sizeof(array) / sizeof(array)[0])

#endif
