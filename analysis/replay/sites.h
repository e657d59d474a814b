/* What a trace needs to know about a recording's sites. */
#ifndef VT_REPLAY_SITES_H
#define VT_REPLAY_SITES_H

#include "analysis/recording/recording.h"

struct vt_site_facts {
    uint32_t hash;
    bool convolves, has_frames;
};

struct vt_sites {
    struct vt_site_facts *facts; /* by id */
    bool any_convolves;
};

void vt_sites_init(struct vt_sites *sites, const struct vt_recording *recording);
void vt_sites_deinit(struct vt_sites *sites);

/* The same in other runs of the program, also from another folder or after small edits. */
static inline uint32_t vt_sites_hash(const struct vt_sites *sites, uint32_t site_id)
{
    return sites->facts[site_id].hash;
}

/* A snapshot has no frames for the backward pass, so any of that may be a convolution. */
static inline bool vt_sites_may_convolve(const struct vt_sites *sites, uint32_t site_id)
{
    const struct vt_site_facts *facts = &sites->facts[site_id];
    return facts->convolves || (sites->any_convolves && !facts->has_frames);
}

#endif
