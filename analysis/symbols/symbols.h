/* Turns the return addresses of native stacks into functions, files and lines.
 * Paths may come from an untrusted recording. Nothing is fetched from the network. */
#ifndef VT_SYMBOLS_SYMBOLS_H
#define VT_SYMBOLS_SYMBOLS_H

#include "analysis/base/memory.h"

struct vt_symbol {
    /* The question, as in the frame table. The strings stay the caller's; build_id may be NULL. */
    int64_t frame_id;
    const char *binary, *build_id;
    int64_t offset;

    /* The answer. What is not known stays NULL or 0. The caller frees the strings. */
    char *function; /* C++ names are mangled */
    char *file;
    int line;
    bool is_user;
};

struct vt_symbols {
    VT_ARRAY(struct vt_symbol) list;
};

/* Answers for every binary that is still the one that ran, and reorders the list. The build id
 * shows that; a binary that has none is trusted only if the program `just_ran`. */
void vt_symbols_resolve(struct vt_symbols *symbols, bool just_ran);

/* The address of the call itself: a return address may already belong to the next line. */
static inline uint64_t vt_symbol_address(const struct vt_symbol *symbol)
{
    return (uint64_t)symbol->offset - 1;
}

#endif
