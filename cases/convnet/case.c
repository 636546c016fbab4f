// Defines the case `convnet`: its parameters, buffers, sweeps and published times.
#include "cases/convnet/convnet.h"

#include <math.h>

static const char *const pass_names[] = {"forward", "backward-data", "backward-filter", "total",
                                         nullptr};
static const char *const residency_names[] = {"transferred", "resident", nullptr};
static const char *const layout_names[] = {"NCHW", "CHWN", "NHWC", nullptr};

#define FOR_EACH_LAYER(name)                                                                       \
    {name "1", name "2", name "3", name "4", name "5", name "6", name "7", name "8"}
static const char *const weight_names[] = FOR_EACH_LAYER("w");
static const char *const weight_gradient_names[] = FOR_EACH_LAYER("dw");
static const char *const bias_names[] = FOR_EACH_LAYER("b");
static const char *const bias_gradient_names[] = FOR_EACH_LAYER("db");

static ws_buffer make_input(const char *name, int64_t count, double max_abs) {
    return (ws_buffer){name, WS_INPUT, WS_F32, count, .low = -max_abs, .high = max_abs};
}

// Below 1,000 elements the per-element limit replaces the L2 limit, so it gets the same tolerance.
static ws_buffer make_output(const char *name, int64_t count) {
    constexpr double tolerance = 1e-4;
    return (ws_buffer){name,
                       WS_OUTPUT,
                       WS_F32,
                       count,
                       .l2_tolerance = tolerance,
                       .rms_tolerance = count < 1000 ? tolerance : 10 * tolerance};
}

// The mean square of a layer's inputs.
constexpr double MEAN_SQUARE_OF_IMAGES = 1.0 / 3;
constexpr double MEAN_SQUARE_AFTER_RELU = 0.5;
constexpr double MEAN_SQUARE_AFTER_POOL = 1.2;

// Returns the bound a of the layer's weights. Weights uniform in [-a, a] have variance a^2 / 3, and
// this a keeps the mean square of the pre-activations near 1.
static double compute_max_weight(const ws_net *net, int layer_index) {
    double mean_square = layer_index == 0                          ? MEAN_SQUARE_OF_IMAGES
                         : net->layers[layer_index - 1].window > 1 ? MEAN_SQUARE_AFTER_POOL
                                                                   : MEAN_SQUARE_AFTER_RELU;
    ws_layer shape = net->layers[layer_index].shape;
    return sqrt(3 / (mean_square * (double)(shape.channels * shape.kernel * shape.kernel)));
}

static void mark_weights_resident(ws_buffer *buffers, ws_net_buffers indices) {
    for (int i = 0; i < CONVNET_LAYERS; i++) {
        buffers[CONVNET_WEIGHTS + i].is_resident = buffers[CONVNET_BIASES + i].is_resident = true;
        if (indices.weight_gradients)
            buffers[indices.weight_gradients + i].is_resident =
                buffers[indices.bias_gradients + i].is_resident = true;
    }
}

static const char *describe_problem(ws_problem *problem) {
    ws_net net = ws_net_of(problem->params);
    ws_net_buffers indices = ws_net_buffers_of(problem->params);
    int64_t pass = problem->params[CONVNET_PASS];
    ws_buffer *buffers = problem->buffers;
    buffers[CONVNET_IMAGES] = make_input(
        "images", ws_elements(ws_tensor_extents(net.layers[0].shape, WS_FORWARD, CONV_FIRST)), 0);
    for (int i = 0; i < CONVNET_LAYERS; i++) {
        ws_layer shape = net.layers[i].shape;
        int64_t weight_count = ws_elements(ws_tensor_extents(shape, WS_FORWARD, CONV_SECOND));
        buffers[CONVNET_WEIGHTS + i] =
            make_input(weight_names[i], weight_count, compute_max_weight(&net, i));
        buffers[CONVNET_BIASES + i] = make_input(bias_names[i], shape.filters, 0.1);
        if (indices.weight_gradients) {
            buffers[indices.weight_gradients + i] =
                make_output(weight_gradient_names[i], weight_count);
            buffers[indices.bias_gradients + i] =
                make_output(bias_gradient_names[i], shape.filters);
        }
        int pass_count = pass == CONVNET_TOTAL ? 2 + (i > 0) : pass != WS_BACKWARD_DATA || i > 0;
        problem->flops += pass_count * ws_layer_flops(shape);
    }
    if (problem->params[CONVNET_RESIDENCY] == CONVNET_RESIDENT)
        mark_weights_resident(buffers, indices);
    int64_t score_count = ws_elements(net.layers[CONVNET_LAST].outputs);
    if (indices.score_gradient)
        buffers[indices.score_gradient] = make_input("dscores", score_count, 0);
    if (indices.scores)
        buffers[indices.scores] = make_output("scores", score_count);
    if (indices.first_gradient)
        buffers[indices.first_gradient] = make_output("dy1", ws_elements(net.layers[0].sums));
    if (indices.decisions)
        buffers[indices.decisions] =
            (ws_buffer){"decisions", WS_EVIDENCE, WS_U8,
                        .count = (int64_t)ws_net_state_in(nullptr, &net, 1).decision_bytes};
    problem->items = (double)problem->params[CONVNET_BATCH];
    problem->oracle_bytes = ws_convnet_oracle_bytes(&net);
    return nullptr;
}

