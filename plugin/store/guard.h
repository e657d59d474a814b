/* Makes our private copy of SQLite safe inside a program that knows nothing of it.
 *
 * The program may open and close our files, which would drop POSIX locks; close our descriptors and
 * reuse their numbers; or fork children that outlive it. */
#ifndef VT_STORE_GUARD_H
#define VT_STORE_GUARD_H

void vt_guard_install(void);
/* Why the latest write failed, in the user's words, or NULL. */
const char *vt_guard_failure(void);

#endif
