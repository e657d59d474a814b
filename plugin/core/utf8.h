/* UTF-8 for the wide strings of NVTX and Python, whatever the host's locale. */
#ifndef VT_CORE_UTF8_H
#define VT_CORE_UTF8_H

#include <stddef.h>
#include <stdint.h>

/* Writes one to four bytes and returns their number. What is no character becomes U+FFFD. */
static inline size_t vt_utf8_encode(uint32_t point, char *out)
{
    if (point > 0x10ffff || (point >= 0xd800 && point < 0xe000))
        point = 0xfffd;
    size_t length = 1 + (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    for (size_t i = length - 1; i > 0; i--, point >>= 6)
        out[i] = (char)(0x80 | (point & 0x3f));
    out[0] = (char)(length == 1 ? point : (0xff00 >> length) | point);
    return length;
}

#endif
