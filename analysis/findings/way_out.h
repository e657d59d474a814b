/* What to do about a failure that ended the program. */
#ifndef VT_FINDINGS_WAY_OUT_H
#define VT_FINDINGS_WAY_OUT_H

#include "analysis/findings/scene.h"

/* Adds advice to the verdict, best first. `culprit` is the finding that it blames, or NULL. */
void vt_advise_way_out(struct vt_finding *verdict, struct vt_adviser *adviser,
                       const struct vt_scene *scene, const struct vt_finding *culprit);

#endif
