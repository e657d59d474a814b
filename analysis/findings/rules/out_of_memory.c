/* oom_too_big, oom_fragmentation and oom_other_process, and the list of all failures and retries.
 * Only the last failure becomes a finding, and only a fatal one a warning. */
#include <inttypes.h>

#include "analysis/findings/rules.h"
#include "analysis/findings/scene.h"
#include "analysis/recording/describe.h"

/* For a driver call, even the verdict needs a scan of the block table. */
#define DRIVER_FAILURES_JUDGED 3

static char *describe_capacity(const struct vt_scene *scene)
{
    const struct vt_oom_verdict *verdict = &scene->verdict;
    if (!verdict->by_limit)
        return vt_format("the %s that the card left", vt_size(verdict->capacity).text);
    int64_t lowest = scene->squeeze.lowest_limit;
    if (lowest != VT_NULL)
        return vt_format("a memory fraction of between %s and %s", vt_size(lowest).text,
                         vt_size(2 * verdict->capacity - lowest).text);
    return vt_format("the memory fraction's %s", vt_size(verdict->capacity).text);
}

static void say_fragmentation(struct vt_finding *finding, const struct vt_scene *scene,
                              const struct vt_block *pin)
{
    const struct vt_squeeze *squeeze = &scene->squeeze;
    vt_finding_say(finding, "Only %s was in use, but %s of %s could not serve it.",
                   vt_size(squeeze->allocated).text,
                   vt_size(squeeze->reserved - squeeze->allocated).text,
                   scene->shortage->event ? "free cache" : "PyTorch's cache and idle pools");
    if (pin && pin->site_id) {
        VT_AUTO_FREE char *place =
            vt_origin_describe(scene->state.recording, vt_origin_of_site(pin->site_id));
        vt_finding_say(finding, "The largest gap is pinned by a block of %s from %s.",
                       vt_size(pin->bytes).text, place);
    }
}

static void say_other_process(struct vt_finding *finding, const struct vt_scene *scene)
{
    const struct vt_card_process *largest = scene->card.processes.items;
    VT_AUTO_FREE char *who = NULL;
    if (scene->card.processes.count)
        who = vt_format(", most of all %s (pid %" PRId64 ")",
                        largest->name ? largest->name : "a process", largest->pid);
    vt_finding_say(finding, "Other processes held %s%s; on an empty card it would have fitted.",
                   vt_size(scene->squeeze.others).text, who ? who : "");
}

static void say_too_big(struct vt_finding *finding, const struct vt_scene *scene)
{
    enum vt_role role = VT_ROLE_UNKNOWN;
    for (enum vt_role other = role; other < VT_ROLE_COUNT; other++)
        role = scene->by_role[other] > scene->by_role[role] ? other : role;
    if (role != VT_ROLE_UNKNOWN)
        vt_finding_say(finding, "%s was in use, and the largest part is %s (%s).",
                       vt_size(scene->squeeze.allocated).text, vt_role_noun(role),
                       vt_size(scene->by_role[role]).text);
    else if (scene->squeeze.allocated)
        vt_finding_say(finding, "%s was in use.", vt_size(scene->squeeze.allocated).text);
    if (scene->verdict.spare >= 0)
        vt_finding_say(finding, "With no gaps in the cache this request would just have fitted, "
                                "but its gradient would not.");
    else if (!scene->verdict.by_limit && scene->squeeze.others == VT_NULL)
        vt_finding_say(finding, "The recording does not show other processes on the card.");
}

static void say_verdict(struct vt_finding *finding, const struct vt_inquiry *inquiry,
                        const struct vt_scene *scene, const struct vt_block *pin)
{
    static const char *const causes[] = {
        [VT_OOM_TOO_BIG] = "the job is too big",
        [VT_OOM_FRAGMENTATION] = "of fragmentation",
        [VT_OOM_OTHER_PROCESS] = "another process holds the card's memory",
    };
    const struct vt_oom_verdict *verdict = &scene->verdict;
    const struct vt_shortage *shortage = scene->shortage;
    VT_AUTO_FREE char *when = vt_time_describe(inquiry->device, shortage->time_ns);
    VT_AUTO_FREE char *place = vt_finding_locate(finding, inquiry->recording, shortage->origin);
    VT_AUTO_FREE char *shortfall = NULL;
    if (verdict->capacity != VT_NULL) {
        VT_AUTO_FREE char *capacity = describe_capacity(scene);
        shortfall =
            verdict->missing == VT_NULL
                ? vt_format(", which did not fit in %s", capacity)
                : vt_format(", %s too much for %s", vt_size(verdict->missing).text, capacity);
    }
    vt_finding_say(finding, "%s %s, %sbecause %s: %s asked for %s%s.",
                   finding->is_warning ? "Memory ran out" : "A request failed", when,
                   verdict->certain ? "" : "probably ", causes[verdict->kind], place,
                   vt_size(shortage->bytes).text, shortfall ? shortfall : "");
    if (verdict->kind == VT_OOM_FRAGMENTATION)
        say_fragmentation(finding, scene, pin);
    else if (verdict->kind == VT_OOM_OTHER_PROCESS)
        say_other_process(finding, scene);
    else
        say_too_big(finding, scene);
    if (!finding->is_warning)
        vt_finding_say(finding, "The program handled that and went on.");
}

