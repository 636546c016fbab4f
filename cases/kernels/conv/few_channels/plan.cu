// Offers the kernels for few channels, and guards their accuracy.
#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/conv/few_channels/stream.cuh"
#include "cases/kernels/conv/implicit_gemm/fp32_fallback.cuh"
#include "cases/kernels/conv/kernel.h"
#include "cases/kernels/gemm/split_k.h"

#include <math.h>
#include <span>
#include <stdio.h>

// A block's partial results in backward-filter are FP32 sums of at most this many work items.
constexpr int MAX_SLICE_ITEMS = 1024;
// The columns of backward-data's implicit GEMM.
constexpr int FALLBACK_TILE_N = WS_FEW_CHANNELS * WS_PIXEL_SIZE * WS_PIXEL_SIZE;
constexpr int REQUIRED_SHARED_BYTES = 220 << 10;

struct few_channels_plan {
    const ws_few_channels_variant *variant;
    dim3 grid;
    int sm_count;
    bool reduces_images;
    ws_few_channels_params params;
    ws_split_k_plan split_k;
    float min_output_ratio; // see few_channels_guard_kernel
    ws_fp32_fallback fallback;
    size_t counters_offset, partials_offset, workspace_bytes;
};

// A scaled element has an absolute error of at most 2^-25, and multiplies one below 2^15. Over k
// terms, that gives an RMS error below 2^-11 sqrt(k) times the product of the inverse scales. The
// result's RMS is at least its largest magnitude over sqrt(output count), so `min_output_ratio`
// keeps that bound within 2^-17 of the RMS.
//
// The kernel recomputes the images of each block that misses this bound or has a non-finite output.
// In backward-filter every output depends on all blocks, whose errors add up like random ones.
static __global__ void __launch_bounds__(WS_FALLBACK_THREADS, 1)
    few_channels_guard_kernel(const __grid_constant__ few_channels_plan plan) {
#if WS_ARCH_SM90A
    const ws_few_channels_params &params = plan.params;
    int block_count = int(plan.grid.x * plan.grid.y);
    float max_output = 0;
    double sum_of_squares = 0;
    ws_griddepcontrol_wait();
#pragma unroll 5
    for (int block = threadIdx.x % WS_WARP_SIZE; block < block_count; block += WS_WARP_SIZE) {
        auto [output, inverse_scale] = params.block_maxima[block];
        max_output = isfinite(output) ? fmaxf(max_output, output) : max_output;
        sum_of_squares += (double)inverse_scale * inverse_scale;
    }
    max_output = ws_warp_reduce_magnitude(max_output);
    double max_inverse_scale = (double)max_output / plan.min_output_ratio;
    bool is_sum_accurate =
        ws_warp_reduce_sum(sum_of_squares) <= max_inverse_scale * max_inverse_scale;
    __shared__ bool is_inaccurate[WS_FALLBACK_THREADS];
    ws_block_maxima maxima = params.block_maxima[min((int)threadIdx.x, block_count - 1)];
    is_inaccurate[threadIdx.x] =
        !isfinite(maxima.output) ||
        !(plan.reduces_images ? is_sum_accurate : maxima.inverse_scale <= max_inverse_scale);
    if (!__syncthreads_or(is_inaccurate[threadIdx.x]))
        return;
    auto needs_rows = [&](int first_row, int last_row) {
        int image_rows = (int)plan.fallback.views.c.rows.plane_area.value,
            image_items = int(params.group_count.value * params.strip_count.value),
            block_items = WS_STREAM_WARPGROUPS * params.stream_items;
        bool is_needed = plan.reduces_images;
        for (int item = first_row / image_rows * image_items / block_items * block_items;
             !is_needed && item < (last_row / image_rows + 1) * image_items; item += block_items)
            for (int block = item / block_items; block < block_count; block += (int)plan.grid.x)
                is_needed |= is_inaccurate[block];
        return is_needed;
    };
    ws_run_fp32_fallback<FALLBACK_TILE_N>(
        plan.fallback, needs_rows, [](float *destination, int, float sum) { *destination = sum; });
#endif
}

static std::span<const ws_few_channels_variant> get_variants(ws_pass pass) {
    if (pass == WS_BACKWARD_FILTER)
        return ws_few_channels_backward_filter;
    return pass == WS_FORWARD ? ws_few_channels_forward : ws_few_channels_backward_data;
}

