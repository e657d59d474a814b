/* The part of libdw.so.1 that we call, through dlopen. It is declared here because most machines
 * have the library but not its headers. Pointers to void are libdw's opaque handles. */
#ifndef VT_SYMBOLS_LIBDW_H
#define VT_SYMBOLS_LIBDW_H

#include <stddef.h>
#include <stdint.h>

/* Dwarf_Die and Dwarf_Attribute. Callers allocate them, so the library's ABI fixes their sizes. */
struct vt_die {
    void *opaque[4];
};

struct vt_attribute {
    void *opaque[3];
};

enum { VT_DWARF_C_READ = 0 };

/* Codes from the DWARF standard. */
enum {
    VT_DW_TAG_INLINED_SUBROUTINE = 0x1d,
    VT_DW_TAG_SUBPROGRAM = 0x2e,
    VT_DW_AT_NAME = 0x03,
    VT_DW_AT_COMP_DIR = 0x1b,
    VT_DW_AT_CALL_FILE = 0x58,
    VT_DW_AT_CALL_LINE = 0x59,
    VT_DW_AT_LINKAGE_NAME = 0x6e,
};

/* Each member is the function of that name with "dwarf_" before it. */
struct vt_libdw {
    void *(*begin)(int fd, int command);
    int (*end)(void *dwarf);
    int (*get_units)(void *dwarf, void *unit, void **next, uint16_t *version, uint8_t *type,
                     struct vt_die *unit_die, struct vt_die *split_die);
    int (*haspc)(struct vt_die *die, uint64_t address);
    int (*tag)(struct vt_die *die);
    int (*getscopes)(struct vt_die *unit, uint64_t address, struct vt_die **scopes);
    int (*getscopes_die)(struct vt_die *die, struct vt_die **scopes);
    struct vt_attribute *(*attr_integrate)(struct vt_die *die, unsigned name,
                                           struct vt_attribute *result);
    const char *(*formstring)(struct vt_attribute *attribute);
    int (*formudata)(struct vt_attribute *attribute, uint64_t *value);
    void *(*getsrc_die)(struct vt_die *unit, uint64_t address);
    const char *(*linesrc)(void *row, uint64_t *modified, uint64_t *length);
    int (*lineno)(void *row, int *line);
    int (*getsrcfiles)(struct vt_die *unit, void **files, size_t *count);
    const char *(*filesrc)(void *files, size_t index, uint64_t *modified, uint64_t *length);
};

/* NULL if libdw is not installed, or too old. */
const struct vt_libdw *vt_libdw(void);

#endif
