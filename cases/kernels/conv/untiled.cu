// The forward pass of a tiny layer with short sums, with one thread per output. Its time is that of
// the launch and of fetching the instructions, of which the tiled kernels have many more.
#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/conv/implicit_gemm/views.cuh"
#include "cases/kernels/conv/kernel.h"

#include <stdio.h>

constexpr int THREADS = 256, MAX_TERMS = 64, MAX_PRODUCTS = 1 << 26;
constexpr int LOADS = 9; // the terms that a thread has in flight

struct untiled_params {
    int output_count;
    ws_fast_divisor filters, group_filters;
    ws_im2col_view x;
};

static __global__ void __launch_bounds__(THREADS)
    untiled_conv_kernel(const __grid_constant__ untiled_params params, const float *weights,
                        float *outputs) {
    __shared__ ws_im2col_coord taps[MAX_TERMS + LOADS];
    const ws_im2col_view &x = params.x;
    if (threadIdx.x < MAX_TERMS + LOADS)
        taps[threadIdx.x] = ws_get_im2col_coord(x.columns, threadIdx.x);
    int index = min(int(blockIdx.x * THREADS + threadIdx.x), params.output_count - 1);
    auto [plane, pixel] = ws_fast_divmod(index, x.rows.plane_area);
    auto [image, filter] = ws_fast_divmod(plane, params.filters);
    ws_im2col_accessor window = ws_make_im2col_accessor(
        x.base, ws_get_group_coord(x, x.rows, ws_fast_divmod(filter, params.group_filters).quotient,
                                   image * x.rows.plane_area.value + pixel));
    weights += int64_t{filter} * x.columns.count;
    __syncthreads();
    float sum = 0;
#pragma unroll 1
    for (int first = 0; first < x.columns.count; first += LOADS) {
        float pixels[LOADS], factors[LOADS];
#pragma unroll
        for (int i = 0; i < LOADS; i++) {
            pixels[i] = window.load_masked(taps[first + i]);
            factors[i] = first + i < x.columns.count ? __ldg(weights + first + i) : 0;
        }
        for (int i = 0; i < LOADS; i++)
            sum += pixels[i] * factors[i];
    }
    if (index == blockIdx.x * THREADS + threadIdx.x)
        outputs[index] = sum;
}

static void offer_candidates(ws_candidate_list *list, ws_layer layer, ws_pass pass) {
    constexpr double THREAD_INSTRUCTIONS = 120, TERM_INSTRUCTIONS = 8;
    ws_gemm_views views;
    if (pass != WS_FORWARD || ws_layer_flops(layer) > 2 * MAX_PRODUCTS ||
        !ws_make_gemm_views(layer, pass, 1, &views) || views.a.columns.count > MAX_TERMS)
        return;
    ws_kernel_work work = {.memory_bytes = views.a.tensor_bytes + views.c.tensor_bytes,
                           .block_count = views.c.tensor_bytes / sizeof(float) / THREADS,
                           .blocks_per_sm =
                               ws_estimate_blocks_per_sm(&list->device, THREADS, 32, 0),
                           .serial_loads = (double)ws_ceil_div(views.a.columns.count, LOADS)};
    ws_add_instructions(&work, THREADS,
                        THREAD_INSTRUCTIONS + TERM_INSTRUCTIONS * work.serial_loads * LOADS);
    ws_offer_candidate(list, {.estimate_ns = ws_estimate_ns(list, work)}, "untiled");
}

static bool create_plan(ws_kernel_context context, ws_conv_plan *plan, const ws_candidate *) {
    ws_gemm_views views;
    ws_make_gemm_views(plan->layer, WS_FORWARD, 1, &views);
    plan->state = ws_allocate_host(context, sizeof(untiled_params));
    if (!plan->state)
        return false;
    *(untiled_params *)plan->state = {int(views.c.tensor_bytes / sizeof(float)),
                                      ws_make_fast_divisor(plan->layer.filters),
                                      ws_make_fast_divisor(views.c.columns.count), views.a};
    plan->arithmetic = {WS_OP_CLASS_SIMT, ws_count_gemm_flops(views)};
    snprintf(plan->variant, sizeof plan->variant, "direct FP32, one thread per output");
    return true;
}

static void enqueue_pass(ws_kernel_context context, const ws_conv_plan *plan,
                         ws_conv_tensors tensors) {
    untiled_params params = *(const untiled_params *)plan->state;
    params.x.base += (intptr_t)tensors.first;
    untiled_conv_kernel<<<ws_ceil_div_int(params.output_count, THREADS), THREADS, 0,
                          context.stream>>>(params, tensors.second, tensors.result);
}

const ws_conv_kernel ws_untiled_conv_kernel = {offer_candidates, create_plan, enqueue_pass};
