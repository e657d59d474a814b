/* How things stood when a request failed, and the verdict on it. */
#ifndef VT_FINDINGS_SCENE_H
#define VT_FINDINGS_SCENE_H

#include "analysis/findings/advice.h"
#include "analysis/findings/shortages.h"
#include "analysis/findings/verdict.h"
#include "analysis/state/card.h"

struct vt_scene {
    const struct vt_shortage *shortage; /* borrowed */
    struct vt_squeeze squeeze;
    struct vt_oom_verdict verdict;
    struct vt_card card;
    bool in_forward_pass;
    /* These are empty unless the scene was read in full. */
    struct vt_state state;
    struct vt_ledger ledger;
    int64_t by_role[VT_ROLE_COUNT]; /* bytes in live blocks */
    bool may_be_inference;          /* no backward pass has yet followed this forward pass's code */
};

/* Reading it `in_full` scans the block table. Deinit `scene` even if it fails. */
struct vt_error *vt_scene_init(struct vt_scene *scene, struct vt_adviser *adviser,
                               const struct vt_shortage *shortage, bool in_full);
void vt_scene_deinit(struct vt_scene *scene);

/* Whether other processes held enough of a full card to be worth a mention. */
bool vt_scene_is_crowded(const struct vt_scene *scene);

/* Adds rows that add up to the memory fraction's cap, or to the card. Gives the block that pins
 * the most cache, or NULL. The scene must have been read in full. */
const struct vt_block *vt_scene_list_holders(const struct vt_scene *scene, struct vt_shares *rows);
/* "activations" */
const char *vt_role_plural(enum vt_role role);

#endif
