/* GPU times of kernels in the full mode, from CUPTI's activity records. No total depends on them.
 * Any thread. */
#ifndef VT_SOURCES_CUPTI_ACTIVITY_H
#define VT_SOURCES_CUPTI_ACTIVITY_H

#include <stdbool.h>

/* Call before any context exists. */
void vt_activity_start(void);
bool vt_activity_timing(void);
/* A forced flush also delivers kernels that have not ended. Neither waits for the GPU. */
void vt_activity_flush(bool forced);
/* Leaves the records to another profiler, for good. */
void vt_activity_give_up(const char *why);
/* The same without calling CUPTI, which is gone. */
void vt_activity_abandon(const char *why);

#endif
