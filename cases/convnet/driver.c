#include "cases/convnet/driver.h"

#include <stdio.h>
#include <string.h>

constexpr int MAX_WORD_LENGTH = 15;
constexpr int MIN_CHUNKED_LAYERS = 2;
constexpr int MAX_CHUNKS = 4; // more would leave too few images per chunk to fill a GPU

static const ws_conv_algorithm *get_layer_algorithm(const ws_net_driver *driver, int layer) {
    return layer < CONVNET_FIRST_DENSE ? driver->config->convolution
                                       : driver->config->fully_connected;
}

// The kernel variant of a network (call->path) has one word per pass of each convolution layer,
// with semicolons between layers: "a b; c d e; ...". A word is the start of that pass's variant.
// Copies the next word to `word`, and advances `*cursor`.
static void read_variant_word(const char **cursor, char *word) {
    *cursor += strspn(*cursor, "; ");
    size_t length = strcspn(*cursor, "; ");
    snprintf(word, WS_MAX_TEXT, "%.*s", (int)length, *cursor);
    *cursor += length;
}

static void append_variant_word(char *variant, const ws_conv_plan *plan) {
    size_t used_length = strlen(variant), length = strcspn(plan->variant, ",:; ");
    const char *separator = !used_length ? "" : plan->pass == WS_FORWARD ? "; " : " ";
    if (length)
        snprintf(variant + used_length, WS_MAX_TEXT - used_length, "%s%.*s", separator,
                 length < MAX_WORD_LENGTH ? (int)length : MAX_WORD_LENGTH, plan->variant);
}

// Whether chunks of `image_count` images start at multiples of 256 bytes, as algorithms require.
static bool are_chunks_aligned(const ws_net *net, int layer_count, int64_t image_count) {
    const ws_layer first = net->layers[0].shape;
    int64_t size_bits = ws_elements(ws_tensor_extents(first, WS_FORWARD, CONV_FIRST)) / first.batch;
    for (int i = 0; i < layer_count; i++)
        size_bits |= ws_elements(net->layers[i].sums) / first.batch |
                     ws_elements(net->layers[i].outputs) / first.batch;
    size_t chunk_bytes = (size_t)(size_bits * image_count) * sizeof(float);
    return ws_aligned_size(chunk_bytes) == chunk_bytes;
}

// In layout CHWN the images of a chunk are not contiguous.
static void select_chunks(const ws_call *call, ws_net_driver *driver) {
    driver->chunk_count = 1;
    if (call->scope != WS_ROUNDTRIP || call->params[CONVNET_RESIDENCY] != CONVNET_RESIDENT ||
        !ws_net_is_pass_timed(call, WS_FORWARD) || driver->config->convolution->layout == WS_CHWN)
        return;
    int layer_count =
        driver->config->chunks_all_convolutions ? CONVNET_FIRST_DENSE : MIN_CHUNKED_LAYERS;
    int64_t batch = call->params[CONVNET_BATCH];
    for (int count = MAX_CHUNKS; count > 1; count--)
        if (batch % count == 0 && are_chunks_aligned(&driver->net, layer_count, batch / count)) {
            driver->chunk_count = count;
            driver->chunked_layer_count = layer_count;
            return;
        }
}

// A backward pass also plans the earlier passes, which ws_net_prepare runs.
static bool plan_layers(ws_call *call, ws_net_driver *driver,
                        size_t workspace_bytes[CONVNET_PASSES]) {
    char variant[WS_MAX_TEXT] = "";
    const char *saved_variant = call->path;
    for (int i = 0; i < CONVNET_LAYERS; i++)
        for (int pass = 0; pass < CONVNET_PASSES && pass <= call->params[CONVNET_PASS]; pass++) {
            if (i == 0 && pass == WS_BACKWARD_DATA)
                continue;
            ws_conv_plan *plan = &driver->plans[i][pass];
            *plan = (ws_conv_plan){driver->net.layers[i].shape, (ws_pass)pass,
                                   .layout = driver->config->convolution->layout,
                                   .arithmetic = {WS_OP_CLASS_UNKNOWN, 0}};
            int chunk_count =
                pass == WS_FORWARD && i < driver->chunked_layer_count ? driver->chunk_count : 1;
            plan->layer.batch /= chunk_count;
            read_variant_word(&saved_variant, plan->variant);
            if (!get_layer_algorithm(driver, i)->create_plan(ws_make_kernel_context(call), plan))
                return false;
            plan->arithmetic.flops *= chunk_count;
            if (i < CONVNET_FIRST_DENSE)
                append_variant_word(variant, plan);
            if (plan->workspace_bytes > workspace_bytes[pass])
                workspace_bytes[pass] = plan->workspace_bytes;
        }
    memcpy(call->path, variant, sizeof variant);
    return true;
}

