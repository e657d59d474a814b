/* Decides what kind of difference two runs show, and puts it in words. */
#ifndef VT_EXPLAIN_VERDICT_H
#define VT_EXPLAIN_VERDICT_H

#include "analysis/explain/comparison.h"

/* From the changes and differences, sets the verdict, metric, heavier, lighter and cause. */
void vt_verdict_decide(struct vt_comparison *comparison);
/* The caller frees the result. */
char *vt_verdict_describe(const struct vt_comparison *comparison);
/* The same for memory that rises from `first` through every run to `last`. */
char *vt_growth_describe(const struct vt_profile *first, const struct vt_profile *last,
                         enum vt_metric metric);

#endif
