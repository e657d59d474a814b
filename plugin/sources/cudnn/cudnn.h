/* Hooks cuDNN for every client, whether it links to the library or opens it with dlopen. */
#ifndef VT_SOURCES_CUDNN_CUDNN_H
#define VT_SOURCES_CUDNN_CUDNN_H

#include <stdbool.h>

/* Call when libraries were loaded, one thread at a time. False if it must be called again. */
bool vt_cudnn_attach(void);

#endif
