/* Allocations that belong to a context: plain, pitched, managed, arrays, imports and host memory.
 */
#include <stdlib.h>

#include "tests/fake_cuda/driver/driver.h"

#define ALIGNMENT 512

/* Addresses and physical pages, shared by several allocations if those are small. */
struct extent {
    CUcontext context;
    CUdeviceptr start;
    int64_t charged, used;
    int users;
};

struct allocation {
    CUdeviceptr address;
    struct extent *extent;
    LIST_ENTRY(allocation) link;
};

static LIST_HEAD(, allocation) allocations;

static struct extent *page_with_room(int64_t bytes)
{
    struct allocation *other;
    LIST_FOREACH(other, &allocations, link)
    {
        struct extent *extent = other->extent;
        if (extent->context == current_context && extent->charged == FAKE_PAGE &&
            extent->used + bytes <= FAKE_PAGE)
            return extent;
    }
    return NULL;
}

static CUresult allocate(CUdeviceptr *out, int64_t bytes, bool on_device)
{
    if (!current_context)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (bytes <= 0)
        return CUDA_ERROR_INVALID_VALUE;
    bytes = fake_round_up(bytes, bytes > VT_MIB ? FAKE_PAGE : ALIGNMENT);
    struct extent *extent = on_device ? page_with_room(bytes) : NULL;
    if (!extent) {
        int64_t charged = on_device ? fake_round_up(bytes, FAKE_PAGE) : 0;
        if (charge(current_context->device, charged) != CUDA_SUCCESS)
            return CUDA_ERROR_OUT_OF_MEMORY;
        extent = fake_new(sizeof *extent);
        *extent = (struct extent){current_context, address_take(bytes), .charged = charged};
    }
    struct allocation *allocation = fake_new(sizeof *allocation);
    *allocation = (struct allocation){.address = extent->start + extent->used, .extent = extent};
    LIST_INSERT_HEAD(&allocations, allocation, link);
    extent->used += bytes;
    extent->users++;
    *out = allocation->address;
    return CUDA_SUCCESS;
}

static void discard(struct allocation *allocation)
{
    struct extent *extent = allocation->extent;
    LIST_REMOVE(allocation, link);
    free(allocation);
    if (--extent->users > 0)
        return;
    charge(extent->context->device, -extent->charged);
    address_release(extent->start);
    free(extent);
}

