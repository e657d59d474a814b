/* libdw searches a symbol table from the top for each address, which takes seconds for the frames
 * of one PyTorch run. One pass over the table for all addresses takes milliseconds. */
#include "analysis/symbols/binary.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static const void *span(const struct vt_binary *binary, uint64_t offset, uint64_t size,
                        size_t alignment)
{
    bool inside = offset <= binary->size && size <= binary->size - offset;
    return inside && offset % alignment == 0 ? binary->bytes + offset : NULL;
}

static bool find_sections(struct vt_binary *binary)
{
    const Elf64_Ehdr *header = span(binary, 0, sizeof *header, 1);
    if (!header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        header->e_ident[EI_CLASS] != ELFCLASS64)
        return false;
    binary->section_count = header->e_shnum;
    binary->sections =
        span(binary, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr), _Alignof(Elf64_Shdr));
    return binary->sections != NULL;
}

bool vt_binary_open(struct vt_binary *binary, const char *path)
{
    *binary = (struct vt_binary){0};
    /* Merely opening a device or a pipe can block or have effects. */
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    binary->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (binary->fd < 0)
        return false;
    void *bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, binary->fd, 0);
    if (bytes != MAP_FAILED) {
        binary->bytes = bytes;
        binary->size = status.st_size;
        if (find_sections(binary))
            return true;
    }
    vt_binary_close(binary);
    return false;
}

void vt_binary_close(struct vt_binary *binary)
{
    if (binary->bytes)
        munmap((void *)binary->bytes, binary->size);
    close(binary->fd);
}

static uint64_t padded(uint64_t size)
{
    return (size + 3) & ~UINT64_C(3);
}

static char *build_id_in(const struct vt_binary *binary, const Elf64_Shdr *section)
{
    for (uint64_t at = section->sh_offset; at - section->sh_offset < section->sh_size;) {
        const Elf64_Nhdr *note = span(binary, at, sizeof *note, _Alignof(Elf64_Nhdr));
        if (!note)
            break;
        const char *owner = span(binary, at + sizeof *note, sizeof ELF_NOTE_GNU, 1);
        at += sizeof *note + padded(note->n_namesz);
        const unsigned char *id = span(binary, at, note->n_descsz, 1);
        at += padded(note->n_descsz);
        if (note->n_type != NT_GNU_BUILD_ID || !owner || !id ||
            memcmp(owner, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) != 0)
            continue;
        char *hex = vt_alloc((size_t)note->n_descsz + 1, 2);
        for (size_t i = 0; i < note->n_descsz; i++)
            snprintf(hex + 2 * i, 3, "%02x", id[i]);
        return hex;
    }
    return NULL;
}

char *vt_binary_build_id(const struct vt_binary *binary)
{
    char *hex = NULL;
    for (size_t i = 0; i < binary->section_count && !hex; i++)
        if (binary->sections[i].sh_type == SHT_NOTE)
            hex = build_id_in(binary, &binary->sections[i]);
    return hex;
}

static const Elf64_Shdr *section_of_type(const struct vt_binary *binary, uint32_t type)
{
    for (size_t i = 0; i < binary->section_count; i++)
        if (binary->sections[i].sh_type == type)
            return &binary->sections[i];
    return NULL;
}

static size_t first_from(const struct vt_symbol *symbols, size_t count, uint64_t address)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (vt_symbol_address(&symbols[middle]) < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void vt_binary_name_functions(const struct vt_binary *binary, struct vt_symbol *symbols,
                              size_t count)
{
    const Elf64_Shdr *table = section_of_type(binary, SHT_SYMTAB);
    if (!table)
        table = section_of_type(binary, SHT_DYNSYM);
    if (!table || table->sh_link >= binary->section_count)
        return;
    const Elf64_Shdr *strings = &binary->sections[table->sh_link];
    const Elf64_Sym *entries = span(binary, table->sh_offset, table->sh_size, _Alignof(Elf64_Sym));
    const char *names = span(binary, strings->sh_offset, strings->sh_size, 1);
    if (!entries || !names)
        return;

    for (size_t e = 0; e < table->sh_size / sizeof *entries; e++) {
        const Elf64_Sym *entry = &entries[e];
        if (ELF64_ST_TYPE(entry->st_info) != STT_FUNC || entry->st_name >= strings->sh_size)
            continue;
        for (size_t i = first_from(symbols, count, entry->st_value);
             i < count && vt_symbol_address(&symbols[i]) - entry->st_value < entry->st_size; i++)
            if (!symbols[i].function)
                symbols[i].function =
                    strndup(names + entry->st_name, strings->sh_size - entry->st_name);
    }
}
