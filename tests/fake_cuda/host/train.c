/* fake_train [--batch N] [--steps N] [--benchmark] [--leak SIZE] [--pause MS]: trains a small
 * convolutional net with momentum on the fakes, and prints a checkpoint after each step and at the
 * end. Batches that are a multiple of eight get larger workspaces. Out of memory, it exits with 1.
 */
#include <getopt.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/fake_cuda/clients/cudnn_client.h"
#include "tests/fake_cuda/host/verbs.h"
#include "tests/fake_cuda/torch/torch.h"

#define LAYERS 3
#define CHANNELS 64
#define SIDE 64
#define WEIGHT_BYTES (CHANNELS * CHANNELS * 3 * 3 * sizeof(float))

static int64_t batch = 32, steps = 5, leak_bytes, pause_ms;
static bool benchmark;

static struct layer {
    void *weight, *gradient, *momentum, *output;
    int64_t sequence;
} layers[LAYERS];

static sem_t backward_wanted, backward_done;

static void need(bool enough_memory)
{
    if (enough_memory)
        return;
    checkpoint("oom");
    fputs("torch.OutOfMemoryError: CUDA out of memory.\n", stderr);
    exit(1);
}

static void *tensor(int64_t bytes)
{
    void *address = torch_alloc(bytes);
    need(address);
    return address;
}

static void *tensor_from(const char *op, int64_t bytes)
{
    torch_op(op);
    void *address = tensor(bytes);
    torch_launch("elementwise_kernel");
    torch_end();
    return address;
}

static int64_t image_bytes(void)
{
    return batch * CHANNELS * SIDE * SIDE * sizeof(float);
}

static void forward(void)
{
    for (struct layer *layer = layers; layer < layers + LAYERS; layer++) {
        layer->sequence = torch_tracked_op("aten::conv2d");
        torch_op("aten::cudnn_convolution");
        layer->output = tensor(image_bytes());
        need(conv(batch, CHANNELS, SIDE, FORWARD, benchmark));
        torch_end();
        torch_end();
    }
}

static void backward(void)
{
    void *incoming = NULL;
    for (int i = LAYERS - 1; i >= 0; i--) {
        torch_backward_node("ConvolutionBackward0", layers[i].sequence);
        torch_op("aten::convolution_backward");
        void *outgoing = tensor(image_bytes());
        need(conv(batch, CHANNELS, SIDE, BACKWARD_DATA, benchmark));
        layers[i].gradient = tensor(WEIGHT_BYTES);
        need(conv(batch, CHANNELS, SIDE, BACKWARD_FILTER, benchmark));
        torch_end();
        torch_free(incoming);
        torch_free(layers[i].output);
        incoming = outgoing;
        torch_end();
    }
    torch_backward_node("torch::autograd::AccumulateGrad", -1);
    torch_free(incoming);
    torch_end();
}

/* Autograd runs the backward pass on a thread of its own. */
static void *run_autograd(void *unused)
{
    while (sem_wait(&backward_wanted) == 0) {
        backward();
        sem_post(&backward_done);
    }
    return unused;
}

static void update(void)
{
    torch_range("Optimizer.step#SGD.step");
    for (struct layer *layer = layers; layer < layers + LAYERS; layer++) {
        if (!layer->momentum)
            layer->momentum = tensor_from("aten::clone", WEIGHT_BYTES);
        torch_free(tensor_from("aten::mul", WEIGHT_BYTES));
    }
    torch_end();
}

static void step(void)
{
    torch_range("Optimizer.zero_grad#SGD.zero_grad");
    for (struct layer *layer = layers; layer < layers + LAYERS; layer++)
        torch_free(layer->gradient);
    torch_end();
    forward();
    if (leak_bytes)
        tensor_from("aten::sum", leak_bytes);
    sem_post(&backward_wanted);
    sem_wait(&backward_done);
    update();
}

static void read_options(int argc, char **argv)
{
    static const struct option options[] = {
        {"batch", required_argument, NULL, 0}, {"steps", required_argument, NULL, 1},
        {"leak", required_argument, NULL, 2},  {"pause", required_argument, NULL, 3},
        {"benchmark", no_argument, NULL, 4},   {0}};
    int64_t *const numbers[] = {&batch, &steps, &leak_bytes, &pause_ms};
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == VT_COUNT(numbers))
            benchmark = true;
        else if (option == '?' || !vt_size_parse(optarg, numbers[option]))
            fake_fail("bad option");
    }
}

int main(int argc, char **argv)
{
    read_options(argc, argv);
    sem_init(&backward_wanted, 0, 0);
    sem_init(&backward_done, 0, 0);
    pthread_t autograd;
    pthread_create(&autograd, NULL, run_autograd, NULL);
    cudaSetDevice(0);
    for (struct layer *layer = layers; layer < layers + LAYERS; layer++)
        layer->weight = tensor_from("aten::to", WEIGHT_BYTES);
    tensor_from("aten::randn", image_bytes());
    for (int64_t i = 0; i < steps; i++) {
        step();
        cudaDeviceSynchronize();
        checkpoint("step");
        if (pause_ms)
            usleep(pause_ms * 1000);
    }
    checkpoint("end");
    return 0;
}
