/* Uses each family of CUDA allocation in turn. After each it sets an NVTX mark and prints a line of
 * JSON with what it asked for and NVML's figure for the process. */
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define CHECK(call) check((int)(call), #call)

static void check(int status, const char *call)
{
    if (status != 0) {
        fprintf(stderr, "%s failed with status %d\n", call, status);
        exit(1);
    }
}

/* Declared here, because some toolkits lack nvml.h. */
static unsigned long long process_bytes(void)
{
    struct {
        unsigned pid;
        unsigned long long bytes;
        unsigned instances[2];
    } users[256];
    void *nvml = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    int (*init)(void) = dlsym(nvml, "nvmlInit_v2");
    int (*card_at)(unsigned, void **) = dlsym(nvml, "nvmlDeviceGetHandleByIndex_v2");
    int (*list)(void *, unsigned *, void *) =
        dlsym(nvml, "nvmlDeviceGetComputeRunningProcesses_v3");
    void *card = NULL;
    unsigned count = 256;
    CHECK(init());
    CHECK(card_at(0, &card));
    CHECK(list(card, &count, users));
    for (unsigned i = 0; i < count; i++)
        if (users[i].pid == (unsigned)getpid())
            return users[i].bytes;
    return 0;
}

static void checkpoint(const char *name, size_t bytes)
{
    nvtxMarkA(name);
    printf("{\"name\": \"%s\", \"bytes\": %zu, \"process\": %llu}\n", name, bytes, process_bytes());
}

static void plain_and_pitched(void)
{
    void *memory = NULL;
    CHECK(cudaMalloc(&memory, 100 * MIB));
    CHECK(cudaMalloc(&memory, 1000));
    checkpoint("plain", 100 * MIB + 1000);
    size_t pitch = 0;
    CHECK(cudaMallocPitch(&memory, &pitch, 10001, 5000));
    checkpoint("pitched", pitch * 5000);
    if (cudaMalloc(&memory, MIB * MIB) != cudaErrorMemoryAllocation)
        exit(1);
    cudaGetLastError();
}

static void managed_and_host(cudaStream_t stream)
{
    void *memory = NULL;
    CHECK(cudaMallocManaged(&memory, 64 * MIB, cudaMemAttachGlobal));
    CHECK(cudaMemsetAsync(memory, 1, 64 * MIB, stream));
    CHECK(cudaStreamSynchronize(stream));
    checkpoint("managed", 64 * MIB);
    CHECK(cudaMallocHost(&memory, 48 * MIB));
    checkpoint("host", 48 * MIB);
}

static void pool(cudaStream_t stream)
{
    void *memory = NULL;
    CHECK(cudaMallocAsync(&memory, 300 * MIB, stream));
    checkpoint("pool", 300 * MIB);
    CHECK(cudaFreeAsync(memory, stream));
    CHECK(cudaDeviceSynchronize());
    checkpoint("pool freed", 0);
}

static void virtual_memory(void)
{
    const size_t bytes = 128 * MIB;
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .requestedHandleTypes =
                                          CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                                      .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CUmemGenericAllocationHandle handle = 0;
    CUdeviceptr range = 0;
    CHECK(cuMemAddressReserve(&range, 2 * bytes, 0, 0, 0));
    CHECK(cuMemCreate(&handle, bytes, &properties, 0));
    CHECK(cuMemMap(range, bytes, 0, handle, 0));
    CHECK(cuMemMap(range + bytes, bytes, 0, handle, 0));
    int shared = -1;
    CUmemGenericAllocationHandle imported = 0;
    CHECK(
        cuMemExportToShareableHandle(&shared, handle, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0));
    CHECK(cuMemImportFromShareableHandle(&imported, (void *)(intptr_t)shared,
                                         CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR));
    checkpoint("import", bytes);
    CHECK(cuMemRelease(imported));
    close(shared);
    CHECK(cuMemRelease(handle));
    checkpoint("virtual", bytes);
    CHECK(cuMemUnmap(range, bytes));
    CHECK(cuMemUnmap(range + bytes, bytes));
    checkpoint("virtual freed", 0);
}

static void arrays(void)
{
    struct cudaChannelFormatDesc format = {32, 0, 0, 0, cudaChannelFormatKindFloat};
    cudaArray_t array = NULL;
    CHECK(cudaMallocArray(&array, &format, 3000, 3000, 0));
    cudaMipmappedArray_t levels = NULL;
    CHECK(cudaMallocMipmappedArray(&levels, &format, (struct cudaExtent){2048, 2048, 0}, 4, 0));
    checkpoint("array", sizeof(float) * 3000 * 3000);
}

static void graph_nodes(cudaStream_t stream)
{
    cudaGraph_t graph = NULL;
    CHECK(cudaGraphCreate(&graph, 0));
    struct cudaMemAllocNodeParams node = {.poolProps = {.allocType = cudaMemAllocationTypePinned,
                                                        .location.type = cudaMemLocationTypeDevice},
                                          .bytesize = 200 * MIB};
    cudaGraphNode_t added = NULL;
    CHECK(cudaGraphAddMemAllocNode(&added, graph, NULL, 0, &node));
    cudaGraphExec_t executable = NULL;
    CHECK(cudaGraphInstantiate(&executable, graph, 0));
    CHECK(cudaGraphLaunch(executable, stream));
    CHECK(cudaStreamSynchronize(stream));
    checkpoint("graph", 200 * MIB);
    CHECK(cudaFree(node.dptr));
    CHECK(cudaGraphExecDestroy(executable));
    CHECK(cudaDeviceGraphMemTrim(0));
    checkpoint("graph freed", 0);
}

int main(void)
{
    cudaStream_t stream = NULL;
    CHECK(cudaStreamCreate(&stream));
    checkpoint("context", 0);
    plain_and_pitched();
    managed_and_host(stream);
    pool(stream);
    virtual_memory();
    arrays();
    graph_nodes(stream);
    CHECK(cudaDeviceSetLimit(cudaLimitStackSize, 4096));
    checkpoint("stack limit", 0);
    CHECK(cudaDeviceReset());
    checkpoint("reset", 0);
    void *memory = NULL;
    CHECK(cudaMalloc(&memory, 10 * MIB));
    checkpoint("after reset", 10 * MIB);
    return 0;
}
