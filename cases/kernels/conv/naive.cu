// A convolution kernel without size limits, for the layers that no other kernel can run. Each
// output is a sum in FP64 with 64-bit indices: of one thread, or in backward-filter of a block.
#include "cases/kernels/conv/kernel.h"

#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/common/warp.cuh"

#include <stdio.h>

constexpr int THREADS = 256;
constexpr int64_t MAX_BLOCK_COUNT = 1 << 20;

struct naive_params {
    ws_layer_axis vertical, horizontal;
    int64_t batch, group_count, group_channels, group_filters, output_height, output_width;
    int64_t result_count;
    const float *first, *second;
    float *result;
};

// Returns index % extent, and replaces `index` with the quotient.
WS_DEVICE int64_t pop_coordinate(int64_t &index, int64_t extent) {
    int64_t coordinate = index % extent;
    index /= extent;
    return coordinate;
}

// The pixel of a plane of x that output (i, j) and tap (r, s) meet, or 0 in the padding.
WS_DEVICE double load_pixel(const naive_params &params, int64_t plane, int64_t i, int64_t j,
                            int64_t r, int64_t s) {
    const ws_layer_axis &vertical = params.vertical, &horizontal = params.horizontal;
    uint64_t row = i * vertical.stride + r * vertical.dilation - vertical.pad,
             column = j * horizontal.stride + s * horizontal.dilation - horizontal.pad;
    return row < vertical.size && column < horizontal.size
               ? params.first[(plane * vertical.size + row) * horizontal.size + column]
               : 0;
}

WS_DEVICE double compute_forward(const naive_params &params, int64_t index) {
    int64_t j = pop_coordinate(index, params.output_width),
            i = pop_coordinate(index, params.output_height);
    int64_t first_plane = index / params.group_filters * params.group_channels;
    const float *weight = params.second + index % (params.group_count * params.group_filters) *
                                              params.group_channels * params.vertical.kernel *
                                              params.horizontal.kernel;
    double sum = 0;
    for (int64_t channel = 0; channel < params.group_channels; channel++)
        for (int64_t r = 0; r < params.vertical.kernel; r++)
#pragma unroll 1
            for (int64_t s = 0; s < params.horizontal.kernel; s++)
                sum += load_pixel(params, first_plane + channel, i, j, r, s) * *weight++;
    return sum;
}

// The output that meets `pixel` through `tap`, or -1.
WS_DEVICE int64_t find_output(const ws_layer_axis &axis, int64_t output_count, int64_t pixel,
                              int64_t tap) {
    int64_t window_start = pixel + axis.pad - tap * axis.dilation,
            output = window_start / axis.stride;
    return window_start >= 0 && output * axis.stride == window_start && output < output_count
               ? output
               : -1;
}

WS_DEVICE double compute_backward_data(const naive_params &params, int64_t index) {
    int64_t column = pop_coordinate(index, params.horizontal.size),
            row = pop_coordinate(index, params.vertical.size),
            channel = pop_coordinate(index, params.group_channels);
    int64_t first_plane = index * params.group_filters,
            first_filter = index % params.group_count * params.group_filters;
    double sum = 0;
    for (int64_t r = 0; r < params.vertical.kernel; r++) {
        int64_t i = find_output(params.vertical, params.output_height, row, r);
        for (int64_t s = 0; s < params.horizontal.kernel && i >= 0; s++) {
            int64_t j = find_output(params.horizontal, params.output_width, column, s);
#pragma unroll 1
            for (int64_t filter = 0; filter < params.group_filters && j >= 0; filter++) {
                int64_t weight_plane = (first_filter + filter) * params.group_channels + channel;
                sum += (double)params.first[((first_plane + filter) * params.output_height + i) *
                                                params.output_width +
                                            j] *
                       params.second[(weight_plane * params.vertical.kernel + r) *
                                         params.horizontal.kernel +
                                     s];
            }
        }
    }
    return sum;
}

