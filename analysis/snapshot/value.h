/* The plain data that a snapshot file can hold, and the arena that owns it.
 *
 * Containers may be shared and may hold themselves, so never walk them recursively. Each accessor
 * takes a value of any type, and treats a wrong type as absent. */
#ifndef VT_SNAPSHOT_VALUE_H
#define VT_SNAPSHOT_VALUE_H

#include "analysis/base/error.h"
#include "analysis/base/memory.h"

enum vt_value_type {
    VT_VALUE_NONE,
    VT_VALUE_INTEGER, /* booleans too */
    VT_VALUE_REAL,    /* also an integer too large for 63 bits */
    VT_VALUE_TEXT,    /* bytes too */
    VT_VALUE_LIST,    /* tuples and sets too */
    VT_VALUE_DICT,
};

struct vt_object {
    enum vt_value_type type;
    uint32_t count, capacity; /* of items; a dict's are key, value, key, value... */
    uint32_t memo; /* zero at first; a reader may note here what it made of a shared object */
    union {
        struct vt_value *items;
        const char *text;
        double real;
    };
};

/* One word, since a large snapshot has a hundred million of them: zero for None, an integer
 * shifted left with the low bit set, or an object's address. */
struct vt_value {
    uintptr_t bits;
};

struct vt_arena {
    VT_ARRAY(char *) chunks;
    char *next;
    size_t left;
    int64_t bytes, limit;
};

void vt_arena_deinit(struct vt_arena *arena);

struct vt_error *vt_arena_refuse(const struct vt_arena *arena);

/* Fails once the arena and a parser's own tables together pass the limit. */
static inline struct vt_error *vt_arena_check(const struct vt_arena *arena, size_t other_bytes)
{
    return arena->bytes + (int64_t)other_bytes > arena->limit ? vt_arena_refuse(arena) : NULL;
}

struct vt_value vt_value_make_integer(struct vt_arena *arena, int64_t number);
struct vt_value vt_value_make_real(struct vt_arena *arena, double number);
struct vt_value vt_value_make_text(struct vt_arena *arena, const void *bytes, size_t length);
struct vt_value vt_value_make_container(struct vt_arena *arena, enum vt_value_type type);
void vt_value_append(struct vt_arena *arena, struct vt_object *container,
                     const struct vt_value *items, size_t count);

/* NULL unless the value is an object of that type. */
static inline struct vt_object *vt_value_as(struct vt_value value, enum vt_value_type type)
{
    struct vt_object *object = value.bits & 1 ? NULL : (struct vt_object *)value.bits;
    return object && object->type == type ? object : NULL;
}

/* VT_NULL unless the value is an integer. */
static inline int64_t vt_value_integer(struct vt_value value)
{
    return value.bits & 1 ? (int64_t)value.bits >> 1 : VT_NULL;
}

static inline const char *vt_value_text(struct vt_value value)
{
    const struct vt_object *object = vt_value_as(value, VT_VALUE_TEXT);
    return object ? object->text : NULL;
}

/* The length of a list, and one of its items. */
size_t vt_value_length(struct vt_value list);
struct vt_value vt_value_item(struct vt_value list, size_t index);

/* None if the dict lacks the key. Only the first 64 keys are searched, so that a huge dict that is
 * shared many times cannot make reading quadratic. */
struct vt_value vt_value_get(struct vt_value dict, const char *key);
bool vt_value_is_text(struct vt_value value, const char *text);

#endif
