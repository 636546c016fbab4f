// The oracles of conv and convnet, on the host, against finite differences and against PyTorch.
#include "base/alloc.h"
#include "base/names.h"
#include "cases/conv/oracle.h"
#include "cases/convnet/convnet.h"
#include "tests/support/layers.h"
#include "tests/support/timings.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static float *create_random_values(uint64_t seed, int64_t count, double max_abs) {
    float *values = ws_allocate_array((size_t)count, sizeof *values);
    for (int64_t i = 0; i < count; i++)
        values[i] = (float)((2 * ws_uniform(seed, (uint64_t)i) - 1) * max_abs);
    return values;
}

// Returns the expected values of `query`. They are valid until the next call.
static const ws_truth *query_oracle(const ws_oracle *oracle, ws_query query, int output,
                                    int64_t count) {
    static ws_truth *expected;
    free(expected);
    query.truth = expected = ws_allocate_array((size_t)count, sizeof *expected);
    query.output = output;
    query.count = count;
    oracle->on_host(&query);
    return expected;
}

// Returns a randomly weighted sum of the expected values, which any wrong element changes.
static double compute_checksum(const ws_oracle *oracle, ws_query query, int output, int64_t count) {
    const ws_truth *expected = query_oracle(oracle, query, output, count);
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += expected[i].value * (2 * ws_uniform(99, (uint64_t)i) - 1);
    return sum;
}

// Returns the central difference of the loss, sum(output * gradient), with respect to *input. The
// loss is locally linear in *input.
static double compute_finite_difference(const ws_oracle *oracle, ws_query forward, int output,
                                        const float *gradient, int64_t count, float *input) {
    float original = *input, perturbed[2] = {original - 0x1p-20F, original + 0x1p-20F};
    double losses[2] = {0, 0};
    for (int side = 0; side < 2; side++) {
        *input = perturbed[side];
        if (forward.scratch) {
            ws_net net = ws_net_of(forward.inputs.params);
            memset(forward.scratch, 0, ws_convnet_oracle_bytes(&net));
        }
        const ws_truth *expected = query_oracle(oracle, forward, output, count);
        for (int64_t i = 0; i < count; i++)
            losses[side] += expected[i].value * gradient[i];
    }
    *input = original;
    return (losses[1] - losses[0]) / ((double)perturbed[1] - perturbed[0]);
}

// ---- One layer ----

// x, w and dy, and a query for each pass.
typedef struct {
    float *tensors[3];
    int64_t counts[3];
    ws_query queries[3];
} layer_data;

static layer_data create_layer(ws_layer layer, ws_layout layout) {
    static const int operands[3][2] = {{0, 1}, {2, 1}, {0, 2}};
    layer_data data;
    for (int i = 0; i < 3; i++) {
        data.counts[i] = ws_elements(ws_tensor_extents(layer, WS_FORWARD, i));
        data.tensors[i] = create_random_values((uint64_t)i, data.counts[i], 1);
    }
    for (int pass = 0; pass < 3; pass++)
        data.queries[pass] = (ws_query){
            .inputs = {{pass, layer.batch, layer.channels, layer.filters, layer.size, layer.kernel,
                        layer.stride, layer.pad, layer.width, layer.kernel_width, layer.pad_width,
                        layer.dilation, layer.groups},
                       (int)layout,
                       {data.tensors[operands[pass][0]], data.tensors[operands[pass][1]]}}};
    return data;
}

static void free_layer(layer_data *data) {
    for (int i = 0; i < 3; i++)
        free(data->tensors[i]);
}

static int64_t draw_positive_integer(int max_value, uint64_t *draw_count) {
    return 1 + (int64_t)(ws_random(2027, (*draw_count)++) % (uint64_t)max_value);
}

static void layer_gradients_match_finite_differences([[maybe_unused]] void **state) {
    uint64_t draw_count = 0;
    for (int trial = 0; trial < 90; trial++) {
        ws_layer layer = ws_draw_small_layer(&draw_count);
        layer_data data = create_layer(layer, (ws_layout)(trial % 3));
        for (int probe = 0; probe < 8; probe++) {
            int tensor = probe % 2; // x or w
            ws_query backward = data.queries[WS_BACKWARD_DATA + tensor];
            backward.first = draw_positive_integer((int)data.counts[tensor], &draw_count) - 1;
            double expected = compute_finite_difference(
                &ws_conv_oracle, data.queries[WS_FORWARD], CONV_RESULT, data.tensors[2],
                data.counts[2], &data.tensors[tensor][backward.first]);
            assert_near(query_oracle(&ws_conv_oracle, backward, CONV_RESULT, 1)->value, expected,
                        1e-6);
        }
        free_layer(&data);
    }
}

