#include "tests/fake_cuda/clients/caller.h"

int64_t call_function(void *function, const int64_t arguments[CALL_MAX_ARGUMENTS])
{
    const int64_t *a = arguments;
    int64_t (*call)(int64_t, ...) = function;
    return call(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11]);
}
