/* Waiting for another thread, always with a deadline. Any thread. */
#ifndef VT_CORE_WAITING_H
#define VT_CORE_WAITING_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* A count that only rises, which threads can wait on. */
struct vt_signal {
    pthread_mutex_t mutex;
    pthread_cond_t raised;
    int64_t level;
};

void vt_signal_init(struct vt_signal *signal);
void vt_signal_raise(struct vt_signal *signal, int64_t level);
/* False if the level was not reached in time. */
bool vt_signal_wait(struct vt_signal *signal, int64_t level, int64_t timeout_ns);

/* False if the mutex stayed taken for two seconds. */
bool vt_lock_in_time(pthread_mutex_t *mutex);

#endif