// The checksums of y, dx and dw are from torch.nn.functional.conv2d in FP64. The seeded layers have
// strides and dilations with and without common factors.
static void layers_match_pytorch([[maybe_unused]] void **state) {
    static const struct {
        ws_layer layer;
        double checksums[3];
    } rows[] = {
        {{2, 3, 5, 23, 11, 4, .pad = 2}, {-43.2392343145454, -47.0946831116099, -68.2613326975364}},
        {{3, 5, 70, 9, 3, 1, .pad = 1}, {39.0642348962305, -220.513409527993, 408.172350857665}},
        {{1, 7, 2, 10, 1, 3, .pad = 0}, {2.65814547036491, 1.50042399523866, -1.06918838379226}},
        {{2, 2, 3, 5, 2, 2, .pad = 3}, {2.20715357952342, 4.61812316583699, 1.55982722516706}},
        {{1, 10, 10, 3, 3, 1, 4, 5, 2, 2, 1, 5},
         {8.7887171493174, 10.0213964821468, -10.5354671303846}},
        {{1, 15, 10, 13, 5, 2, 2, 7, 7, 3, 1, 5},
         {-34.8467518311158, -28.9390523047597, -3.92803810562399}},
        {{3, 2, 2, 6, 5, 1, 1, 16, 5, 2, 1, 2},
         {-11.9326059229689, 8.02522982241625, -15.0848761952752}},
        {{1, 2, 2, 11, 1, 3, 3, 17, 5, 4, 1, 1},
         {-2.10192922755891, -1.5664503567758, 2.73943434982388}},
        {{3, 10, 5, 12, 4, 1, 4, 5, 3, 0, 2, 5},
         {13.0481234447712, 5.71597636190054, -6.20074267516303}},
        {{1, 10, 20, 9, 1, 1, 3, 22, 7, 1, 3, 5},
         {-6.51011171660676, 15.411717268281, 6.24581242242136}},
        {{3, 4, 2, 14, 3, 2, 2, 14, 1, 1, 2, 2},
         {-4.23760963514348, 0.33076948261035, 7.11757378200383}},
        {{2, 4, 8, 8, 3, 2, 2, 16, 3, 1, 3, 2},
         {2.6859533723258, -7.34821787343062, 25.3240163402894}},
        {{2, 6, 3, 12, 1, 3, 2, 17, 7, 0, 2, 3},
         {4.93486908562464, -6.74389548593349, 6.32819648661003}},
        {{3, 5, 20, 14, 2, 4, 2, 12, 3, 0, 2, 5},
         {3.86066904083149, -8.88966494669908, 2.52989358109003}},
        {{1, 1, 2, 16, 4, 2, 4, 25, 6, 3, 4, 1},
         {0.188713530204346, 4.29844775975691, 5.13077011996091}},
        {{2, 2, 2, 13, 1, 4, 4, 42, 7, 2, 6, 2},
         {3.94954349391278, -0.370630161470995, -0.354888779035381}},
        {{3, 1, 2, 7, 1, 6, 2, 28, 6, 2, 4, 1},
         {2.10023710227413, -1.53907930702255, -0.226610748656857}},
        {{3, 1, 4, 6, 2, 3, 4, 16, 2, 2, 3, 1},
         {0.340186511210475, -6.292545718665, 5.98297510783091}},
        {{2, 140, 134, 6, 3, 1, 1, 15, 1, 0, 1, 2},
         {-83.6659743290805, 102.687101888244, -210.479955456542}},
    };
    for (size_t i = 0; i < WS_ARRAY_LENGTH(rows); i++) {
        layer_data data = create_layer(rows[i].layer, WS_NCHW);
        for (int pass = 0; pass < 3; pass++)
            assert_near(compute_checksum(&ws_conv_oracle, data.queries[pass], CONV_RESULT,
                                         data.counts[(pass + 2) % 3]),
                        rows[i].checksums[pass], 1e-10);
        free_layer(&data);
    }
}

// ---- The toy network ----

typedef struct {
    ws_net net;
    float *inputs[CONVNET_COMMON_BUFFERS + 1]; // the last is the scores' gradient
    int64_t counts[CONVNET_COMMON_BUFFERS + 1];
    void *scratch;
    uint8_t *decisions; // from the oracle's forward pass
    const char *error_message;
    ws_query forward;
} net_data;

