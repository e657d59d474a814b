#include "plugin/core/detail.h"

#include "plugin/core/config.h"

#define QUIET_STEPS 2
#define QUIET_EVENTS 4000          /* at least, so that short programs are timed whole */
#define QUIET_EVENTS_NO_STEP 30000 /* enough even if no step ends */

atomic_bool vt_detail_on;
static atomic_bool something_new;

void vt_detail_saw_something_new(void)
{
    atomic_store(&something_new, true);
    if (vt_config.mode != VT_MODE_MINIMAL)
        atomic_store(&vt_detail_on, true);
}

void vt_detail_review(int64_t events, int64_t steps)
{
    static int64_t events_then;
    static int64_t steps_then;
    if (atomic_exchange(&something_new, false) || steps < steps_then) {
        events_then = events;
        steps_then = steps;
    }
    int64_t needed = steps - steps_then >= QUIET_STEPS ? QUIET_EVENTS : QUIET_EVENTS_NO_STEP;
    if (vt_config.mode == VT_MODE_DEFAULT)
        atomic_store(&vt_detail_on, events - events_then < needed);
}
