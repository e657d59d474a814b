/* Reads one verb's command line, as its vt_command describes it. */
#ifndef VT_CMD_ARGUMENTS_H
#define VT_CMD_ARGUMENTS_H

#include "analysis/cmd/commands.h"

/* `words` begins with the verb, ends with NULL and must outlive `arguments`. Call this once in a
 * process, and call vt_arguments_deinit even if it fails. */
struct vt_error *vt_arguments_init(struct vt_arguments *arguments, const struct vt_command *command,
                                   int count, char **words, bool *wants_help);
void vt_arguments_deinit(struct vt_arguments *arguments);

#endif
