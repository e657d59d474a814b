#include "common/size.h"

#include <ctype.h>
#include <string.h>

static const char *skip_spaces(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

/* Digits are read by hand because strtod follows the host program's locale. */
static const char *read_number(const char *text, long double *number)
{
    bool any = false;
    *number = 0;
    for (; isdigit((unsigned char)*text); text++, any = true) {
        *number = *number * 10 + (*text - '0');
        /* Thousands, as reports print them. "7,5" is not taken for anything. */
        if (text[1] == ',' && strspn(text + 2, "0123456789") == 3)
            text++;
    }
    if (*text == '.') {
        long double divisor = 1;
        for (text++; isdigit((unsigned char)*text); text++, any = true) {
            *number = *number * 10 + (*text - '0');
            divisor *= 10;
        }
        *number /= divisor;
    }
    return any ? text : NULL;
}

bool vt_size_parse(const char *text, int64_t *bytes)
{
    static const char units[] = "kmgt";
    long double number = 0;
    /* "7,500G" may well mean seven and a half. */
    if (strchr(text, ',') && strpbrk(text, "gGtT"))
        return false;
    text = read_number(skip_spaces(text), &number);
    if (!text)
        return false;
    text = skip_spaces(text);
    const char *unit = *text ? strchr(units, tolower((unsigned char)*text)) : NULL;
    if (unit) {
        number *= INT64_C(1) << (10 * (unit - units + 1));
        text += tolower((unsigned char)text[1]) == 'i' ? 2 : 1;
    }
    if (tolower((unsigned char)*text) == 'b')
        text++;
    if (*skip_spaces(text) || !(number < 0x1p62L))
        return false;
    *bytes = (int64_t)number;
    return unit || *bytes == number; /* "7.5" has lost its unit */
}
