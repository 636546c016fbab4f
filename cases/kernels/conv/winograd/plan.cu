// Offers the transforms and the GEMM tilings for a pass, and lays out the workspace.
#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/common/device.cuh"
#include "cases/kernels/conv/kernel.h"
#include "cases/kernels/conv/winograd/params.cuh"

#include <iterator>
#include <math.h>
#include <stdio.h>

// The rounding error of a longer FP32 sum would exceed that of the transformed operands.
constexpr int MAX_SLICE_K_TILES = 128, MAX_SLICES = 256;

constexpr const ws_tile_transform *TRANSFORMS[] = {
    &ws_winograd_transform,     ws_fft_transforms,          ws_fft_transforms + 1,
    ws_fft_transforms + 2,      ws_fft_transforms + 3,      ws_fp32_fft_transforms,
    ws_fp32_fft_transforms + 1, ws_fp32_fft_transforms + 2, ws_fp32_fft_transforms + 3,
    ws_fp32_fft_transforms + 4};

enum { TRANSFORM_INDEX, TILE_INDEX, SPLIT_K_SLICES, SM_COUNT }; // a candidate's parameters

// enqueue_pass sets the pointers.
struct winograd_plan {
    const ws_tile_transform *transform;
    int tile_index; // in WS_WINOGRAD_GEMM_TILES; unused with FP32 GEMMs
    ws_winograd_params params;
    ws_fp32_fallback fallback;
};

static int get_tile_m(const winograd_plan &plan) {
    return plan.transform->is_fp32 ? WS_FP32_FFT_GEMM_TILE : WS_TILE_M;
}

static void configure_gemms(winograd_plan &plan, int max_slices) {
    ws_winograd_params &params = plan.params;
    params.slice_k_tiles = ws_ceil_div_int(params.k_tiles, max_slices);
    params.split_k_slices = ws_ceil_div_int(params.k_tiles, params.slice_k_tiles);
    params.tile_n =
        plan.transform->is_fp32 ? WS_FP32_FFT_GEMM_TILE : WS_WINOGRAD_GEMM_TILES[plan.tile_index].n;
    int tiles_n = ws_ceil_div_int(params.n, params.tile_n),
        tiles_m = ws_ceil_div_int(params.m, get_tile_m(plan));
    params.tiles_n = ws_make_fast_divisor(tiles_n);
    params.tiles_m = ws_make_fast_divisor(tiles_m);
    params.gemm_count_divisor = ws_make_fast_divisor(params.gemm_count);
    params.gemm_tile_count = params.split_k_slices * params.gemm_count * tiles_m * tiles_n;
}

// The bytes of one row of a k-tile.
static int get_row_bytes(const ws_tile_transform &transform) {
    return transform.is_fp32 ? sizeof(float2) : WS_PACKED_ROW_BYTES;
}

static size_t get_packed_bytes(const winograd_plan &plan, int operand) {
    const ws_winograd_params &params = plan.params;
    return (size_t)params.gemm_count * params.k_tiles * params.packed[operand].padded_rows *
           get_row_bytes(*plan.transform);
}

static size_t get_gemm_output_bytes(const winograd_plan &plan) {
    const ws_winograd_params &params = plan.params;
    return sizeof(float) * plan.transform->get_element_floats() * params.split_k_slices *
           params.gemm_count * params.m * params.n;
}

// Sets the workspace pointers in `plan`, and returns the workspace size in bytes.
static size_t bind_workspace(winograd_plan &plan, void *workspace) {
    ws_winograd_params &params = plan.params;
    auto &[first, second, result] = params.tensors;
    size_t bytes = 0;
    auto reserve_bytes = [&](size_t array_bytes) {
        void *start = (void *)((uintptr_t)workspace + bytes);
        bytes += ws_round_up((int64_t)array_bytes, 256);
        return start;
    };
    params.counter_count =
        2 * (first.outer_count + second.outer_count) + plan.fallback.counter_count;
    params.counters = (unsigned *)reserve_bytes(sizeof(unsigned) * params.counter_count);
    first.point_stats = (ws_point_stats *)params.counters;
    second.point_stats = first.point_stats + first.outer_count;
    plan.fallback.completed_slices = (unsigned *)(second.point_stats + second.outer_count);
    params.sample_exponents =
        (ws_sample_exponents *)reserve_bytes(2 * sizeof(ws_sample_exponents) * first.k_count);
    params.max_term_exponent = (int *)reserve_bytes(sizeof(int));
    params.error_scores =
        (ws_square_bits *)reserve_bytes(sizeof(ws_square_bits) * params.m * result.k_count);
    params.block_estimates =
        (ws_block_estimate *)reserve_bytes(sizeof(ws_block_estimate) * result.block_count);
    // The fallback runs last, so it overwrites the GEMM's matrices.
    size_t fallback_end = bytes + plan.fallback.partial_bytes;
    plan.fallback.partials = (float *)reserve_bytes(0);
    // Edge tiles load past the operand's last row, so it is padded. Those values are not used.
    for (int operand : {CONV_FIRST, CONV_SECOND})
        params.packed[operand].data = (char *)reserve_bytes(get_packed_bytes(plan, operand) +
                                                            WS_MAX_TILE_N * WS_PACKED_ROW_BYTES);
    params.gemm_outputs = (float *)reserve_bytes(get_gemm_output_bytes(plan));
    return max(bytes, fallback_end);
}

