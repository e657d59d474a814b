/* The one address space of all devices. */
#include <stdlib.h>

#include "tests/fake_cuda/driver/driver.h"

#define TOP 0x7e0000000000

struct range {
    CUdeviceptr start, end;
    struct range *lower;
};

static struct range *highest;

CUdeviceptr address_take(int64_t bytes)
{
    CUdeviceptr end = TOP, size = fake_round_up(bytes, FAKE_PAGE);
    struct range **place = &highest;
    for (; *place && end - (*place)->end < size; place = &(*place)->lower)
        end = (*place)->start;
    struct range *range = fake_new(sizeof *range);
    *range = (struct range){end - size, end, *place};
    *place = range;
    return range->start;
}

void address_release(CUdeviceptr address)
{
    for (struct range **place = &highest; *place; place = &(*place)->lower) {
        struct range *range = *place;
        if (range->start == address) {
            *place = range->lower;
            free(range);
            return;
        }
    }
}
