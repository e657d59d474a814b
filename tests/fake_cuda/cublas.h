/* Declared here, because the build needs no other part of cuBLAS's headers. */
#ifndef VT_FAKE_CUBLAS_H
#define VT_FAKE_CUBLAS_H

#include <stddef.h>

int cublasSetWorkspace_v2(void *handle, void *workspace, size_t bytes);

#endif
