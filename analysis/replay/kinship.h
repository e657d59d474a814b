/* Tells whether two runs are of one program, apart from the batch size. */
#ifndef VT_REPLAY_KINSHIP_H
#define VT_REPLAY_KINSHIP_H

#include "analysis/replay/scaling.h"

/* Takes each run's scaling towards the other. NULL if they are of one program; otherwise a clause
 * that says what differs, which the caller frees. */
char *vt_kinship_difference(const struct vt_scaling *a, const struct vt_scaling *b);

#endif
