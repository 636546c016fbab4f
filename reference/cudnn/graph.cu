#include "reference/cudnn/graph.cuh"

#include "reference/cudnn/library.cuh"
#include "warpstat.h"

#include <stdlib.h>

typedef cudnnBackendDescriptor_t descriptor;
typedef cudnnBackendAttributeName_t attribute;

static cudnnHandle_t handle; // expensive to create, so each process has one

#define TRY(function, ...) WS_VENDOR_TRY(ws_cudnn_library, function, __VA_ARGS__)
#define CHECK(graph, function, ...)                                                                \
    ((graph)->has_failed =                                                                         \
         (graph)->has_failed ||                                                                    \
         !WS_VENDOR_CALL((graph)->context, ws_cudnn_library, function, __VA_ARGS__))

bool ws_cudnn_check_status(ws_kernel_context context, const char *function, int status) {
    return ws_vendor_check_status(context, &ws_cudnn_library, function, status);
}

// ---- Descriptors. Once graph->has_failed is set, these functions do nothing. ----

struct attribute_value {
    attribute name;
    cudnnBackendAttributeType_t type;
    const void *values;
    int64_t count = 1;
};

static descriptor create_descriptor(ws_cudnn_graph *graph, cudnnBackendDescriptorType_t type) {
    size_t bytes = (graph->descriptor_count + 1) * sizeof(descriptor);
    descriptor *descriptors = (descriptor *)realloc(graph->descriptors, bytes), created = nullptr;
    if (!descriptors) {
        ws_report_failure(graph->context, "out of host memory for cuDNN's descriptors");
        graph->has_failed = true;
        return nullptr;
    }
    graph->descriptors = descriptors;
    CHECK(graph, cudnnBackendCreateDescriptor, type, &created);
    return created ? descriptors[graph->descriptor_count++] = created : nullptr;
}

// Sets the attributes of `target` and finalises it. Returns cuDNN's status.
template <int COUNT>
static int finalize_descriptor(descriptor target, const attribute_value (&attributes)[COUNT]) {
    for (auto [name, type, values, count] : attributes)
        if (int status = TRY(cudnnBackendSetAttribute, target, name, type, count, values))
            return status;
    return TRY(cudnnBackendFinalize, target);
}

// Returns nullptr if cuDNN rejects the attributes.
template <int COUNT>
static descriptor try_build_descriptor(ws_cudnn_graph *graph, cudnnBackendDescriptorType_t type,
                                       const attribute_value (&attributes)[COUNT]) {
    descriptor created = create_descriptor(graph, type);
    return created && finalize_descriptor(created, attributes) == 0 ? created : nullptr;
}

// Reports the layer as unsupported, and sets graph->has_failed, if cuDNN rejects the attributes.
template <int COUNT>
static descriptor build_descriptor(ws_cudnn_graph *graph, cudnnBackendDescriptorType_t type,
                                   const attribute_value (&attributes)[COUNT]) {
    descriptor created = create_descriptor(graph, type);
    if (int status = created ? finalize_descriptor(created, attributes) : 0) {
        ws_report_unsupported(graph->context, "cuDNN does not support this layer: %s",
                              status == WS_VENDOR_STATUS_MISSING
                                  ? "a function is missing"
                                  : ws_cudnn_library.describe_status(status));
        graph->has_failed = true;
    }
    return created;
}

// Returns the number of values read, which is at most `max_count`.
static int get_attribute(ws_cudnn_graph *graph, descriptor target, attribute name,
                         cudnnBackendAttributeType_t type, void *values, int64_t max_count = 1) {
    int64_t count = 0;
    CHECK(graph, cudnnBackendGetAttribute, target, name, type, max_count, &count, values);
    return (int)(count < max_count ? count : max_count);
}

// ---- The graph ----

// Tensor UIDs. A gradient has the UID of its tensor.
enum : int64_t { X = CONV_FIRST, W = CONV_SECOND, Y = CONV_RESULT };
static const cudnnDataType_t fp32 = CUDNN_DATA_FLOAT;

