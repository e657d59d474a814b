/* The settings of PyTorch's caching allocator, as PYTORCH_CUDA_ALLOC_CONF spells them. */
#ifndef VT_REPLAY_SETTINGS_H
#define VT_REPLAY_SETTINGS_H

#include <stdbool.h>
#include <stdint.h>

#include "analysis/base/error.h"
#include "common/size.h"

#define VT_SMALL_REQUEST VT_MIB       /* the largest request of the small pool */
#define VT_SMALL_SEGMENT (2 * VT_MIB) /* its segments, and its expandable pages */

/* Intervals between powers of two, from 1 MiB up, that can each have their own rounding. */
#define VT_ROUNDING_INTERVALS 16

struct vt_settings {
    bool expandable;
    int64_t max_split;              /* bytes; INT64_MAX when unset */
    int64_t max_non_split_rounding; /* bytes */
    int64_t large_segment;          /* bytes */
    int divisions[VT_ROUNDING_INTERVALS];
    double collection_threshold; /* 0 when unset */
    double memory_fraction;      /* 1 when unset */
};

struct vt_settings vt_settings_default(void);

/* Changes the options that `text` names and keeps the rest. NULL changes nothing. Options with no
 * effect on device memory are accepted; unknown ones and other backends are refused by name. */
struct vt_error *vt_settings_apply(struct vt_settings *settings, const char *text);

static inline int64_t vt_round_up(int64_t bytes, int64_t unit)
{
    return (bytes + unit - 1) / unit * unit;
}

/* The size that a request is rounded up to. */
int64_t vt_settings_round(const struct vt_settings *settings, int64_t request);
/* Whether a free block is split when a rounded request leaves this much of it. */
bool vt_settings_splits(const struct vt_settings *settings, int64_t rounded, int64_t remainder);
/* The size of the segment that a rounded request opens when the cache cannot serve it. */
int64_t vt_settings_segment_size(const struct vt_settings *settings, int64_t rounded);

/* The cap that the memory fraction sets on a card of this size. VT_NULL if either is absent. */
int64_t vt_settings_limit(const struct vt_settings *settings, int64_t card_bytes);

/* Whether both would cut memory into the same blocks and segments while there is room. */
bool vt_settings_same_layout(const struct vt_settings *a, const struct vt_settings *b);

/* `base` with the options of `changes` added or replaced, for a command line that keeps the user's
 * other options. Either may be NULL. The caller frees the result. */
char *vt_settings_merge(const char *base, const char *changes);

#endif
