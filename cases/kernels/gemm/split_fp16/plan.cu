// Creates the plan of the split-FP16 GEMM for a tiling, lays out its workspace, and reduces its
// split-K slices.
#include "cases/kernels/gemm/split_fp16/plan.cuh"

#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/common/device.cuh"
#include "cases/kernels/common/warp.cuh"
#include "cases/kernels/gemm/split_k.h"

#include <stdio.h>
#include <utility>

// Edge tiles read past their operand's last row, and ignore that data.
enum { PADDING_ROWS = WS_MAX_TILE_N, ARRAY_ALIGNMENT_BYTES = 256 };
enum { MIN_SAMPLED_K_TILES = 3 };

// Never launched. Its launch bound shows whether the device code was compiled for sm_90a.
static __global__ void __launch_bounds__(WS_ARCH_SM90A ? WS_SPLIT_FP16_THREADS : WS_WARP_SIZE)
    sm90a_probe_kernel() {}

bool ws_has_sm90a_code() {
    cudaFuncAttributes attributes = {};
    cudaFuncGetAttributes(&attributes, sm90a_probe_kernel);
    return attributes.maxThreadsPerBlock == WS_SPLIT_FP16_THREADS;
}

bool ws_has_sm80_code() {
    return ws_get_ptx_version(sm90a_probe_kernel) >= 80;
}

void ws_split_fp16_configure_pack(ws_split_fp16_plan *plan) {
    int blocks_per_strip = ws_ceil_div_int(plan->slice_k_tiles, WS_MAX_PACK_WARPS);
    plan->pack_cluster_size =
        ws_has_sm90a_code() ? min(blocks_per_strip, WS_MAX_PACK_CLUSTER_SIZE) : 1;
    plan->pack_warp_count =
        min(ws_ceil_div_int(plan->slice_k_tiles, plan->pack_cluster_size), WS_MAX_PACK_WARPS);
}

static unsigned count_segments(const ws_split_fp16_plan &plan) {
    return unsigned(plan.problem.batch_count * plan.split_k_slices);
}

ws_split_fp16_plan ws_split_fp16_make_plan(const ws_gemm_problem *problem,
                                           ws_split_fp16_tiling tiling, int sm_count) {
    auto [m, n, k] = problem->shape;
    if (tiling.unpacked == WS_UNPACKED_B)
        std::swap(m, n);
    ws_split_fp16_plan plan = {(int)m, (int)n, (int)k, ws_ceil_div_int(k, WS_TILE_K)};
    plan.problem = *problem;
    plan.slice_k_tiles = ws_ceil_div_int(plan.k_tiles, tiling.split_k_slices);
    plan.split_k_slices = ws_ceil_div_int(plan.k_tiles, plan.slice_k_tiles);
    plan.a.padded_rows = tiling.unpacked ? 0 : (int)ws_round_up(m, WS_STRIP_SIZE);
    plan.b.padded_rows = (int)ws_round_up(n, WS_STRIP_SIZE);
    ws_split_fp16_configure_pack(&plan);

    plan.tile_n = tiling.tile_n;
    plan.tiles_m = ws_ceil_div_int(m, WS_TILE_M);
    plan.tiles_n = ws_ceil_div_int(n, tiling.tile_n);
    plan.tile_count = count_segments(plan) * plan.tiles_m * plan.tiles_n;
    plan.block_count = (int)min(plan.tile_count, (unsigned)sm_count);
    plan.unpacked = tiling.unpacked;
    // With a short k, the sample would cost more than scaling does.
    plan.low_scale_mode =
        tiling.low_scale_mode == WS_LOW_SAMPLED && plan.k_tiles < MIN_SAMPLED_K_TILES
            ? WS_LOW_SCALED
            : tiling.low_scale_mode;
    return plan;
}

ws_split_fp16_plan *ws_split_fp16_create_plan_with_tiling(ws_kernel_context context,
                                                          const ws_gemm_problem *problem,
                                                          ws_split_fp16_tiling tiling) {
    ws_split_fp16_plan *plan = (ws_split_fp16_plan *)ws_allocate_host(context, sizeof *plan);
    if (!plan)
        return nullptr;
    *plan = ws_split_fp16_make_plan(problem, tiling,
                                    ws_get_device_attribute(cudaDevAttrMultiProcessorCount));
    bool is_transposed = tiling.unpacked == WS_UNPACKED_B;
    snprintf(context.variant, WS_MAX_VARIANT_BYTES, "split-FP16 GEMM, %d x %d tiles, %ssplit-K %d",
             is_transposed ? tiling.tile_n : WS_TILE_M, is_transposed ? WS_TILE_M : tiling.tile_n,
             is_transposed     ? "B unpacked, "
             : tiling.unpacked ? "A unpacked, "
                               : "",
             plan->split_k_slices);
    return plan;
}

