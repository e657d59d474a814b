/* The memory counters of one device in a Perfetto trace. Every change is written. */
#ifndef VT_EXPORT_COUNTERS_H
#define VT_EXPORT_COUNTERS_H

#include "analysis/export/trace_writer.h"
#include "analysis/recording/recording.h"

struct vt_error *vt_counters_write(struct vt_trace_writer *writer, uint64_t process,
                                   const struct vt_recording *recording, int device);

#endif
