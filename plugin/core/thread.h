/* Thread identity, and the plugin's own threads. */
#ifndef VT_CORE_THREAD_H
#define VT_CORE_THREAD_H

#include <stdbool.h>
#include <stdint.h>

uint32_t vt_thread_id(void);
/* Call in a forked child, whose one thread has a new id. */
void vt_thread_forget_id(void);

/* Starts a detached thread with all signals blocked: the host's handlers never run on it, and a
 * file-size limit gives it an error in place of SIGXFSZ. */
bool vt_thread_start(const char *name, void *(*function)(void *));

#endif
