/* Streams, events and synchronisation. Work finishes only when somebody waits for it, which makes
 * the end of a record_stream wait repeatable. */
#include <stdlib.h>
#include <time.h>

#include "tests/fake_cuda/driver/driver.h"

#define STREAMS_PER_PAGE 4

struct CUevent_st {
    CUstream stream;
    int64_t position;
    int64_t idle_since_ns, recorded_ns; /* the first is 0 if work lay ahead of it */
};

CUstream stream_resolve(CUstream stream)
{
    return (uintptr_t)stream > (uintptr_t)CU_STREAM_PER_THREAD ? stream
                                                               : &current_context->default_stream;
}

static CUresult create(CUstream *out)
{
    if (!current_context)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (current_context->streams_created++ % STREAMS_PER_PAGE == 0 &&
        charge_overhead(FAKE_PAGE) != CUDA_SUCCESS)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *out = fake_new(sizeof **out);
    (*out)->context = current_context;
    LIST_INSERT_HEAD(&current_context->streams, *out, link);
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags)
{
    return TRACED(cuStreamCreate, create(phStream), phStream, Flags);
}

CUresult cuStreamCreateWithPriority(CUstream *phStream, unsigned flags, int priority)
{
    return TRACED(cuStreamCreateWithPriority, create(phStream), phStream, flags, priority);
}

/* Waits for one stream, or for all if `only` is NULL. To wait for a capturing stream is an error
 * that ruins the capture. */
static CUresult synchronize(CUstream only)
{
    if (!current_context)
        return CUDA_ERROR_INVALID_CONTEXT;
    fake_truth[current_context->device].synchronizations++;
    CUstream stream;
    LIST_FOREACH(stream, &current_context->streams, link)
    {
        if (only && stream != only)
            continue;
        if (stream->capture) {
            graph_invalidate(stream->capture);
            return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
        }
        stream->finished = stream->launched;
    }
    pools_shrink(current_context->device);
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void)
{
    struct call call;
    call_enter(&call, CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize, "cuCtxSynchronize", NULL, NULL);
    call.result = synchronize(NULL);
    call_leave(&call);
    return call.result;
}

CUresult cuStreamSynchronize(CUstream hStream)
{
    return TRACED(cuStreamSynchronize, synchronize(stream_resolve(hStream)), hStream);
}

CUresult cuEventCreate(CUevent *phEvent, unsigned Flags)
{
    return TRACED(cuEventCreate, (*phEvent = fake_new(sizeof **phEvent), CUDA_SUCCESS), phEvent,
                  Flags);
}

CUresult cuEventDestroy_v2(CUevent hEvent)
{
    return TRACED(cuEventDestroy_v2, (free(hEvent), CUDA_SUCCESS), hEvent);
}

static CUresult record(CUevent event, CUstream stream)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t now_ns = now.tv_sec * 1000000000 + now.tv_nsec;
    bool idle = stream->finished == stream->launched;
    *event = (struct CUevent_st){stream, stream->launched, idle ? now_ns : 0, now_ns};
    return CUDA_SUCCESS;
}

static CUresult query(CUevent event)
{
    return event->stream->finished >= event->position ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream)
{
    return TRACED(cuEventRecord, record(hEvent, stream_resolve(hStream)), hEvent, hStream);
}

CUresult cuEventQuery(CUevent hEvent)
{
    return TRACED(cuEventQuery, query(hEvent), hEvent);
}

CUresult cuEventSynchronize(CUevent hEvent)
{
    return TRACED(cuEventSynchronize, synchronize(hEvent->stream), hEvent);
}

/* The header renames this to a later version, which drivers before 12.8 lack. */
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end)
{
    driver_lock();
    CUresult result = query(start) != CUDA_SUCCESS ? query(start) : query(end);
    int64_t waited_ns = start->idle_since_ns ? end->recorded_ns - start->idle_since_ns : 0;
    *milliseconds = (float)((end->position - start->position) * FAKE_KERNEL_NS + waited_ns) / 1e6F;
    driver_unlock();
    return result;
}
