/* Writes a command line as a shell would take it, with what looks like a secret left out. */
#ifndef VT_STORE_SECRETS_H
#define VT_STORE_SECRETS_H

#include <stddef.h>

/* `arguments` is as in /proc/self/cmdline, with a NUL after it. The caller frees the result, which
 * is NULL when out of memory. */
char *vt_masked_command(const char *arguments, size_t size);

#endif
