/* The pass over driver allocations and ledger changes that fills a vt_evidence. */
#include <string.h>

#include "analysis/findings/evidence.h"
#include "analysis/recording/query.h"

bool vt_account_is_the_programs(const struct vt_account *account)
{
    enum vt_category category = vt_account_category(account);
    /* CuPy takes memory only for the program's arrays. */
    if (category == VT_CATEGORY_LIBRARY)
        return account->owner && strcmp(account->owner, "CuPy") == 0;
    return category == VT_CATEGORY_APPLICATION || category == VT_CATEGORY_POOL ||
           category == VT_CATEGORY_WORKSPACE;
}

/* The program's memory is told apart by call, and a library's by owner alone. */
static void add_to_growth(struct vt_evidence *evidence, struct vt_taking *taking)
{
    const struct vt_recording *recording = evidence->recording;
    const struct vt_account *account = &recording->accounts.items[taking->account_id];
    uint32_t stack_id = recording->sites.items[taking->origin.site_id].stack_id;
    taking->place = vt_account_is_the_programs(account)
                        ? vt_hash_mix(vt_hash_mix(1, stack_id), taking->origin.native_stack_id)
                        : vt_hash_text(0, account->owner);
    vt_growth_add(&evidence->growths[VT_GROWTH_OF_DRIVER], taking);
}

/* Reads the columns that both queries begin with. */
static struct vt_taking read_taking(struct vt_query *query)
{
    const struct vt_recording *recording = query->recording;
    return (struct vt_taking){
        .start_ns = vt_query_time(query, 0),
        .end_ns = VT_NULL,
        .bytes = vt_query_change(query, 1),
        .account_id = vt_query_id(query, 2, recording->accounts.count),
        .origin = {.site_id = vt_query_id(query, 3, recording->sites.count)},
    };
}

static struct vt_error *read_allocations(struct vt_evidence *evidence)
{
    const struct vt_recording *recording = evidence->recording;
    struct vt_query query;
    vt_query_begin(&query, recording,
                   "SELECT start_ns, max(coalesce(bytes, 0), charged), account_id, site_id,"
                   " stack_id, end_ns FROM driver_allocation WHERE device = ?1 AND status = 0"
                   " AND account_id IS NOT NULL AND kind NOT IN ('host', 'import', 'graph')"
                   " ORDER BY start_ns");
    vt_query_bind(&query, 1, evidence->device->id);
    while (vt_query_next(&query)) {
        struct vt_taking taking = read_taking(&query);
        taking.origin.native_stack_id = vt_query_id(&query, 4, recording->stacks.count);
        taking.end_ns = vt_query_time_or_null(&query, 5);
        if (!taking.account_id)
            continue;
        if (vt_account_is_the_programs(&recording->accounts.items[taking.account_id])) {
            evidence->own_allocations++;
            evidence->own_bytes += taking.bytes;
        }
        add_to_growth(evidence, &taking);
    }
    return vt_query_end(&query);
}

static struct vt_error *read_changes(struct vt_evidence *evidence)
{
    const struct vt_recording *recording = evidence->recording;
    int64_t local_memory = 0;
    struct vt_query query;
    vt_query_begin(&query, recording,
                   "SELECT time_ns, bytes, account_id, site_id FROM ledger_change"
                   " WHERE device = ?1 ORDER BY time_ns");
    vt_query_bind(&query, 1, evidence->device->id);
    while (vt_query_next(&query)) {
        struct vt_taking taking = read_taking(&query);
        switch (vt_account_category(&recording->accounts.items[taking.account_id])) {
        case VT_CATEGORY_CONTEXT:
            if (taking.bytes > evidence->context.bytes)
                evidence->context = taking;
            break;
        case VT_CATEGORY_LOCAL_MEMORY:
            local_memory += taking.bytes;
            evidence->peak_local_memory = vt_max(evidence->peak_local_memory, local_memory);
            if (taking.bytes > evidence->local_memory.bytes)
                evidence->local_memory = taking;
            break;
        case VT_CATEGORY_LIBRARY:
            if (!vt_account_is_the_programs(&recording->accounts.items[taking.account_id]))
                add_to_growth(evidence, &taking);
            break;
        case VT_CATEGORY_CODE:
        case VT_CATEGORY_STREAMS:
        case VT_CATEGORY_GRAPHS:
            add_to_growth(evidence, &taking);
            break;
        default:
            break;
        }
    }
    return vt_query_end(&query);
}

struct vt_error *vt_evidence_read_driver(struct vt_evidence *evidence)
{
    VT_TRY(read_allocations(evidence));
    return read_changes(evidence);
}
