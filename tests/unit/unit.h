/* cmocka with the headers that it needs, and seeded random numbers for property tests. */
#ifndef VT_TESTS_UNIT_H
#define VT_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define UNIT_TEST(name) static void name(void **state __attribute__((unused)))

/* xorshift64*. The seed must not be zero. */
static inline uint64_t random_below(uint64_t *seed, uint64_t limit)
{
    *seed ^= *seed >> 12;
    *seed ^= *seed << 25;
    *seed ^= *seed >> 27;
    return (*seed * 0x2545f4914f6cdd1dU >> 11) % limit;
}

#endif
