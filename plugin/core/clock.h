/* The recording's clock, and waiting with a deadline. Any thread. */
#ifndef VT_CORE_CLOCK_H
#define VT_CORE_CLOCK_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#define VT_MICROSECOND INT64_C(1000)
#define VT_MILLISECOND (1000 * VT_MICROSECOND)
#define VT_SECOND (1000 * VT_MILLISECOND)

/* Sets time 0. */
void vt_clock_start(void);
int64_t vt_clock_now(void);
/* The wall-clock time of time 0. */
int64_t vt_clock_unix_origin(void);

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

#endif
