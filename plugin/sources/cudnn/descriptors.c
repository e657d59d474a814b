#include "plugin/sources/cudnn/descriptors.h"

static struct {
    VT_CUDNN_POINTER(cudnnGetTensorNdDescriptor);
    VT_CUDNN_POINTER(cudnnGetFilterNdDescriptor);
    VT_CUDNN_POINTER(cudnnGetConvolutionNdDescriptor);
    VT_CUDNN_POINTER(cudnnGetRNNDataDescriptor);
} real;

const struct vt_hook vt_cudnn_descriptor_hooks[] = {
    VT_CUDNN_HOOK(cudnnGetTensorNdDescriptor, NULL),
    VT_CUDNN_HOOK(cudnnGetFilterNdDescriptor, NULL),
    VT_CUDNN_HOOK(cudnnGetConvolutionNdDescriptor, NULL),
    VT_CUDNN_HOOK(cudnnGetRNNDataDescriptor, NULL),
    {0},
};

static struct vt_shape shape_of(const int *sizes, int count)
{
    struct vt_shape shape = {.count = vt_min(count, VT_MAX_DIMENSIONS)};
    for (int i = 0; i < shape.count; i++)
        shape.sizes[i] = sizes[i];
    return shape;
}

void vt_read_input(cudnnTensorDescriptor_t tensor, struct vt_problem *problem)
{
    int sizes[VT_MAX_DIMENSIONS] = {0};
    int strides[VT_MAX_DIMENSIONS] = {0};
    int count = 0;
    cudnnDataType_t type = CUDNN_DATA_FLOAT;
    if (tensor && real.cudnnGetTensorNdDescriptor)
        real.cudnnGetTensorNdDescriptor(tensor, VT_MAX_DIMENSIONS, &type, &count, sizes, strides);
    problem->input = shape_of(sizes, count);
    problem->data_type = type;
    problem->channels_last = strides[1] == 1 && strides[2] > 1;
}

struct vt_shape vt_read_tensor(cudnnTensorDescriptor_t tensor)
{
    struct vt_problem problem;
    vt_read_input(tensor, &problem);
    return problem.input;
}

struct vt_shape vt_read_filter(cudnnFilterDescriptor_t filter)
{
    int sizes[VT_MAX_DIMENSIONS] = {0};
    int count = 0;
    cudnnDataType_t type = CUDNN_DATA_FLOAT;
    cudnnTensorFormat_t format = CUDNN_TENSOR_NCHW;
    if (filter && real.cudnnGetFilterNdDescriptor)
        real.cudnnGetFilterNdDescriptor(filter, VT_MAX_DIMENSIONS, &type, &format, &count, sizes);
    return shape_of(sizes, count);
}

void vt_read_convolution(cudnnConvolutionDescriptor_t convolution, struct vt_problem *problem)
{
    int padding[VT_MAX_DIMENSIONS] = {0};
    int stride[VT_MAX_DIMENSIONS] = {0};
    int dilation[VT_MAX_DIMENSIONS] = {0};
    int count = 0;
    cudnnConvolutionMode_t mode = CUDNN_CONVOLUTION;
    cudnnDataType_t type = CUDNN_DATA_FLOAT;
    if (convolution && real.cudnnGetConvolutionNdDescriptor)
        real.cudnnGetConvolutionNdDescriptor(convolution, CUDNN_DIM_MAX - 2, &count, padding,
                                             stride, dilation, &mode, &type);
    problem->padding = shape_of(padding, count);
    problem->stride = shape_of(stride, count);
    problem->dilation = shape_of(dilation, count);
}

struct vt_shape vt_read_sequences(cudnnRNNDataDescriptor_t sequences, int32_t *data_type)
{
    int sizes[3] = {0};
    cudnnDataType_t type = CUDNN_DATA_FLOAT;
    cudnnRNNDataLayout_t layout = CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED;
    double fill = 0;
    bool known = sequences && real.cudnnGetRNNDataDescriptor &&
                 real.cudnnGetRNNDataDescriptor(sequences, &type, &layout, &sizes[1], &sizes[0],
                                                &sizes[2], 0, NULL, &fill) == CUDNN_STATUS_SUCCESS;
    *data_type = type;
    return shape_of(sizes, known ? 3 : 0);
}
