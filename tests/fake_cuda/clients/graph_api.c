/* Convolutions through cuDNN's graph API, in the order of calls that PyTorch makes. */
#include "common/map.h"
#include "tests/fake_cuda/clients/cudnn_client.h"

#define CANDIDATES 4
#define TIMED 3

typedef cudnnBackendDescriptor_t descriptor;

static const struct {
    cudnnBackendDescriptorType_t type;
    cudnnBackendAttributeName_t x, w, y, convolution;
} operations[] = {
#define OPERATION(type, prefix, x, w, y)                                                           \
    {                                                                                              \
        CUDNN_BACKEND_OPERATION_CONVOLUTION_##type##_DESCRIPTOR,                                   \
            CUDNN_ATTR_OPERATION_CONVOLUTION_##prefix##_##x,                                       \
            CUDNN_ATTR_OPERATION_CONVOLUTION_##prefix##_##w,                                       \
            CUDNN_ATTR_OPERATION_CONVOLUTION_##prefix##_##y,                                       \
            CUDNN_ATTR_OPERATION_CONVOLUTION_##prefix##_CONV_DESC                                  \
    }
    [FORWARD] = OPERATION(FORWARD, FORWARD, X, W, Y),
    [BACKWARD_DATA] = OPERATION(BACKWARD_DATA, BWD_DATA, DX, W, DY),
    [BACKWARD_FILTER] = OPERATION(BACKWARD_FILTER, BWD_FILTER, X, DW, DY),
};

static descriptor create(cudnnBackendDescriptorType_t type)
{
    descriptor created;
    CUDNN(cudnnBackendCreateDescriptor, type, &created);
    return created;
}

static void destroy(const descriptor *descriptors, int count)
{
    for (int i = 0; i < count; i++)
        if (descriptors[i])
            CUDNN(cudnnBackendDestroyDescriptor, descriptors[i]);
}

static void set(descriptor target, cudnnBackendAttributeName_t name,
                cudnnBackendAttributeType_t type, int count, const void *values)
{
    CUDNN(cudnnBackendSetAttribute, target, name, type, count, values);
}

static descriptor finalize(descriptor target)
{
    CUDNN(cudnnBackendFinalize, target);
    return target;
}

static descriptor wrap(cudnnBackendDescriptorType_t type, cudnnBackendAttributeName_t name,
                       descriptor inner)
{
    descriptor outer = create(type);
    set(outer, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &inner);
    return finalize(outer);
}

static descriptor build_tensor(int64_t first, int64_t channels, int64_t side)
{
    descriptor tensor = create(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
    set(tensor, CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, 1,
        &(cudnnDataType_t){CUDNN_DATA_FLOAT});
    set(tensor, CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, 4,
        (int64_t[]){first, channels, side, side});
    set(tensor, CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, 4,
        (int64_t[]){channels * side * side, side * side, side, 1});
    return finalize(tensor);
}

static descriptor build_convolution(void)
{
    static const int64_t ones[] = {1, 1};
    descriptor convolution = create(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
    set(convolution, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, 2, ones);
    set(convolution, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, 2, ones);
    set(convolution, CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, 2, ones);
    return finalize(convolution);
}

static descriptor build_graph(int64_t batch, int64_t channels, int64_t side, int64_t direction)
{
    descriptor parts[] = {build_tensor(batch, channels, side), build_tensor(channels, channels, 3),
                          build_tensor(batch, channels, side), build_convolution(),
                          create(operations[direction].type)};
    cudnnBackendAttributeName_t names[] = {operations[direction].x, operations[direction].w,
                                           operations[direction].y,
                                           operations[direction].convolution};
    descriptor operation = parts[VT_COUNT(names)];
    for (size_t i = 0; i < VT_COUNT(names); i++)
        set(operation, names[i], CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &parts[i]);
    descriptor graph = wrap(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR, CUDNN_ATTR_OPERATIONGRAPH_OPS,
                            finalize(operation));
    destroy(parts, VT_COUNT(parts));
    return graph;
}

static void rank_configs(descriptor graph, descriptor configs[CANDIDATES])
{
    descriptor heuristics =
        wrap(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph);
    for (int i = 0; i < CANDIDATES; i++)
        configs[i] = create(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    CUDNN(cudnnBackendGetAttribute, heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS,
          CUDNN_TYPE_BACKEND_DESCRIPTOR, CANDIDATES, NULL, configs);
    destroy(&heuristics, 1);
}

static descriptor build_plan(descriptor config)
{
    return wrap(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG,
                config);
}

static int64_t workspace_of(descriptor plan)
{
    int64_t bytes;
    CUDNN(cudnnBackendGetAttribute, plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
          CUDNN_TYPE_INT64, 1, NULL, &bytes);
    return bytes;
}

static descriptor build_pack(void *workspace)
{
    descriptor pack = create(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    set(pack, CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, 1, &workspace);
    return finalize(pack);
}

static void execute(descriptor plan, descriptor pack)
{
    CUDNN(cudnnBackendExecute, NULL, plan, pack);
}

static bool run(descriptor plan)
{
    int64_t bytes = workspace_of(plan);
    void *workspace = bytes ? client_memory.take(bytes) : NULL;
    if (bytes && !workspace)
        return false;
    descriptor pack = build_pack(workspace);
    execute(plan, pack);
    destroy(&pack, 1);
    client_memory.give_back(workspace);
    return true;
}

/* Builds and times the plans. A buffer that cannot be had is halved. */
static void search(const descriptor configs[CANDIDATES], descriptor plans[CANDIDATES])
{
    int64_t bytes = 0;
    for (int i = 0; i < CANDIDATES; i++) {
        plans[i] = build_plan(configs[i]);
        bytes = vt_max(bytes, workspace_of(plans[i]));
    }
    void *buffer = NULL;
    while (bytes && !(buffer = client_memory.take(bytes)))
        bytes /= 2;
    descriptor pack = build_pack(buffer);
    for (int trial = 0; trial < 2 * TIMED; trial++)
        if (workspace_of(plans[trial / 2]) <= bytes)
            execute(plans[trial / 2], pack);
    destroy(&pack, 1);
    client_memory.give_back(buffer);
    client_memory.flush();
}

/* Runs the first plan whose workspace can be had, and returns it. */
static descriptor choose_and_run(descriptor graph, bool benchmark)
{
    descriptor configs[CANDIDATES], plans[CANDIDATES] = {0}, chosen = NULL;
    rank_configs(graph, configs);
    if (benchmark)
        search(configs, plans);
    for (int attempt = 0; attempt < TIMED && !chosen; attempt++) {
        int i = (attempt + benchmark) % TIMED;
        if (!plans[i])
            plans[i] = build_plan(configs[i]);
        if (run(plans[i])) {
            chosen = plans[i];
            plans[i] = NULL;
        }
    }
    destroy(plans, CANDIDATES);
    destroy(configs, CANDIDATES);
    destroy(&graph, 1);
    return chosen;
}

int64_t conv(int64_t batch, int64_t channels, int64_t side, int64_t direction, int64_t benchmark)
{
    static _Thread_local struct vt_map chosen_plans;
    const int64_t shape[] = {batch, channels, side, direction};
    uint64_t key = vt_hash_bytes(0, shape, sizeof shape);
    descriptor plan = (descriptor)vt_map_get(&chosen_plans, key, 0);
    if (plan && run(plan))
        return 1;
    destroy(&plan, 1);
    plan = choose_and_run(build_graph(batch, channels, side, direction), benchmark);
    vt_map_put(&chosen_plans, key, (intptr_t)plan);
    return plan != NULL;
}
