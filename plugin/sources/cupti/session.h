/* Holds CUPTI's one subscription, and gives it up as soon as another profiler wants it. */
#ifndef VT_SOURCES_CUPTI_SESSION_H
#define VT_SOURCES_CUPTI_SESSION_H

#include <cupti.h>
#include <stdbool.h>

/* CUPTI's own functions, past our hooks. None is NULL while the driver layer is active. */
struct vt_cupti {
    __typeof__(cuptiSubscribe) *subscribe;
    __typeof__(cuptiUnsubscribe) *unsubscribe;
    __typeof__(cuptiEnableCallback) *enable_callback;
    __typeof__(cuptiGetCallbackName) *callback_name;
    __typeof__(cuptiGetDeviceId) *device_id;
    __typeof__(cuptiGetVersion) *version;
    __typeof__(cuptiGetResultString) *result_string;
    __typeof__(cuptiActivityRegisterCallbacks) *register_buffers;
    __typeof__(cuptiActivitySetAttribute) *set_attribute;
    __typeof__(cuptiActivityEnable) *enable;
    __typeof__(cuptiActivityDisable) *disable;
    __typeof__(cuptiActivityFlushAll) *flush;
    __typeof__(cuptiActivityGetNextRecord) *next_record;
    __typeof__(cuptiActivityGetNumDroppedRecords) *dropped_records;
};

extern struct vt_cupti vt_cupti;

/* `on_slow_call` runs before each infrequent driver call: a library that was just loaded makes such
 * calls before it does any work. */
void vt_cupti_start(int cuda_version, void (*on_slow_call)(void));
/* Call when libraries were loaded. False if it must be called again. */
bool vt_cupti_watch_rivals(void);

#endif
