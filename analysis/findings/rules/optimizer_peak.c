/* optimizer_peak: temporaries of the optimizer's step set the peak. */
#include "analysis/findings/rules.h"

#define PEAK_PERCENT 10

struct vt_error *vt_rule_optimizer_peak(struct vt_inquiry *inquiry)
{
    const struct vt_burden *temporaries = &inquiry->evidence.optimizer;
    int64_t excess = temporaries->peak_with - temporaries->peak_without;
    if (!vt_worth_acting(excess, temporaries->peak_with, PEAK_PERCENT))
        return NULL;

    struct vt_finding *finding = vt_finding_add(inquiry->findings, "optimizer_peak", true, excess);
    VT_AUTO_FREE char *place = vt_finding_locate(finding, inquiry->recording,
                                                 vt_origin_of_site(temporaries->latest.site_id));
    vt_finding_say(finding,
                   "The optimizer's step sets the peak of %s: %s holds %s of temporaries at once.",
                   vt_size(temporaries->peak_with).text, place, vt_size(temporaries->bytes).text);
    vt_finding_say(finding, "Without them the peak would be %s.",
                   vt_size(temporaries->peak_without).text);
    vt_shares_add(&finding->evidence, temporaries->bytes, "temporaries of the optimizer (%s)",
                  vt_number(temporaries->count).text);
    vt_shares_add(&finding->evidence, temporaries->peak_with - temporaries->bytes,
                  "parameters, gradients, optimizer state and the rest");
    vt_finding_advise(finding, inquiry->recording, excess,
                      "Give the optimizer fused=True, which saves up to %s. If it has no such "
                      "option, foreach=False updates one tensor at a time.",
                      vt_size(excess).text);
    return NULL;
}
