/* Follows a run while its job writes it. No file stays open between updates. */
#ifndef VT_REPORT_WATCH_H
#define VT_REPORT_WATCH_H

#include "analysis/report/report.h"

struct vt_watched_file {
    char *path;
    VT_ARRAY(struct vt_state) states; /* by device id; their recordings are closed */
    int64_t last_ns;                  /* how far the recording had come */
    int64_t changed_s;                /* when that last changed, on our own clock */
    int failures;                     /* updates in a row that could not read it */
    bool ended;
};

/* Set the first two fields and leave the rest zero. */
struct vt_watch {
    const char *path;
    bool may_wait;           /* an empty folder is not yet an error */
    struct vt_report report; /* the present state, with no findings; it may have no entries yet */
    bool changed;            /* the latest update brought something new */
    bool ended;              /* every process has finished or died */
    VT_ARRAY(struct vt_watched_file) files;
};

struct vt_error *vt_watch_update(struct vt_watch *watch);
void vt_watch_deinit(struct vt_watch *watch);

#endif
