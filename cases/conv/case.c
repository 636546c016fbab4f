// Defines the case `conv`: its parameters, buffers, sweeps and labels.
#include "cases/conv/oracle.h"
#include "cases/kernels/conv/algorithm.h"

static const char *const pass_names[] = {"forward", "backward-data", "backward-filter", nullptr};
static const char *const layout_names[] = {"NCHW", "CHWN", "NHWC", nullptr};

static const char *describe_problem(ws_problem *problem) {
    static const char *const buffer_names[][3] = {
        {"x", "w", "y"}, {"dy", "w", "dx"}, {"x", "dy", "dw"}};
    ws_layer layer = ws_layer_of(problem->params);
    ws_pass pass = (ws_pass)problem->params[CONV_PASS];
    const char *violation = ws_validate_layer(layer);
    if (violation)
        return violation;
    for (int i = CONV_FIRST; i <= CONV_RESULT; i++)
        problem->buffers[i] = (ws_buffer){buffer_names[pass][i], WS_INPUT, WS_F32,
                                          .count = ws_elements(ws_tensor_extents(layer, pass, i))};
    ws_buffer *result = &problem->buffers[CONV_RESULT];
    result->role = WS_OUTPUT;
    result->l2_tolerance = CONV_L2_TOLERANCE;
    result->rms_tolerance = CONV_RMS_TOLERANCE;
    problem->flops = ws_layer_flops(layer);
    return nullptr;
}

#define PASSES "forward,backward-data,backward-filter"
#define EVERY_PASS "pass=" PASSES " batch=128 "
#define ALEXNET_1 "channels=3 filters=64 size=224 kernel=11 stride=4 pad=2"
#define ALEXNET_2 "channels=64 filters=192 size=27 kernel=5 stride=1 pad=2"
#define ALEXNET_3 "channels=192 filters=384 size=13 kernel=3 stride,pad=1"
#define ALEXNET_4 "channels=384 filters=256 size=13 kernel=3 stride,pad=1"
#define ALEXNET_5 "channels,filters=256 size=13 kernel=3 stride,pad=1"
#define OVERFEAT_1 "channels=3 filters=96 size=231 kernel=11 stride=4 pad=0"
#define OVERFEAT_2 "channels=96 filters=256 size=28 kernel=5 stride=1 pad=0"
#define OVERFEAT_3 "channels=256 filters=512 size=12 kernel=3 stride,pad=1"
#define OVERFEAT_4 "channels=512 filters=1024 size=12 kernel=3 stride,pad=1"
#define OVERFEAT_5 "channels,filters=1024 size=12 kernel=3 stride,pad=1"

static const ws_label labels[] = {
    {"AlexNet 1", ALEXNET_1, "AlexNet"},
    {"AlexNet 2", ALEXNET_2, "AlexNet"},
    {"AlexNet 3", ALEXNET_3, "AlexNet"},
    {"AlexNet 4", ALEXNET_4, "AlexNet"},
    {"AlexNet 5", ALEXNET_5, "AlexNet"},
    {"OverFeat 1", OVERFEAT_1, "OverFeat"},
    {"OverFeat 2", OVERFEAT_2, "OverFeat"},
    {"OverFeat 3", OVERFEAT_3, "OverFeat"},
    {"OverFeat 4", OVERFEAT_4, "OverFeat"},
    {"OverFeat 5", OVERFEAT_5, "OverFeat"},
    {},
};

#define COUNT_PARAM(name, ...) {name, .least = 1, .most = WS_MAX_LAYER_COUNT, __VA_ARGS__}
#define LENGTH_PARAM(name, min_value, ...)                                                         \
    {name, .least = (min_value), .most = WS_MAX_LAYER_LENGTH, __VA_ARGS__}

static const char *const roundtrip_implementations[] = {"tuned", "cudnn", nullptr};

#define LAYER_SWEEPS(layer)                                                                        \
    {EVERY_PASS layer, WS_KERNEL, WS_HEADLINE}, {                                                  \
        EVERY_PASS layer, WS_ROUNDTRIP, .only = roundtrip_implementations                          \
    }

static const ws_case conv = {
    .name = "conv",
    .summary = "One pass of a convolution layer: its output, or the gradient of its input or of "
               "its filters.",
    .params = {{"pass", .choices = pass_names},
               COUNT_PARAM("batch"),
               COUNT_PARAM("channels"),
               COUNT_PARAM("filters"),
               LENGTH_PARAM("size", 1),
               LENGTH_PARAM("kernel", 1),
               LENGTH_PARAM("stride", 1),
               LENGTH_PARAM("pad", 0),
               LENGTH_PARAM("width", 1, .default_value = "size"),
               LENGTH_PARAM("kernel_width", 1, .default_value = "kernel"),
               LENGTH_PARAM("pad_width", 0, .default_value = "pad"),
               LENGTH_PARAM("dilation", 1, .default_value = "1"),
               COUNT_PARAM("groups", .default_value = "1")},
    .sweeps =
        {
            LAYER_SWEEPS(ALEXNET_1),
            LAYER_SWEEPS(ALEXNET_2),
            LAYER_SWEEPS(ALEXNET_3),
            LAYER_SWEEPS(ALEXNET_4),
            LAYER_SWEEPS(ALEXNET_5),
            LAYER_SWEEPS(OVERFEAT_1),
            LAYER_SWEEPS(OVERFEAT_2),
            LAYER_SWEEPS(OVERFEAT_3),
            LAYER_SWEEPS(OVERFEAT_4),
            LAYER_SWEEPS(OVERFEAT_5),
            {"pass=forward batch=128 " ALEXNET_3, WS_ROUNDTRIP, WS_QUICK},
            {"pass=backward-filter batch=128 " ALEXNET_2, WS_KERNEL, WS_QUICK},
            {"pass=forward batch=1 channels,filters=32 size=13 kernel=3 stride,pad=1",
             WS_PAGEABLE | WS_HOST},
            {EVERY_PASS "channels,filters,groups=192 size=28 kernel=3 stride,pad=1", WS_KERNEL,
             WS_OMIT_WITH_SET},
        },
    .forms = layout_names,
    .describe = describe_problem,
    .oracle = &ws_conv_oracle,
    .labels = labels,
    .parts = "pass=" PASSES,
};
WS_CASE(conv)
