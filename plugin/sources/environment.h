/* The environment variables that can change memory use. No other variable is ever stored.
 * Call on one of the program's threads: ours would race with its setenv. */
#ifndef VT_SOURCES_ENVIRONMENT_H
#define VT_SOURCES_ENVIRONMENT_H

void vt_environment_send(void);
/* Sends the memory fraction that the allocator's settings give every device, if they do. */
void vt_environment_send_fraction(int device);

#endif
