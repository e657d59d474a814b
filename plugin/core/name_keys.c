#include "plugin/core/name_keys.h"

#include "common/map.h"
#include "plugin/core/queue.h"
#include "plugin/core/seen.h"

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
