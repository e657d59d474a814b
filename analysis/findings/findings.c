#include "analysis/findings/findings.h"

#include <string.h>

#include "analysis/findings/rules.h"
#include "common/strings.h"

/* Fragmentation is the idle cache that the rules before it leave unexplained, and the verdict on a
 * failure may blame any finding before it. */
static vt_rule *const rules[] = {
    vt_rule_benchmark_spike, vt_rule_repeated_benchmark, vt_rule_conv_fallback,
    vt_rule_workspace_cache, vt_rule_idle_stream_cache,  vt_rule_graph_pool,
    vt_rule_pending_free,    vt_rule_fragmentation,      vt_rule_leak,
    vt_rule_library_growth,  vt_rule_optimizer_peak,     vt_rule_local_memory,
    vt_rule_out_of_memory,   vt_rule_activity,
};

static int urgency(const struct vt_finding *finding)
{
    return finding->is_warning ? 1 + vt_starts_with(finding->kind, "oom_") : 0;
}

static int most_urgent_first(const void *left, const void *right)
{
    const struct vt_finding *a = left, *b = right;
    if (urgency(a) != urgency(b))
        return urgency(b) - urgency(a);
    return a->bytes != b->bytes ? vt_compare(b->bytes, a->bytes) : strcmp(a->kind, b->kind);
}

static void inquiry_deinit(struct vt_inquiry *inquiry)
{
    vt_evidence_deinit(&inquiry->evidence);
    vt_adviser_deinit(&inquiry->adviser);
}

static struct vt_error *apply_rules(struct vt_findings *findings,
                                    const struct vt_recording *recording,
                                    const struct vt_device *device, vt_rule *const *chosen,
                                    size_t count)
{
    *findings = (struct vt_findings){0};
    VT_CLEANUP(inquiry_deinit)
    struct vt_inquiry inquiry = {.recording = recording,
                                 .device = device,
                                 .adviser = {.recording = recording, .device = device},
                                 .findings = findings};
    VT_TRY(vt_evidence_init(&inquiry.evidence, recording, device));
    for (size_t i = 0; i < count; i++)
        VT_TRY(chosen[i](&inquiry));
    VT_SORT(&findings->list, most_urgent_first);
    return NULL;
}

struct vt_error *vt_findings_init(struct vt_findings *findings,
                                  const struct vt_recording *recording,
                                  const struct vt_device *device)
{
    return apply_rules(findings, recording, device, rules, VT_COUNT(rules));
}

struct vt_error *vt_findings_init_leaks(struct vt_findings *findings,
                                        const struct vt_recording *recording,
                                        const struct vt_device *device)
{
    static vt_rule *const leaks[] = {vt_rule_leak, vt_rule_library_growth};
    return apply_rules(findings, recording, device, leaks, VT_COUNT(leaks));
}

void vt_findings_deinit(struct vt_findings *findings)
{
    VT_FOR_EACH (finding, &findings->list) {
        free(finding->kind);
        free(finding->text);
        free(finding->line);
        vt_shares_deinit(&finding->evidence);
        VT_FOR_EACH (advice, &finding->advice)
            vt_advice_deinit(advice);
        free(finding->advice.items);
    }
    VT_FOR_EACH (failure, &findings->failures) {
        free(failure->outcome);
        free(failure->verdict);
        free(failure->site);
        vt_shares_deinit(&failure->holders);
    }
    free(findings->list.items);
    free(findings->failures.items);
    free(findings->activity.line);
}

void vt_findings_compare(struct vt_findings *const *all, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        vt_rule_idle_context(all[i], all, count);
        VT_SORT(&all[i]->list, most_urgent_first);
    }
}
