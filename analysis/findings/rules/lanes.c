/* idle_stream_cache, graph_pool and pending_free: free memory that the next request may not use. */
#include "analysis/findings/rules.h"

#define RESERVED_PERCENT 25

/* Lanes at the moment when together they held the most. */
struct crowd {
    int64_t count;                 /* lanes that held anything */
    int64_t duplicated;            /* what one shared lane would not have needed */
    const struct vt_lane *example; /* the largest after the first */
};

static struct crowd weigh_lanes(const struct vt_inquiry *inquiry, const struct vt_lanes *lanes,
                                bool private, struct vt_shares *rows)
{
    VT_AUTO_FREE int64_t *reserved = vt_alloc(lanes->list.count + 1, sizeof *reserved);
    VT_FOR_EACH (segment, &inquiry->recording->segments) {
        if (segment->device == inquiry->device->id && (segment->pool != 0) == private &&
            vt_segment_live_at(segment, lanes->peak_reserved_ns))
            reserved[vt_map_get(&lanes->index, private ? segment->pool : segment->stream_id, 0)] +=
                segment->bytes;
    }
    struct crowd crowd = {.duplicated = -lanes->peak_live};
    VT_FOR_EACH (lane, &lanes->list) {
        int64_t bytes = reserved[lane - lanes->list.items + 1];
        if (!bytes)
            continue;
        if (++crowd.count <= 2 || lane->peak_live > crowd.example->peak_live)
            crowd.example = lane;
        crowd.duplicated += vt_min(bytes, lane->peak_live);
        vt_shares_add(rows, bytes, "reserved for %s %u", private ? "pool" : "stream",
                      private ? lane->pool : lane->stream_id);
    }
    vt_shares_shorten(rows, 0, VT_ROWS_KEPT,
                      private ? "reserved for other pools" : "reserved for other streams");
    return crowd;
}

/* Moves the rows into the finding, and gives the place of the example's largest block. */
static char *adopt(struct vt_inquiry *inquiry, struct vt_finding *finding,
                   const struct crowd *crowd, struct vt_shares *rows)
{
    inquiry->cache_explained += finding->bytes;
    finding->evidence = *rows;
    *rows = (struct vt_shares){0};
    return vt_finding_locate(finding, inquiry->recording,
                             vt_origin_of_site(crowd->example->largest.site_id));
}

/* The remedy for those who cannot change the program. */
static void advise_a_setting(struct vt_inquiry *inquiry, struct vt_finding *finding)
{
    struct vt_advice advice;
    if (vt_advise_on_cache(&inquiry->adviser, inquiry->device->peak_allocated, &advice))
        *VT_PUSH(&finding->advice) = advice;
}

struct vt_error *vt_rule_idle_stream_cache(struct vt_inquiry *inquiry)
{
    const struct vt_lanes *streams = &inquiry->evidence.streams;
    VT_CLEANUP(vt_shares_deinit) struct vt_shares rows = {0};
    struct crowd crowd = weigh_lanes(inquiry, streams, false, &rows);
    if (!crowd.example ||
        !vt_worth_acting(crowd.duplicated, inquiry->device->peak_reserved, RESERVED_PERCENT))
        return NULL;

    struct vt_finding *finding =
        vt_finding_add(inquiry->findings, "idle_stream_cache", true, crowd.duplicated);
    VT_AUTO_FREE char *place = adopt(inquiry, finding, &crowd, &rows);
    vt_finding_say(finding,
                   "%s streams each keep a cache of their own: %s is reserved, but at most %s was "
                   "in use at once.",
                   vt_number(crowd.count).text, vt_size(streams->peak_reserved).text,
                   vt_size(streams->peak_live).text);
    vt_finding_say(finding,
                   "A freed block serves only the stream that took it, so the request from %s took "
                   "new memory.",
                   place);
    vt_finding_advise(finding, inquiry->recording, crowd.duplicated,
                      "Make one stream and reuse it, or call torch.cuda.empty_cache() when a "
                      "stream's work is done: that saves about %s.",
                      vt_size(crowd.duplicated).text);
    advise_a_setting(inquiry, finding);
    return NULL;
}