// A slice's partial result has the layout of a packed batch of C.
static ws_split_k_plan get_split_k_plan(const ws_split_fp16_plan &plan) {
    int64_t output_count = plan.problem.batch_count * plan.m * plan.n;
    return {plan.split_k_slices, output_count, ws_round_up(output_count, 4), plan.partials};
}

// Points the plan's arrays into `workspace`, which may be nullptr. Returns their total size.
static size_t lay_out_workspace(ws_split_fp16_plan *plan, void *workspace) {
    size_t bytes = 0, batch_count = plan->problem.batch_count;
    auto allocate = [&]<typename Element>(Element *&array, size_t count) {
        array = workspace && count ? (Element *)((char *)workspace + bytes) : nullptr;
        bytes += ws_round_up(int64_t(count * sizeof(Element)), ARRAY_ALIGNMENT_BYTES);
    };
    for (ws_packed_operand *packed : {&plan->a, &plan->b}) {
        if (!packed->padded_rows)
            continue;
        size_t k_tile_rows = batch_count * plan->k_tiles * packed->padded_rows,
               segment_rows = size_t{count_segments(*plan)} * packed->padded_rows;
        allocate(packed->data, (k_tile_rows + PADDING_ROWS) * WS_PACKED_ROW_BYTES);
        allocate(packed->scales, segment_rows + PADDING_ROWS);
        allocate(packed->row_statistics, segment_rows + PADDING_ROWS);
        allocate(packed->supports, 2 * segment_rows / WS_STRIP_SIZE);
    }
    if (plan->split_k_slices > 1)
        allocate(plan->partials, plan->split_k_slices * get_split_k_plan(*plan).slice_stride);
    allocate(plan->subtile_flags, size_t{plan->tile_count} * WS_CONSUMER_WARPS);
    allocate(plan->subtile_masks,
             size_t{plan->tile_count} * WS_TILE_M * plan->tile_n / WS_SUBTILE_N);
    return bytes;
}

size_t ws_split_fp16_get_workspace_bytes(const ws_split_fp16_plan *plan) {
    ws_split_fp16_plan unbound_plan = *plan;
    return lay_out_workspace(&unbound_plan, nullptr);
}

ws_split_fp16_plan ws_split_fp16_bind_workspace(const ws_split_fp16_plan *plan, void *workspace) {
    ws_split_fp16_plan bound_plan = *plan;
    lay_out_workspace(&bound_plan, workspace);
    return bound_plan;
}

ws_output_writer ws_split_fp16_get_writer(const ws_split_fp16_plan *plan, float *c) {
    ws_gemm_problem problem = plan->problem;
    if (plan->split_k_slices > 1) {
        problem = ws_gemm_make_problem(problem.shape, problem.layout, problem.batch_count);
        c = plan->partials;
    }
    bool is_transposed = plan->unpacked == WS_UNPACKED_B;
    return {.values = c,
            .row_stride = is_transposed ? 1 : problem.ldc,
            .column_stride = is_transposed ? problem.ldc : 1,
            .batch_stride = problem.stride_c,
            .slice_stride = get_split_k_plan(*plan).slice_stride,
            .alpha = problem.alpha,
            .beta = problem.beta,
            .is_vectorized = !is_transposed && plan->n % 4 == 0 &&
                             ws_gemm_has_aligned_rows(&problem, WS_GEMM_MATRIX_C)};
}

void ws_split_fp16_enqueue_reduction(const ws_split_fp16_plan *plan, float *c,
                                     cudaStream_t stream) {
    const ws_gemm_problem &problem = plan->problem;
    ws_split_k_plan split_k = get_split_k_plan(*plan);
    bool is_plain = !(ws_gemm_get_required_features(&problem) &
                      (WS_GEMM_FEATURE_STRIDED_OUTPUT | WS_GEMM_FEATURE_SCALING)) &&
                    ws_gemm_get_span(&problem, WS_GEMM_MATRIX_C) == split_k.output_count;
    if (is_plain)
        ws_split_k_enqueue_reduction(&split_k, c, stream);
    else
        ws_split_k_enqueue_strided_reduction(&split_k, c,
                                             ws_gemm_get_view(&problem, WS_GEMM_MATRIX_C),
                                             problem.alpha, problem.beta, stream);
}
