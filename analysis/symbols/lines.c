/* Only libdw's plain DWARF reader is used. Its dwfl layer would ask debuginfod servers. */
#include "analysis/symbols/lines.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>

#include "analysis/symbols/origin.h"

#define LIBDW_FUNCTIONS(X)                                                                         \
    X(attr_integrate)                                                                              \
    X(begin)                                                                                       \
    X(end)                                                                                         \
    X(filesrc)                                                                                     \
    X(formstring)                                                                                  \
    X(formudata)                                                                                   \
    X(get_units)                                                                                   \
    X(getscopes)                                                                                   \
    X(getscopes_die)                                                                               \
    X(getsrc_die)                                                                                  \
    X(getsrcfiles)                                                                                 \
    X(haspc)                                                                                       \
    X(lineno)                                                                                      \
    X(linesrc)                                                                                     \
    X(tag)

static struct {
#define DECLARE(name) __typeof__ (&dwarf_##name)(name);
    LIBDW_FUNCTIONS(DECLARE)
} dw;

struct place {
    const char *function, *file;
    int line;
};

bool vt_lines_available(void)
{
    static void *library;
    if (!library)
        library = dlopen("libdw.so.1", RTLD_LAZY | RTLD_LOCAL);
    bool complete = library != NULL;
#define LOAD(name) complete = complete && (dw.name = dlsym(library, "dwarf_" #name));
    LIBDW_FUNCTIONS(LOAD)
    return complete;
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dw.formstring(dw.attr_integrate(die, name, &attribute));
}

static bool number_of(Dwarf_Die *die, unsigned name, Dwarf_Word *value)
{
    Dwarf_Attribute attribute;
    return dw.formudata(dw.attr_integrate(die, name, &attribute), value) == 0;
}

/* Tries each unit, for clang writes no index of their addresses. */
static bool find_unit(Dwarf *dwarf, Dwarf_Addr address, Dwarf_Die *unit)
{
    for (Dwarf_CU *at = NULL; dw.get_units(dwarf, at, &at, NULL, NULL, unit, NULL) == 0;)
        if (dw.haspc(unit, address) == 1)
            return true;
    return false;
}

static bool move_to_call(Dwarf_Die *unit, Dwarf_Die *inlined, struct place *place)
{
    Dwarf_Files *files;
    Dwarf_Word file, line;
    if (dw.getsrcfiles(unit, &files, NULL) != 0 || !number_of(inlined, DW_AT_call_file, &file) ||
        !number_of(inlined, DW_AT_call_line, &line))
        return false;
    const char *path = dw.filesrc(files, file, NULL, NULL);
    if (path)
        *place = (struct place){.file = path, .line = (int)line};
    return path != NULL;
}

static void find_function(Dwarf_Die *unit, Dwarf_Addr address, struct place *place)
{
    VT_AUTO_FREE Dwarf_Die *innermost = NULL;
    VT_AUTO_FREE Dwarf_Die *scopes = NULL;
    if (dw.getscopes(unit, address, &innermost) <= 0)
        return;
    /* The first list leads to where an inlined function was defined, this one to its callers. */
    int count = dw.getscopes_die(innermost, &scopes);
    for (int i = 0; i < count; i++) {
        int tag = dw.tag(&scopes[i]);
        if (tag != DW_TAG_inlined_subroutine && tag != DW_TAG_subprogram)
            continue;
        if (tag == DW_TAG_inlined_subroutine && vt_path_is_installed(place->file) &&
            move_to_call(unit, &scopes[i], place))
            continue;
        place->function = text_of(&scopes[i], DW_AT_linkage_name);
        if (!place->function)
            place->function = text_of(&scopes[i], DW_AT_name);
        return;
    }
}

static void resolve_one(Dwarf *dwarf, struct vt_symbol *symbol)
{
    Dwarf_Addr address = vt_symbol_address(symbol);
    Dwarf_Die unit;
    if (!find_unit(dwarf, address, &unit))
        return;
    Dwarf_Line *row = dw.getsrc_die(&unit, address);
    struct place place = {.file = row ? dw.linesrc(row, NULL, NULL) : NULL};
    if (!place.file || dw.lineno(row, &place.line) != 0)
        return;
    find_function(&unit, address, &place);

    const char *folder = text_of(&unit, DW_AT_comp_dir);
    bool needs_folder = place.file[0] != '/' && folder && folder[0] == '/';
    symbol->file = needs_folder ? vt_format("%s/%s", folder, place.file) : vt_strdup(place.file);
    symbol->line = place.line;
    symbol->function = vt_strdup(place.function);
}

bool vt_lines_resolve(const struct vt_binary *binary, struct vt_symbol *symbols, size_t count)
{
    Dwarf *dwarf = vt_lines_available() ? dw.begin(binary->fd, DWARF_C_READ) : NULL;
    if (!dwarf)
        return false;
    bool found = false;
    for (size_t i = 0; i < count; i++) {
        resolve_one(dwarf, &symbols[i]);
        found |= symbols[i].file != NULL;
    }
    dw.end(dwarf);
    return found;
}