static const struct {
    cudnnBackendDescriptorType_t type;
    attribute alpha, beta, convolution, x, w, y;
    int64_t tensor_uids[3]; // of the two operands and the result
} pass_operations[] = {
#define OPERATION(type, prefix, x, w, y)                                                           \
    CUDNN_BACKEND_OPERATION_CONVOLUTION_##type##_DESCRIPTOR, prefix##_ALPHA, prefix##_BETA,        \
        prefix##_CONV_DESC, prefix##_##x, prefix##_##w, prefix##_##y
    {OPERATION(FORWARD, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD, X, W, Y), {X, W, Y}},
    {OPERATION(BACKWARD_DATA, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA, DX, W, DY), {Y, W, X}},
    {OPERATION(BACKWARD_FILTER, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER, X, DW, DY), {X, Y, W}},
#undef OPERATION
};

// cuDNN infers the number of groups from the channels of x and of w.
static descriptor build_tensor(ws_cudnn_graph *graph, ws_cudnn_problem problem, int64_t uid) {
    ws_extents extents = ws_tensor_extents(problem.layer, WS_FORWARD, (int)uid);
    auto [image, channel, pixel] = ws_strides_of(extents, problem.layout);
    int64_t width = ws_get_plane_width(extents);
    int64_t dimensions[] = {extents.count, extents.channels, extents.size, width};
    int64_t strides[] = {image, channel, width * pixel, pixel}, alignment_bytes = 256;
    return build_descriptor(
        graph, CUDNN_BACKEND_TENSOR_DESCRIPTOR,
        {{CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, &fp32},
         {CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, dimensions, 4},
         {CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, strides, 4},
         {CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, &uid},
         {CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, &alignment_bytes}});
}

static descriptor build_convolution(ws_cudnn_graph *graph, ws_layer layer) {
    cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
    ws_layer_axis horizontal = ws_get_horizontal_axis(layer);
    int64_t spatial_dims = 2, dilations[] = {horizontal.dilation, horizontal.dilation};
    int64_t strides[] = {layer.stride, layer.stride}, pads[] = {layer.pad, horizontal.pad};
    return build_descriptor(
        graph, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR,
        {{CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, &fp32},
         {CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, &mode},
         {CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, &spatial_dims},
         {CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, dilations, spatial_dims},
         {CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, strides, spatial_dims},
         {CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, pads, spatial_dims},
         {CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, pads, spatial_dims}});
}

static descriptor build_operation(ws_cudnn_graph *graph, ws_cudnn_problem problem) {
    ws_pass pass = problem.pass;
    descriptor x = build_tensor(graph, problem, X), w = build_tensor(graph, problem, W);
    descriptor y = build_tensor(graph, problem, Y);
    descriptor convolution = build_convolution(graph, problem.layer);
    float alpha = 1, beta = 0;
    return build_descriptor(
        graph, pass_operations[pass].type,
        {{pass_operations[pass].alpha, CUDNN_TYPE_FLOAT, &alpha},
         {pass_operations[pass].beta, CUDNN_TYPE_FLOAT, &beta},
         {pass_operations[pass].convolution, CUDNN_TYPE_BACKEND_DESCRIPTOR, &convolution},
         {pass_operations[pass].x, CUDNN_TYPE_BACKEND_DESCRIPTOR, &x},
         {pass_operations[pass].w, CUDNN_TYPE_BACKEND_DESCRIPTOR, &w},
         {pass_operations[pass].y, CUDNN_TYPE_BACKEND_DESCRIPTOR, &y}});
}

bool ws_cudnn_create_graph(ws_cudnn_graph *graph, ws_kernel_context context,
                           ws_cudnn_problem problem) {
    *graph = {context, problem.pass};
    if (!handle)
        handle = ws_cudnn_create_handle(context);
    if (!handle)
        return false;
    descriptor operation = build_operation(graph, problem);
    graph->descriptor = build_descriptor(
        graph, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR,
        {{CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR, &operation},
         {CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, &handle}});
    return !graph->has_failed;
}