// Runs a pass, and returns the query for its outputs.
static ws_query run_oracle_pass(net_data *data, int pass, ws_accuracy accuracy) {
    ws_query query = data->forward;
    query.inputs.params[CONVNET_PASS] = pass;
    query.accuracy = accuracy;
    ws_net_buffers indices = ws_net_buffers_of(query.inputs.params);
    if (indices.decisions)
        query.inputs.buffers[indices.decisions] = data->decisions;
    memset(data->scratch, 0, ws_convnet_oracle_bytes(&data->net));
    data->error_message = nullptr;
    query_oracle(&ws_convnet_oracle, query,
                 indices.scores ? indices.scores : indices.first_gradient, 1);
    query.fresh = false;
    return query;
}

static void create_net(net_data *data, ws_layout layout) {
    constexpr int TOY = 2;
    constexpr int BATCH = 3;
    *data =
        (net_data){.forward = {.inputs = {.params = {TOY, WS_FORWARD, BATCH}, .form = (int)layout},
                               .fresh = true,
                               .objection = &data->error_message}};
    data->net = ws_net_of(data->forward.inputs.params);
    double max_abs[CONVNET_COMMON_BUFFERS + 1] = {[CONVNET_IMAGES] = 1,
                                                  [CONVNET_COMMON_BUFFERS] = 1};
    data->counts[CONVNET_IMAGES] =
        ws_elements(ws_tensor_extents(data->net.layers[0].shape, WS_FORWARD, CONV_FIRST));
    data->counts[CONVNET_COMMON_BUFFERS] = ws_elements(data->net.layers[CONVNET_LAST].outputs);
    for (int i = 0; i < CONVNET_LAYERS; i++) {
        ws_layer shape = data->net.layers[i].shape;
        int64_t fan_in = shape.channels * shape.kernel * shape.kernel;
        data->counts[CONVNET_WEIGHTS + i] = shape.filters * fan_in;
        data->counts[CONVNET_BIASES + i] = shape.filters;
        max_abs[CONVNET_WEIGHTS + i] = sqrt(6 / (double)fan_in);
        max_abs[CONVNET_BIASES + i] = 0.1;
    }
    for (int i = 0; i <= CONVNET_COMMON_BUFFERS; i++)
        data->forward.inputs.buffers[i] = data->inputs[i] =
            create_random_values((uint64_t)i, data->counts[i], max_abs[i]);
    data->forward.scratch = data->scratch =
        ws_allocate_array(ws_convnet_oracle_bytes(&data->net), 1);
    run_oracle_pass(data, WS_FORWARD, WS_FP32);
    size_t bytes = ws_net_state_in(nullptr, &data->net, sizeof(double)).decision_bytes;
    data->decisions = memcpy(ws_allocate_array(bytes, 1), data->scratch, bytes);
}

static void free_net(net_data *data) {
    for (int i = 0; i <= CONVNET_COMMON_BUFFERS; i++)
        free(data->inputs[i]);
    free(data->scratch);
    free(data->decisions);
}

// Returns the buffer index of the gradient of the weight or bias buffer `input`.
static int get_gradient_index(const ws_query *query, int input) {
    ws_net_buffers indices = ws_net_buffers_of(query->inputs.params);
    return input < CONVNET_BIASES ? indices.weight_gradients + input - CONVNET_WEIGHTS
                                  : indices.bias_gradients + input - CONVNET_BIASES;
}

static void network_gradients_match_finite_differences([[maybe_unused]] void **state) {
    for (int layout = WS_NCHW; layout <= WS_NHWC; layout++) {
        net_data data;
        create_net(&data, (ws_layout)layout);
        ws_query total = run_oracle_pass(&data, CONVNET_TOTAL, WS_FP32);
        // Many gradients are zero, so the test uses each tensor's element of maximum magnitude.
        int64_t argmax[CONVNET_COMMON_BUFFERS] = {};
        double gradients[CONVNET_COMMON_BUFFERS];
        for (int i = CONVNET_WEIGHTS; i < CONVNET_COMMON_BUFFERS; i++) {
            const ws_truth *expected = query_oracle(&ws_convnet_oracle, total,
                                                    get_gradient_index(&total, i), data.counts[i]);
            for (int64_t index = 0; index < data.counts[i]; index++)
                argmax[i] = fabs(expected[index].value) > fabs(expected[argmax[i]].value)
                                ? index
                                : argmax[i];
            gradients[i] = expected[argmax[i]].value;
            assert_true(fabs(gradients[i]) > 0.1);
        }
        int scores = ws_net_buffers_of(data.forward.inputs.params).scores;
        for (int i = CONVNET_WEIGHTS; i < CONVNET_COMMON_BUFFERS; i++)
            assert_near(gradients[i],
                        compute_finite_difference(&ws_convnet_oracle, data.forward, scores,
                                                  data.inputs[CONVNET_COMMON_BUFFERS],
                                                  data.counts[CONVNET_COMMON_BUFFERS],
                                                  &data.inputs[i][argmax[i]]),
                        1e-5);
        free_net(&data);
    }
}

