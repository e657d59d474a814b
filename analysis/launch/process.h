/* Starts a program as a shell would, but with its arguments untouched, and waits for it. */
#ifndef VT_LAUNCH_PROCESS_H
#define VT_LAUNCH_PROCESS_H

#include "analysis/launch/launch.h"
#include "analysis/launch/signals.h"

/* Fills in the result's exit_status, signal and started. */
struct vt_error *vt_process_run(char *const *program, char *const *environment,
                                bool stdout_to_stderr, struct vt_signals *signals,
                                struct vt_launch_result *result);

/* Does the work in a child process and prints its error. Whether it crashes or the user interrupts
 * it, we live on to give the program's exit status. */
void vt_process_do_apart(struct vt_signals *signals, struct vt_error *(*work)(const void *),
                         const void *argument);

#endif
