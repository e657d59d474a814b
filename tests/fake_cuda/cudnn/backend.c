/* The graph API. A descriptor stores its attributes, and inherits the size of the problem from the
 * descriptors that it is given: tensor, operation, graph, heuristics, configuration, plan. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/fake_cuda/cudnn/engines.h"

#define MAX_ATTRIBUTES 8
#define MAX_ELEMENTS 8

struct attribute {
    cudnnBackendAttributeName_t name;
    cudnnBackendAttributeType_t type;
    int64_t count;
    int64_t values[MAX_ELEMENTS];
};

struct descriptor {
    cudnnBackendDescriptorType_t type;
    bool finalized;
    struct problem {
        int64_t batch, input_bytes;
        int engine;
    } problem;
    int attribute_count;
    struct attribute attributes[MAX_ATTRIBUTES];
};

size_t cudnnGetVersion(void)
{
    return 91900;
}

/* A handle is a page of device memory. */
cudnnStatus_t cudnnCreate(cudnnHandle_t *handle)
{
    CUdeviceptr page = 0;
    CUresult result = cuMemAlloc(&page, FAKE_PAGE);
    *handle = (cudnnHandle_t)page;
    return result == CUDA_SUCCESS ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_NOT_INITIALIZED;
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t descriptorType,
                                           cudnnBackendDescriptor_t *descriptor)
{
    struct descriptor *created = fake_new(sizeof *created);
    created->type = descriptorType;
    *descriptor = created;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor)
{
    free(descriptor);
    return CUDNN_STATUS_SUCCESS;
}

static size_t element_size(cudnnBackendAttributeType_t type)
{
    return type == CUDNN_TYPE_DATA_TYPE ? sizeof(cudnnDataType_t) : sizeof(int64_t);
}

static bool carries_problem(cudnnBackendAttributeName_t name)
{
    return name == CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X ||
           name == CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX ||
           name == CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X ||
           name == CUDNN_ATTR_OPERATIONGRAPH_OPS || name == CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH ||
           name == CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t attributeName,
                                       cudnnBackendAttributeType_t attributeType,
                                       int64_t elementCount, const void *arrayOfElements)
{
    struct descriptor *self = descriptor;
    if (self->finalized || self->attribute_count == MAX_ATTRIBUTES || elementCount > MAX_ELEMENTS)
        return CUDNN_STATUS_BAD_PARAM;
    struct attribute *attribute = &self->attributes[self->attribute_count++];
    *attribute = (struct attribute){attributeName, attributeType, .count = elementCount};
    memcpy(attribute->values, arrayOfElements, elementCount * element_size(attributeType));
    if (carries_problem(attributeName))
        self->problem = ((struct descriptor *)attribute->values[0])->problem;
    if (attributeName == CUDNN_ATTR_TENSOR_DIMENSIONS) {
        self->problem = (struct problem){attribute->values[0], .input_bytes = sizeof(float)};
        for (int i = 0; i < elementCount; i++)
            self->problem.input_bytes *= attribute->values[i];
    }
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor)
{
    ((struct descriptor *)descriptor)->finalized = true;
    return CUDNN_STATUS_SUCCESS;
}

/* Batches that are a multiple of eight are offered hungrier engines first. */
static int64_t rank_engines(struct problem problem, struct descriptor **configs, int64_t room)
{
    static const int orders[2][ENGINE_COUNT] = {{0, 1, 2, 3}, {1, 2, 0, 3}};
    int64_t count = vt_min(room, ENGINE_COUNT);
    for (int i = 0; i < count; i++) {
        configs[i]->problem = problem;
        configs[i]->problem.engine = orders[problem.batch % 8 == 0][i];
    }
    return count;
}

static int64_t write_json(int engine, char *text, int64_t room)
{
    return 1 + snprintf(text, text ? room : 0,
                        "{\"cudnnVersion\":91900,\"engine\":{\"engineId\":%d,\"smVersion\":900,"
                        "\"knobChoices\":{\"CUDNN_KNOB_TYPE_TILE_SIZE\":%d}}}",
                        engine, 1 << engine);
}

/* The number of elements, or -1. */
static int64_t get(const struct descriptor *self, cudnnBackendAttributeName_t name,
                   cudnnBackendAttributeType_t type, int64_t room, void *out)
{
    if (name == CUDNN_ATTR_ENGINEHEUR_RESULTS)
        return rank_engines(self->problem, out, room);
    bool is_plan = self->type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR;
    if (is_plan && name == CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION)
        return write_json(self->problem.engine, out, room);
    if (is_plan && name == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE) {
        *(int64_t *)out = engine_workspace(self->problem.engine, self->problem.input_bytes);
        return 1;
    }
    for (int i = 0; i < self->attribute_count; i++) {
        const struct attribute *attribute = &self->attributes[i];
        if (attribute->name == name && attribute->type == type) {
            memcpy(out, attribute->values, vt_min(room, attribute->count) * element_size(type));
            return attribute->count;
        }
    }
    return -1;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t const descriptor,
                                       cudnnBackendAttributeName_t attributeName,
                                       cudnnBackendAttributeType_t attributeType,
                                       int64_t requestedElementCount, int64_t *elementCount,
                                       void *arrayOfElements)
{
    const struct descriptor *self = descriptor;
    if (!self->finalized)
        return CUDNN_STATUS_NOT_INITIALIZED;
    int64_t count = get(self, attributeName, attributeType, requestedElementCount, arrayOfElements);
    if (count < 0)
        return CUDNN_STATUS_BAD_PARAM;
    if (elementCount)
        *elementCount = count;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t executionPlan,
                                  cudnnBackendDescriptor_t variantPack)
{
    (void)handle, (void)variantPack;
    return engine_run(((struct descriptor *)executionPlan)->problem.engine);
}
