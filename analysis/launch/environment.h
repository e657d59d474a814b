/* The variables that load the plugin into a program and tell it what to do. */
#ifndef VT_LAUNCH_ENVIRONMENT_H
#define VT_LAUNCH_ENVIRONMENT_H

#include "analysis/launch/launch.h"

/* "NAME=VALUE" entries, then NULL. */
struct vt_environment {
    VT_ARRAY(char *) entries;
};

/* Our own environment with the launch's settings on top. The plugin ends its file names with `tag`.
 * The caller deinitializes it even after an error. */
struct vt_error *vt_environment_init(struct vt_environment *environment,
                                     const struct vt_launch *launch, const char *tag);
void vt_environment_deinit(struct vt_environment *environment);

/* The absolute path of libvramtrace.so, found from our own. The caller frees it. */
struct vt_error *vt_plugin_find(char **path);

/* Says which other tool wants the driver's one injection slot; NULL if none. The caller frees it.
 */
char *vt_environment_clash(void);

#endif
