/* Reads the legacy API's descriptors. What cannot be read stays empty. Any thread. */
#ifndef VT_SOURCES_CUDNN_DESCRIPTORS_H
#define VT_SOURCES_CUDNN_DESCRIPTORS_H

#include "plugin/sources/cudnn/hooks.h"
#include "plugin/sources/cudnn/problem.h"

/* Sets the input, with its data type and layout. */
void vt_read_input(cudnnTensorDescriptor_t tensor, struct vt_problem *problem);
struct vt_shape vt_read_tensor(cudnnTensorDescriptor_t tensor);
struct vt_shape vt_read_filter(cudnnFilterDescriptor_t filter);
void vt_read_convolution(cudnnConvolutionDescriptor_t convolution, struct vt_problem *problem);
/* Batch, sequence length and features. */
struct vt_shape vt_read_sequences(cudnnRNNDataDescriptor_t sequences, int32_t *data_type);

#endif