// The arithmetic units can run concurrently, so the sum of their times is not a lower bound. Each
// unit's flops alone give a bound, and the unit with the most flops is reported.
static void report_timed_arithmetic(ws_call *call, const ws_net_driver *driver) {
    double unit_flops[WS_OP_CLASS_UNKNOWN] = {};
    for (int layer = 0; layer < CONVNET_LAYERS; layer++)
        for (int pass = 0; pass < CONVNET_PASSES; pass++) {
            if (!ws_net_is_pass_timed(call, pass))
                continue;
            ws_arithmetic arithmetic = driver->plans[layer][pass].arithmetic;
            if (arithmetic.op_class == WS_OP_CLASS_UNKNOWN) {
                ws_report_arithmetic(call, arithmetic);
                return;
            }
            unit_flops[arithmetic.op_class] += arithmetic.flops;
        }
    ws_op_class unit = unit_flops[WS_OP_CLASS_TENSOR_OP] > unit_flops[WS_OP_CLASS_SIMT]
                           ? WS_OP_CLASS_TENSOR_OP
                           : WS_OP_CLASS_SIMT;
    ws_report_arithmetic(call, (ws_arithmetic){unit, unit_flops[unit]});
}

void ws_net_set_up(ws_call *call, const ws_network_config *config) {
    ws_net_driver *driver = call->state = ws_host_memory(call, sizeof *driver);
    if (!driver)
        return;
    driver->config = config;
    driver->net = ws_net_of(call->params);
    driver->buffer_indices = ws_net_buffers_of(call->params);
    select_chunks(call, driver);
    size_t pass_bytes[CONVNET_PASSES] = {}, offsets[CONVNET_PASSES] = {}, workspace_bytes = 0;
    if (!plan_layers(call, driver, pass_bytes))
        return;
    report_timed_arithmetic(call, driver);
    for (int pass = 0; pass < CONVNET_PASSES; pass++) {
        if (pass == WS_BACKWARD_FILTER && config->bias_relu_pool->schedule &&
            call->params[CONVNET_PASS] == CONVNET_TOTAL)
            offsets[pass] = ws_aligned_size(pass_bytes[WS_BACKWARD_DATA]);
        workspace_bytes = offsets[pass] + pass_bytes[pass] > workspace_bytes
                              ? offsets[pass] + pass_bytes[pass]
                              : workspace_bytes;
    }
    size_t state_bytes = ws_net_state_in(nullptr, &driver->net, sizeof(float)).bytes;
    char *memory = ws_conv_allocate_workspace(call, state_bytes + workspace_bytes);
    if (!memory)
        return;
    driver->state = ws_net_state_in(memory, &driver->net, sizeof(float));
    for (int pass = 0; pass < CONVNET_PASSES; pass++)
        driver->workspaces[pass] = memory + state_bytes + offsets[pass];
    if (config->bias_relu_pool->schedule)
        config->bias_relu_pool->schedule->create_streams(call);
}

void ws_net_tear_down(ws_call *call) {
    ws_net_driver *driver = call->state;
    if (driver && driver->streams)
        driver->config->bias_relu_pool->schedule->destroy_streams(call);
    for (int i = 0; driver && i < CONVNET_LAYERS; i++)
        for (int pass = 0; pass < CONVNET_PASSES; pass++)
            if (driver->plans[i][pass].layer.batch && get_layer_algorithm(driver, i)->destroy_plan)
                get_layer_algorithm(driver, i)->destroy_plan(&driver->plans[i][pass]);
}

// In the first and last layers, the problem's buffers replace the intermediate tensors.
static ws_bias_relu_pool_args get_bias_relu_pool_args(const ws_call *call, int layer) {
    const ws_net_driver *driver = call->state;
    ws_bias_relu_pool_args args = {driver->net.layers[layer], driver->config->convolution->layout,
                                   driver->state.layers[layer],
                                   call->buffers[CONVNET_BIASES + layer], nullptr};
    if (layer == CONVNET_LAST && driver->buffer_indices.scores)
        args.state.sums = args.state.outputs = call->buffers[driver->buffer_indices.scores];
    if (layer == CONVNET_LAST && driver->buffer_indices.score_gradient)
        args.state.sum_gradient = args.state.output_gradient =
            call->buffers[driver->buffer_indices.score_gradient];
    if (layer == 0 && driver->buffer_indices.first_gradient)
        args.state.sum_gradient = call->buffers[driver->buffer_indices.first_gradient];
    if (driver->buffer_indices.bias_gradients)
        args.bias_gradient = call->buffers[driver->buffer_indices.bias_gradients + layer];
    return args;
}

