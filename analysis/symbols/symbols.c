#include "analysis/symbols/symbols.h"

#include <string.h>

#include "analysis/symbols/lines.h"
#include "common/origin.h"

static int compare_binaries(const struct vt_symbol *a, const struct vt_symbol *b)
{
    return strcmp(a->binary, b->binary) ?: strcmp(a->build_id ?: "", b->build_id ?: "");
}

static int compare_symbols(const void *left, const void *right)
{
    const struct vt_symbol *a = left, *b = right;
    return compare_binaries(a, b) ?: vt_compare(a->offset, b->offset);
}

static bool is_same_build(const struct vt_binary *binary, const char *recorded_id, bool just_ran)
{
    if (!recorded_id || !recorded_id[0])
        return just_ran;
    VT_AUTO_FREE char *id = vt_binary_build_id(binary);
    return id && strcasecmp(id, recorded_id) == 0;
}

static void resolve_in(const struct vt_binary *binary, struct vt_symbol *symbols, size_t count)
{
    /* The debug information of an installed library can take seconds to read, and reports show
     * only the user's lines. */
    bool users_binary = !vt_binary_is_installed(symbols->binary);
    bool has_lines = users_binary && vt_lines_resolve(binary, symbols, count);
    vt_binary_name_functions(binary, symbols, count);

    for (struct vt_symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        if (has_lines)
            symbol->is_user = symbol->file && !vt_source_is_installed(symbol->file);
        else
            symbol->is_user =
                users_binary && symbol->function && !vt_function_is_runtime(symbol->function);
    }
}

void vt_symbols_resolve(struct vt_symbols *symbols, bool just_ran)
{
    VT_SORT(&symbols->list, compare_symbols);
    struct vt_symbol *all = symbols->list.items;
    for (size_t first = 0, end = 0; first < symbols->list.count; first = end) {
        while (end < symbols->list.count && compare_binaries(&all[first], &all[end]) == 0)
            end++;
        struct vt_binary binary;
        if (!vt_binary_open(&binary, all[first].binary))
            continue;
        if (is_same_build(&binary, all[first].build_id, just_ran))
            resolve_in(&binary, &all[first], end - first);
        vt_binary_close(&binary);
    }
}