static double get_tensor_bytes(const ws_tiled_tensor &tensor) {
    return sizeof(float) * (double)tensor.y.size * tensor.x.size * tensor.outer_count *
           tensor.k_count;
}

// The two transforms are bound by memory. The other launches are short, and they overlap.
static double estimate_ns(const ws_candidate_list *list, const winograd_plan &plan) {
    const ws_winograd_params &params = plan.params;
    const ws_tile_transform &transform = *plan.transform;
    const auto &[first, second, result] = params.tensors;
    double packed_bytes =
        double(get_packed_bytes(plan, CONV_FIRST) + get_packed_bytes(plan, CONV_SECOND));
    double output_bytes = (double)get_gemm_output_bytes(plan);
    double k_tiles = (double)params.gemm_tile_count * params.slice_k_tiles;
    ws_kernel_work gemms = {
        .flops = 2 * k_tiles * get_tile_m(plan) * params.tile_n * transform.get_k_tile_terms() *
                 pow(transform.get_element_floats(), 2),
        .memory_bytes = packed_bytes + output_bytes,
        .load_bytes = k_tiles * (get_tile_m(plan) + params.tile_n) * get_row_bytes(transform)};
    if (transform.is_fp32) { // the warps of a block share most of their loads in L1
        gemms.load_bytes /= 2;
    } else {
        gemms.pipe = ws_has_sm90a_code() ? WS_PIPE_FP16_WGMMA : WS_PIPE_FP16_TENSOR;
        gemms.flops *= 3;
        gemms.block_count = params.gemm_tile_count;
    }
    ws_kernel_work launches[] = {
        {.memory_bytes = get_tensor_bytes(first) + get_tensor_bytes(second) + packed_bytes},
        gemms,
        {.memory_bytes = output_bytes + get_tensor_bytes(result),
         .serial_loads = 2.0 * params.split_k_slices},
        {.serial_loads = transform.is_fp32 ? 4.0 : 12.0}};
    double total_ns = 0;
    for (ws_kernel_work work : launches)
        total_ns += ws_estimate_ns(list, work);
    return total_ns;
}

// Offers the split-K slice counts that give up to four waves of GEMM tiles.
static void offer_slice_counts(ws_candidate_list *list, int transform_index, winograd_plan &plan) {
    constexpr int FP32_TILES_PER_SM = 512;
    const ws_winograd_params &params = plan.params;
    configure_gemms(plan, 1);
    int sm_count = list->device.sm_count, tile_count = params.gemm_tile_count,
        wave_tiles = sm_count * (plan.transform->is_fp32 ? FP32_TILES_PER_SM : 1),
        min_slices = ws_ceil_div_int(params.k_tiles, MAX_SLICE_K_TILES);
    for (int wave_count : {0, 1, 2, 4}) {
        configure_gemms(plan,
                        max(min_slices, min(wave_count * wave_tiles / tile_count, MAX_SLICES)));
        if (min_slices <= MAX_SLICES &&
            (double)bind_workspace(plan, nullptr) <= WS_WINOGRAD_MAX_WORKSPACE_BYTES)
            ws_offer_candidate(
                list,
                {.parameters = {transform_index, plan.tile_index, params.split_k_slices, sm_count},
                 .estimate_ns = estimate_ns(list, plan)},
                "%s:%d-n%d-k%d", plan.transform->family, plan.transform->tile_size, params.tile_n,
                params.split_k_slices);
    }
}

