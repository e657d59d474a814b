/* libtorch_cpu.so: torch.profiler's use of CUPTI. */
#include <stdlib.h>

#include "tests/fake_cuda/torch/torch.h"

#define BUFFER_BYTES (1 << 20)

static uint8_t *own_buffer;
static int64_t kernels_seen;
static bool running;

static void give_buffer(uint8_t **buffer, size_t *size, size_t *most_records)
{
    *buffer = own_buffer = fake_new(BUFFER_BYTES);
    *size = BUFFER_BYTES;
    *most_records = 0;
}

/* Like Kineto, it ignores a buffer that it did not hand out. */
static void take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                        size_t used)
{
    (void)context, (void)stream, (void)size;
    if (buffer != own_buffer)
        return;
    CUpti_Activity *record = NULL;
    while (cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS)
        kernels_seen++;
    free(buffer);
    own_buffer = NULL;
}

static uint64_t processor_ticks(void)
{
    return UINT64_C(1) << 60;
}

static void ignore(void *user_data, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                   const void *data)
{
    (void)user_data, (void)domain, (void)id, (void)data;
}

void torch_profiler_start(int64_t newer)
{
    static CUpti_SubscriberHandle subscriber;
    kernels_seen = 0;
    running = newer || subscriber || cuptiSubscribe(&subscriber, ignore, NULL) == CUPTI_SUCCESS;
    if (!running)
        return;
    cuptiActivityRegisterTimestampCallback(processor_ticks);
    cuptiActivityRegisterCallbacks(give_buffer, take_buffer);
    cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
}

int64_t torch_profiler_stop(void)
{
    if (running) {
        cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
        cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    }
    return kernels_seen;
}

/* What TEARDOWN_CUPTI=1 does. */
void torch_profiler_teardown(void)
{
    cuptiFinalize();
}
