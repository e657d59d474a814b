/* vt_demangle of describe.h, on top of libsupc++. */
#include <setjmp.h>
#include <string.h>

#include "analysis/recording/describe.h"
#include "common/strings.h"

/* The engine behind __cxa_demangle. A short mangled name can expand without bound, and only this
 * form lets us stop it; it allocates nothing, so it is safe to jump out of. */
int __gcclibcxx_demangle_callback(const char *name, void (*emit)(const char *, size_t, void *),
                                  void *context);

struct output {
    char text[8192];
    size_t length;
    jmp_buf full;
};

static void emit(const char *piece, size_t length, void *context)
{
    struct output *output = context;
    if (length >= sizeof output->text - output->length)
        longjmp(output->full, 1);
    memcpy(output->text + output->length, piece, length);
    output->length += length;
}

static bool expand(const char *name, struct output *output)
{
    if (setjmp(output->full))
        return true;
    return __gcclibcxx_demangle_callback(name, emit, output) == 0;
}

static void cut_parameters(char *text)
{
    int depth = 0;
    char *close = strrchr(text, ')');
    if (!close || strpbrk(close, ":>"))
        return;
    for (char *c = close; c > text; c--) {
        depth += (*c == ')') - (*c == '(');
        if (depth == 0) {
            *c = '\0';
            return;
        }
    }
}

char *vt_demangle(const char *name)
{
    if (!name || !vt_starts_with(name, "_Z"))
        return vt_strdup(name);
    VT_AUTO_FREE struct output *output = vt_alloc(1, sizeof *output);
    if (!expand(name, output))
        return vt_strdup(name);
    cut_parameters(output->text);
    return vt_strdup(output->text + (vt_starts_with(output->text, "void ") ? 5 : 0));
}
