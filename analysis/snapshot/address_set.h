/* An ordered set over addresses that are all known beforehand: a bit for each. */
#ifndef VT_SNAPSHOT_ADDRESS_SET_H
#define VT_SNAPSHOT_ADDRESS_SET_H

#include "analysis/base/memory.h"

/* Zeroed, it is empty. Declare every address, seal the set, and then use it. */
struct vt_address_set {
    VT_ARRAY(int64_t) addresses; /* rising, once sealed */
    struct vt_map ranks;         /* address -> its index in those */
    uint32_t *members;           /* by rank */
    uint64_t *bits;              /* by rank: it has a member */
    uint64_t *summary;           /* by word of `bits`: it is not zero */
};

void vt_address_set_declare(struct vt_address_set *set, int64_t address);
void vt_address_set_seal(struct vt_address_set *set);
void vt_address_set_deinit(struct vt_address_set *set);

/* Puts a member at a declared address; 0 takes it away. */
void vt_address_set_put(struct vt_address_set *set, int64_t address, uint32_t member);
/* The nearest member at or below any address, and the nearest above it. 0 if there is none. */
uint32_t vt_address_set_floor(const struct vt_address_set *set, int64_t address);
uint32_t vt_address_set_above(const struct vt_address_set *set, int64_t address);

#endif