template <ws_pass PASS>
static __global__ void __launch_bounds__(THREADS)
    naive_kernel(const __grid_constant__ naive_params params) {
    for (int64_t index = int64_t{blockIdx.x} * THREADS + threadIdx.x; index < params.result_count;
         index += int64_t{gridDim.x} * THREADS)
        params.result[index] = float(PASS == WS_FORWARD ? compute_forward(params, index)
                                                        : compute_backward_data(params, index));
}

// Returns this thread's part of the sum.
WS_DEVICE double compute_backward_filter(const naive_params &params, int64_t index) {
    int64_t s = pop_coordinate(index, params.horizontal.kernel),
            r = pop_coordinate(index, params.vertical.kernel),
            channel = pop_coordinate(index, params.group_channels),
            filter = pop_coordinate(index, params.group_filters);
    double sum = 0;
#pragma unroll 1
    for (int64_t term = threadIdx.x;
         term < params.batch * params.output_height * params.output_width; term += THREADS) {
        int64_t image = term, j = pop_coordinate(image, params.output_width),
                i = pop_coordinate(image, params.output_height);
        int64_t flat_group = image * params.group_count + index;
        sum +=
            load_pixel(params, flat_group * params.group_channels + channel, i, j, r, s) *
            params
                .second[((flat_group * params.group_filters + filter) * params.output_height + i) *
                            params.output_width +
                        j];
    }
    return sum;
}

static __global__ void __launch_bounds__(THREADS)
    naive_filter_kernel(const __grid_constant__ naive_params params) {
    __shared__ double warp_sums[THREADS / WS_WARP_SIZE];
    for (int64_t index = blockIdx.x; index < params.result_count; index += gridDim.x) {
        double sum = ws_warp_reduce_sum(compute_backward_filter(params, index));
        if (threadIdx.x % WS_WARP_SIZE == 0)
            warp_sums[threadIdx.x / WS_WARP_SIZE] = sum;
        __syncthreads();
        if (threadIdx.x == 0) {
            for (int warp = 1; warp < THREADS / WS_WARP_SIZE; warp++)
                sum += warp_sums[warp];
            params.result[index] = (float)sum;
        }
        __syncthreads();
    }
}

static void offer_candidates(ws_candidate_list *list, ws_layer layer, ws_pass) {
    if (list->count == 0)
        ws_offer_candidate(
            list, {.estimate_ns = ws_estimate_ns(list, {.flops = ws_layer_flops(layer)})}, "naive");
}

static bool create_plan(ws_kernel_context, ws_conv_plan *plan, const ws_candidate *) {
    snprintf(plan->variant, sizeof plan->variant, "naive loops in FP64");
    return true;
}

static void enqueue_pass(ws_kernel_context context, const ws_conv_plan *plan,
                         ws_conv_tensors tensors) {
    ws_layer layer = plan->layer;
    ws_layer_axis horizontal = ws_get_horizontal_axis(layer);
    int64_t group_count = ws_get_group_count(layer);
    naive_params params = {ws_get_vertical_axis(layer),
                           horizontal,
                           layer.batch,
                           group_count,
                           layer.channels / group_count,
                           layer.filters / group_count,
                           ws_output_size(layer),
                           ws_count_outputs(horizontal),
                           ws_elements(ws_tensor_extents(layer, plan->pass, CONV_RESULT)),
                           tensors.first,
                           tensors.second,
                           tensors.result};
    void (*kernels[])(naive_params) = {naive_kernel<WS_FORWARD>, naive_kernel<WS_BACKWARD_DATA>,
                                       naive_filter_kernel};
    int64_t block_count =
        ws_ceil_div(params.result_count, plan->pass == WS_BACKWARD_FILTER ? 1 : THREADS);
    kernels
        [plan->pass]<<<(unsigned)min(block_count, MAX_BLOCK_COUNT), THREADS, 0, context.stream>>>(
            params);
}

const ws_conv_kernel ws_naive_kernel = {offer_candidates, create_plan, enqueue_pass};
