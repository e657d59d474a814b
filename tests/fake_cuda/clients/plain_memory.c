/* The memory of the cuDNN clients that have no framework: straight from the runtime. */
#include <dlfcn.h>

#include "tests/fake_cuda/clients/cudnn_client.h"

static void *take(int64_t bytes)
{
    void *address = NULL;
    cudaMalloc(&address, bytes);
    return address;
}

static void give_back(void *address)
{
    cudaFree(address);
}

static void flush(void)
{
    cudaDeviceSynchronize();
}

const struct client_memory client_memory = {take, give_back, flush};

#ifdef CUDNN_BY_DLSYM
/* Like XLA it loads cuDNN, makes a handle, which calls the driver, and only later convolves. */
void *cudnn_look_up(const char *name)
{
    static void *library;
    if (!library) {
        library = dlopen("libcudnn.so.9", RTLD_LAZY | RTLD_LOCAL);
        cudnnStatus_t (*create)(cudnnHandle_t *) = library ? dlsym(library, "cudnnCreate") : NULL;
        if (!create)
            fake_fail("%s", dlerror());
        create(&(cudnnHandle_t){0});
    }
    return dlsym(library, name);
}
#endif
