/* Source lines from a binary's own debug information, through libdw or else addr2line. */
#ifndef VT_SYMBOLS_LINES_H
#define VT_SYMBOLS_LINES_H

#include "analysis/symbols/binary.h"

/* Fills in file, line and function. Code inlined from an installed header is put down to the line
 * that called it. False if there is no debug information, or no reader. */
bool vt_lines_resolve(const struct vt_binary *binary, struct vt_symbol *symbols, size_t count);

#endif
