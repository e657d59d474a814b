/* Chooses and creates the folders that recordings go to. The caller frees a `char *` result. */
#ifndef VT_LAUNCH_FOLDER_H
#define VT_LAUNCH_FOLDER_H

#include "analysis/base/error.h"

/* Creates the folder and its parents, and checks that files can be made in it. */
struct vt_error *vt_folder_create(const char *path);

/* Creates vramtrace-out/KIND-N with a number that nobody has used, such as "run-3". */
struct vt_error *vt_folder_create_new(const char *kind, char **path);

#endif
