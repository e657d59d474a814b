/* Explains runs in every form that the `explain` and `sweep` commands offer. It lives here because
 * the page is the one form that needs more than analysis/explain. */
#ifndef VT_WEB_EXPLAIN_H
#define VT_WEB_EXPLAIN_H

#include <stdio.h>

#include "analysis/recording/run.h"

/* Prints the explanation of one or more runs to `out`, as JSON or as text. Unless `html_path` is
 * NULL, it also writes the page there. Runs that ran out of memory or crashed are welcome. */
struct vt_error *vt_explain_runs(const struct vt_runs *runs, FILE *out, bool as_json,
                                 const char *html_path);

#endif
