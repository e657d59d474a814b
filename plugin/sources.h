/* Starts and stops all sources of events, and hooks libraries as they are loaded. */
#ifndef VT_SOURCES_H
#define VT_SOURCES_H

/* Call from InitializeInjection; again in a forked child that initialises CUDA itself. */
void vt_sources_start(void);
/* Takes the last readings, giving up after a deadline. The hooks stay in place. */
void vt_sources_stop(void);

#endif
