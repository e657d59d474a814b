/* Prints the report model as text and as JSON. Nothing here works anything out. */
#ifndef VT_RENDER_RENDER_H
#define VT_RENDER_RENDER_H

#include "analysis/base/json.h"
#include "analysis/report/report.h"

/* The whole report. It draws the timeline of the focus, if that has one. */
void vt_render_report(FILE *out, const struct vt_report *report);
/* Writes one object under `key`. */
void vt_render_report_json(struct vt_json *json, const char *key, const struct vt_report *report);

/* A few lines for the end of `vramtrace run`: the answer or the out-of-memory verdict, the
 * warnings, and the command that gives the whole report. */
void vt_render_summary(FILE *out, const struct vt_report *report);

#endif
