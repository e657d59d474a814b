/* A Perfetto trace of every process of a run, on one clock. */
#include <inttypes.h>
#include <string.h>

#include "analysis/export/counters.h"
#include "analysis/export/export.h"
#include "analysis/export/rows.h"
#include "analysis/recording/describe.h"
#include "analysis/recording/query.h"

/* For a process whose id is unknown, or is also another's on a different host. */
#define MADE_UP_PIDS 10000000

#define DETAILS(...) ((const struct vt_trace_detail[]){__VA_ARGS__, {0}})

struct tracer {
    struct vt_trace_writer writer;
    struct vt_map names; /* hash of the text -> id in the trace */
    struct vt_map pids;
    int64_t earliest_unix_ns;
    /* Of the process being written. */
    const struct vt_recording *recording;
    struct vt_rows rows;
    uint64_t *recorded_names; /* by name id -> id in the trace */
};

static uint64_t name_of(struct tracer *tracer, const char *text)
{
    int64_t *id = vt_map_at(&tracer->names, vt_hash_text(0, text));
    if (!*id)
        *id = (int64_t)vt_trace_add_name(&tracer->writer, text);
    return *id;
}

static uint64_t recorded_name(struct tracer *tracer, struct vt_query *query, int column)
{
    uint32_t id = vt_query_id(query, column, tracer->recording->names.count);
    if (!id)
        return name_of(tracer, "(unknown)");
    if (!tracer->recorded_names[id]) {
        VT_AUTO_FREE char *text = vt_demangle(tracer->recording->names.items[id]);
        tracer->recorded_names[id] = name_of(tracer, text);
    }
    return tracer->recorded_names[id];
}

static void write_steps(struct tracer *tracer, const struct vt_device *device)
{
    VT_AUTO_FREE char *row = vt_format("GPU %d steps", device->id);
    VT_FOR_EACH (step, &device->steps) {
        VT_AUTO_FREE char *name = vt_format("step %" PRId64, step->number);
        vt_rows_add(&tracer->rows, row,
                    (struct vt_trace_event){step->start_ns, name_of(tracer, name),
                                            DETAILS({"peak_allocated", NULL, step->peak_allocated},
                                                    {"reserved", NULL, step->reserved},
                                                    {"iterations", NULL, step->iterations})},
                    step->end_ns);
    }
}

static void write_allocator_events(struct tracer *tracer)
{
    static const char *const names[] = {
        [VT_ALLOCATOR_EMPTY_CACHE] = "empty_cache",
        [VT_ALLOCATOR_SEARCH_FLUSH] = "flush after a cuDNN search",
        [VT_ALLOCATOR_RETRY] = "flush and retry",
        [VT_ALLOCATOR_OOM] = "out of memory",
        [VT_ALLOCATOR_LIMIT] = "limit set",
        [VT_ALLOCATOR_POOL_RELEASE] = "pool released",
    };
    VT_FOR_EACH (event, &tracer->recording->allocator_events) {
        VT_AUTO_FREE char *site =
            event->site_id ? vt_site_describe(tracer->recording, event->site_id) : NULL;
        vt_rows_add(&tracer->rows, "Allocator",
                    (struct vt_trace_event){
                        event->time_ns, name_of(tracer, names[event->kind]),
                        DETAILS({"device", NULL, event->device < 0 ? VT_NULL : event->device},
                                {"bytes", NULL, event->bytes}, {"site", site, VT_NULL})},
                    event->time_ns);
    }
}

static void write_searches(struct tracer *tracer)
{
    VT_FOR_EACH (search, &tracer->recording->searches) {
        VT_AUTO_FREE char *name = vt_operation_describe(tracer->recording, search->operation_id);
        vt_rows_add(&tracer->rows, "cuDNN searches",
                    (struct vt_trace_event){search->start_ns, name_of(tracer, name),
                                            DETAILS({"candidates", NULL, search->candidates},
                                                    {"buffer_bytes", NULL, search->buffer_bytes})},
                    search->end_ns);
    }
}

static struct vt_error *write_ranges(struct tracer *tracer)
{
    struct vt_query query;
    vt_query_begin(&query, tracer->recording,
                   "SELECT start_ns, end_ns, name_id, thread FROM annotation ORDER BY start_ns");
    while (vt_query_next(&query)) {
        int64_t end_ns = vt_query_time_or_null(&query, 1);
        int64_t thread = vt_query_int_or_null(&query, 3, 0, INT64_MAX);
        VT_AUTO_FREE char *row =
            thread == VT_NULL ? vt_strdup("Ranges") : vt_format("Ranges, thread %" PRId64, thread);
        vt_rows_add(&tracer->rows, row,
                    (struct vt_trace_event){vt_query_time(&query, 0),
                                            recorded_name(tracer, &query, 2), NULL},
                    end_ns == VT_NULL ? tracer->recording->process.last_ns : end_ns);
    }
    return vt_query_end(&query);
}

