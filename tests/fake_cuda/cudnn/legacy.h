/* The legacy API's descriptors. Clients fill them in directly, so only the getters exist. */
#ifndef VT_FAKE_CUDNN_LEGACY_H
#define VT_FAKE_CUDNN_LEGACY_H

struct cudnnTensorStruct {
    int dimensions[4];
};

struct cudnnFilterStruct {
    int dimensions[4];
};

struct cudnnConvolutionStruct {
    int padding, stride;
};

struct cudnnRNNStruct {
    int input_size, hidden_size, layers;
};

struct cudnnRNNDataStruct {
    int length, batch, vector_size;
};

#endif
