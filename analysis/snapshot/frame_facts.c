#include "analysis/snapshot/frame_facts.h"

#include <ctype.h>
#include <string.h>

#include "common/strings.h"

static bool ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}

/* Python's file names are free-form, as in notebooks, but its frames always have a line. */
static bool is_native(const struct vt_frame *frame)
{
    static const char *const suffixes[] = {"??",   ".c",  ".cc",  ".cpp", ".cxx", ".h",
                                           ".hpp", ".cu", ".cuh", ".tcc", ".S",   ".so"};
    for (size_t i = 0; i < VT_COUNT(suffixes); i++)
        if (ends_with(frame->file, suffixes[i]))
            return true;
    if (ends_with(frame->file, ".py") || frame->file[0] == '<')
        return false;
    return frame->line <= 0 || strstr(frame->function, "::") || strstr(frame->file, ".so.");
}

struct vt_frame_facts vt_frame_facts_of(const struct vt_frame *frame)
{
    if (is_native(frame))
        return (struct vt_frame_facts){
            .native = true,
            .autograd_engine = strstr(frame->function, "autograd::Engine::") != NULL,
            .rank = VT_FRAME_RUNTIME,
        };
    return (struct vt_frame_facts){
        .empty_cache = strcmp(frame->function, "empty_cache") == 0,
        .rank = vt_frame_rank(frame->file),
        .hints = vt_frame_hints(frame->file, frame->function),
    };
}

/* The identifier in "PREFIX identifier SUFFIX". */
static char *between(const char *text, const char *prefix, const char *suffix)
{
    if (!vt_starts_with(text, prefix))
        return NULL;
    const char *start = text + strlen(prefix);
    size_t length = strcspn(start, ":(<");
    if (!length || !vt_starts_with(start + length, suffix))
        return NULL;
    return vt_format("%.*s", (int)length, start);
}

static char *native_op(const char *function)
{
    char *node = between(function, "torch::autograd::generated::", "::apply");
    if (node)
        return node;
    VT_AUTO_FREE char *op = between(function, "at::_ops::", "::call");
    if (!op)
        return NULL;
    /* Most overloads are told by a capital, as in add_Tensor; a few are not. */
    if (vt_starts_with(op, "to_"))
        return vt_strdup("aten::to");
    size_t length = 0;
    while (op[length] && !(op[length] == '_' && isupper((unsigned char)op[length + 1])))
        length++;
    op[length] = '\0';
    if (ends_with(op, "_dim") || ends_with(op, "_vec") || ends_with(op, "_out"))
        length -= strlen("_dim");
    return vt_format("aten::%.*s", (int)length, op);
}

static char *python_op(const struct vt_frame *frame)
{
    if (ends_with(frame->file, "torch/nn/functional.py") && frame->function[0] != '<')
        return vt_format("aten::%s", frame->function + (frame->function[0] == '_'));
    if (!ends_with(frame->function, "forward"))
        return NULL;
    if (ends_with(frame->file, "torch/nn/modules/conv.py"))
        return vt_strdup("aten::convolution");
    return ends_with(frame->file, "torch/nn/modules/linear.py") ? vt_strdup("aten::linear") : NULL;
}

char *vt_frame_op(const struct vt_frame *frame, bool native)
{
    return native ? native_op(frame->function) : python_op(frame);
}