static bool can_implement(const ws_few_channels_variant &variant, ws_layer layer, ws_pass pass) {
    ws_layer_axis y = ws_get_vertical_axis(layer), x = ws_get_horizontal_axis(layer);
    return layer.channels <= WS_FEW_CHANNELS && ws_get_group_count(layer) == 1 && y.dilation == 1 &&
           y.stride == variant.stride && y.kernel <= variant.max_kernel_height &&
           x.kernel <= variant.max_kernel_width && y.pad < y.kernel && x.pad < x.kernel &&
           layer.channels * y.kernel * x.kernel <= variant.max_window_elements &&
           (pass != WS_BACKWARD_DATA || layer.filters <= variant.tile_filters);
}

// An infeasible plan has no variant.
static few_channels_plan make_plan(ws_layer layer, ws_pass pass, int variant_index, int sm_count) {
    const ws_few_channels_variant &variant = get_variants(pass)[variant_index];
    if (!can_implement(variant, layer, pass))
        return {};
    few_channels_plan plan = {.variant = &variant,
                              .sm_count = sm_count,
                              .fallback =
                                  ws_plan_fp32_fallback(layer, pass, FALLBACK_TILE_N, sm_count)};
    auto make_axis = [](ws_layer_axis axis) {
        return ws_few_channels_axis{(int)axis.size, (int)axis.kernel, (int)axis.pad,
                                    (int)ws_count_outputs(axis)};
    };
    ws_few_channels_params &params = plan.params;
    params = {.batch = (int)layer.batch,
              .channels = (int)layer.channels,
              .filters = (int)layer.filters,
              .y = make_axis(ws_get_vertical_axis(layer)),
              .x = make_axis(ws_get_horizontal_axis(layer))};
    bool reduces_images = plan.reduces_images = pass == WS_BACKWARD_FILTER;
    params.window_groups =
        reduces_images ? ws_ceil_div_int(params.y.kernel, variant.stride) : WS_WINDOW_PIXELS;
    int group_count = params.y.output_size + params.window_groups - 1, width = params.x.output_size;
    if (pass ==
        WS_BACKWARD_DATA) { // the first strip also has the two pixels by which strips overlap
        group_count = ws_ceil_div_int(params.y.size + params.y.pad, WS_PIXEL_SIZE);
        width = max(ws_ceil_div_int(params.x.size + params.x.pad, WS_PIXEL_SIZE) - 2, 1);
    }
    int strip_count = ws_ceil_div_int(width, WS_STRIP_WIDTH),
        filter_tiles = ws_ceil_div_int(layer.filters, variant.tile_filters);
    int64_t item_count =
        ws_ceil_div(layer.batch, reduces_images ? 2 : 1) * strip_count * group_count;
    // The kernel multiplies zero taps for a pixel that no tap reaches, and the fallback would not
    // replace a NaN there.
    if (plan.fallback.views.needs_zero_fill)
        return {};
    if (!plan.fallback.tile_count || filter_tiles > sm_count || sm_count > WS_FALLBACK_THREADS ||
        item_count > 1 << 30)
        return {};
    params.group_count = ws_make_fast_divisor(group_count);
    params.strip_count = ws_make_fast_divisor(strip_count);
    params.item_count = (int)item_count;
    int block_streams = reduces_images ? 1 : WS_STREAM_WARPGROUPS;
    params.stream_items =
        ws_ceil_div_int(item_count, int64_t{sm_count / filter_tiles} * block_streams);
    if (reduces_images && params.stream_items > MAX_SLICE_ITEMS)
        return {};
    plan.grid = dim3(ws_ceil_div_int(item_count, int64_t{params.stream_items} * block_streams),
                     filter_tiles);

    int64_t output_count = ws_elements(ws_tensor_extents(layer, pass, CONV_RESULT));
    plan.split_k = {reduces_images ? (int)plan.grid.x : 1, output_count,
                    ws_round_up(output_count, 4)};
    params.slice_stride = (int)plan.split_k.slice_stride;
    params.counter_count = plan.fallback.counter_count;
    int term_count = reduces_images ? 2 * WS_STRIP_WIDTH : plan.fallback.views.a.columns.count;
    plan.min_output_ratio = float(0x1p6 * sqrt(term_count * (double)output_count));
    plan.counters_offset = sizeof(ws_block_maxima) * sm_count;
    plan.partials_offset =
        ws_ceil_div(int64_t(plan.counters_offset + sizeof(unsigned) * params.counter_count), 256) *
        256;
    // The fallback runs after the reduction, so it overwrites the partial results.
    plan.workspace_bytes =
        plan.partials_offset +
        max(plan.fallback.partial_bytes,
            reduces_images ? sizeof(float) * plan.grid.x * params.slice_stride : 0);
    return plan;
}

