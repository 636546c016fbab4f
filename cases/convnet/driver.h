// Runs a network, with any convolution algorithm, as an implementation of the case `convnet`.
#ifndef CASES_CONVNET_DRIVER_H
#define CASES_CONVNET_DRIVER_H

#include "cases/conv/driver.h"
#include "cases/convnet/convnet.h"

// The arguments of one layer's bias, ReLU and pooling, on FP32 tensors. In the last layer, which
// has only a bias, state.decisions is nullptr.
typedef struct {
    ws_net_layer layer;
    ws_layout layout;
    ws_layer_state state;
    const float *bias;
    float *bias_gradient;
} ws_bias_relu_pool_args;

// Replaces the driver's sequential loop over the timed passes. It may overlap the two backward
// passes, and it performs the transfers of scope WS_ROUNDTRIP.
typedef struct {
    void (*create_streams)(ws_call *call);
    void (*enqueue_passes)(ws_call *call);
    void (*destroy_streams)(ws_call *call);
} ws_net_schedule;

// Each function enqueues its work on `stream`.
typedef struct {
    // Computes `outputs` and `decisions` from `sums`.
    void (*enqueue_forward)(const ws_bias_relu_pool_args *args, ws_stream stream);
    // Computes `sum_gradient` from `output_gradient`.
    void (*enqueue_backward)(const ws_bias_relu_pool_args *args, ws_stream stream);
    // Computes `bias_gradient` for each of the CONVNET_LAYERS elements of `layer_args`.
    void (*enqueue_bias_gradients)(const ws_bias_relu_pool_args *layer_args, ws_stream stream);
    void (*enqueue_copy)(void *destination, const void *source, size_t bytes, ws_stream stream);
    const ws_net_schedule *schedule; // nullptr on the host
} ws_bias_relu_pool_ops;

WS_EXTERN const ws_bias_relu_pool_ops ws_gpu_bias_relu_pool;

typedef struct {
    const ws_conv_algorithm *convolution;     // its layout is that of the whole network
    const ws_conv_algorithm *fully_connected; // must support that layout
    const ws_bias_relu_pool_ops *bias_relu_pool;
    // If only the images are uploaded, the first layers run on one chunk of them while the next is
    // uploaded. Layers are less efficient on a chunk, so only enough to cover the upload do: two,
    // or all convolutions if this is set.
    bool chunks_all_convolutions;
} ws_network_config;

// Stored in call->state.
typedef struct {
    const ws_network_config *config;
    ws_net net;
    ws_net_buffers buffer_indices;
    ws_net_state state;
    ws_conv_plan plans[CONVNET_LAYERS][CONVNET_PASSES]; // layer.batch is 0 in an unused plan
    void *workspaces[CONVNET_PASSES];
    struct ws_net_streams *streams; // owned by the schedule
    // The forward plans of the first chunked_layer_count layers are for one chunk of the batch.
    int chunk_count, chunked_layer_count;
} ws_net_driver;

static inline bool ws_net_is_pass_timed(const ws_call *call, int pass) {
    return call->params[CONVNET_PASS] == pass || call->params[CONVNET_PASS] == CONVNET_TOTAL;
}

// Enqueues one pass of one layer. The forward pass ends with the bias, ReLU and pooling of `layer`,
// and backward-data with the ReLU and pooling gradient of `layer - 1`.
WS_EXTERN void ws_net_enqueue_layer(ws_call *call, int layer, ws_pass pass);
// Enqueues the forward pass of one chunk of the batch, for layer < chunked_layer_count.
WS_EXTERN void ws_net_enqueue_chunk(ws_call *call, int layer, int chunk);
WS_EXTERN void ws_net_enqueue_bias_gradients(ws_call *call);

WS_EXTERN void ws_net_set_up(ws_call *call, const ws_network_config *config);
WS_EXTERN void ws_net_prepare(ws_call *call);
WS_EXTERN void ws_net_run(ws_call *call);
WS_EXTERN void ws_net_explain(ws_call *call);
WS_EXTERN void ws_net_tear_down(ws_call *call);

// Registers a ws_network_config as an implementation of `convnet`. The other arguments are as for
// WS_CONV_IMPLEMENTATION.
#define WS_NET_IMPLEMENTATION(config, ...)                                                         \
    static void set_up_net_##config(ws_call *call) {                                               \
        ws_net_set_up(call, &(config));                                                            \
    }                                                                                              \
    static const ws_implementation net_##config = {.case_name = "convnet",                         \
                                                   __VA_ARGS__,                                    \
                                                   .set_up = set_up_net_##config,                  \
                                                   .prepare = ws_net_prepare,                      \
                                                   .run = ws_net_run,                              \
                                                   .to_host_scopes = WS_ROUNDTRIP,                 \
                                                   .run_to_host = ws_net_run,                      \
                                                   .explain = ws_net_explain,                      \
                                                   .tear_down = ws_net_tear_down,                  \
                                                   .supports = "weights"};                         \
    WS_IMPLEMENTATION(net_##config)

#endif
