/* What every entry point does around its work: callbacks, the lock, and the process figure. */
#include <pthread.h>
#include <unistd.h>

#include "tests/fake_cuda/driver/driver.h"

struct fake_device_truth fake_truth[FAKE_MAX_DEVICES];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const struct fake_observer *_Atomic observer;
static _Atomic uint32_t correlations;
static _Thread_local bool figure_moved;

void fake_observe(const struct fake_observer *new_observer)
{
    observer = new_observer;
}

bool profiler_is_active(void)
{
    return observer && observer->is_active();
}

void driver_lock(void)
{
    pthread_mutex_lock(&lock);
}

void driver_unlock(void)
{
    if (figure_moved && fake_options.calls_to_meet > 0)
        fake_options.calls_to_meet--;
    pthread_mutex_unlock(&lock);
    while (figure_moved && fake_options.calls_to_meet > 0)
        usleep(10);
    /* The plugin relies on this: on a real card no quick call moves the figure. */
    if (figure_moved)
        usleep(100);
    figure_moved = false;
}

static void notify_call(struct call *call, CUpti_ApiCallbackSite site)
{
    call->data.callbackSite = site;
    call->data.context = current_context;
    call->data.contextUid = current_context ? current_context->id : 0;
    if (observer)
        observer->notify(CUPTI_CB_DOMAIN_DRIVER_API, call->id, &call->data);
}

void call_enter(struct call *call, CUpti_CallbackId id, const char *name, const void *params,
                const char *symbol)
{
    *call = (struct call){.id = id,
                          .data = {.functionName = name,
                                   .functionParams = params,
                                   .symbolName = symbol,
                                   .correlationData = &call->correlation_data,
                                   .correlationId = ++correlations}};
    notify_call(call, CUPTI_API_ENTER);
    driver_lock();
}

void call_leave(struct call *call)
{
    driver_unlock();
    call->data.functionReturnValue = &call->result;
    notify_call(call, CUPTI_API_EXIT);
}

void notify_resource(CUpti_CallbackId id, CUcontext context, CUstream stream)
{
    CUpti_ResourceData data = {.context = context, .resourceHandle.stream = stream};
    if (observer)
        observer->notify(CUPTI_CB_DOMAIN_RESOURCE, id, &data);
}

void notify_kernel(const char *name, const struct call *call)
{
    if (observer)
        observer->kernel_ran(name, current_context, call->data.correlationId);
}

int64_t free_bytes(int device)
{
    return fake_options.memory - fake_options.other_compute - fake_options.other_graphics -
           fake_truth[device].process;
}

CUresult charge(int device, int64_t bytes)
{
    if (bytes > 0 && bytes > free_bytes(device))
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct fake_device_truth *truth = &fake_truth[device];
    truth->process += bytes;
    truth->peak_process = vt_max(truth->peak_process, truth->process);
    figure_moved |= bytes != 0;
    return CUDA_SUCCESS;
}

CUresult charge_overhead(int64_t bytes)
{
    if (!current_context)
        return CUDA_ERROR_INVALID_CONTEXT;
    CUresult result = charge(current_context->device, bytes);
    if (result == CUDA_SUCCESS)
        current_context->overhead += bytes;
    return result;
}

void fake_grow_silently(int64_t bytes)
{
    driver_lock();
    charge_overhead(bytes);
    driver_unlock();
}
