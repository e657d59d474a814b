/* All that the page shows about one process on one device. */
#ifndef VT_WEB_VIEW_H
#define VT_WEB_VIEW_H

#include "analysis/base/json.h"
#include "analysis/report/report.h"

/* Writes one object. A page's size is fixed, so its `view_count` views share it equally. */
struct vt_error *vt_view_write(struct vt_json *json, const char *name,
                               const struct vt_report *report, const struct vt_report_entry *entry,
                               int view_count);

#endif
