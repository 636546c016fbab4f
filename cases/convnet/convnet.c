// The architectures of the networks, and the layout of their buffers and intermediate tensors.
#include "cases/convnet/convnet.h"

typedef struct {
    int filters, kernel, stride, pad, window;
} layer_config;

typedef struct {
    int image_size; // the height and width of the 3-channel images
    layer_config convolutions[CONVNET_FIRST_DENSE];
    int widths[CONVNET_LAYERS - CONVNET_FIRST_DENSE]; // of the fully connected layers
} net_architecture;

const char *const ws_net_names[] = {"alexnet", "overfeat", "toy", nullptr};

static const net_architecture architectures[] = {
    {224,
     {{64, 11, 4, 2, 3},
      {192, 5, 1, 2, 3},
      {384, 3, 1, 1, 1},
      {256, 3, 1, 1, 1},
      {256, 3, 1, 1, 3}},
     {4096, 4096, 1000}},
    {231,
     {{96, 11, 4, 0, 2},
      {256, 5, 1, 0, 2},
      {512, 3, 1, 1, 1},
      {1024, 3, 1, 1, 1},
      {1024, 3, 1, 1, 2}},
     {3072, 4096, 1000}},
    // toy has odd dimensions, and its first two pooling layers drop a row and a column.
    {99,
     {{7, 11, 4, 2, 3}, {12, 5, 1, 2, 2}, {9, 3, 1, 1, 1}, {16, 3, 1, 1, 1}, {10, 3, 1, 1, 3}},
     {33, 50, 41}},
};

ws_net ws_net_of(const int64_t *params) {
    const net_architecture *architecture = &architectures[params[CONVNET_NET]];
    ws_net net;
    ws_extents activations = {params[CONVNET_BATCH], 3, .size = architecture->image_size};
    for (int i = 0; i < CONVNET_LAYERS; i++) {
        layer_config config = i < CONVNET_FIRST_DENSE
                                  ? architecture->convolutions[i]
                                  : (layer_config){architecture->widths[i - CONVNET_FIRST_DENSE],
                                                   (int)activations.size, 1, 0, 1};
        ws_layer shape = {activations.count, activations.channels, config.filters,
                          activations.size,  config.kernel,        config.stride,
                          .pad = config.pad};
        ws_extents sums = activations = ws_tensor_extents(shape, WS_FORWARD, CONV_RESULT);
        if (config.window > 1)
            activations.size = (sums.size - config.window) / CONVNET_POOL_STRIDE + 1;
        net.layers[i] = (ws_net_layer){shape, config.window, sums, activations};
    }
    return net;
}

ws_net_buffers ws_net_buffers_of(const int64_t *params) {
    int64_t pass = params[CONVNET_PASS];
    ws_net_buffers indices = {};
    int next_index = CONVNET_COMMON_BUFFERS;
    if (pass != WS_FORWARD)
        indices.score_gradient = next_index++;
    if (pass == WS_FORWARD || pass == CONVNET_TOTAL)
        indices.scores = next_index++;
    if (pass == WS_BACKWARD_DATA)
        indices.first_gradient = next_index++;
    if (pass == WS_BACKWARD_FILTER || pass == CONVNET_TOTAL) {
        indices.bias_gradients = next_index;
        indices.weight_gradients = next_index + CONVNET_LAYERS;
        next_index += 2 * CONVNET_LAYERS;
    }
    if (pass != WS_FORWARD)
        indices.decisions = next_index;
    return indices;
}

static void *allocate_tensor(char *memory, size_t *used_bytes, ws_extents extents,
                             size_t element_bytes) {
    size_t offset = *used_bytes;
    *used_bytes += ws_aligned_size((size_t)ws_elements(extents) * element_bytes);
    return memory ? memory + offset : nullptr;
}

ws_net_state ws_net_state_in(void *memory, const ws_net *net, size_t element_bytes) {
    ws_net_state state = {};
    for (int i = 0; i < CONVNET_LAST; i++)
        state.layers[i].decisions =
            allocate_tensor(memory, &state.bytes, net->layers[i].outputs, 1);
    state.decision_bytes = state.bytes;
    for (int i = 0; i < CONVNET_LAYERS; i++) {
        const ws_net_layer *layer = &net->layers[i];
        ws_layer_state *layer_state = &state.layers[i];
        layer_state->sums = layer_state->outputs =
            allocate_tensor(memory, &state.bytes, layer->outputs, element_bytes);
        layer_state->sum_gradient = layer_state->output_gradient =
            allocate_tensor(memory, &state.bytes, layer->outputs, element_bytes);
        if (layer->window > 1)
            layer_state->sums = layer_state->sum_gradient =
                allocate_tensor(memory, &state.bytes, layer->sums, element_bytes);
    }
    return state;
}
