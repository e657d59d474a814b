/* Convolutions, an LSTM and batch norm through cuDNN's legacy API. No data is passed. */
#include "tests/fake_cuda/clients/cudnn_client.h"
#include "tests/fake_cuda/cudnn/legacy.h"

#define ALGORITHMS 4

struct problem {
    struct cudnnTensorStruct x, y;
    struct cudnnFilterStruct w;
    struct cudnnConvolutionStruct convolution;
};

static struct problem problem_of(int batch, int channels, int side)
{
    struct cudnnTensorStruct tensor = {{batch, channels, side, side}};
    return (struct problem){tensor, tensor, {{channels, channels, 3, 3}}, {1, 1}};
}

static void run(struct problem *p, enum direction direction, int algorithm)
{
    size_t bytes;
    if (direction == FORWARD)
        CUDNN(cudnnGetConvolutionForwardWorkspaceSize, NULL, &p->x, &p->w, &p->convolution, &p->y,
              algorithm, &bytes);
    else if (direction == BACKWARD_DATA)
        CUDNN(cudnnGetConvolutionBackwardDataWorkspaceSize, NULL, &p->w, &p->y, &p->convolution,
              &p->x, algorithm, &bytes);
    else
        CUDNN(cudnnGetConvolutionBackwardFilterWorkspaceSize, NULL, &p->x, &p->y, &p->convolution,
              &p->w, algorithm, &bytes);
    void *workspace = bytes ? client_memory.take(bytes) : NULL;
    if (direction == FORWARD)
        CUDNN(cudnnConvolutionForward, NULL, NULL, &p->x, NULL, &p->w, NULL, &p->convolution,
              algorithm, workspace, bytes, NULL, &p->y, NULL);
    else if (direction == BACKWARD_DATA)
        CUDNN(cudnnConvolutionBackwardData, NULL, NULL, &p->w, NULL, &p->y, NULL, &p->convolution,
              algorithm, workspace, bytes, NULL, &p->x, NULL);
    else
        CUDNN(cudnnConvolutionBackwardFilter, NULL, NULL, &p->x, NULL, &p->y, NULL, &p->convolution,
              algorithm, workspace, bytes, NULL, &p->w, NULL);
    client_memory.give_back(workspace);
}

void conv_find_ex(int64_t batch, int64_t channels, int64_t side, int64_t direction,
                  int64_t buffer_bytes)
{
    struct problem p = problem_of(batch, channels, side);
    union {
        cudnnConvolutionFwdAlgoPerf_t forward[ALGORITHMS];
        cudnnConvolutionBwdDataAlgoPerf_t data[ALGORITHMS];
        cudnnConvolutionBwdFilterAlgoPerf_t filter[ALGORITHMS];
    } results;
    int count;
    void *buffer = client_memory.take(buffer_bytes);
    if (direction == FORWARD)
        CUDNN(cudnnFindConvolutionForwardAlgorithmEx, NULL, &p.x, NULL, &p.w, NULL, &p.convolution,
              &p.y, NULL, ALGORITHMS, &count, results.forward, buffer, buffer_bytes);
    else if (direction == BACKWARD_DATA)
        CUDNN(cudnnFindConvolutionBackwardDataAlgorithmEx, NULL, &p.w, NULL, &p.y, NULL,
              &p.convolution, &p.x, NULL, ALGORITHMS, &count, results.data, buffer, buffer_bytes);
    else
        CUDNN(cudnnFindConvolutionBackwardFilterAlgorithmEx, NULL, &p.x, NULL, &p.y, NULL,
              &p.convolution, &p.w, NULL, ALGORITHMS, &count, results.filter, buffer, buffer_bytes);
    client_memory.give_back(buffer);
    client_memory.flush();
    run(&p, direction, results.forward[0].algo);
}

void conv_find(int64_t batch, int64_t channels, int64_t side)
{
    struct problem p = problem_of(batch, channels, side);
    cudnnConvolutionFwdAlgoPerf_t results[ALGORITHMS];
    int count;
    CUDNN(cudnnFindConvolutionForwardAlgorithm, NULL, &p.x, &p.w, &p.convolution, &p.y, ALGORITHMS,
          &count, results);
    run(&p, FORWARD, results[0].algo);
}

void cudnn_lstm(int64_t batch, int64_t workspace_bytes, int64_t reserve_bytes)
{
    struct cudnnRNNStruct rnn = {.input_size = 128, .hidden_size = 256, .layers = 2};
    struct cudnnRNNDataStruct x = {50, batch, rnn.input_size}, y = {50, batch, rnn.hidden_size};
    struct cudnnTensorStruct h = {{rnn.layers, batch, rnn.hidden_size, 1}};
    void *reserve = client_memory.take(reserve_bytes);
    for (enum direction direction = FORWARD; direction <= BACKWARD_FILTER; direction++) {
        void *workspace = client_memory.take(workspace_bytes);
        if (direction == FORWARD)
            CUDNN(cudnnRNNForward, NULL, &rnn, CUDNN_FWD_MODE_TRAINING, NULL, &x, NULL, &y, NULL,
                  &h, NULL, NULL, &h, NULL, NULL, 0, NULL, workspace_bytes, workspace,
                  reserve_bytes, reserve);
        else if (direction == BACKWARD_DATA)
            CUDNN(cudnnRNNBackwardData_v8, NULL, &rnn, NULL, &y, NULL, NULL, &x, NULL, &h, NULL,
                  NULL, NULL, &h, NULL, NULL, NULL, 0, NULL, workspace_bytes, workspace,
                  reserve_bytes, reserve);
        else
            CUDNN(cudnnRNNBackwardWeights_v8, NULL, &rnn, CUDNN_WGRAD_MODE_ADD, NULL, &x, NULL, &h,
                  NULL, &y, NULL, 0, NULL, workspace_bytes, workspace, reserve_bytes, reserve);
        client_memory.give_back(workspace);
    }
    client_memory.give_back(reserve);
}

void cudnn_batch_norm(int64_t batch, int64_t workspace_bytes, int64_t reserve_bytes)
{
    struct cudnnTensorStruct x = {{batch, 16, 8, 8}}, scale = {{1, 16, 1, 1}};
    void *reserve = client_memory.take(reserve_bytes);
    void *workspace = client_memory.take(workspace_bytes);
    CUDNN(cudnnBatchNormalizationForwardTrainingEx, NULL, CUDNN_BATCHNORM_SPATIAL,
          CUDNN_BATCHNORM_OPS_BN, NULL, NULL, &x, NULL, NULL, NULL, &x, NULL, &scale, NULL, NULL,
          0.1, NULL, NULL, 1e-5, NULL, NULL, NULL, workspace, workspace_bytes, reserve,
          reserve_bytes);
    client_memory.give_back(workspace);
    workspace = client_memory.take(workspace_bytes);
    CUDNN(cudnnBatchNormalizationBackwardEx, NULL, CUDNN_BATCHNORM_SPATIAL, CUDNN_BATCHNORM_OPS_BN,
          NULL, NULL, NULL, NULL, &x, NULL, NULL, NULL, &x, NULL, NULL, NULL, &x, NULL, &scale,
          NULL, NULL, NULL, NULL, 1e-5, NULL, NULL, NULL, workspace, workspace_bytes, reserve,
          reserve_bytes);
    client_memory.give_back(workspace);
    client_memory.give_back(reserve);
}
