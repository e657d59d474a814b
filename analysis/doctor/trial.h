/* One tiny program, recorded in a temporary folder. */
#ifndef VT_DOCTOR_TRIAL_H
#define VT_DOCTOR_TRIAL_H

#include "analysis/launch/launch.h"

/* What the tiny programs allocate. */
#define VT_TRIAL_BYTES (8 * VT_MIB)

struct vt_trial {
    char *folder;
    struct vt_launch_result result;
    struct vt_recording *recording; /* NULL if it made none */
};

/* `variable` is one more "NAME=VALUE" for the program, or NULL. Deinitialize even after an error.
 */
struct vt_error *vt_trial_init(struct vt_trial *trial, char *const *program, const char *variable);
/* Also removes the folder. */
void vt_trial_deinit(struct vt_trial *trial);

/* Why the recording lacks the layer; NULL if it has it. */
const char *vt_trial_lacks(const struct vt_trial *trial, const char *layer);

#endif
