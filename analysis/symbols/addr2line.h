/* Source lines through the addr2line program, for machines that have binutils but no libdw. */
#ifndef VT_SYMBOLS_ADDR2LINE_H
#define VT_SYMBOLS_ADDR2LINE_H

#include "analysis/symbols/binary.h"

bool vt_addr2line_works(void);
/* As vt_lines_resolve. */
bool vt_addr2line_resolve(const struct vt_binary *binary, struct vt_symbol *symbols, size_t count);

#endif
