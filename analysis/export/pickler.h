/* Writes a Python pickle to a stream, with only the opcodes that PyTorch's web viewer also reads.
 * Set `out` and leave the rest zero. */
#ifndef VT_EXPORT_PICKLER_H
#define VT_EXPORT_PICKLER_H

#include <stdio.h>

#include "analysis/base/memory.h"

struct vt_pickler {
    FILE *out;
    struct vt_map memo; /* key -> index */
    int64_t items;      /* calls of vt_pickler_next_item */
};

/* Begins the pickle and its top dict. */
void vt_pickler_begin(struct vt_pickler *pickler);
void vt_pickler_end(struct vt_pickler *pickler);

/* In each of these `key` is a dict key, or NULL for a list's item. */
void vt_pickler_int(struct vt_pickler *pickler, const char *key, int64_t value);
void vt_pickler_bool(struct vt_pickler *pickler, const char *key, bool value);
void vt_pickler_text(struct vt_pickler *pickler, const char *key, const char *text);
void vt_pickler_pair(struct vt_pickler *pickler, const char *key, int64_t first, int64_t second);
void vt_pickler_begin_dict(struct vt_pickler *pickler, const char *key);
void vt_pickler_end_dict(struct vt_pickler *pickler);
void vt_pickler_begin_list(struct vt_pickler *pickler, const char *key);
void vt_pickler_end_list(struct vt_pickler *pickler);
/* Call after each item of a list that may be long, so that a reader's stack stays small. */
void vt_pickler_next_item(struct vt_pickler *pickler);

/* Writes a value once more, if one was remembered under this number. Otherwise it writes only the
 * key and returns false: write the value with no key, and then remember it. */
bool vt_pickler_recall(struct vt_pickler *pickler, const char *key, uint64_t number);
void vt_pickler_remember(struct vt_pickler *pickler, uint64_t number);

#endif
