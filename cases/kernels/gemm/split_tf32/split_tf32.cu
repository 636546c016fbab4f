// The candidates, plans and launch of the split-TF32 GEMM.
#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/common/dependent_launch.cuh"
#include "cases/kernels/gemm/call_overlap.h"
#include "cases/kernels/gemm/kernel.h"
#include "cases/kernels/gemm/split_fp16/split_fp16.h"
#include "cases/kernels/gemm/split_k.h"
#include "cases/kernels/gemm/split_tf32/kernel.cuh"

#include <stdio.h>

struct tf32_variant {
    ws_tf32_tile tile;
    void (*kernel)(ws_tf32_params);
};

template <ws_tf32_tile TILE>
static tf32_variant make_variant() {
    return {TILE, ws_split_tf32_gemm_kernel<TILE>};
}

static const tf32_variant VARIANTS[] = {
    // uses_wgmma, m, n, k, warps_k, stage_count, blocks_per_sm
    make_variant<ws_tf32_tile{false, 32, 32, 64, 4, 3, 4}>(),  //
    make_variant<ws_tf32_tile{false, 32, 32, 32, 1, 2, 12}>(), //
    make_variant<ws_tf32_tile{true, 128, 64, 32, 1, 5, 1}>(),  //
    make_variant<ws_tf32_tile{true, 128, 32, 32, 1, 6, 1}>(),  //
    make_variant<ws_tf32_tile{true, 64, 64, 32, 2, 6, 1}>(),   //
    make_variant<ws_tf32_tile{true, 64, 32, 32, 2, 8, 1}>(),   //
};

struct tf32_tiling {
    int variant_index, slice_count;
};

struct tf32_plan {
    ws_gemm_problem problem;
    const tf32_variant *variant;
    ws_split_k_plan split_k;
    int slice_k, max_block_count;
    bool overlaps_calls;
};

static int64_t count_tiles(const ws_gemm_problem *problem, ws_tf32_tile tile) {
    return problem->batch_count * ws_ceil_div(problem->shape.m, tile.m) *
           ws_ceil_div(problem->shape.n, tile.n);
}

static int64_t count_outputs(const ws_gemm_problem *problem) {
    return problem->batch_count * problem->shape.m * problem->shape.n;
}

static size_t get_shared_bytes(ws_tf32_tile tile, int k_tiles) {
    int output_floats = tile.get_output_floats(), stage_floats = tile.get_stage_floats();
    return sizeof(float) *
           (tile.uses_wgmma
                ? tile.stage_count * (stage_floats + WS_TF32_STATE_FLOATS) + output_floats
                : max(min(k_tiles, tile.stage_count) * stage_floats, output_floats));
}

static void offer_variant(const ws_gemm_problem *problem, ws_candidate_list *list, int index) {
    constexpr int MIN_EXTENT = 32;
    auto [m, n, k] = problem->shape;
    ws_tf32_tile tile = VARIANTS[index].tile;
    // An accumulator takes a sum of 16 elements of k at a time. Those sums are truncated, so it
    // takes half as many as in FP32. The wgmma kernel has a second level of accumulators.
    int accumulator_k = WS_MAX_ACCUMULATED_TERMS / 2 * 16 * (tile.uses_wgmma ? 16 : 1);
    ws_split_k_options options = {problem->shape, count_tiles(problem, tile), tile.blocks_per_sm,
                                  ws_ceil_div(k, tile.k), accumulator_k * tile.warps_k / tile.k};
    bool is_half_empty =
        (tile.m > 2 * MIN_EXTENT && tile.m / 2 >= m) || (tile.n > MIN_EXTENT && tile.n / 2 >= n);
    if (is_half_empty || (tile.uses_wgmma && !ws_has_sm90a_code()))
        return;
    // A TF32 product takes the time of two FP16 ones. Splitting an element takes about as long as
    // its products with 16 others.
    double flops = 2 * 3 * (double)options.block_count *
                   (ws_gemm_flops({tile.m, tile.n, options.k_tiles * tile.k}) +
                    2.0 * 16 * (tile.m + tile.n) * (double)k);
    for (int slice_count : ws_list_slice_counts(list, options)) {
        if (options.block_count * slice_count > 1 << 30 ||
            (slice_count > 1 && count_outputs(problem) > INT32_MAX))
            return;
        ws_kernel_work work = {
            .pipe = tile.uses_wgmma ? WS_PIPE_FP16_WGMMA : WS_PIPE_FP16_TENSOR,
            .flops = flops,
            .memory_bytes =
                (double)problem->batch_count * ws_gemm_count_bytes(problem->shape, sizeof(float)),
            .load_bytes = (double)options.block_count *
                          ws_gemm_count_bytes({tile.m, tile.n, k}, sizeof(float)),
            .block_count = (double)options.block_count * slice_count,
            .blocks_per_sm = tile.blocks_per_sm,
            .serial_loads = 1 + (double)options.k_tiles / slice_count / tile.stage_count};
        ws_offer_candidate(list,
                           {nullptr,
                            {index, slice_count},
                            ws_estimate_ns(list, work) +
                                ws_split_k_estimate_ns(list, slice_count, count_outputs(problem))},
                           "tf32-%s:%dx%dx%d-k%d", tile.uses_wgmma ? "wgmma" : "mma", tile.m,
                           tile.n, tile.k, slice_count);
    }
}

