// Overlaps part of the packing with the mainloop. If the GEMM's last wave is partial, some of its
// blocks have one tile fewer. Their SMs first pack the deferred rows, which the other blocks' first
// tiles, the early tiles, do not need. Every later tile waits for this kernel to complete. There
// are no flags to poll, so no order in which blocks are scheduled can deadlock.
#ifndef CASES_KERNELS_GEMM_SPLIT_FP16_DEFERRED_PACK_CUH
#define CASES_KERNELS_GEMM_SPLIT_FP16_DEFERRED_PACK_CUH

#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/gemm/split_fp16/pack.cuh"

#if WS_ARCH_SM90A

// Packs a strip every `row_step` deferred rows from `offset` on, and returns the offset for the
// next operand. An iteration finds the maxima of one strip, and splits the previous one from L2.
template <bool IS_A, typename Reader>
WS_DEVICE int ws_pack_deferred_strips(const ws_split_fp16_plan &plan, const Reader &reader,
                                      int offset, int row_step, bool has_scaled_lows) {
    const ws_packed_operand &packed = IS_A ? plan.a : plan.b;
    int row_count = IS_A ? plan.m : plan.n,
        next_row = packed.padded_rows - packed.deferred_rows + offset;
    float scales[4] = {};
#pragma unroll 1
    for (int row = -1;; row = next_row, next_row += row_step) {
        bool has_next = next_row < packed.padded_rows;
        float max_abs[4] = {};
        if (has_next)
            ws_clear_strip_counters(packed, next_row);
#pragma unroll 1
        for (int k_tile = ws_get_warp_index(); k_tile < plan.k_tiles; k_tile += WS_MAX_PACK_WARPS) {
            ws_pack_fragment fragment, next_fragment;
            if (row >= 0)
                ws_load_pack_fragment<IS_A>(reader, row_count, plan.k, row, k_tile, fragment);
            if (has_next)
                ws_load_pack_fragment<IS_A>(reader, row_count, plan.k, next_row, k_tile,
                                            next_fragment);
            if (row >= 0)
                ws_store_pack_fragment<IS_A>(plan, reader, row, k_tile, scales, has_scaled_lows,
                                             fragment);
            if (has_next)
                ws_update_max_abs(max_abs, next_fragment);
        }
        if (!has_next)
            return next_row - packed.padded_rows;
        ws_cluster_reduce_max_abs<IS_A, Reader>(plan, max_abs);
        __syncthreads(); // ends the use of the reduction's shared memory
        ws_compute_strip_scales(plan, packed, next_row, max_abs, has_scaled_lows, scales);
    }
}

#endif

template <typename A, typename B>
static __global__ void __launch_bounds__(WS_MAX_PACK_WARPS *WS_WARP_SIZE, 1)
    ws_split_fp16_deferred_pack_kernel(const __grid_constant__ ws_split_fp16_plan plan,
                                       const __grid_constant__ A a, const __grid_constant__ B b) {
#if WS_ARCH_SM90A
    // In this order, the GEMM kernel starts only after the first pack kernel has completed.
    ws_griddepcontrol_wait();
    ws_griddepcontrol_launch_dependents();
    // With scaled low halves, the early tiles may skip most of their k-tiles, so all blocks pack.
    bool has_scaled_lows =
        __any_sync(WS_FULL_MASK, __ldcg(plan.b.row_statistics) >= WS_SCALED_LOWS_FLAG);
    int row_step = int(gridDim.x - (has_scaled_lows ? 0 : plan.early_tile_count)) * WS_STRIP_SIZE,
        offset = (int)blockIdx.x * WS_STRIP_SIZE;
    if (offset >= row_step)
        return;
    offset = ws_pack_deferred_strips<false>(plan, b, offset, row_step, has_scaled_lows);
    ws_pack_deferred_strips<true>(plan, a, offset, row_step, has_scaled_lows);
#endif
}

// Sets the plan's deferred rows and early tiles, where that saves time.
static inline void ws_select_deferred_rows(ws_split_fp16_plan *plan) {
    // Measured on an H100: an SM packs a strip in the time that it takes for 32 columns of a tile,
    // and the extra launch costs as much as packing 16 MB first.
    constexpr int TILE_COLUMNS_PER_STRIP = 32, MIN_BYTES = 16 << 20;
    constexpr int MIN_TILE_N = 192, MIN_K_TILES = 2 * WS_MAX_PACK_WARPS;
    // No cache line of the scales, statistics or supports holds both kinds of row.
    constexpr int ROW_ALIGNMENT = 256;
    int early_tiles = int(plan->tile_count % plan->block_count),
        group_height = min(plan->tiles_m, WS_RASTER_GROUP_SIZE);
    if (plan->unpacked || plan->problem.batch_count > 1 || plan->split_k_slices > 1 ||
        plan->tile_n < MIN_TILE_N || plan->k_tiles < MIN_K_TILES || early_tiles == 0)
        return;
    int early_columns = ws_ceil_div_int(early_tiles, group_height),
        early_rows = ws_ceil_div_int(early_columns, plan->tiles_n) * group_height;
    int max_rows = int(int64_t{WS_STRIP_SIZE} * (plan->tile_n / TILE_COLUMNS_PER_STRIP) *
                       (plan->block_count - early_tiles) * plan->k_tiles /
                       ws_round_up(plan->k_tiles, WS_MAX_PACK_WARPS));
    auto count_deferred_rows = [&](int row_count, int needed_rows, int limit) {
        return max(row_count - (int)ws_round_up(max(needed_rows, row_count - limit), ROW_ALIGNMENT),
                   0);
    };
    int b_rows = count_deferred_rows(plan->b.padded_rows, early_columns * plan->tile_n, max_rows),
        a_rows =
            count_deferred_rows(plan->a.padded_rows, early_rows * WS_TILE_M, max_rows - b_rows);
    if (sizeof(float) * (a_rows + b_rows) * plan->k < MIN_BYTES || !ws_has_sm90a_code())
        return;
    plan->a.deferred_rows = a_rows;
    plan->b.deferred_rows = b_rows;
    plan->early_tile_count = early_tiles;
}

// Enqueues all packing of dense operands, and records in `plan` what it has deferred.
template <typename A, typename B>
static void ws_split_fp16_enqueue_dense_pack(ws_split_fp16_plan *plan, A a, B b,
                                             cudaStream_t stream) {
    if (a.get_source().has_aligned_rows && b.get_source().has_aligned_rows)
        ws_select_deferred_rows(plan);
    ws_split_fp16_enqueue_pack(plan, a, b, stream);
    if (!plan->early_tile_count)
        return;
    ws_split_fp16_plan deferred_plan = *plan;
    deferred_plan.pack_cluster_size = 1;
    deferred_plan.pack_warp_count = WS_MAX_PACK_WARPS;
    ws_launch_kernel(ws_split_fp16_deferred_pack_kernel<A, B>,
                     {dim3(plan->block_count), dim3(WS_MAX_PACK_WARPS * WS_WARP_SIZE), 0, stream},
                     true, deferred_plan, a, b);
}

#endif
