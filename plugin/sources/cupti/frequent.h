/* Pauses the callbacks that come with every kernel launch, which cost more than all other hooks
 * together. A pause between a call's entry and its exit would lose the exit, so each such call
 * holds the callbacks while it runs. Any thread. */
#ifndef VT_SOURCES_CUPTI_FREQUENT_H
#define VT_SOURCES_CUPTI_FREQUENT_H

#include <cupti.h>
#include <stdbool.h>

/* Before the first callback, and again in a forked child. */
void vt_frequent_init(CUpti_SubscriberHandle subscriber);
/* One more callback that is enabled now and may be paused. */
void vt_frequent_add(CUpti_CallbackId id);
/* The subscription is about to end. Pauses end with it. */
void vt_frequent_give_up(void);

/* Keeps the callbacks on until the release. False, with nothing to release, if they are paused. */
bool vt_frequent_hold(void);
/* The same, but ends a pause. Not for a callback, since it may wait for another thread. */
void vt_frequent_resume_and_hold(void);
void vt_frequent_release(void);

/* These two do nothing while another thread is busy with the callbacks. */
void vt_frequent_try_pause(void);
void vt_frequent_try_resume(void);

bool vt_frequent_paused(void);

#endif
