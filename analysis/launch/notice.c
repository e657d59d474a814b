#include "analysis/launch/notice.h"

void vt_notice_error(struct vt_error *error)
{
    if (!error)
        return;
    vt_notice("%s", error->message);
    vt_error_destroy(error);
}
