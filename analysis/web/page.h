/* Writes a report or an explanation as one HTML file that needs no network. However long the runs
 * were, the file stays under 5 MB. An existing file is replaced, unless it is a recording. */
#ifndef VT_WEB_PAGE_H
#define VT_WEB_PAGE_H

#include "analysis/explain/explain.h"
#include "analysis/report/report.h"

struct vt_error *vt_page_write_report(const char *path, const struct vt_report *report);
struct vt_error *vt_page_write_explanation(const char *path,
                                           const struct vt_explanation *explanation);

#endif
