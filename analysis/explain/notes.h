/* What a reader of an explanation should know about single runs. */
#ifndef VT_EXPLAIN_NOTES_H
#define VT_EXPLAIN_NOTES_H

#include "analysis/explain/explain.h"

/* Fills explanation->notes from its profiles and comparisons. */
void vt_explanation_add_notes(struct vt_explanation *explanation);

#endif