static void offer_candidates(ws_candidate_list *list, ws_layer layer, ws_pass pass) {
    int sm_count = list->device.sm_count;
    if (!ws_has_sm90a_code() || list->device.max_shared_bytes < REQUIRED_SHARED_BYTES)
        return;
    for (int index = 0; index < (int)get_variants(pass).size(); index++) {
        few_channels_plan plan = make_plan(layer, pass, index, sm_count);
        if (!plan.variant)
            continue;
        const ws_gemm_views &views = plan.fallback.views;
        double block_count = plan.grid.x * plan.grid.y;
        double block_items = (plan.params.stream_items + 2.0) *
                             (pass == WS_BACKWARD_FILTER ? 1 : WS_STREAM_WARPGROUPS);
        double estimate_ns =
            ws_estimate_ns(
                list,
                {.pipe = WS_PIPE_FP16_WGMMA,
                 .flops = 3 * 2 * 16 * block_count * block_items * plan.variant->wgmma_outputs,
                 .memory_bytes = views.a.tensor_bytes + views.b.tensor_bytes + views.c.tensor_bytes,
                 .block_count = block_count,
                 .serial_loads = 8}) +
            ws_split_k_estimate_ns(list, plan.split_k.slice_count, plan.split_k.output_count);
        ws_offer_candidate(list, {.parameters = {index, sm_count}, .estimate_ns = estimate_ns},
                           "few-channels:n%d", plan.variant->tile_filters);
    }
}

static bool create_plan(ws_kernel_context context, ws_conv_plan *conv_plan,
                        const ws_candidate *candidate) {
    auto *plan = (few_channels_plan *)(conv_plan->state =
                                           ws_allocate_host(context, sizeof(few_channels_plan)));
    if (!plan)
        return false;
    *plan = make_plan(conv_plan->layer, conv_plan->pass, candidate->parameters[0],
                      candidate->parameters[1]);
    conv_plan->workspace_bytes = plan->workspace_bytes;
    conv_plan->arithmetic = ws_get_split_fp16_arithmetic(ws_count_unpadded_flops(conv_plan->layer));
    snprintf(conv_plan->variant, sizeof conv_plan->variant,
             "few-channel split-FP16 kernel, tiles of %d filters",
             get_variants(conv_plan->pass)[candidate->parameters[0]].tile_filters);
    return true;
}

static void enqueue_pass(ws_kernel_context context, const ws_conv_plan *conv_plan,
                         ws_conv_tensors tensors) {
    few_channels_plan plan = *(const few_channels_plan *)conv_plan->state;
    ws_few_channels_params &params = plan.params;
    char *workspace = (char *)tensors.workspace;
    params.block_maxima = (ws_block_maxima *)workspace;
    params.counters = plan.fallback.completed_slices =
        (unsigned *)(workspace + plan.counters_offset);
    plan.split_k.partials = plan.fallback.partials = (float *)(workspace + plan.partials_offset);
    params.first = tensors.first, params.second = tensors.second;
    params.result = plan.split_k.slice_count > 1 ? plan.split_k.partials : tensors.result;
    plan.fallback.views = ws_bind_gemm_views(plan.fallback.views, tensors, context.stream);
    plan.variant->enqueue(params, plan.grid, context.stream);
    ws_split_k_enqueue_reduction(&plan.split_k, tensors.result, context.stream);
    ws_launch_kernel(few_channels_guard_kernel,
                     {dim3(plan.sm_count), WS_FALLBACK_THREADS, 0, context.stream}, true, plan);
}

const ws_conv_kernel ws_few_channels_kernel = {offer_candidates, create_plan, enqueue_pass};
