#include "plugin/sources/caller.h"

#include "plugin/sources/python/frames.h"
#include "plugin/sources/torch/operators.h"

__thread struct vt_caller vt_caller;

struct vt_origin vt_caller_origin(void)
{
    struct vt_origin origin = {.stack = vt_python_stack(), .sequence = -1};
    vt_operators_describe(&origin);
    return origin;
}
