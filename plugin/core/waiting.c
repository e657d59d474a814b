#include "plugin/core/waiting.h"

#include <time.h>

#include "plugin/core/clock.h"

#define LOCK_PATIENCE (2 * VT_SECOND)

static struct timespec deadline_in(clockid_t clock, int64_t timeout_ns)
{
    struct timespec now;
    clock_gettime(clock, &now);
    int64_t end = now.tv_sec * VT_SECOND + now.tv_nsec + timeout_ns;
    return (struct timespec){end / VT_SECOND, end % VT_SECOND};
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
    struct timespec deadline = deadline_in(CLOCK_MONOTONIC, timeout_ns);
    pthread_mutex_lock(&signal->mutex);
    while (signal->level < level &&
           pthread_cond_timedwait(&signal->raised, &signal->mutex, &deadline) == 0)
        continue;
    bool reached = signal->level >= level;
    pthread_mutex_unlock(&signal->mutex);
    return reached;
}

bool vt_lock_in_time(pthread_mutex_t *mutex)
{
    struct timespec deadline = deadline_in(CLOCK_REALTIME, LOCK_PATIENCE);
    return pthread_mutex_timedlock(mutex, &deadline) == 0;
}
