/* local_memory: a kernel with a large stack made the driver set memory aside for every thread. */
#include <string.h>

#include "analysis/findings/rules.h"
#include "analysis/recording/describe.h"

#define PROCESS_PERCENT 10

struct vt_error *vt_rule_local_memory(struct vt_inquiry *inquiry)
{
    const struct vt_taking *launch = &inquiry->evidence.local_memory;
    int64_t bytes = inquiry->evidence.peak_local_memory;
    if (bytes < VT_WORTH_ACTING)
        return NULL;

    struct vt_finding *finding = vt_finding_add(
        inquiry->findings, "local_memory",
        vt_worth_acting(bytes, inquiry->device->peak_process, PROCESS_PERCENT), bytes);
    const char *detail = inquiry->recording->accounts.items[launch->account_id].detail;
    bool by_limit = detail && strcmp(detail, VT_DETAIL_STACK_LIMIT) == 0;
    VT_AUTO_FREE char *kernel = detail && !by_limit ? vt_demangle(detail) : NULL;
    VT_AUTO_FREE char *cause =
        kernel ? vt_format("the kernel %s", kernel)
               : vt_strdup(by_limit ? "the stack size that the program set" : "a kernel");
    VT_AUTO_FREE char *place = vt_finding_locate(finding, inquiry->recording, launch->origin);
    vt_finding_say(finding, "The driver set aside %s of local memory, %s of it for %s%s%s.",
                   vt_size(bytes).text,
                   launch->bytes >= bytes ? "all" : vt_size(launch->bytes).text, cause,
                   launch->origin.site_id ? ", from " : "", launch->origin.site_id ? place : "");
    vt_finding_say(finding, "It makes room for the stack of every thread that the GPU can hold, "
                            "however few are launched, and keeps it after the kernel ends.");
    if (by_limit)
        vt_finding_advise(finding, inquiry->recording, launch->bytes,
                          "Lower cudaLimitStackSize, or set it back once the deep kernels have "
                          "run: that saves up to %s.",
                          vt_size(launch->bytes).text);
    else
        vt_finding_advise(finding, inquiry->recording, launch->bytes,
                          "Shrink the per-thread arrays or the recursion of %s, or move them to a "
                          "buffer in global memory: that saves up to %s.",
                          cause, vt_size(launch->bytes).text);
    return NULL;
}
