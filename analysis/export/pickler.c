#include "analysis/export/pickler.h"

#include <string.h>

#include "analysis/base/text.h"
#include "analysis/snapshot/opcodes.h"

#define PROTOCOL 4
#define BATCH 1000

/* One byte, and then `width` bytes of the operand. */
static void put(struct vt_pickler *pickler, int byte, uint64_t operand, int width)
{
    putc_unlocked(byte, pickler->out);
    for (int i = 0; i < width; i++)
        putc_unlocked((int)(operand >> (8 * i) & 0xff), pickler->out);
}

static void put_opcode(struct vt_pickler *pickler, enum vt_pickle_opcode opcode)
{
    put(pickler, opcode, 0, 0);
}

static bool put_remembered(struct vt_pickler *pickler, uint64_t number)
{
    int64_t index = vt_map_get(&pickler->memo, number, -1);
    if (index > UINT8_MAX)
        put(pickler, VT_OP_LONG_BINGET, index, 4);
    else if (index >= 0)
        put(pickler, VT_OP_BINGET, index, 1);
    return index >= 0;
}

void vt_pickler_remember(struct vt_pickler *pickler, uint64_t number)
{
    int64_t index = (int64_t)pickler->memo.count;
    *vt_map_at(&pickler->memo, number) = index;
    put_opcode(pickler, VT_OP_MEMOIZE);
}

/* NULL writes nothing. Python would refuse the whole file for one string of damaged UTF-8. */
static void put_text(struct vt_pickler *pickler, const char *text)
{
    uint64_t hash = vt_hash_text(0, text);
    if (!text || put_remembered(pickler, hash))
        return;
    VT_AUTO_FREE char *valid = vt_text_visible(text);
    put(pickler, VT_OP_BINUNICODE, strlen(valid), 4);
    fputs(valid, pickler->out);
    vt_pickler_remember(pickler, hash);
}

bool vt_pickler_recall(struct vt_pickler *pickler, const char *key, uint64_t number)
{
    put_text(pickler, key);
    return put_remembered(pickler, number);
}

void vt_pickler_begin(struct vt_pickler *pickler)
{
    put(pickler, VT_OP_PROTO, PROTOCOL, 1);
    vt_pickler_begin_dict(pickler, NULL);
}

void vt_pickler_end(struct vt_pickler *pickler)
{
    vt_pickler_end_dict(pickler);
    put_opcode(pickler, VT_OP_STOP);
    vt_map_deinit(&pickler->memo);
}

void vt_pickler_int(struct vt_pickler *pickler, const char *key, int64_t value)
{
    put_text(pickler, key);
    if (value >= 0 && value <= UINT8_MAX) {
        put(pickler, VT_OP_BININT1, value, 1);
    } else if (value >= INT32_MIN && value <= INT32_MAX) {
        put(pickler, VT_OP_BININT, value, 4);
    } else {
        /* As short as Python would make it, with room for the sign. */
        int width = value < 0 ? 8 : (64 - __builtin_clzll(value)) / 8 + 1;
        put_opcode(pickler, VT_OP_LONG1);
        put(pickler, width, value, width);
    }
}

void vt_pickler_bool(struct vt_pickler *pickler, const char *key, bool value)
{
    put_text(pickler, key);
    put_opcode(pickler, value ? VT_OP_NEWTRUE : VT_OP_NEWFALSE);
}

void vt_pickler_text(struct vt_pickler *pickler, const char *key, const char *text)
{
    put_text(pickler, key);
    put_text(pickler, text ?: "");
}

void vt_pickler_pair(struct vt_pickler *pickler, const char *key, int64_t first, int64_t second)
{
    vt_pickler_int(pickler, key, first);
    vt_pickler_int(pickler, NULL, second);
    put_opcode(pickler, VT_OP_TUPLE2);
}

void vt_pickler_begin_dict(struct vt_pickler *pickler, const char *key)
{
    put_text(pickler, key);
    put_opcode(pickler, VT_OP_EMPTY_DICT);
    put_opcode(pickler, VT_OP_MARK);
}

void vt_pickler_end_dict(struct vt_pickler *pickler)
{
    put_opcode(pickler, VT_OP_SETITEMS);
}

void vt_pickler_begin_list(struct vt_pickler *pickler, const char *key)
{
    put_text(pickler, key);
    put_opcode(pickler, VT_OP_EMPTY_LIST);
    put_opcode(pickler, VT_OP_MARK);
}

void vt_pickler_end_list(struct vt_pickler *pickler)
{
    put_opcode(pickler, VT_OP_APPENDS);
}

void vt_pickler_next_item(struct vt_pickler *pickler)
{
    if (++pickler->items % BATCH)
        return;
    put_opcode(pickler, VT_OP_APPENDS);
    put_opcode(pickler, VT_OP_MARK);
}