static const ws_label labels[] = {
    {"AlexNet", "net=alexnet", "AlexNet"},
    {"OverFeat", "net=overfeat", "OverFeat"},
    {},
};

#define ALEXNET "net=alexnet batch=128"
#define OVERFEAT "net=overfeat batch=128"
#define STAGES "pass=forward,backward-data,backward-filter"
#define RESIDENT_TOTAL " pass=total weights=resident"

static const char *const tuned_and_baseline[] = {"tuned", "cudnn", nullptr};
static const char *const tuned_and_cudnn[] = {"tuned", "cudnn", "cudnn-tf32", nullptr};

static const ws_past_result history[] = {
    {ALEXNET, "cudnn", {147.32, 167.79, 153.96, 469.07}},
    {ALEXNET, "nn", {201.53, 165.09, 193.94, 560.56}},
    {ALEXNET, "fbcufft", {94.34, 96.69, 93.20, 284.23}},
    {ALEXNET, "cuda-convnet2", {99.03, 104.59, 103.29, 306.91}},
    {OVERFEAT, "cudnn", {459.06, 634.26, 508.02, 1601.35}},
    {OVERFEAT, "nn", {710.33, 433.29, 548.13, 1691.74}},
    {OVERFEAT, "fbcufft", {375.65, 460.48, 397.85, 1233.98}},
    {OVERFEAT, "cuda-convnet2", {433.11, 398.87, 450.82, 1282.80}},
    {ALEXNET, "cuDNN R4 (Titan X)", {[CONVNET_TOTAL] = 81}},
    {ALEXNET, "Neon (Titan X)", {[CONVNET_TOTAL] = 87}},
    {ALEXNET, "fbfft (Titan X)", {[CONVNET_TOTAL] = 104}},
    {OVERFEAT, "cuDNN R4 (Titan X)", {[CONVNET_TOTAL] = 268}},
    {OVERFEAT, "Neon (Titan X)", {[CONVNET_TOTAL] = 211}},
    {OVERFEAT, "fbfft (Titan X)", {[CONVNET_TOTAL] = 342}},
    {},
};

static const ws_case convnet = {
    .name = "convnet",
    .summary =
        "One pass of a whole convolutional network; pass=total is forward and backward together.",
    .item = "images",
    .params = {{"net", .choices = ws_net_names},
               {"pass", .choices = pass_names},
               {"batch", .least = 1, .most = CONVNET_MOST_BATCH},
               {"weights", .choices = residency_names, .default_value = "transferred"}},
    .sweeps =
        {
            {ALEXNET " " STAGES, WS_KERNEL, WS_QUICK},
            {ALEXNET " pass=total", WS_KERNEL, WS_QUICK},
            {ALEXNET " pass=total", WS_ROUNDTRIP | WS_SUSTAINED, .only = tuned_and_baseline},
            {ALEXNET RESIDENT_TOTAL, WS_KERNEL, WS_HEADLINE | WS_QUICK | WS_OMIT_WITH_SET,
             .only = tuned_and_cudnn},
            {ALEXNET RESIDENT_TOTAL, WS_ROUNDTRIP, WS_OMIT_WITH_SET, .only = tuned_and_cudnn},
            {OVERFEAT " " STAGES ",total", WS_KERNEL},
            {OVERFEAT " pass=total", WS_ROUNDTRIP, .only = tuned_and_baseline},
            {OVERFEAT RESIDENT_TOTAL, WS_KERNEL | WS_ROUNDTRIP, WS_HEADLINE | WS_OMIT_WITH_SET,
             .only = tuned_and_cudnn},
            {"net=toy pass=total batch=1", WS_HOST},
        },
    .forms = layout_names,
    .describe = describe_problem,
    .oracle = &ws_convnet_oracle,
    .labels = labels,
    .parts = STAGES,
    .history = history,
    .history_source =
        "convnet-benchmarks (github.com/soumith/convnet-benchmarks). "
        "The Titan X totals are from its later table, in FP32. The others are from a Tesla K40m: "
        "means of 10 runs, ECC off, of an unknown AlexNet variant.",
    .prepare_reads_inputs = true,
};
WS_CASE(convnet)
