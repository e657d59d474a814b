/* Reads a Python pickle of protocol 2 to 5 that holds only plain data. Opcodes that would import,
 * call or build an object are refused, so nothing in a file is ever executed. */
#ifndef VT_SNAPSHOT_PICKLE_H
#define VT_SNAPSHOT_PICKLE_H

#include "analysis/base/error.h"
#include "analysis/snapshot/limits.h"
#include "analysis/snapshot/value.h"

enum vt_pickle_opcode {
    VT_OP_MARK = '(',
    VT_OP_EMPTY_TUPLE = ')',
    VT_OP_STOP = '.',
    VT_OP_POP = '0',
    VT_OP_POP_MARK = '1',
    VT_OP_BINBYTES = 'B',
    VT_OP_SHORT_BINBYTES = 'C',
    VT_OP_BINFLOAT = 'G',
    VT_OP_BININT = 'J',
    VT_OP_BININT1 = 'K',
    VT_OP_BININT2 = 'M',
    VT_OP_NONE = 'N',
    VT_OP_BINSTRING = 'T',
    VT_OP_SHORT_BINSTRING = 'U',
    VT_OP_BINUNICODE = 'X',
    VT_OP_EMPTY_LIST = ']',
    VT_OP_APPEND = 'a',
    VT_OP_GLOBAL = 'c',
    VT_OP_APPENDS = 'e',
    VT_OP_BINGET = 'h',
    VT_OP_LONG_BINGET = 'j',
    VT_OP_BINPUT = 'q',
    VT_OP_LONG_BINPUT = 'r',
    VT_OP_SETITEM = 's',
    VT_OP_TUPLE = 't',
    VT_OP_SETITEMS = 'u',
    VT_OP_EMPTY_DICT = '}',
    VT_OP_PROTO = 0x80,
    VT_OP_TUPLE1 = 0x85,
    VT_OP_TUPLE2 = 0x86,
    VT_OP_TUPLE3 = 0x87,
    VT_OP_NEWTRUE = 0x88,
    VT_OP_NEWFALSE = 0x89,
    VT_OP_LONG1 = 0x8a,
    VT_OP_LONG4 = 0x8b,
    VT_OP_SHORT_BINUNICODE = 0x8c,
    VT_OP_BINUNICODE8 = 0x8d,
    VT_OP_BINBYTES8 = 0x8e,
    VT_OP_EMPTY_SET = 0x8f,
    VT_OP_ADDITEMS = 0x90,
    VT_OP_FROZENSET = 0x91,
    VT_OP_STACK_GLOBAL = 0x93,
    VT_OP_MEMOIZE = 0x94,
    VT_OP_FRAME = 0x95,
    VT_OP_BYTEARRAY8 = 0x96,
};

struct vt_pickle {
    struct vt_arena arena; /* owns all values */
    struct vt_value root;
    int64_t bytes; /* its length, after decompression */
};

/* Closes the descriptor. Deinit the pickle also on failure. Errors speak of the file as "it". */
struct vt_error *vt_pickle_init(struct vt_pickle *pickle, int descriptor,
                                const struct vt_import_limits *limits);
void vt_pickle_deinit(struct vt_pickle *pickle);

#endif
