/* Decides when costly detail (GPU kernel times, operator names) is worth taking.
 *
 * Training repeats itself, so the default mode takes detail from the start and whenever a new stack
 * or kernel appears, and stops once the program has gone on for a while with nothing new. Sources
 * poll vt_detail_wanted at points where switching is safe for them. */
#ifndef VT_CORE_DETAIL_H
#define VT_CORE_DETAIL_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

extern atomic_bool vt_detail_on;

static inline bool vt_detail_wanted(void)
{
    return atomic_load_explicit(&vt_detail_on, memory_order_relaxed);
}

/* Any thread. */
void vt_detail_saw_something_new(void);
/* Writer thread only, with its running totals. */
void vt_detail_review(int64_t events, int64_t steps);

/* The note on a coverage span that this policy ended. */
#define VT_DETAIL_PAUSED "the program repeats itself; later events reuse what was learned"

#endif
