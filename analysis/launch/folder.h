/* Chooses and creates the folders that recordings go to. The caller frees a `char *` result.
 * Folders that the user did not name go under $VRAMTRACE_OUT, or else ./vramtrace-out. */
#ifndef VT_LAUNCH_FOLDER_H
#define VT_LAUNCH_FOLDER_H

#include "analysis/base/error.h"
#include "analysis/launch/job.h"

const char *vt_folder_default(void);

/* Creates the folder and its parents, and checks that files can be made in it. */
struct vt_error *vt_folder_create(const char *path);

/* Creates KIND-N, such as "run-3", with a number above all that are there. */
struct vt_error *vt_folder_create_new(const char *kind, char **path);

/* Creates the `named` folder; if that is NULL, a new one of this kind. With a `job`, that is one
 * which all ranks arrive at without talking to each other. */
struct vt_error *vt_folder_choose(const char *named, const char *kind, const struct vt_job *job,
                                  char **path);

/* Fails if the folder holds recordings, which new ones would be mixed up with. */
struct vt_error *vt_folder_check_unused(const char *path);

/* How many entries of the folder match the shell pattern. */
int vt_folder_count(const char *path, const char *pattern);

#endif