static const char *remedy_for_size(const struct vt_scene *scene)
{
    int64_t weights = scene->by_role[VT_ROLE_PARAMETER] + scene->by_role[VT_ROLE_GRADIENT] +
                      scene->by_role[VT_ROLE_OPTIMIZER_STATE];
    const struct vt_allocator_event *event = scene->shortage->event;
    if (scene->verdict.capacity != VT_NULL && scene->squeeze.request > scene->verdict.capacity)
        return "Check the shapes at that line, or split the work: this one request would not fit "
               "even alone.";
    if (weights > scene->squeeze.allocated / 4 * 3 || (event && event->phase == VT_PHASE_SETUP))
        return "The model's own tensors fill the memory, so a smaller batch gains little. Use "
               "lower precision or a leaner optimizer, or shard the model.";
    if (scene->squeeze.needs_gradient || (event && event->phase == VT_PHASE_BACKWARD))
        return "Lower the batch size, or use mixed precision or activation checkpointing. From two "
               "smaller runs, `vramtrace fit` finds the largest batch.";
    return "Free what the largest holders no longer need before that line, or work in smaller "
           "pieces.";
}

static void advise(struct vt_inquiry *inquiry, struct vt_finding *finding,
                   const struct vt_scene *scene)
{
    const struct vt_recording *recording = inquiry->recording;
    int64_t cache = scene->squeeze.reserved - scene->squeeze.allocated;
    struct vt_advice advice;
    if (scene->verdict.kind == VT_OOM_OTHER_PROCESS)
        vt_finding_advise(finding, recording, scene->squeeze.others,
                          "Stop the other process, or choose another GPU with "
                          "CUDA_VISIBLE_DEVICES: an empty card has %s more.",
                          vt_size(scene->squeeze.others).text);
    else if (scene->verdict.kind == VT_OOM_FRAGMENTATION && !scene->shortage->event)
        vt_finding_advise(finding, recording, cache,
                          "Call torch.cuda.empty_cache(), or trim the pool, before that call: it "
                          "frees up to %s.",
                          vt_size(cache).text);
    else if (scene->verdict.kind == VT_OOM_FRAGMENTATION &&
             vt_advise_settings(&inquiry->adviser, &advice))
        *VT_PUSH(&finding->advice) = advice;
    else
        vt_finding_advise(finding, recording, VT_NULL, "%s", remedy_for_size(scene));
}

static void add_finding(struct vt_inquiry *inquiry, const struct vt_scene *scene,
                        struct vt_failure *failure)
{
    const struct vt_block *pin = vt_scene_list_holders(scene, &failure->holders);
    struct vt_finding *finding = vt_finding_add(
        inquiry->findings, failure->verdict, scene->shortage->outcome == VT_SHORTAGE_FATAL,
        failure->missing != VT_NULL ? failure->missing : failure->requested);
    say_verdict(finding, inquiry, scene, pin);
    VT_FOR_EACH (row, &failure->holders.rows)
        vt_shares_add(&finding->evidence, row->bytes, "%s", row->label);
    if (finding->is_warning)
        advise(inquiry, finding, scene);
}

static struct vt_failure *list_failure(struct vt_inquiry *inquiry,
                                       const struct vt_shortage *shortage)
{
    static const char *const outcomes[] = {"retried", "handled", "fatal"};
    const struct vt_step *step = vt_device_step_at(inquiry->device, shortage->time_ns);
    struct vt_failure *failure = VT_PUSH(&inquiry->findings->failures);
    *failure = (struct vt_failure){
        .time_ns = shortage->time_ns,
        .step = step ? step->number : VT_NULL,
        .count = shortage->count,
        .outcome = vt_strdup(outcomes[shortage->outcome]),
        .site = vt_origin_describe(inquiry->recording, shortage->origin),
        .requested = shortage->bytes,
        .missing = VT_NULL,
    };
    return failure;
}

struct vt_error *vt_rule_out_of_memory(struct vt_inquiry *inquiry)
{
    const struct vt_shortages *shortages = &inquiry->evidence.shortages;
    const struct vt_shortage *last = vt_shortages_last_failure(shortages);
    VT_FOR_EACH (shortage, &shortages->list) {
        struct vt_failure *failure = list_failure(inquiry, shortage);
        if (shortage->outcome == VT_SHORTAGE_RETRIED ||
            (!shortage->event && last - shortage >= DRIVER_FAILURES_JUDGED))
            continue;
        VT_CLEANUP(vt_scene_deinit) struct vt_scene scene;
        VT_TRY(vt_scene_init(&scene, &inquiry->adviser, shortage, shortage == last));
        failure->verdict = vt_strdup(vt_oom_kind_name(scene.verdict.kind));
        failure->missing = scene.verdict.missing;
        if (shortage == last)
            add_finding(inquiry, &scene, failure);
    }
    return NULL;
}