void ws_cudnn_destroy_graph(ws_cudnn_graph *graph) {
    while (graph->descriptor_count > 0)
        TRY(cudnnBackendDestroyDescriptor, graph->descriptors[--graph->descriptor_count]);
    free(graph->descriptors);
    *graph = {};
}

// ---- Engines ----

static const ws_cudnn_heuristic_results *get_heuristic_results(ws_cudnn_graph *graph,
                                                               ws_cudnn_config_source source) {
    ws_cudnn_heuristic_results *results = &graph->heuristic_results[source - WS_CUDNN_MODE_A];
    if (results->configurations[0])
        return results;
    for (descriptor &config_descriptor : results->configurations)
        config_descriptor = create_descriptor(graph, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    cudnnBackendHeurMode_t mode = source == WS_CUDNN_MODE_A ? CUDNN_HEUR_MODE_A : CUDNN_HEUR_MODE_B;
    descriptor heuristic = try_build_descriptor(
        graph, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR,
        {{CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, CUDNN_TYPE_BACKEND_DESCRIPTOR, &graph->descriptor},
         {CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, &mode}});
    if (heuristic)
        results->count = get_attribute(graph, heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                       CUDNN_TYPE_BACKEND_DESCRIPTOR, results->configurations,
                                       sizeof results->configurations / sizeof(descriptor));
    return results;
}

int ws_cudnn_count_engine_configs(ws_cudnn_graph *graph, ws_cudnn_config_source source) {
    if (source != WS_CUDNN_DEFAULTS)
        return get_heuristic_results(graph, source)->count;
    int64_t count = 0;
    get_attribute(graph, graph->descriptor, CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT,
                  CUDNN_TYPE_INT64, &count);
    return (int)count;
}

ws_cudnn_engine_config ws_cudnn_get_engine_config(ws_cudnn_graph *graph,
                                                  ws_cudnn_config_source source, int index) {
    if (source == WS_CUDNN_DEFAULTS)
        return {index};
    descriptor engine = create_descriptor(graph, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    int64_t engine_index = 0;
    get_attribute(graph, get_heuristic_results(graph, source)->configurations[index],
                  CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, &engine);
    get_attribute(graph, engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, &engine_index);
    return {(int)engine_index, source, index};
}

uint64_t ws_cudnn_hash_knobs(ws_cudnn_graph *graph, ws_cudnn_engine_config config) {
    if (config.source == WS_CUDNN_DEFAULTS)
        return 0;
    descriptor choices[CUDNN_KNOB_TYPE_COUNTS];
    for (descriptor &choice : choices)
        choice = create_descriptor(graph, CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR);
    int choice_count = get_attribute(
        graph, get_heuristic_results(graph, config.source)->configurations[config.rank],
        CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, CUDNN_TYPE_BACKEND_DESCRIPTOR, choices,
        CUDNN_KNOB_TYPE_COUNTS);
    uint64_t digest = 0;
    for (int i = 0; i < choice_count; i++) {
        cudnnBackendKnobType_t type = {};
        int64_t value = 0;
        get_attribute(graph, choices[i], CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE,
                      &type);
        get_attribute(graph, choices[i], CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, CUDNN_TYPE_INT64,
                      &value);
        digest += ws_random(type + 1, value);
    }
    return digest;
}

static descriptor build_engine(ws_cudnn_graph *graph, int64_t index) {
    return try_build_descriptor(
        graph, CUDNN_BACKEND_ENGINE_DESCRIPTOR,
        {{CUDNN_ATTR_ENGINE_OPERATION_GRAPH, CUDNN_TYPE_BACKEND_DESCRIPTOR, &graph->descriptor},
         {CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, &index}});
}

// Returns a mask in which bit n is set if `engine` has note n. All note enumerators are below 32.
static unsigned get_note_mask(ws_cudnn_graph *graph, descriptor engine, attribute name,
                              cudnnBackendAttributeType_t type, int max_count) {
    int notes[32];
    unsigned mask = 0;
    for (int i = get_attribute(graph, engine, name, type, notes, max_count); i-- > 0;)
        mask |= 1U << notes[i];
    return mask;
}

bool ws_cudnn_read_notes(ws_cudnn_graph *graph, int engine, ws_cudnn_notes *notes) {
    descriptor engine_descriptor = build_engine(graph, engine);
    if (!engine_descriptor)
        return false;
    unsigned numerical_notes =
        get_note_mask(graph, engine_descriptor, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                      CUDNN_TYPE_NUMERICAL_NOTE, CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
    unsigned behavior_notes =
        get_note_mask(graph, engine_descriptor, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE,
                      CUDNN_TYPE_BEHAVIOR_NOTE, CUDNN_BEHAVIOR_NOTE_TYPE_COUNT);
    auto has_note = [numerical_notes](cudnnBackendNumericalNote_t note) {
        return numerical_notes >> note & 1;
    };
    // This backward-filter engine uses Winograd, but lacks the numerical note.
    constexpr int UNMARKED_WINOGRAD_ENGINE = 17;
    bool is_winograd = has_note(CUDNN_NUMERICAL_NOTE_WINOGRAD) ||
                       (graph->pass == WS_BACKWARD_FILTER && engine == UNMARKED_WINOGRAD_ENGINE);
    notes->uses_tensor_cores = has_note(CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
    notes->is_transform = is_winograd || has_note(CUDNN_NUMERICAL_NOTE_FFT);
    notes->is_naive = has_note(CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP);
    notes->family = has_note(CUDNN_NUMERICAL_NOTE_FFT) ? "fft"
                    : is_winograd                      ? "winograd"
                    : notes->uses_tensor_cores         ? "tf32"
                    : notes->is_naive                  ? "direct"
                                                       : "gemm";
    return !has_note(CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS) &&
           !(behavior_notes >> CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION & 1);
}

// ---- Plans ----

static descriptor build_engine_config(ws_cudnn_graph *graph, ws_cudnn_engine_config config) {
    if (config.source != WS_CUDNN_DEFAULTS) {
        const ws_cudnn_heuristic_results *results = get_heuristic_results(graph, config.source);
        bool is_listed =
            config.rank >= 0 && config.rank < results->count &&
            ws_cudnn_get_engine_config(graph, config.source, config.rank).engine == config.engine;
        return is_listed ? results->configurations[config.rank] : nullptr;
    }
    descriptor engine = build_engine(graph, config.engine);
    return engine ? try_build_descriptor(
                        graph, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
                        {{CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, &engine}})
                  : nullptr;
}

bool ws_cudnn_build_plan(ws_cudnn_graph *graph, ws_cudnn_engine_config config,
                         ws_cudnn_plan *plan) {
    descriptor config_descriptor = build_engine_config(graph, config);
    descriptor execution_plan =
        config_descriptor
            ? try_build_descriptor(graph, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR,
                                   {{CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, &handle},
                                    {CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG,
                                     CUDNN_TYPE_BACKEND_DESCRIPTOR, &config_descriptor}})
            : nullptr;
    int64_t workspace_bytes = 0;
    if (execution_plan)
        get_attribute(graph, execution_plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
                      CUDNN_TYPE_INT64, &workspace_bytes);
    *plan = {execution_plan, graph->pass, (size_t)workspace_bytes};
    return execution_plan && !graph->has_failed;
}

int ws_cudnn_execute_plan(ws_kernel_context context, const ws_cudnn_plan *plan,
                          ws_conv_tensors tensors) {
    const void *pointers[] = {tensors.first, tensors.second, tensors.result};
    descriptor variant_pack = nullptr;
    int status =
        TRY(cudnnBackendCreateDescriptor, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR, &variant_pack);
    if (status)
        return status;
    status = finalize_descriptor(
        variant_pack,
        {{CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64,
          pass_operations[plan->pass].tensor_uids, 3},
         {CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, pointers, 3},
         {CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, &tensors.workspace}});
    status = status ? status : TRY(cudnnSetStream, handle, context.stream);
    status = status ? status : TRY(cudnnBackendExecute, handle, plan->descriptor, variant_pack);
    TRY(cudnnBackendDestroyDescriptor, variant_pack);
    return status;
}
