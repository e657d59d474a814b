/* Errors as values. A fallible function returns NULL on success, or an error that the caller owns.
 * The message is for the user: it names the thing, the cause and, where there is one, the remedy.
 */
#ifndef VT_BASE_ERROR_H
#define VT_BASE_ERROR_H

struct vt_error {
    char *message;
};

struct vt_error *vt_errorf(const char *format, ...)
    __attribute__((format(printf, 1, 2), returns_nonnull, warn_unused_result));
void vt_error_destroy(struct vt_error *error);

/* Returns from the calling function if the call fails. */
#define VT_TRY(call)                                                                               \
    do {                                                                                           \
        struct vt_error *failure_ = (call);                                                        \
        if (failure_)                                                                              \
            return failure_;                                                                       \
    } while (0)

#endif
