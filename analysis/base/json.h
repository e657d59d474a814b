/* Writes JSON to a stream. Any bytes are safe as text: control characters, '<' and invalid UTF-8
 * are escaped, so the output can also sit inside an HTML script element.
 * `key` is NULL for the top value and for an array's items. A newline follows the top object or
 * array. */
#ifndef VT_BASE_JSON_H
#define VT_BASE_JSON_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct vt_json {
    FILE *out;
    bool compact; /* no line breaks or indentation */
    int depth;
    bool needs_comma;
};

void vt_json_begin_object(struct vt_json *json, const char *key);
void vt_json_end_object(struct vt_json *json);
void vt_json_begin_array(struct vt_json *json, const char *key);
void vt_json_end_array(struct vt_json *json);

/* VT_NULL, a NULL string and a number that is not finite are written as null. */
void vt_json_int(struct vt_json *json, const char *key, int64_t value);
void vt_json_double(struct vt_json *json, const char *key, double value);
void vt_json_text(struct vt_json *json, const char *key, const char *text);
void vt_json_bool(struct vt_json *json, const char *key, bool value);

#endif
