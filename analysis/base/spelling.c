#include "analysis/base/spelling.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "common/size.h"

#define LONGEST_WORD 40

static bool same(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* How many letters must be added, dropped, changed or swapped with a neighbour. */
static int edit_distance(const char *a, int a_length, const char *b, int b_length)
{
    int edits[LONGEST_WORD + 1][LONGEST_WORD + 1] = {0};
    for (int i = 0; i <= a_length; i++) {
        for (int j = 0; j <= b_length; j++) {
            int64_t fewest = i + j;
            if (i > 0 && j > 0)
                fewest = vt_min(vt_min(edits[i - 1][j], edits[i][j - 1]) + 1,
                                edits[i - 1][j - 1] + !same(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1]))
                fewest = vt_min(fewest, edits[i - 2][j - 2] + 1);
            edits[i][j] = (int)fewest;
        }
    }
    return edits[a_length][b_length];
}

void vt_spelling_offer(struct vt_spelling *spelling, const char *word)
{
    int typed_length = (int)strnlen(spelling->typed, LONGEST_WORD);
    int length = (int)strnlen(word, LONGEST_WORD);
    int shorter = (int)vt_min(typed_length, length);
    int allowed = shorter > 4 ? 2 : 1;
    int distance = edit_distance(spelling->typed, typed_length, word, length);
    bool same_start = shorter >= 3 && strncasecmp(spelling->typed, word, shorter) == 0;
    if ((distance <= allowed || same_start) && (!spelling->best || distance < spelling->distance)) {
        spelling->best = word;
        spelling->distance = distance;
    }
}
