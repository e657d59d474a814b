/* Finds PyTorch among the loaded libraries and hooks it. One thread at a time may call these. */
#ifndef VT_SOURCES_TORCH_TORCH_H
#define VT_SOURCES_TORCH_TORCH_H

#include <stdbool.h>

/* Call when libraries were loaded. False if it must be called again. Our own thread may find
 * PyTorch half loaded, so it only patches; PyTorch is called from a thread that is using CUDA. */
bool vt_torch_attach(bool on_program_thread);
/* Call now and then: a program may plug in another allocator after CUDA has started. */
void vt_torch_check_backend(void);

#endif