static void offer_candidates(ws_candidate_list *list, ws_layer layer, ws_pass pass) {
    for (int index = 0; ws_has_sm80_code() && index < (int)std::size(TRANSFORMS); index++) {
        winograd_plan plan = {TRANSFORMS[index]};
        if (!ws_configure_tiled_tensors(plan.params, *plan.transform, layer, pass))
            continue;
        if (plan.transform->is_fp32) {
            offer_slice_counts(list, index, plan);
            continue;
        }
        for (; plan.tile_index < (int)std::size(WS_WINOGRAD_GEMM_TILES) &&
               plan.params.tile_n < plan.params.n;
             plan.tile_index++)
            if (ws_winograd_gemm_tile tile = WS_WINOGRAD_GEMM_TILES[plan.tile_index];
                tile.is_complex == plan.transform->is_complex &&
                tile.n * plan.transform->get_element_floats() <= ws_get_max_tile_n())
                offer_slice_counts(list, index, plan);
    }
}

static bool create_plan(ws_kernel_context context, ws_conv_plan *conv_plan,
                        const ws_candidate *candidate) {
    auto *plan =
        (winograd_plan *)(conv_plan->state = ws_allocate_host(context, sizeof(winograd_plan)));
    if (!plan)
        return false;
    const ws_tile_transform &transform = *TRANSFORMS[candidate->parameters[TRANSFORM_INDEX]];
    ws_winograd_params &params = plan->params;
    plan->transform = &transform;
    params.sm_count = candidate->parameters[SM_COUNT];
    ws_configure_tiled_tensors(params, transform, conv_plan->layer, conv_plan->pass);
    plan->tile_index = candidate->parameters[TILE_INDEX];
    configure_gemms(*plan, candidate->parameters[SPLIT_K_SLICES]);
    plan->fallback = ws_plan_fp32_fallback(conv_plan->layer, conv_plan->pass,
                                           WS_WINOGRAD_FALLBACK_TILE_N, params.sm_count);
    // One GEMM for each point of the transform. A complex multiply-add is four real ones.
    double flops = (transform.is_complex ? 8.0 : 2.0) * params.gemm_count * params.m *
                   params.tensors[CONV_RESULT].k_count * params.term_count;
    conv_plan->arithmetic = transform.is_fp32 ? ws_arithmetic{WS_OP_CLASS_SIMT, flops}
                                              : ws_get_split_fp16_arithmetic(flops);
    conv_plan->fuses_relu = conv_plan->pass != WS_BACKWARD_FILTER;
    conv_plan->workspace_bytes = bind_workspace(*plan, nullptr);
    snprintf(conv_plan->variant, sizeof conv_plan->variant,
             "%s on tiles of %d x %d, %s GEMM tiles of %d x %d, %d split-K slice%s", transform.name,
             transform.tile_size, transform.tile_size, transform.is_fp32 ? "FP32" : "split-FP16",
             get_tile_m(*plan), params.tile_n, params.split_k_slices,
             params.split_k_slices > 1 ? "s" : "");
    return true;
}

static void enqueue_pass(ws_kernel_context context, const ws_conv_plan *conv_plan,
                         ws_conv_tensors tensors) {
    winograd_plan plan = *(const winograd_plan *)conv_plan->state;
    const ws_tile_transform &transform = *plan.transform;
    ws_winograd_params &params = plan.params;
    bind_workspace(plan, tensors.workspace);
    params.tensors[CONV_FIRST].values = (float *)tensors.first;
    params.tensors[CONV_SECOND].values = (float *)tensors.second;
    params.tensors[CONV_RESULT].values = tensors.result;
    if (tensors.relu_mask && conv_plan->pass == WS_FORWARD)
        params.bias = tensors.bias, params.relu_mask_out = tensors.relu_mask;
    if (conv_plan->pass == WS_BACKWARD_DATA)
        params.relu_mask_in = tensors.relu_mask;
    if (transform.is_fp32) {
        transform.enqueue_operands(params, context.stream);
        ws_winograd_enqueue_fp32_gemms(params, context.stream);
    } else {
        ws_winograd_enqueue_sampling(params, context.stream);
        transform.enqueue_operands(params, context.stream);
        ws_winograd_enqueue_gemms(params, plan.tile_index, context.stream);
    }
    transform.enqueue_result(params, context.stream);
    plan.fallback.views = ws_bind_gemm_views(plan.fallback.views, tensors, context.stream);
    ws_winograd_enqueue_guard(params, plan.fallback, context.stream);
}

const ws_conv_kernel ws_winograd_kernel = {offer_candidates, create_plan, enqueue_pass};
