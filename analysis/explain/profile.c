#include "analysis/explain/profile.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/recording/describe.h"
#include "analysis/recording/moment.h"
#include "analysis/recording/query.h"

#define LONGEST_NAME 20
#define LEAST_SPIKE_SHARE 20 /* a twentieth of the steady need */

static const struct vt_step *last_step(const struct vt_device *device)
{
    return device->steps.count ? &device->steps.items[device->steps.count - 1] : NULL;
}

/* The first step holds the set-up, and a step with a search holds its trial buffers. */
static int64_t steady_allocated(const struct vt_profile *profile)
{
    const struct vt_step *step = last_step(profile->device);
    if (profile->device->steps.count < 2)
        return VT_NULL;
    VT_FOR_EACH (search, &profile->recording->searches)
        if (search->end_ns > step->start_ns && search->start_ns <= step->end_ns)
            return VT_NULL;
    return step->peak_allocated;
}

static struct vt_error *sum_tensor_demand(struct vt_profile *profile)
{
    const struct vt_step *step = last_step(profile->device);
    struct vt_query query;
    vt_query_begin(&query, profile->recording,
                   "SELECT coalesce(requested, bytes), role_id FROM block "
                   "WHERE start_ns BETWEEN ?1 AND ?2 AND device = ?3");
    vt_query_bind(&query, 1, step ? step->start_ns : 0);
    vt_query_bind(&query, 2, step ? step->end_ns : VT_MAX_TIME);
    vt_query_bind(&query, 3, profile->device->id);
    while (vt_query_next(&query))
        if (!vt_role_is_workspace(vt_query_int(&query, 1, 0, VT_ROLE_COUNT - 1)))
            profile->tensor_demand += (uint64_t)vt_query_size(&query, 0);
    return vt_query_end(&query);
}

/* Findings take a pass over the whole recording, so they are asked only after a failure. */
static struct vt_error *find_failure(struct vt_profile *profile)
{
    int64_t time_ns;
    struct vt_error *never = vt_moment_time(profile->recording, profile->device, "oom", &time_ns);
    if (never) {
        vt_error_destroy(never);
        return NULL;
    }
    VT_TRY(vt_findings_init(&profile->findings, profile->recording, profile->device));
    VT_FOR_EACH (failure, &profile->findings.failures)
        if (strcmp(failure->outcome, "fatal") == 0)
            profile->failure = profile->findings.list.items;
    return NULL;
}

struct vt_error *vt_profile_init(struct vt_profile *profile, const struct vt_run *run)
{
    *profile = (struct vt_profile){.run = run};
    VT_TRY(vt_run_open_main(run, &profile->recording, &profile->device));
    struct vt_measure *measures = profile->measures;
    for (enum vt_metric metric = 0; metric < VT_METRIC_COUNT; metric++)
        VT_TRY(vt_measure_init(&measures[metric], metric, profile->recording, profile->device));
    VT_TRY(vt_openings_init(&profile->openings, profile->recording, profile->device,
                            measures[VT_METRIC_PEAK_RESERVED].time_ns,
                            measures[VT_METRIC_STEADY_RESERVED].time_ns));
    profile->steady_allocated = steady_allocated(profile);
    VT_TRY(sum_tensor_demand(profile));
    return find_failure(profile);
}

void vt_profile_deinit(struct vt_profile *profile)
{
    for (enum vt_metric metric = 0; metric < VT_METRIC_COUNT; metric++)
        vt_measure_deinit(&profile->measures[metric]);
    vt_openings_deinit(&profile->openings);
    vt_findings_deinit(&profile->findings);
    vt_recording_close(profile->recording);
    free(profile->name);
    free(profile->where);
}

static const char *last_component(const struct vt_profile *profile)
{
    const char *slash = strrchr(profile->run->path, '/');
    return slash ? slash + 1 : profile->run->path;
}

void vt_profiles_name(struct vt_profile *profiles, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct vt_profile *profile = &profiles[i];
        const char *file = last_component(profile);
        bool by_batch = vt_profile_batch(profile) != VT_NULL;
        bool by_file = *file && strlen(file) <= LONGEST_NAME;
        for (size_t j = 0; j < count; j++) {
            by_batch &= j == i || vt_profile_batch(&profiles[j]) != vt_profile_batch(profile);
            by_file &= j == i || strcmp(last_component(&profiles[j]), file) != 0;
        }
        profile->naming = by_batch  ? VT_NAMED_BY_BATCH
                          : by_file ? VT_NAMED_BY_FILE
                                    : VT_NAMED_BY_NUMBER;
        profile->name = by_batch  ? vt_format("batch %" PRId64, vt_profile_batch(profile))
                        : by_file ? vt_format("run %s", file)
                                  : vt_format("run #%zu", i + 1);
        profile->where = vt_format("%s %s", by_batch ? "at" : "in", profile->name);
    }
}

const char *vt_profile_status(const struct vt_profile *profile)
{
    if (profile->failure)
        return "out_of_memory";
    return profile->recording->process.finished ? "finished" : "unfinished";
}

int64_t vt_profile_spike(const struct vt_profile *profile)
{
    const struct vt_measure *peak = &profile->measures[VT_METRIC_PEAK_ALLOCATED];
    if (profile->steady_allocated == VT_NULL || peak->parts[vt_profile_trial_cause(profile)] == 0)
        return 0;
    int64_t excess = peak->bytes - profile->steady_allocated;
    return excess > profile->steady_allocated / LEAST_SPIKE_SHARE ? excess : 0;
}
