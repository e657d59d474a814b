/* Only libdw's plain DWARF reader is used. Its dwfl layer would ask debuginfod servers. */
#include "analysis/symbols/lines.h"

#include "analysis/symbols/addr2line.h"
#include "analysis/symbols/libdw.h"
#include "common/origin.h"

static const struct vt_libdw *dw;

struct place {
    const char *function, *file;
    int line;
};

static const char *text_of(struct vt_die *die, unsigned name)
{
    struct vt_attribute attribute;
    return dw->formstring(dw->attr_integrate(die, name, &attribute));
}

static bool number_of(struct vt_die *die, unsigned name, uint64_t *value)
{
    struct vt_attribute attribute;
    return dw->formudata(dw->attr_integrate(die, name, &attribute), value) == 0;
}

/* Tries each unit, for clang writes no index of their addresses. */
static bool find_unit(void *dwarf, uint64_t address, struct vt_die *unit)
{
    for (void *at = NULL; dw->get_units(dwarf, at, &at, NULL, NULL, unit, NULL) == 0;)
        if (dw->haspc(unit, address) == 1)
            return true;
    return false;
}

static bool move_to_call(struct vt_die *unit, struct vt_die *inlined, struct place *place)
{
    void *files;
    uint64_t file, line;
    if (dw->getsrcfiles(unit, &files, NULL) != 0 ||
        !number_of(inlined, VT_DW_AT_CALL_FILE, &file) ||
        !number_of(inlined, VT_DW_AT_CALL_LINE, &line))
        return false;
    const char *path = dw->filesrc(files, file, NULL, NULL);
    if (path)
        *place = (struct place){.file = path, .line = (int)line};
    return path != NULL;
}

static void find_function(struct vt_die *unit, uint64_t address, struct place *place)
{
    VT_AUTO_FREE struct vt_die *innermost = NULL;
    VT_AUTO_FREE struct vt_die *scopes = NULL;
    if (dw->getscopes(unit, address, &innermost) <= 0)
        return;
    /* The first list leads to where an inlined function was defined, this one to its callers. */
    int count = dw->getscopes_die(innermost, &scopes);
    for (int i = 0; i < count; i++) {
        int tag = dw->tag(&scopes[i]);
        if (tag != VT_DW_TAG_INLINED_SUBROUTINE && tag != VT_DW_TAG_SUBPROGRAM)
            continue;
        if (tag == VT_DW_TAG_INLINED_SUBROUTINE && vt_source_is_installed(place->file) &&
            move_to_call(unit, &scopes[i], place))
            continue;
        place->function = text_of(&scopes[i], VT_DW_AT_LINKAGE_NAME);
        if (!place->function)
            place->function = text_of(&scopes[i], VT_DW_AT_NAME);
        return;
    }
}

static void resolve_one(void *dwarf, struct vt_symbol *symbol)
{
    uint64_t address = vt_symbol_address(symbol);
    struct vt_die unit;
    if (!find_unit(dwarf, address, &unit))
        return;
    void *row = dw->getsrc_die(&unit, address);
    struct place place = {.file = row ? dw->linesrc(row, NULL, NULL) : NULL};
    if (!place.file || dw->lineno(row, &place.line) != 0)
        return;
    find_function(&unit, address, &place);

    const char *folder = text_of(&unit, VT_DW_AT_COMP_DIR);
    bool needs_folder = place.file[0] != '/' && folder && folder[0] == '/';
    symbol->file = needs_folder ? vt_format("%s/%s", folder, place.file) : vt_strdup(place.file);
    symbol->line = place.line;
    symbol->function = vt_strdup(place.function);
}

bool vt_lines_resolve(const struct vt_binary *binary, struct vt_symbol *symbols, size_t count)
{
    dw = vt_libdw();
    if (!dw)
        return vt_addr2line_resolve(binary, symbols, count);
    void *dwarf = dw->begin(binary->fd, VT_DWARF_C_READ);
    if (!dwarf)
        return false;
    bool found = false;
    for (size_t i = 0; i < count; i++) {
        resolve_one(dwarf, &symbols[i]);
        found |= symbols[i].file != NULL;
    }
    dw->end(dwarf);
    return found;
}