struct vt_error *vt_rule_graph_pool(struct vt_inquiry *inquiry)
{
    const struct vt_lanes *pools = &inquiry->evidence.pools;
    int64_t idle = pools->peak_reserved - pools->peak_live;
    VT_CLEANUP(vt_shares_deinit) struct vt_shares rows = {0};
    struct crowd crowd = weigh_lanes(inquiry, pools, true, &rows);
    /* With no history, what a pool's graphs use when they run cannot be told from idle memory. */
    if (!crowd.example || !inquiry->evidence.has_history ||
        !vt_worth_acting(idle, inquiry->device->peak_reserved, RESERVED_PERCENT))
        return NULL;

    bool separate =
        vt_worth_acting(crowd.duplicated, inquiry->device->peak_reserved, RESERVED_PERCENT);
    bool gaps = vt_worth_acting(inquiry->evidence.outgrown - vt_max(crowd.duplicated, 0),
                                inquiry->device->peak_reserved, RESERVED_PERCENT);
    struct vt_finding *finding =
        vt_finding_add(inquiry->findings, "graph_pool", separate || gaps, idle);
    VT_AUTO_FREE char *place = adopt(inquiry, finding, &crowd, &rows);
    vt_finding_say(finding,
                   "Private pools, as CUDA graphs use, hold %s, but at most %s was in use at once. "
                   "Nothing else can use the rest, and empty_cache cannot release it.",
                   vt_size(pools->peak_reserved).text, vt_size(pools->peak_live).text);
    vt_finding_say(finding, "The largest request was %s, from %s.",
                   vt_size(crowd.example->largest.bytes).text, place);
    if (separate)
        vt_finding_advise(finding, inquiry->recording, crowd.duplicated,
                          "Give graphs that never run at the same time one pool, from "
                          "torch.cuda.graph_pool_handle(): that saves about %s.",
                          vt_size(crowd.duplicated).text);
    if (gaps)
        vt_finding_advise(finding, inquiry->recording, idle,
                          "Capture the largest graph first, so that the others fit in its "
                          "segments: that saves up to %s.",
                          vt_size(idle).text);
    advise_a_setting(inquiry, finding);
    return NULL;
}

struct vt_error *vt_rule_pending_free(struct vt_inquiry *inquiry)
{
    const struct vt_burden *pending = &inquiry->evidence.pending;
    int64_t excess = pending->peak_with - pending->peak_without;
    if (!vt_worth_acting(excess, inquiry->device->peak_reserved, RESERVED_PERCENT))
        return NULL;

    inquiry->cache_explained += excess;
    struct vt_finding *finding = vt_finding_add(inquiry->findings, "pending_free", true, excess);
    VT_AUTO_FREE char *place =
        vt_finding_locate(finding, inquiry->recording, vt_origin_of_site(pending->latest.site_id));
    vt_finding_say(finding,
                   "%s of freed blocks could not be reused, because record_stream made them wait "
                   "for another stream. New requests took fresh memory meanwhile.",
                   vt_size(pending->bytes).text);
    vt_finding_say(finding, "The last of them came from %s.", place);
    vt_shares_add(&finding->evidence, pending->bytes, "freed blocks that waited (%s)",
                  vt_number(pending->count).text);
    vt_shares_add(&finding->evidence, pending->peak_with - pending->bytes, "live blocks");
    vt_finding_advise(finding, inquiry->recording, excess,
                      "Keep the CPU from running ahead by synchronising with the other stream in "
                      "the loop, or replace record_stream with wait_stream before the free: that "
                      "saves up to %s.",
                      vt_size(excess).text);
    return NULL;
}
