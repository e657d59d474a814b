/* The documents that are made from the table of verbs at build time. */
#ifndef VT_CMD_MANUAL_MANUAL_H
#define VT_CMD_MANUAL_MANUAL_H

#include "analysis/base/text.h"
#include "analysis/cmd/help.h"

void vt_manual_man_page(FILE *out);
void vt_manual_completion(FILE *out);
void vt_manual_markdown(FILE *out);

#endif