// Values outside the split's range run on the FP64 tensor cores, so those must be fast.
static void offer_candidates(const ws_gemm_problem *problem, ws_candidate_list *list) {
    if (ws_has_fast_fp64_mma(&list->device) && ws_get_ptx_version(VARIANTS->kernel) >= 80 &&
        max(max(problem->shape.m, problem->shape.n), problem->shape.k) <= 1 << 30)
        for (int index = 0; index < int{sizeof VARIANTS / sizeof *VARIANTS}; index++)
            offer_variant(problem, list, index);
}

static bool create_plan(ws_kernel_context context, const ws_gemm_problem *problem,
                        const ws_candidate *candidate, ws_gemm_kernel_plan *kernel_plan) {
    auto [variant_index, slice_count] = ws_get_parameters<tf32_tiling>(candidate);
    ws_tf32_tile tile = VARIANTS[variant_index].tile;
    auto *plan = (tf32_plan *)ws_allocate_host(context, sizeof(tf32_plan));
    if (!plan)
        return false;
    *plan = {*problem,
             &VARIANTS[variant_index],
             {},
             (int)ws_round_up(ws_ceil_div(problem->shape.k, slice_count), tile.k),
             tile.uses_wgmma ? ws_get_device_attribute(cudaDevAttrMultiProcessorCount) : INT32_MAX,
             ws_gemm_overlaps_calls(context)};
    kernel_plan->state = plan;
    kernel_plan->arithmetic = {WS_OP_CLASS_TENSOR_OP, 3 * ws_gemm_count_flops(problem)};
    snprintf(context.variant, WS_MAX_VARIANT_BYTES,
             "split-TF32 GEMM, %d x %d x %d tiles, split-K %d", tile.m, tile.n, tile.k,
             slice_count);
    return ws_split_k_create_plan(context, ws_ceil_div_int(problem->shape.k, plan->slice_k),
                                  count_outputs(problem), &plan->split_k);
}

static void enqueue_gemm(const void *state, ws_gemm_operand a, ws_gemm_operand b, float *c, void *,
                         cudaStream_t stream) {
    const auto &[problem, variant, split_k, slice_k, max_block_count, overlaps_calls] =
        *(const tf32_plan *)state;
    auto [m, n, k] = problem.shape;
    ws_tf32_tile tile = variant->tile;
    ws_gemm_problem output =
        split_k.partials ? ws_gemm_make_problem(problem.shape, WS_GEMM_PLAIN, problem.batch_count)
                         : problem;
    // Concurrent blocks share the tiles of the larger operand, unless C is larger still.
    bool is_m_inner = m < n && m < k;
    int64_t tiles_m = ws_ceil_div(m, tile.m), tiles_n = ws_ceil_div(n, tile.n);
    ws_tf32_params params = {ws_make_strided_operand(&problem, WS_GEMM_MATRIX_A, a.elements),
                             ws_make_strided_operand(&problem, WS_GEMM_MATRIX_B, b.elements),
                             (int)k,
                             slice_k,
                             unsigned(count_tiles(&problem, tile) * split_k.slice_count),
                             ws_make_fast_divisor(is_m_inner ? tiles_m : tiles_n),
                             ws_make_fast_divisor(is_m_inner ? tiles_n : tiles_m),
                             ws_make_fast_divisor(problem.batch_count),
                             is_m_inner,
                             split_k.partials ? split_k.partials : c,
                             output.ldc,
                             output.stride_c,
                             split_k.slice_stride,
                             output.alpha,
                             output.beta,
                             ws_gemm_has_aligned_vectors(&output, WS_GEMM_MATRIX_C)};
    ws_launch_kernel(variant->kernel,
                     {min(params.work_count, (unsigned)max_block_count),
                      (unsigned)tile.get_thread_count(), get_shared_bytes(tile, slice_k / tile.k),
                      stream},
                     overlaps_calls, params);
    ws_split_k_enqueue_strided_reduction(&split_k, c, ws_gemm_get_view(&problem, WS_GEMM_MATRIX_C),
                                         problem.alpha, problem.beta, stream);
}

const ws_gemm_kernel ws_split_tf32_kernel = {WS_GEMM_ALL_FEATURES, offer_candidates, create_plan,
                                             enqueue_gemm};
