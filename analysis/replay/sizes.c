/* The sizes that follow from the settings. */
#include <string.h>

#include "analysis/replay/settings.h"

#define MIN_BLOCK 512
#define FIRST_INTERVAL_LOG 20          /* rounding intervals begin at 1 MiB */
#define OWN_SEGMENT_FROM (10 * VT_MIB) /* smaller requests share a standard large segment */
#define SEGMENT_UNIT (2 * VT_MIB)

int64_t vt_settings_round(const struct vt_settings *settings, int64_t request)
{
    if (request <= MIN_BLOCK)
        return MIN_BLOCK;
    int log = 63 - __builtin_clzll(request);
    int divisions =
        settings->divisions[vt_min(vt_max(log - FIRST_INTERVAL_LOG, 0), VT_ROUNDING_INTERVALS - 1)];
    if (divisions > 1 && request > (int64_t)MIN_BLOCK * divisions)
        return vt_round_up(request, (INT64_C(1) << log) / divisions);
    return vt_round_up(request, MIN_BLOCK);
}

bool vt_settings_splits(const struct vt_settings *settings, int64_t rounded, int64_t remainder)
{
    if (rounded <= VT_SMALL_REQUEST || settings->expandable)
        return remainder >= MIN_BLOCK;
    return rounded < settings->max_split && remainder > VT_SMALL_REQUEST;
}

int64_t vt_settings_segment_size(const struct vt_settings *settings, int64_t rounded)
{
    if (rounded <= VT_SMALL_REQUEST)
        return VT_SMALL_SEGMENT;
    return rounded < OWN_SEGMENT_FROM ? settings->large_segment
                                      : vt_round_up(rounded, SEGMENT_UNIT);
}

int64_t vt_settings_limit(const struct vt_settings *settings, int64_t card_bytes)
{
    if (settings->memory_fraction == 1 || card_bytes == VT_NULL)
        return VT_NULL;
    return (int64_t)(settings->memory_fraction * (double)card_bytes);
}

bool vt_settings_same_layout(const struct vt_settings *a, const struct vt_settings *b)
{
    return a->expandable == b->expandable && a->max_split == b->max_split &&
           a->max_non_split_rounding == b->max_non_split_rounding &&
           a->large_segment == b->large_segment &&
           memcmp(a->divisions, b->divisions, sizeof a->divisions) == 0;
}
