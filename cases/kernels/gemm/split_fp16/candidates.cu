// Offers the tilings of the split-FP16 GEMM to the tuner.
#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/gemm/split_fp16/plan.cuh"
#include "cases/kernels/gemm/split_k.h"

#include <math.h>

constexpr int MAX_DIMENSION = 1 << 29, MAX_BATCH_COUNT = 65535, MAX_SLICE_K_TILES = 1 << 16;

// Keeps the workspace near the size of the operands, and every index within an int.
static bool is_within_limits(const ws_split_fp16_plan &plan) {
    double batch_count = (double)plan.problem.batch_count;
    double problem_bytes = batch_count * ws_gemm_count_bytes(plan.problem.shape, sizeof(float));
    return batch_count * plan.k_tiles <= MAX_DIMENSION &&
           (double)ws_split_fp16_get_workspace_bytes(&plan) <= 1.5 * problem_bytes + 64e6;
}

static double estimate_call_ns(const ws_candidate_list *list, const ws_split_fp16_plan &plan,
                               int element_bytes) {
    double batch_count = (double)plan.problem.batch_count, padded_k = plan.k_tiles * WS_TILE_K;
    double a_elements = batch_count * plan.m * padded_k,
           b_elements = batch_count * plan.n * padded_k,
           output_count = batch_count * plan.m * plan.n;
    double packed_elements = b_elements + (plan.unpacked ? 0 : a_elements);
    double tile_k_elements = 1.0 * plan.tile_count * plan.slice_k_tiles * WS_TILE_K;
    // Splitting an unpacked k-tile takes about as long as multiplying it by this many columns.
    double split_columns = plan.unpacked ? WS_TILE_M : 0;
    ws_kernel_work pack = {.memory_bytes = packed_elements * (element_bytes + 4.0),
                           .serial_loads = 2};
    ws_kernel_work gemm = {.pipe = ws_has_sm90a_code() ? WS_PIPE_FP16_WGMMA : WS_PIPE_FP16_TENSOR,
                           .flops = 6 * tile_k_elements * WS_TILE_M * (plan.tile_n + split_columns),
                           .memory_bytes = 4 * (packed_elements + output_count) +
                                           (plan.unpacked ? a_elements * element_bytes : 0),
                           .load_bytes = 4 * tile_k_elements * (WS_TILE_M + plan.tile_n),
                           .block_count = (double)plan.tile_count,
                           .serial_loads = 3};
    return ws_estimate_ns(list, pack) + ws_estimate_ns(list, gemm) +
           ws_split_k_estimate_ns(list, plan.split_k_slices, (int64_t)output_count);
}

static void offer_tiling(const ws_gemm_problem *problem, ws_split_fp16_tiling tiling,
                         int element_bytes, ws_candidate_list *list) {
    ws_split_fp16_plan plan = ws_split_fp16_make_plan(problem, tiling, list->device.sm_count);
    if (is_within_limits(plan))
        ws_offer_candidate(list,
                           {.parameters = {tiling.tile_n, tiling.split_k_slices, tiling.unpacked,
                                           tiling.low_scale_mode},
                            .estimate_ns = estimate_call_ns(list, plan, element_bytes)},
                           "%s:%dx%d-k%d", tiling.unpacked ? "split-unpacked" : "split", WS_TILE_M,
                           tiling.tile_n, tiling.split_k_slices);
}

// The mma.sync mainloop rounds its accumulators twice as often as wgmma's. That matters only for a
// C of less than one wave, where an FP32 GEMM has the small error of short slices.
static int get_max_slice_k_tiles(const ws_gemm_problem *problem, int sm_count) {
    constexpr int MAX_MMA_SYNC_K_TILES = 32;
    bool is_small = problem->batch_count * problem->shape.m * problem->shape.n <
                    int64_t{sm_count} * WS_TILE_M * WS_TILE_M;
    return is_small && !ws_has_sm90a_code() ? MAX_MMA_SYNC_K_TILES : MAX_SLICE_K_TILES;
}

static void offer_tile_size(const ws_gemm_problem *problem, int tile_n,
                            ws_unpacked_operand unpacked, int element_bytes,
                            ws_candidate_list *list) {
    ws_split_fp16_plan plan =
        ws_split_fp16_make_plan(problem, {tile_n, 1, unpacked}, list->device.sm_count);
    if (tile_n > ws_get_max_tile_n() || tile_n >= 2 * max(plan.n, WS_SUBTILE_N))
        return;
    for (int slices :
         ws_list_slice_counts(list, {problem->shape, plan.tile_count, 1, plan.k_tiles,
                                     get_max_slice_k_tiles(problem, list->device.sm_count)}))
        offer_tiling(problem, {tile_n, slices, unpacked}, element_bytes, list);
}

// An unpacked operand is copied in aligned chunks, with 32-bit offsets between its rows.
static ws_unpacked_operand select_unpacked_operand(const ws_gemm_problem *problem,
                                                   ws_operand_kind operand_kind) {
    bool is_a = operand_kind == WS_OPERANDS_DENSE && problem->shape.m > problem->shape.n;
    if (operand_kind == WS_OPERANDS_GENERIC ||
        (is_a ? problem->lda : problem->ldb) > MAX_DIMENSION ||
        !ws_gemm_has_aligned_entries(problem, is_a ? WS_GEMM_MATRIX_A : WS_GEMM_MATRIX_B))
        return WS_UNPACKED_NONE;
    return is_a ? WS_UNPACKED_A : WS_UNPACKED_B;
}

void ws_split_fp16_offer_candidates(const ws_gemm_problem *problem, ws_operand_kind operand_kind,
                                    ws_candidate_list *list) {
    auto [m, n, k] = problem->shape;
    // No GPU holds a C with more tiles, and their count would overflow.
    double tile_count = (double)problem->batch_count * ceil((double)m / WS_SUBTILE_N) *
                        ceil((double)n / WS_SUBTILE_N);
    if (!ws_has_sm80_code() || max(max(m, n), k) > MAX_DIMENSION ||
        problem->batch_count > MAX_BATCH_COUNT || tile_count > MAX_DIMENSION)
        return;
    int element_bytes = operand_kind == WS_OPERANDS_QUANTIZED ? 1 : sizeof(float);
    for (int tile_n : {32, 64, 96, 128, 192, 256})
        offer_tile_size(problem, tile_n, WS_UNPACKED_NONE, element_bytes, list);
    if (ws_unpacked_operand unpacked = select_unpacked_operand(problem, operand_kind))
        for (int tile_n : {32, 64, 128})
            offer_tile_size(problem, tile_n, unpacked, element_bytes, list);
}

bool ws_split_fp16_create_plan(ws_kernel_context context, const ws_gemm_problem *problem,
                               const ws_candidate *candidate, ws_gemm_kernel_plan *kernel_plan) {
    ws_split_fp16_plan *plan = ws_split_fp16_create_plan_with_tiling(
        context, problem, ws_get_parameters<ws_split_fp16_tiling>(candidate));
    if (plan)
        *kernel_plan = {plan, ws_split_fp16_get_workspace_bytes(plan),
                        ws_get_split_fp16_arithmetic(ws_gemm_count_flops(problem))};
    return plan;
}