// Restricts the tensors of the forward pass to one of `chunk_count` chunks of the batch.
static void select_chunk(ws_bias_relu_pool_args *args, int chunk, int chunk_count) {
    ws_net_layer *layer = &args->layer;
    layer->sums.count = layer->outputs.count = layer->shape.batch /= chunk_count;
    args->state.sums = (float *)args->state.sums + chunk * ws_elements(layer->sums);
    args->state.outputs = (float *)args->state.outputs + chunk * ws_elements(layer->outputs);
    args->state.decisions += chunk * ws_elements(layer->outputs);
}

// `chunk` is 0 unless the pass's plan is for a chunk of the batch.
static void enqueue_plan(ws_call *call, int layer, ws_pass pass, int chunk) {
    const ws_net_driver *driver = call->state;
    ws_bias_relu_pool_args args = get_bias_relu_pool_args(call, layer),
                           previous_args = layer ? get_bias_relu_pool_args(call, layer - 1) : args;
    const float *x = layer ? previous_args.state.outputs : call->buffers[CONVNET_IMAGES];
    if (pass == WS_FORWARD && layer < driver->chunked_layer_count) {
        select_chunk(&args, chunk, driver->chunk_count);
        x += chunk * ws_elements(ws_tensor_extents(args.layer.shape, WS_FORWARD, CONV_FIRST));
    }
    const float *w = call->buffers[CONVNET_WEIGHTS + layer], *dy = args.state.sum_gradient;
    float *dw = call->buffers[driver->buffer_indices.weight_gradients + layer];
    void *workspace = driver->workspaces[pass];
    ws_conv_tensors tensors[CONVNET_PASSES] = {
        {x, w, args.state.sums, .workspace = workspace},
        {dy, w, previous_args.state.output_gradient, .workspace = workspace},
        {x, dy, dw, .workspace = workspace}};
    // An algorithm may fuse the ReLU into its epilogue. That saves nothing if pooling follows.
    const ws_conv_plan *plan = &driver->plans[layer][pass];
    const ws_bias_relu_pool_args *epilogue_args = pass == WS_FORWARD ? &args : &previous_args;
    if (plan->fuses_relu && pass != WS_BACKWARD_FILTER && epilogue_args->layer.window == 1) {
        tensors[pass].bias = epilogue_args->bias;
        tensors[pass].relu_mask = epilogue_args->state.decisions;
    }
    get_layer_algorithm(driver, layer)->enqueue(ws_make_kernel_context(call), plan, tensors[pass]);
    if (pass == WS_FORWARD && !tensors[pass].relu_mask)
        driver->config->bias_relu_pool->enqueue_forward(epilogue_args, call->stream);
    if (pass == WS_BACKWARD_DATA && !tensors[pass].relu_mask)
        driver->config->bias_relu_pool->enqueue_backward(epilogue_args, call->stream);
}

void ws_net_enqueue_layer(ws_call *call, int layer, ws_pass pass) {
    enqueue_plan(call, layer, pass, 0);
}

void ws_net_enqueue_chunk(ws_call *call, int layer, int chunk) {
    enqueue_plan(call, layer, WS_FORWARD, chunk);
}

void ws_net_enqueue_bias_gradients(ws_call *call) {
    const ws_net_driver *driver = call->state;
    ws_bias_relu_pool_args layer_args[CONVNET_LAYERS];
    for (int i = 0; i < CONVNET_LAYERS; i++)
        layer_args[i] = get_bias_relu_pool_args(call, i);
    driver->config->bias_relu_pool->enqueue_bias_gradients(layer_args, call->stream);
}

static void run_pass(ws_call *call, ws_pass pass) {
    if (pass == WS_BACKWARD_DATA)
        for (int i = CONVNET_LAST; i > 0; i--)
            ws_net_enqueue_layer(call, i, pass);
    else
        for (int i = 0; i < CONVNET_LAYERS; i++)
            ws_net_enqueue_layer(call, i, pass);
    if (pass == WS_BACKWARD_FILTER)
        ws_net_enqueue_bias_gradients(call);
}

void ws_net_prepare(ws_call *call) {
    for (int pass = 0; pass < CONVNET_PASSES && !ws_net_is_pass_timed(call, pass); pass++)
        run_pass(call, (ws_pass)pass);
}

void ws_net_run(ws_call *call) {
    const ws_net_schedule *schedule =
        ((const ws_net_driver *)call->state)->config->bias_relu_pool->schedule;
    if (schedule) {
        schedule->enqueue_passes(call);
        return;
    }
    for (int pass = 0; pass < CONVNET_PASSES; pass++)
        if (ws_net_is_pass_timed(call, pass))
            run_pass(call, (ws_pass)pass);
}

void ws_net_explain(ws_call *call) {
    const ws_net_driver *driver = call->state;
    if (driver->buffer_indices.decisions)
        driver->config->bias_relu_pool->enqueue_copy(
            call->buffers[driver->buffer_indices.decisions], driver->state.layers[0].decisions,
            driver->state.decision_bytes, call->stream);
}
