#include "plugin/core/clock.h"

#include <time.h>

#define UNINTERRUPTED_TICKS 20000
#define TICKER_RANGE (30.0 * VT_MILLISECOND)

static int64_t origin, unix_origin;

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * VT_SECOND + now.tv_nsec;
}

void vt_clock_start(void)
{
    origin = read_clock(CLOCK_MONOTONIC);
    unix_origin = read_clock(CLOCK_REALTIME);
}

int64_t vt_clock_now(void)
{
    return read_clock(CLOCK_MONOTONIC) - origin;
}

int64_t vt_clock_unix_origin(void)
{
    return unix_origin;
}

int64_t vt_ticker_set(struct vt_ticker *ticker)
{
    uint64_t before = __builtin_ia32_rdtsc();
    int64_t now = vt_clock_now();
    uint64_t ticks = __builtin_ia32_rdtsc();
    if (ticks - before > UNINTERRUPTED_TICKS || now - ticker->time_ns < VT_MILLISECOND)
        return now;
    /* A counter that changes its pace, or differs between cores, is not used. */
    double pace = (double)(now - ticker->time_ns) / (double)(ticks - ticker->ticks);
    bool steady = pace < ticker->ns_per_tick * 1.002 && pace > ticker->ns_per_tick * 0.998;
    *ticker = (struct vt_ticker){ticks, steady ? (uint64_t)(TICKER_RANGE / pace) : 0, now, pace};
    return now;
}

void vt_signal_init(struct vt_signal *signal)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&signal->raised, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&signal->mutex, NULL);
    signal->level = 0;
}

void vt_signal_raise(struct vt_signal *signal, int64_t level)
{
    pthread_mutex_lock(&signal->mutex);
    if (level > signal->level)
        signal->level = level;
    pthread_cond_broadcast(&signal->raised);
    pthread_mutex_unlock(&signal->mutex);
}

bool vt_signal_wait(struct vt_signal *signal, int64_t level, int64_t timeout_ns)
{
    int64_t end = read_clock(CLOCK_MONOTONIC) + timeout_ns;
    struct timespec deadline = {end / VT_SECOND, end % VT_SECOND};
    pthread_mutex_lock(&signal->mutex);
    while (signal->level < level &&
           pthread_cond_timedwait(&signal->raised, &signal->mutex, &deadline) == 0)
        continue;
    bool reached = signal->level >= level;
    pthread_mutex_unlock(&signal->mutex);
    return reached;
}