/* A kernel that was not timed is an instant at its launch, and may stand for several. */
static void write_kernel(struct tracer *tracer, struct vt_query *query)
{
    int device = vt_query_device(query, 1);
    int64_t gpu_start_ns = vt_query_time_or_null(query, 5);
    int64_t gpu_ns = vt_query_time_or_null(query, 6);
    struct vt_trace_event event = {.name = recorded_name(tracer, query, 2)};
    char row[64] = "";
    int length = device < 0 ? 0 : snprintf(row, sizeof row, "GPU %d ", device);
    if (gpu_start_ns != VT_NULL && gpu_ns != VT_NULL) {
        snprintf(row + length, sizeof row - length, "kernels, stream %u",
                 vt_query_number(query, 3));
        event.time_ns = gpu_start_ns;
        vt_rows_add(&tracer->rows, row, event, gpu_start_ns + gpu_ns);
        return;
    }
    snprintf(row + length, sizeof row - length, "launches, not timed");
    event.time_ns = vt_query_time(query, 0);
    event.details = DETAILS({"count", NULL, vt_query_size(query, 4)});
    vt_rows_add(&tracer->rows, row, event, event.time_ns);
}

static struct vt_error *write_kernels(struct tracer *tracer)
{
    struct vt_query query;
    vt_query_begin(&query, tracer->recording,
                   "SELECT time_ns, device, name_id, stream_id, count, gpu_start_ns, gpu_ns "
                   "FROM launch ORDER BY time_ns");
    while (vt_query_next(&query))
        write_kernel(tracer, &query);
    return vt_query_end(&query);
}

static void write_thinned_spans(struct tracer *tracer)
{
    VT_FOR_EACH (span, &tracer->recording->coverage)
        if (strcmp(span->layer, "thinned") == 0)
            vt_rows_add(
                &tracer->rows, "Thinned",
                (struct vt_trace_event){span->start_ns,
                                        name_of(tracer, "short-lived events were removed"), NULL},
                span->end_ns == VT_NULL ? tracer->recording->process.last_ns : span->end_ns);
}

static struct vt_error *write_tracks(struct tracer *tracer)
{
    VT_FOR_EACH (device, &tracer->recording->devices) {
        write_steps(tracer, device);
        VT_TRY(vt_counters_write(&tracer->writer, tracer->rows.process, tracer->recording,
                                 device->id));
    }
    write_allocator_events(tracer);
    write_searches(tracer);
    write_thinned_spans(tracer);
    VT_TRY(write_ranges(tracer));
    return write_kernels(tracer);
}

static uint64_t add_process(struct tracer *tracer, const struct vt_recording *recording)
{
    const struct vt_process *process = &recording->process;
    int64_t pid = process->pid;
    if (pid <= 0 || pid >= MADE_UP_PIDS || vt_map_find(&tracer->pids, pid))
        pid = MADE_UP_PIDS + (int64_t)tracer->pids.count;
    vt_map_at(&tracer->pids, pid);
    VT_AUTO_FREE char *name = NULL;
    if (process->rank != VT_NULL)
        vt_append(&name, "rank %" PRId64 ": ", process->rank);
    vt_append(&name, "%s", process->command ?: basename(recording->path));
    return vt_trace_add_process(&tracer->writer, (int32_t)pid, name);
}

static struct vt_error *write_process(struct tracer *tracer, const char *path)
{
    struct vt_recording *recording = NULL;
    VT_TRY(vt_recording_open(path, &recording));
    int64_t started = recording->process.started_unix_ns;
    tracer->writer.offset_ns = started > tracer->earliest_unix_ns
                                   ? vt_min(started - tracer->earliest_unix_ns, VT_MAX_TIME)
                                   : 0;
    tracer->recording = recording;
    tracer->recorded_names = vt_alloc(recording->names.count, sizeof *tracer->recorded_names);
    tracer->rows =
        (struct vt_rows){.writer = &tracer->writer, .process = add_process(tracer, recording)};
    struct vt_error *error = write_tracks(tracer);
    vt_rows_deinit(&tracer->rows);
    free(tracer->recorded_names);
    vt_recording_close(recording);
    return error;
}

static struct vt_error *write_run(struct tracer *tracer, const struct vt_run *run)
{
    VT_FOR_EACH (path, &run->files) {
        struct vt_recording *recording = NULL;
        VT_TRY(vt_recording_open(*path, &recording));
        if (recording->process.started_unix_ns >= 0)
            tracer->earliest_unix_ns =
                vt_min(tracer->earliest_unix_ns, recording->process.started_unix_ns);
        vt_recording_close(recording);
    }
    VT_FOR_EACH (path, &run->files)
        VT_TRY(write_process(tracer, *path));
    return NULL;
}

struct vt_error *vt_export_perfetto(const struct vt_run *run, const char *moment, FILE *out)
{
    if (moment)
        return vt_errorf("a Perfetto trace holds the whole run, so --at does not apply");
    struct tracer tracer = {.writer = {.out = out}, .earliest_unix_ns = INT64_MAX};
    struct vt_error *error = write_run(&tracer, run);
    vt_trace_writer_deinit(&tracer.writer);
    vt_map_deinit(&tracer.names);
    vt_map_deinit(&tracer.pids);
    return error;
}
