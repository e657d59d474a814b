/* Names travel as keys, so that each text is sent once. Any thread. */
#ifndef VT_CORE_NAME_KEYS_H
#define VT_CORE_NAME_KEYS_H

#include <stdint.h>

/* The key of a name, which is sent first if it is new. 0 for NULL. */
uint64_t vt_name_key(const char *text);
/* The same for a name that the program chose, of which there may be any number. */
uint64_t vt_annotation_name_key(const char *text);

#endif
