/* libc10.so: the two report functions, which do nothing unless torch.profiler runs. */
#include <setjmp.h>
#include <unwind.h>

#include "tests/fake_cuda/torch/abi.h"

void report_memory(void *address, int64_t bytes, size_t allocated, size_t reserved,
                   struct c10_device device)
{
    (void)address, (void)bytes, (void)allocated, (void)reserved, (void)device;
}

void report_out_of_memory(int64_t bytes, size_t allocated, size_t reserved,
                          struct c10_device device)
{
    (void)bytes, (void)allocated, (void)reserved, (void)device;
}

static _Thread_local struct {
    jmp_buf jump;
    uintptr_t frame;
    struct _Unwind_Exception exception;
} handler;

static _Unwind_Reason_Code stop_at_handler(int version, _Unwind_Action actions,
                                           _Unwind_Exception_Class class,
                                           struct _Unwind_Exception *exception,
                                           struct _Unwind_Context *context, void *argument)
{
    (void)version, (void)class, (void)exception, (void)argument;
    if (actions & _UA_END_OF_STACK)
        fake_fail("an exception could not pass a frame that has no unwind table");
    if (_Unwind_GetCFA(context) > handler.frame)
        longjmp(handler.jump, 1);
    return _URC_NO_REASON;
}

void fake_throw(void)
{
    _Unwind_ForcedUnwind(&handler.exception, stop_at_handler, NULL);
    fake_fail("unwinding failed");
}

bool fake_try(void (*body)(void *), void *argument)
{
    handler.frame = (uintptr_t)__builtin_frame_address(0);
    if (setjmp(handler.jump))
        return false;
    body(argument);
    return true;
}
