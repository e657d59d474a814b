/* The text of --help, and the parts of it that the man page and docs/commands.md share. */
#ifndef VT_CMD_HELP_H
#define VT_CMD_HELP_H

#include <stdio.h>

#include "analysis/cmd/commands.h"

/* Describes the program as a whole. It has no options and cannot be run. */
extern const struct vt_command vt_overview;

/* A word that usage lines share. */
struct vt_term {
    const char *name; /* NULL ends the list */
    const char *meaning;
};

extern const struct vt_term vt_terms[];

/* "-o, --output DIR". The caller frees it. */
char *vt_option_synopsis(const struct vt_option *option);

void vt_help_overview(FILE *out);
void vt_help_command(FILE *out, const struct vt_command *command);

#endif
