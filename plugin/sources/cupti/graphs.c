#include "plugin/sources/cupti/graphs.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "common/map.h"
#include "plugin/core/layers.h"
#include "plugin/sources/devices.h"

static atomic_int captures;
static _Atomic int64_t captured_launches;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct vt_map kernel_counts; /* by executable graph */

void vt_graphs_capture_begins(void)
{
    captures++;
}

void vt_graphs_capture_ends(void)
{
    int count = atomic_load(&captures);
    while (count > 0 && !atomic_compare_exchange_weak(&captures, &count, count - 1))
        continue;
    if (captured_launches)
        vt_setting("captured_launches", "%lld", (long long)captured_launches);
}

bool vt_graphs_capturing(void)
{
    return atomic_load_explicit(&captures, memory_order_relaxed) > 0;
}

bool vt_graphs_capture_launch(CUstream stream)
{
    /* Only the driver knows which other streams have joined a capture. */
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    if (vt_graphs_capturing() && stream && stream != CU_STREAM_LEGACY && vt_driver.is_capturing)
        vt_driver.is_capturing(stream, &status);
    if (status != CU_STREAM_CAPTURE_STATUS_NONE)
        captured_launches++;
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

/* -1 if the driver does not tell. */
static int64_t count_kernels(CUgraph graph)
{
    size_t count = 0;
    if (!vt_driver.graph_nodes || !vt_driver.node_type ||
        vt_driver.graph_nodes(graph, NULL, &count) != CUDA_SUCCESS)
        return -1;
    CUgraphNode *nodes = calloc(count + 1, sizeof *nodes);
    if (!nodes || (count && vt_driver.graph_nodes(graph, nodes, &count) != CUDA_SUCCESS))
        count = 0;
    int64_t kernels = 0;
    for (size_t i = 0; i < count; i++) {
        CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
        vt_driver.node_type(nodes[i], &type);
        kernels += type == CU_GRAPH_NODE_TYPE_KERNEL;
    }
    free(nodes);
    return kernels;
}

void vt_graphs_instantiated(CUgraphExec executable, CUgraph graph)
{
    int64_t kernels = count_kernels(graph);
    pthread_mutex_lock(&mutex);
    if (kernels >= 0)
        vt_map_put(&kernel_counts, (uintptr_t)executable, kernels);
    pthread_mutex_unlock(&mutex);
}

void vt_graphs_destroyed(CUgraphExec executable)
{
    pthread_mutex_lock(&mutex);
    vt_map_take(&kernel_counts, (uintptr_t)executable, 0);
    pthread_mutex_unlock(&mutex);
}

int64_t vt_graphs_kernels(CUgraphExec executable)
{
    pthread_mutex_lock(&mutex);
    int64_t kernels = vt_map_get(&kernel_counts, (uintptr_t)executable, 1);
    pthread_mutex_unlock(&mutex);
    return kernels;
}