// The checksums are from PyTorch's conv2d, relu, max_pool2d and linear in FP64, with autograd.
static void the_toy_network_matches_pytorch([[maybe_unused]] void **state) {
    static const double scores_checksum = -3.43368523596202,
                        first_gradient_checksum = 0.294575823611079;
    static const double weight_and_bias_checksums[] = {
        -282.210116394927, -16.4664835023805, -49.8334259541324, 30.6836343474935,
        -116.343456157134, 20.9680866828688,  -38.8842777138115, -71.7875408620825,
        0.45114077546232,  3.95730615782849,  3.78862925227782,  -4.87969071877008,
        8.78303643426484,  -1.34340454982857, -1.70060782232359, -0.548707773961479};
    net_data data;
    create_net(&data, WS_NCHW);
    ws_query query = run_oracle_pass(&data, CONVNET_TOTAL, WS_FP32);
    assert_near(compute_checksum(&ws_convnet_oracle, query,
                                 ws_net_buffers_of(query.inputs.params).scores,
                                 data.counts[CONVNET_COMMON_BUFFERS]),
                scores_checksum, 1e-10);
    for (int i = CONVNET_WEIGHTS; i < CONVNET_COMMON_BUFFERS; i++)
        assert_near(compute_checksum(&ws_convnet_oracle, query, get_gradient_index(&query, i),
                                     data.counts[i]),
                    weight_and_bias_checksums[i - CONVNET_WEIGHTS], 1e-10);
    query = run_oracle_pass(&data, WS_BACKWARD_DATA, WS_FP32);
    assert_near(compute_checksum(&ws_convnet_oracle, query,
                                 ws_net_buffers_of(query.inputs.params).first_gradient,
                                 ws_elements(data.net.layers[0].sums)),
                first_gradient_checksum, 1e-10);
    free_net(&data);
}

// The last hidden layer has no pooling, and no ReLU follows it in a later layer. So changing its
// bias moves one pre-activation to `margin` without affecting any other mask entry.
static void a_relu_mask_may_differ_only_within_the_tie_tolerance([[maybe_unused]] void **state) {
    static const struct {
        double margin;
        ws_accuracy accuracy;
        bool is_accepted;
    } rows[] = {{5e-5, WS_FP32, true},
                {2e-4, WS_FP32, false},
                {0.02, WS_TF32, true},
                {0.07, WS_TF32, false}};
    constexpr int LAYER = CONVNET_LAST - 1;
    for (size_t i = 0; i < WS_ARRAY_LENGTH(rows); i++) {
        net_data data;
        create_net(&data, WS_NCHW);
        ws_net_state net_state = ws_net_state_in(data.scratch, &data.net, sizeof(double));
        const double *outputs = net_state.layers[LAYER].outputs;
        int unit = 0;
        while (outputs[unit] == 0)
            unit++;
        data.inputs[CONVNET_BIASES + LAYER][unit] -= (float)(outputs[unit] - rows[i].margin);
        run_oracle_pass(&data, WS_FORWARD, WS_FP32);
        net_state.layers[LAYER].decisions[unit] = CONVNET_ZERO_WON;
        memcpy(data.decisions, data.scratch, net_state.decision_bytes);
        run_oracle_pass(&data, CONVNET_TOTAL, rows[i].accuracy);
        assert_int_equal(!data.error_message, rows[i].is_accepted);
        assert_int_equal(((const double *)net_state.layers[LAYER].sum_gradient)[unit] == 0,
                         rows[i].is_accepted);
        free_net(&data);
    }
}

static void an_argmax_outside_its_window_is_rejected([[maybe_unused]] void **state) {
    net_data data;
    create_net(&data, WS_NCHW);
    data.decisions[0] = 9;
    run_oracle_pass(&data, CONVNET_TOTAL, WS_TF32);
    assert_non_null(data.error_message);
    free_net(&data);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(layer_gradients_match_finite_differences),
        cmocka_unit_test(layers_match_pytorch),
        cmocka_unit_test(network_gradients_match_finite_differences),
        cmocka_unit_test(the_toy_network_matches_pytorch),
        cmocka_unit_test(a_relu_mask_may_differ_only_within_the_tie_tolerance),
        cmocka_unit_test(an_argmax_outside_its_window_is_rejected),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