static CUresult release(CUdeviceptr address)
{
    struct allocation *allocation;
    LIST_FOREACH(allocation, &allocations, link)
    {
        if (allocation->address == address) {
            discard(allocation);
            return CUDA_SUCCESS;
        }
    }
    return address ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

void memory_end_context(CUcontext context)
{
    for (struct allocation *at = LIST_FIRST(&allocations), *next; at; at = next) {
        next = LIST_NEXT(at, link);
        if (at->extent->context == context)
            discard(at);
    }
}

CUresult cuMemAlloc_v2(CUdeviceptr *dptr, size_t bytesize)
{
    return TRACED(cuMemAlloc_v2, allocate(dptr, bytesize, true), dptr, bytesize);
}

static CUresult allocate_pitched(CUdeviceptr *out, size_t *pitch, size_t width, size_t height)
{
    *pitch = fake_round_up(width, ALIGNMENT);
    return allocate(out, *pitch * height, true);
}

CUresult cuMemAllocPitch_v2(CUdeviceptr *dptr, size_t *pPitch, size_t WidthInBytes, size_t Height,
                            unsigned ElementSizeBytes)
{
    return TRACED(cuMemAllocPitch_v2, allocate_pitched(dptr, pPitch, WidthInBytes, Height), dptr,
                  pPitch, WidthInBytes, Height, ElementSizeBytes);
}

CUresult cuMemAllocManaged(CUdeviceptr *dptr, size_t bytesize, unsigned flags)
{
    return TRACED(cuMemAllocManaged, allocate(dptr, bytesize, false), dptr, bytesize, flags);
}

CUresult cuMemFree_v2(CUdeviceptr dptr)
{
    return TRACED(cuMemFree_v2, release(dptr), dptr);
}

/* For the families that name their memory by a pointer or a handle. Nobody may read through it. */
static CUresult allocate_handle(void *out, int64_t bytes, bool on_device)
{
    CUdeviceptr address = 0;
    CUresult result = allocate(&address, bytes, on_device);
    *(void **)out = (void *)address;
    return result;
}

/* Every format counts as four bytes a channel. */
static int64_t array_bytes(const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels)
{
    int64_t elements = 0;
    for (unsigned level = 0; level < levels; level++)
        elements += vt_max(shape->Width >> level, 1) * vt_max(shape->Height >> level, 1) *
                    vt_max(shape->Depth >> level, 1);
    return elements * shape->NumChannels * 4;
}

CUresult cuArrayCreate_v2(CUarray *pHandle, const CUDA_ARRAY_DESCRIPTOR *pAllocateArray)
{
    CUDA_ARRAY3D_DESCRIPTOR shape = {.Width = pAllocateArray->Width,
                                     .Height = pAllocateArray->Height,
                                     .NumChannels = pAllocateArray->NumChannels};
    return TRACED(cuArrayCreate_v2, allocate_handle(pHandle, array_bytes(&shape, 1), true), pHandle,
                  pAllocateArray);
}

CUresult cuArray3DCreate_v2(CUarray *pHandle, const CUDA_ARRAY3D_DESCRIPTOR *pAllocateArray)
{
    return TRACED(cuArray3DCreate_v2,
                  allocate_handle(pHandle, array_bytes(pAllocateArray, 1), true), pHandle,
                  pAllocateArray);
}

CUresult cuArrayDestroy(CUarray hArray)
{
    return TRACED(cuArrayDestroy, release((CUdeviceptr)hArray), hArray);
}

CUresult cuMipmappedArrayCreate(CUmipmappedArray *pHandle,
                                const CUDA_ARRAY3D_DESCRIPTOR *pMipmappedArrayDesc,
                                unsigned numMipmapLevels)
{
    int64_t bytes = array_bytes(pMipmappedArrayDesc, numMipmapLevels);
    return TRACED(cuMipmappedArrayCreate, allocate_handle(pHandle, bytes, true), pHandle,
                  pMipmappedArrayDesc, numMipmapLevels);
}

CUresult cuMipmappedArrayDestroy(CUmipmappedArray hMipmappedArray)
{
    return TRACED(cuMipmappedArrayDestroy, release((CUdeviceptr)hMipmappedArray), hMipmappedArray);
}

CUresult cuIpcOpenMemHandle_v2(CUdeviceptr *pdptr, CUipcMemHandle handle, unsigned Flags)
{
    return TRACED(cuIpcOpenMemHandle_v2, allocate(pdptr, FAKE_PAGE, false), pdptr, handle, Flags);
}

CUresult cuIpcCloseMemHandle(CUdeviceptr dptr)
{
    return TRACED(cuIpcCloseMemHandle, release(dptr), dptr);
}

CUresult cuMemPoolImportPointer(CUdeviceptr *ptr_out, CUmemoryPool pool,
                                CUmemPoolPtrExportData *shareData)
{
    return TRACED(cuMemPoolImportPointer, allocate(ptr_out, FAKE_PAGE, false), ptr_out, pool,
                  shareData);
}

CUresult cuExternalMemoryGetMappedBuffer(CUdeviceptr *devPtr, CUexternalMemory extMem,
                                         const CUDA_EXTERNAL_MEMORY_BUFFER_DESC *bufferDesc)
{
    return TRACED(cuExternalMemoryGetMappedBuffer, allocate(devPtr, bufferDesc->size, false),
                  devPtr, extMem, bufferDesc);
}

CUresult cuMemAllocHost_v2(void **pp, size_t bytesize)
{
    return TRACED(cuMemAllocHost_v2, allocate_handle(pp, bytesize, false), pp, bytesize);
}

CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned Flags)
{
    return TRACED(cuMemHostAlloc, allocate_handle(pp, bytesize, false), pp, bytesize, Flags);
}

CUresult cuMemFreeHost(void *p)
{
    return TRACED(cuMemFreeHost, release((CUdeviceptr)p), p);
}

CUresult cuMemHostRegister_v2(void *p, size_t bytesize, unsigned Flags)
{
    return TRACED(cuMemHostRegister_v2, CUDA_SUCCESS, p, bytesize, Flags);
}

CUresult cuMemHostUnregister(void *p)
{
    return TRACED(cuMemHostUnregister, CUDA_SUCCESS, p);
}
