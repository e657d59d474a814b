/* A 64-bit ELF file, mapped for reading. Every offset in it is checked before use. */
#ifndef VT_SYMBOLS_BINARY_H
#define VT_SYMBOLS_BINARY_H

#include <elf.h>

#include "analysis/symbols/symbols.h"

struct vt_binary {
    int fd;
    const unsigned char *bytes;
    size_t size;
    const Elf64_Shdr *sections;
    size_t section_count;
};

/* False if the path is not a readable ELF file; there is then nothing to close. */
bool vt_binary_open(struct vt_binary *binary, const char *path);
void vt_binary_close(struct vt_binary *binary);

/* In hex, or NULL if it has none. The caller frees it. */
char *vt_binary_build_id(const struct vt_binary *binary);

/* Names the functions of those `symbols` that have none yet. They must be sorted by offset. */
void vt_binary_name_functions(const struct vt_binary *binary, struct vt_symbol *symbols,
                              size_t count);

#endif
