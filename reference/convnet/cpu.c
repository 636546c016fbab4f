// The reference `cpu` of `convnet`: naive single-threaded loops, in NCHW.
#include "reference/conv/cpu.h"
#include "cases/convnet/driver.h"
#include "cases/convnet/fully_connected.h"

#include <string.h>

static bool create_fully_connected_plan([[maybe_unused]] ws_kernel_context context,
                                        ws_conv_plan *plan) {
    plan->workspace_bytes = (size_t)ws_get_fully_connected_gemm(plan).shape.n * sizeof(double);
    return true;
}

// Computes C row by row, with the inner loop along the contiguous dimension of B.
static void run_fully_connected([[maybe_unused]] ws_kernel_context context,
                                const ws_conv_plan *plan, ws_conv_tensors tensors) {
    ws_fully_connected_gemm gemm = ws_get_fully_connected_gemm(plan);
    int64_t m = gemm.shape.m, n = gemm.shape.n, k = gemm.shape.k;
    const float *a = gemm.swaps_operands ? tensors.second : tensors.first;
    const float *b = gemm.swaps_operands ? tensors.first : tensors.second;
    double *accumulators = tensors.workspace;
    for (int64_t row = 0; row < m; row++) {
        memset(accumulators, 0, plan->workspace_bytes);
        if (gemm.layout == WS_GEMM_TRANSPOSED_B)
            for (int64_t column = 0; column < n; column++)
                for (int64_t i = 0; i < k; i++)
                    accumulators[column] += (double)a[row * k + i] * b[column * k + i];
        else
            for (int64_t i = 0; i < k; i++) {
                double a_value = a[gemm.layout == WS_GEMM_PLAIN ? row * k + i : i * m + row];
                for (int64_t column = 0; column < n; column++)
                    accumulators[column] += a_value * b[i * n + column];
            }
        for (int64_t column = 0; column < n; column++)
            tensors.result[row * n + column] = (float)accumulators[column];
    }
}

static int64_t get_channel(const ws_net_layer *layer, int64_t output_index) {
    return output_index / (layer->outputs.size * layer->outputs.size) % layer->outputs.channels;
}

// Returns the offset in `sums` of element `window_index` of the pooling window of `output_index`.
static int64_t get_window_offset(const ws_net_layer *layer, int64_t output_index,
                                 int window_index) {
    int64_t output_size = layer->outputs.size, input_size = layer->sums.size,
            flat_row = output_index / output_size;
    int stride = layer->window > 1 ? CONVNET_POOL_STRIDE : 1;
    int64_t row = flat_row / output_size * input_size + flat_row % output_size * stride +
                  window_index / layer->window;
    return row * input_size + output_index % output_size * stride + window_index % layer->window;
}

static void run_forward(const ws_bias_relu_pool_args *args, [[maybe_unused]] ws_stream stream) {
    const ws_net_layer *layer = &args->layer;
    const float *sums = args->state.sums;
    float *outputs = args->state.outputs;
    uint8_t *decisions = args->state.decisions;
    for (int64_t i = 0; i < ws_elements(layer->outputs); i++) {
        int argmax = 0;
        for (int window_index = 1; window_index < layer->window * layer->window; window_index++)
            if (sums[get_window_offset(layer, i, window_index)] >
                sums[get_window_offset(layer, i, argmax)])
                argmax = window_index;
        float value = sums[get_window_offset(layer, i, argmax)] + args->bias[get_channel(layer, i)];
        outputs[i] = decisions && value <= 0 ? 0 : value;
        if (decisions)
            decisions[i] = (uint8_t)(value <= 0 ? CONVNET_ZERO_WON : argmax);
    }
}

static void run_backward(const ws_bias_relu_pool_args *args, [[maybe_unused]] ws_stream stream) {
    const ws_net_layer *layer = &args->layer;
    const float *output_gradient = args->state.output_gradient;
    float *input_gradient = args->state.sum_gradient;
    if (input_gradient != output_gradient)
        memset(input_gradient, 0, (size_t)ws_elements(layer->sums) * sizeof *input_gradient);
    for (int64_t i = 0; i < ws_elements(layer->outputs); i++) {
        int argmax = args->state.decisions[i];
        if (input_gradient == output_gradient && argmax == CONVNET_ZERO_WON)
            input_gradient[i] = 0;
        if (input_gradient != output_gradient && argmax != CONVNET_ZERO_WON)
            input_gradient[get_window_offset(layer, i, argmax)] += output_gradient[i];
    }
}

static void reduce_bias_gradients(const ws_bias_relu_pool_args *layer_args,
                                  [[maybe_unused]] ws_stream stream) {
    for (const ws_bias_relu_pool_args *args = layer_args; args < layer_args + CONVNET_LAYERS;
         args++) {
        ws_extents sums = args->layer.sums;
        ws_strides strides = ws_strides_of(sums, WS_NCHW);
        const float *gradient = args->state.sum_gradient;
        for (int64_t channel = 0; channel < sums.channels; channel++) {
            double sum = 0;
            for (int64_t image = 0; image < sums.count; image++)
                for (int64_t pixel = 0; pixel < strides.channel; pixel++)
                    sum += gradient[image * strides.image + channel * strides.channel + pixel];
            args->bias_gradient[channel] = (float)sum;
        }
    }
}

static void copy_bytes(void *destination, const void *source, size_t bytes,
                       [[maybe_unused]] ws_stream stream) {
    memcpy(destination, source, bytes);
}

static const ws_conv_algorithm fully_connected = {.create_plan = create_fully_connected_plan,
                                                  .enqueue = run_fully_connected};
static const ws_bias_relu_pool_ops bias_relu_pool = {run_forward, run_backward,
                                                     reduce_bias_gradients, copy_bytes, nullptr};
static const ws_network_config cpu = {.convolution = &ws_cpu_algorithm,
                                      .fully_connected = &fully_connected,
                                      .bias_relu_pool = &bias_relu_pool};

WS_NET_IMPLEMENTATION(cpu, .name = "cpu",
                      .note = "Naive single-threaded loops that accumulate in FP64.",
                      .reference = true, .on_host = true, .budget_flops = 3e8)
