/* Who holds the memory: live bytes grouped by a name. The rows add up to `allocated`, or in a
 * program with no blocks to its live driver allocations; by library they add up to the ledger. */
#ifndef VT_STATE_HOLDERS_H
#define VT_STATE_HOLDERS_H

#include "analysis/state/ledger.h"

enum vt_grouping { VT_BY_LINE, VT_BY_MODULE, VT_BY_OP, VT_BY_ROLE, VT_BY_LIBRARY, VT_BY_COUNT };

const char *vt_grouping_name(enum vt_grouping by); /* "line", "module"... */

/* What is known of who made a block or a driver allocation. */
struct vt_origin {
    uint32_t site_id;
    uint32_t native_stack_id;
    enum vt_role role;
};

struct vt_origin vt_origin_of_allocation(const struct vt_recording *recording,
                                         const struct vt_allocation *allocation);
/* The name of the row that the origin belongs to, which the caller frees. `by` is not
 * VT_BY_LIBRARY. `named` may be NULL. */
char *vt_origin_name(const struct vt_recording *recording, struct vt_origin origin,
                     enum vt_grouping by, bool *named);

struct vt_holder {
    char *name; /* never NULL: bytes with no such name are in a row such as "(no module)" */
    bool named; /* false for that row */
    int64_t bytes, count;
};

/* It owns its strings, so it may outlive the recording. */
struct vt_holders {
    VT_ARRAY(struct vt_holder) rows; /* largest first */
    int64_t total;
};

/* `by` is not VT_BY_LIBRARY. */
void vt_holders_init(struct vt_holders *holders, const struct vt_state *state, enum vt_grouping by);
void vt_holders_init_by_library(struct vt_holders *holders, const struct vt_ledger *ledger);
/* The rows that are larger in `after`, with the difference as their bytes. */
void vt_holders_init_growth(struct vt_holders *holders, const struct vt_holders *before,
                            const struct vt_holders *after);
void vt_holders_deinit(struct vt_holders *holders);

#endif
