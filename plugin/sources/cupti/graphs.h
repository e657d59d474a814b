/* CUDA graphs: which streams are being captured, and how many kernels each replay runs.
 * Any thread. */
#ifndef VT_SOURCES_CUPTI_GRAPHS_H
#define VT_SOURCES_CUPTI_GRAPHS_H

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

void vt_graphs_capture_begins(void);
void vt_graphs_capture_ends(void);
/* Whether any stream is being captured. */
bool vt_graphs_capturing(void);
/* Whether a launch on this stream goes into a graph and does not run. Counts it if so. */
bool vt_graphs_capture_launch(CUstream stream);

void vt_graphs_instantiated(CUgraphExec executable, CUgraph graph);
void vt_graphs_destroyed(CUgraphExec executable);
int64_t vt_graphs_kernels(CUgraphExec executable);

#endif
