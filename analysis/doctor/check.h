/* What `doctor` found out about one part of the machine. A vt_checks owns its strings. */
#ifndef VT_DOCTOR_CHECK_H
#define VT_DOCTOR_CHECK_H

#include "analysis/base/json.h"
#include "analysis/base/memory.h"

enum vt_check_status {
    VT_CHECK_OK,
    VT_CHECK_SKIPPED, /* it depends on something that failed or is absent */
    VT_CHECK_WARNING, /* recordings will lack something */
    VT_CHECK_FAILED,  /* nothing can be recorded */
};

struct vt_check {
    const char *name;
    enum vt_check_status status;
    char *detail;
    const char *remedy; /* NULL if there is nothing to do */
};

struct vt_checks {
    VT_ARRAY(struct vt_check) list;
};

/* `name` and `remedy` must be literals. */
void vt_check_add(struct vt_checks *checks, const char *name, enum vt_check_status status,
                  const char *remedy, const char *format, ...)
    __attribute__((format(printf, 5, 6)));
void vt_checks_deinit(struct vt_checks *checks);

enum vt_check_status vt_checks_worst(const struct vt_checks *checks);

void vt_checks_print(FILE *out, const struct vt_checks *checks);
/* Writes an array under `key`. */
void vt_checks_write_json(struct vt_json *json, const char *key, const struct vt_checks *checks);

#endif
