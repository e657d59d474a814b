/* The one call of cuBLAS that the plugin watches. */
#include "tests/fake_cuda/cublas.h"

int cublasSetWorkspace_v2(void *handle, void *workspace, size_t bytes)
{
    (void)handle;
    return workspace && bytes ? 0 : 1;
}
