/* What the two halves of the fake CUPTI share, and what tests may ask of it. */
#ifndef VT_FAKE_CUPTI_CUPTI_H
#define VT_FAKE_CUPTI_CUPTI_H

#include "tests/fake_cuda/driver/control.h"

/* How long every kernel runs. */

/* Calls that changed activity state, and requests for a buffer that were refused. */
extern _Atomic int64_t fake_cupti_callbacks, fake_cupti_activity_changes,
    fake_cupti_refused_buffers;

/* CUPTI meets a fatal error: it tells the subscriber and finalises itself. */
void fake_cupti_break(void);

#pragma GCC visibility push(hidden)

void activity_record_kernel(const char *name, CUcontext context, uint32_t correlation);
void activity_reset(void);

#pragma GCC visibility pop

#endif
