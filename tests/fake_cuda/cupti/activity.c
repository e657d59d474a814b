/* The activity half of the fake CUPTI: kernel records only. As in the real one, the lock is held
 * while a buffer is requested, and a buffer goes to whoever registered last, not to its owner. */
#include <pthread.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "tests/fake_cuda/cupti/cupti.h"

#define NEWER_RECORD_GROWTH 32
#define UNKNOWN_KIND ((CUpti_ActivityKind)200)

_Atomic int64_t fake_cupti_activity_changes, fake_cupti_refused_buffers;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUpti_BuffersCallbackRequestFunc request;
static _Atomic CUpti_BuffersCallbackCompleteFunc complete;
static _Atomic CUpti_TimestampCallbackFunc timestamp;
static _Atomic bool enabled;
static _Atomic size_t dropped_records;

static struct buffer {
    uint8_t *bytes;
    size_t size, used;
} filling;

static size_t record_size(void)
{
    return sizeof(CUpti_ActivityKernel9) + (fake_options.cupti_newer ? NEWER_RECORD_GROWTH : 0);
}

static uint64_t now(void)
{
    CUpti_TimestampCallbackFunc custom = timestamp;
    if (custom)
        return custom();
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
}

/* Releases the lock, and then hands the buffer over. */
static void deliver(void)
{
    struct buffer full = filling;
    filling = (struct buffer){0};
    pthread_mutex_unlock(&lock);
    if (full.bytes)
        complete(NULL, 0, full.bytes, full.size, full.used);
}

static void append(const CUpti_ActivityKernel9 *record)
{
    pthread_mutex_lock(&lock);
    if (!filling.bytes && request) {
        size_t most_records;
        request(&filling.bytes, &filling.size, &most_records);
        fake_cupti_refused_buffers += !filling.bytes;
    }
    if (filling.bytes) {
        memset(filling.bytes + filling.used, 0xff, record_size());
        memcpy(filling.bytes + filling.used, record, sizeof *record);
        filling.used += record_size();
    } else {
        dropped_records++;
    }
    if (filling.used + record_size() > filling.size)
        deliver();
    else
        pthread_mutex_unlock(&lock);
}

void activity_record_kernel(const char *name, CUcontext context, uint32_t correlation)
{
    if (!enabled)
        return;
    CUpti_ActivityKernel9 record = {.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                    .deviceId = fake_context_device(context),
                                    .correlationId = correlation,
                                    .name = name};
    if (!fake_options.cupti_zero_times) {
        record.start = now();
        record.end = record.start + FAKE_KERNEL_NS;
    }
    append(&record);
    if (fake_options.cupti_newer) {
        memset(&record, 0xff, sizeof record);
        record.kind = UNKNOWN_KIND;
        append(&record);
    }
}

void activity_reset(void)
{
    enabled = false;
    pthread_mutex_lock(&lock);
    request = NULL;
    deliver();
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc funcBufferRequested,
                                           CUpti_BuffersCallbackCompleteFunc funcBufferCompleted)
{
    fake_cupti_activity_changes++;
    pthread_mutex_lock(&lock);
    request = funcBufferRequested;
    complete = funcBufferCompleted;
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc funcTimestamp)
{
    fake_cupti_activity_changes++;
    timestamp = funcTimestamp;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute attr, size_t *valueSize, void *value)
{
    (void)attr;
    fake_cupti_activity_changes++;
    return valueSize && value ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

static CUptiResult switch_kind(CUpti_ActivityKind kind, bool on)
{
    fake_cupti_activity_changes++;
    if (kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        return CUPTI_ERROR_NOT_COMPATIBLE;
    enabled = on;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    return switch_kind(kind, true);
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
    return switch_kind(kind, false);
}

CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
    (void)flag;
    while (fake_options.cupti_flush_hangs)
        usleep(10000);
    pthread_mutex_lock(&lock);
    deliver();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t validBufferSizeBytes,
                                       CUpti_Activity **record)
{
    size_t offset = *record ? (uint8_t *)*record - buffer + record_size() : 0;
    if (offset >= validBufferSizeBytes)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    *record = (CUpti_Activity *)(buffer + offset);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t streamId, size_t *dropped)
{
    (void)context, (void)streamId;
    *dropped = dropped_records;
    dropped_records -= *dropped;
    return CUPTI_SUCCESS;
}
