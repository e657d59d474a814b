/* A line on stderr that shows how far a long job has come. It appears only on a terminal, and only
 * once the job has taken a second. Set `label` and leave the rest zero. */
#ifndef VT_BASE_PROGRESS_H
#define VT_BASE_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

struct vt_progress {
    const char *label; /* "Reading events" */
    int64_t next_ms;   /* when it may next be drawn */
    bool shown;
};

/* Reads the clock, so call it for batches of work and not for each item. */
void vt_progress_update(struct vt_progress *progress, int64_t done, int64_t total);
/* Wipes the line. */
void vt_progress_end(struct vt_progress *progress);

#endif
