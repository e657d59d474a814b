/* The switches, and the helpers that all fakes share. */
#include "tests/fake_cuda/driver/control.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct fake_options fake_options = {.devices = 1, .memory = 80 * VT_GIB};

void fake_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("fake_cuda: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    _exit(99);
}

void *fake_new(size_t bytes)
{
    void *memory = calloc(1, bytes);
    if (!memory)
        fake_fail("out of host memory");
    return memory;
}

void fake_set(const char *name, int64_t value)
{
#define SET_IF_NAMED(option)                                                                       \
    if (strcmp(name, #option) == 0) {                                                              \
        fake_options.option = value;                                                               \
        return;                                                                                    \
    }
    FAKE_OPTIONS(SET_IF_NAMED)
    fake_fail("no switch is named %s", name);
}

__attribute__((constructor)) static void read_environment(void)
{
    const char *list = getenv("FAKE_CUDA");
    char name[32], text[32];
    int length;
    while (list && sscanf(list, "%31[^=]=%31[^,]%n", name, text, &length) == 2) {
        int64_t value = 0;
        if (strcmp(text, "0") != 0 && !vt_size_parse(text, &value))
            fake_fail("bad value %s in FAKE_CUDA", text);
        fake_set(name, value);
        list += length + (list[length] == ',');
    }
}
