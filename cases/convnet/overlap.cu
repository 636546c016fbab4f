// A ws_net_schedule that overlaps work on three streams. Filter gradients run on a side stream,
// concurrently with the data gradients, which are the critical path. In scope WS_ROUNDTRIP, a copy
// stream uploads each layer's weights during the forward pass of earlier layers, and downloads its
// gradients during the rest of the backward pass. With resident weights, it uploads the images in
// chunks during the first layers.
#include "cases/convnet/bias_relu_pool.h"
#include "cases/kernels/common/side_stream.cuh"

struct ws_net_streams {
    ws_side_stream filter_gradients, copies;
};

static const ws_net_driver &get_driver(const ws_call *call) {
    return *(const ws_net_driver *)call->state;
}

static void create_streams(ws_call *call) {
    auto *streams = (ws_net_streams *)ws_host_memory(call, sizeof(ws_net_streams));
    if (!streams)
        return;
    ((ws_net_driver *)call->state)->streams = streams;
    streams->filter_gradients.create();
    streams->copies.create();
}

static void destroy_streams(ws_call *call) {
    get_driver(call).streams->filter_gradients.destroy();
    get_driver(call).streams->copies.destroy();
}

// upload_buffer and download_buffer do nothing outside scope WS_ROUNDTRIP, or for a resident
// buffer. upload_buffer copies one of `chunk_count` equal chunks.
static void upload_buffer(const ws_call *call, int buffer_index, int chunk = 0,
                          int chunk_count = 1) {
    const ws_side_stream &copies = get_driver(call).streams->copies;
    if (call->scope != WS_ROUNDTRIP || !call->host[buffer_index])
        return;
    int64_t count = call->problem->buffers[buffer_index].count / chunk_count;
    cudaMemcpyAsync((float *)call->buffers[buffer_index] + chunk * count,
                    (const float *)call->host[buffer_index] + chunk * count, count * sizeof(float),
                    cudaMemcpyHostToDevice, copies.stream);
    copies.join(call->stream);
}

static void download_buffer(const ws_call *call, int buffer_index) {
    const ws_side_stream &copies = get_driver(call).streams->copies;
    if (call->scope != WS_ROUNDTRIP || !buffer_index || !call->host[buffer_index])
        return;
    copies.fork(call->stream);
    cudaMemcpyAsync(call->host[buffer_index], call->buffers[buffer_index],
                    call->problem->buffers[buffer_index].count * sizeof(float),
                    cudaMemcpyDeviceToHost, copies.stream);
}

static void enqueue_forward_pass(ws_call *call) {
    const ws_net_driver &driver = get_driver(call);
    for (int chunk = 0; chunk < driver.chunk_count; chunk++) {
        upload_buffer(call, CONVNET_IMAGES, chunk, driver.chunk_count);
        for (int i = 0; i < driver.chunked_layer_count; i++)
            ws_net_enqueue_chunk(call, i, chunk);
    }
    if (driver.buffer_indices.score_gradient)
        upload_buffer(call, driver.buffer_indices.score_gradient);
    for (int i = driver.chunked_layer_count; i < CONVNET_LAYERS; i++) {
        upload_buffer(call, CONVNET_BIASES + i);
        upload_buffer(call, CONVNET_WEIGHTS + i);
        if (ws_net_is_pass_timed(call, WS_FORWARD))
            ws_net_enqueue_layer(call, i, WS_FORWARD);
    }
    download_buffer(call, driver.buffer_indices.scores);
}

// Algorithms enqueue on call->stream, so it is temporarily replaced by the side stream.
static void enqueue_filter_gradient(ws_call *call, int layer, bool use_side_stream) {
    const ws_net_driver &driver = get_driver(call);
    cudaStream_t main_stream = call->stream;
    if (use_side_stream) {
        driver.streams->filter_gradients.fork(main_stream);
        call->stream = driver.streams->filter_gradients.stream;
    }
    ws_net_enqueue_layer(call, layer, WS_BACKWARD_FILTER);
    download_buffer(call, driver.buffer_indices.weight_gradients + layer);
    call->stream = main_stream;
}

static void enqueue_backward_passes(ws_call *call) {
    const ws_net_driver &driver = get_driver(call);
    bool has_data_pass = ws_net_is_pass_timed(call, WS_BACKWARD_DATA),
         has_filter_pass = ws_net_is_pass_timed(call, WS_BACKWARD_FILTER);
    for (int i = CONVNET_LAST; i >= 0; i--) {
        if (has_filter_pass)
            enqueue_filter_gradient(call, i, has_data_pass);
        if (has_data_pass && i > 0)
            ws_net_enqueue_layer(call, i, WS_BACKWARD_DATA);
    }
    download_buffer(call, driver.buffer_indices.first_gradient);
    if (has_filter_pass)
        ws_net_enqueue_bias_gradients(call);
    for (int i = 0; has_filter_pass && i < CONVNET_LAYERS; i++)
        download_buffer(call, driver.buffer_indices.bias_gradients + i);
    if (has_data_pass && has_filter_pass)
        driver.streams->filter_gradients.join(call->stream);
}

static void enqueue_passes(ws_call *call) {
    const ws_side_stream &copies = get_driver(call).streams->copies;
    if (call->scope == WS_ROUNDTRIP)
        copies.fork(call->stream);
    enqueue_forward_pass(call);
    enqueue_backward_passes(call);
    if (call->scope == WS_ROUNDTRIP)
        copies.join(call->stream);
}

const ws_net_schedule ws_overlapped_schedule = {create_streams, enqueue_passes, destroy_streams};
