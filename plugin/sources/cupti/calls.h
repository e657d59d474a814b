/* Turns CUPTI's callbacks around driver calls into events. They run on the program's threads. */
#ifndef VT_SOURCES_CUPTI_CALLS_H
#define VT_SOURCES_CUPTI_CALLS_H

#include <cupti.h>

void vt_calls_enable(CUpti_SubscriberHandle subscriber, void (*on_slow_call)(void));
void vt_calls_on_driver(CUpti_CallbackId id, const CUpti_CallbackData *data);
void vt_calls_on_context(CUpti_CallbackId id, const CUpti_ResourceData *data);

#endif
