// Recomputes a whole pass as an FP32 implicit GEMM, inside a guard kernel that has one block of
// WS_FALLBACK_THREADS per SM.
#ifndef CASES_KERNELS_CONV_IMPLICIT_GEMM_FP32_FALLBACK_CUH
#define CASES_KERNELS_CONV_IMPLICIT_GEMM_FP32_FALLBACK_CUH

#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/conv/implicit_gemm/fp32_tile.cuh"

constexpr int WS_FALLBACK_WARPGROUPS = 3,
              WS_FALLBACK_THREADS = WS_FALLBACK_WARPGROUPS * WS_WARPGROUP_SIZE;

struct ws_fp32_fallback {
    ws_gemm_views views;
    int tiles_n, tile_count; // 0 if the views cannot represent the pass
    int split_k_slices, slice_k;
    int counter_count; // of `completed_slices`, which must start as zeros
    size_t partial_bytes;
    float *partials; // indexed by [slice][tile][accumulator][thread]
    unsigned *completed_slices;
};

// With few tiles, split-K gives each warpgroup up to four work tiles.
static inline ws_fp32_fallback ws_plan_fp32_fallback(ws_layer layer, ws_pass pass, int tile_n,
                                                     int sm_count) {
    constexpr int MIN_SLICE_K = 16 * WS_FP32_TILE_K;
    ws_fp32_fallback fallback = {};
    if (!ws_make_gemm_views(layer, pass, 1, &fallback.views))
        return {};
    const ws_im2col_view &c = fallback.views.c;
    fallback.tiles_n = ws_ceil_div_int(c.columns.count, tile_n);
    fallback.tile_count = ws_ceil_div_int(c.rows.count, WS_FP32_TILE_M) * fallback.tiles_n;
    int k = fallback.views.a.columns.count,
        max_slices = max(1, 4 * WS_FALLBACK_WARPGROUPS * sm_count / fallback.tile_count);
    fallback.slice_k =
        max(MIN_SLICE_K, (int)ws_round_up(ws_ceil_div(k, max_slices), WS_FP32_TILE_K));
    fallback.split_k_slices = ws_ceil_div_int(k, fallback.slice_k);
    fallback.counter_count = fallback.split_k_slices > 1 ? fallback.tile_count : 0;
    fallback.partial_bytes =
        sizeof(float) * WS_FP32_TILE_M * tile_n * fallback.counter_count * fallback.split_k_slices;
    return fallback;
}

#if WS_ARCH_SM80

// Stores one split-K slice. In the warpgroup that completes the tile, replaces `tile` with the sum
// of all slices, in a fixed order, and returns true. The kernel of split_k.cuh would add a launch
// to every call, whether or not the fallback runs.
template <int TILE_N>
WS_DEVICE bool ws_reduce_fallback_slices(const ws_fp32_fallback &fallback, int tile_index,
                                         int slice, ws_fp32_tile<TILE_N> &tile) {
    constexpr int COUNT = ws_fp32_tile<TILE_N>::COLUMNS;
    auto get_partials = [&](int slice) {
        return (float4 *)fallback.partials +
               (slice * fallback.tile_count + tile_index) * COUNT * WS_WARPGROUP_SIZE +
               threadIdx.x % WS_WARPGROUP_SIZE;
    };
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        get_partials(slice)[i * WS_WARPGROUP_SIZE] = {tile.sums[0][i], tile.sums[1][i],
                                                      tile.sums[2][i], tile.sums[3][i]};
    __threadfence();
    ws_sync_warpgroup();
    if (!ws_sync_warpgroup(threadIdx.x % WS_WARPGROUP_SIZE == 0 &&
                           atomicAdd(fallback.completed_slices + tile_index, 1) ==
                               fallback.split_k_slices - 1))
        return false;
    __threadfence();
    tile = {};
    for (slice = 0; slice < fallback.split_k_slices; slice++)
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            float4 partial = __ldcg(get_partials(slice) + i * WS_WARPGROUP_SIZE);
            tile.sums[0][i] += partial.x, tile.sums[1][i] += partial.y;
            tile.sums[2][i] += partial.z, tile.sums[3][i] += partial.w;
        }
    return true;
}

// Calls store(address, column, sum) for every output of each tile for which
// needs_rows(first row, last row) holds. TILE_N is the plan's `tile_n`. All threads of the grid
// must call it.
template <int TILE_N, typename Predicate, typename Store>
WS_DEVICE void ws_run_fp32_fallback(const ws_fp32_fallback &fallback, Predicate needs_rows,
                                    Store store) {
    __shared__ ws_fp32_tile_storage<TILE_N> storage[WS_FALLBACK_WARPGROUPS];
    int warpgroup = threadIdx.x / WS_WARPGROUP_SIZE;
#pragma unroll 1
    for (int work_index = warpgroup * gridDim.x + blockIdx.x;
         work_index < fallback.tile_count * fallback.split_k_slices;
         work_index += WS_FALLBACK_WARPGROUPS * gridDim.x) {
        int slice = work_index / fallback.tile_count, tile_index = work_index % fallback.tile_count;
        int row = tile_index / fallback.tiles_n * WS_FP32_TILE_M,
            column = tile_index % fallback.tiles_n * TILE_N;
        if (!needs_rows(row, min(row + WS_FP32_TILE_M, fallback.views.c.rows.count) - 1))
            continue;
        ws_fp32_tile<TILE_N> tile = ws_compute_fp32_tile(
            fallback.views, 0, row, column,
            {slice * fallback.slice_k, (slice + 1) * fallback.slice_k}, storage[warpgroup]);
        if (fallback.split_k_slices == 1 ||
            ws_reduce_fallback_slices(fallback, tile_index, slice, tile))
            tile.for_each_output(fallback.views.c, 0, row, column, store);
    }
}

#endif
#endif
