#include "plugin/core/seen.h"

#include <string.h>

#include "common/map.h"
#include "plugin/core/queue.h"

#define SETS 32768
#define WAYS 8 /* one cache line */

static _Atomic uint64_t table[SETS][WAYS] __attribute__((aligned(64)));

bool vt_seen(uint64_t key)
{
    _Atomic uint64_t *set = table[key % SETS];
    for (int way = 0; way < WAYS; way++)
        if (atomic_load_explicit(&set[way], memory_order_acquire) == key)
            return true;
    return false;
}

void vt_seen_add(uint64_t key)
{
    _Atomic uint64_t *set = table[key % SETS];
    for (int way = 0; way < WAYS; way++) {
        uint64_t present = 0;
        if (atomic_compare_exchange_strong(&set[way], &present, key) || present == key)
            return;
    }
    atomic_store(&set[key / SETS % WAYS], key);
}

void vt_seen_clear(void)
{
    memset((void *)table, 0, sizeof table);
}

static uint64_t key_of(enum vt_event_type type, const char *text)
{
    if (!text)
        return 0;
    struct vt_text_event event = {.head.type = type,
                                  .key = vt_hash_bytes(type, text, strnlen(text, VT_MAX_TEXT))};
    if (!vt_seen(event.key) && VT_EMIT_TEXTS(&event, text))
        vt_seen_add(event.key);
    return event.key;
}

uint64_t vt_name_key(const char *text)
{
    return key_of(VT_EV_NAME, text);
}

uint64_t vt_annotation_name_key(const char *text)
{
    return key_of(VT_EV_ANNOTATION_NAME, text);
}
