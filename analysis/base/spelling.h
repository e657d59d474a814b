/* Finds the word that a mistyped one was meant to be. */
#ifndef VT_BASE_SPELLING_H
#define VT_BASE_SPELLING_H

/* Set `typed`, leave the rest zero, and offer each valid word. */
struct vt_spelling {
    const char *typed;
    const char *best; /* the nearest word offered; NULL if none is near */
    int distance;
};

void vt_spelling_offer(struct vt_spelling *spelling, const char *word);

#endif
