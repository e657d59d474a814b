/* Calls any function whose arguments are integers or pointers. On x86-64 spare arguments do no
 * harm. Built as a library too, which a test copies to a name such as libcublas.so.13 so that a
 * driver call seems to come from there. */
#ifndef VT_FAKE_CLIENTS_CALLER_H
#define VT_FAKE_CLIENTS_CALLER_H

#include <stdint.h>

#define CALL_MAX_ARGUMENTS 12

int64_t call_function(void *function, const int64_t arguments[CALL_MAX_ARGUMENTS]);

#endif
