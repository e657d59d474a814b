/* Numbers a recording's rows in the order in which a page first uses them, so that it carries only
 * those. A zeroed list is empty. */
#ifndef VT_WEB_IDS_H
#define VT_WEB_IDS_H

#include "analysis/base/memory.h"

struct vt_id_list {
    VT_ARRAY(uint32_t) ids;
    struct vt_map numbers;
};

/* The id's index in `ids` plus one; 0 if it is not there. */
static inline uint32_t vt_id_list_number(const struct vt_id_list *list, uint32_t id)
{
    return vt_map_get(&list->numbers, id, 0);
}

/* Whether the id was new. Id 0 stands for none, and is never added. */
static inline bool vt_id_list_add(struct vt_id_list *list, uint32_t id)
{
    if (id == 0 || vt_id_list_number(list, id))
        return false;
    *VT_PUSH(&list->ids) = id;
    *vt_map_at(&list->numbers, id) = (int64_t)list->ids.count;
    return true;
}

static inline void vt_id_list_deinit(struct vt_id_list *list)
{
    free(list->ids.items);
    vt_map_deinit(&list->numbers);
}

#endif
