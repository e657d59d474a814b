#include "analysis/base/error.h"

#include "analysis/base/memory.h"

struct vt_error *vt_errorf(const char *format, ...)
{
    struct vt_error *error = vt_alloc(1, sizeof *error);
    va_list arguments;
    va_start(arguments, format);
    error->message = vt_vformat(format, arguments);
    va_end(arguments);
    return error;
}

void vt_error_destroy(struct vt_error *error)
{
    if (error)
        free(error->message);
    free(error);
}
