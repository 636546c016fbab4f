// The tile shapes and the tile scheduler of the dense SIMT GEMM, for any operand type.
#ifndef CASES_KERNELS_GEMM_SIMT_LAUNCH_CUH
#define CASES_KERNELS_GEMM_SIMT_LAUNCH_CUH

#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/gemm/simt/kernel.cuh"

constexpr ws_simt_tile WS_SIMT_TILES[] = {
    // m, n, k, thread_m, thread_n, k_slices, flush_interval, blocks_per_sm
    {128, 128, 16, 8, 8, 1, 0, 2},  //
    {64, 128, 16, 8, 8, 1, 128, 2}, //
    {64, 64, 16, 8, 4, 1, 128, 3},  //
    {32, 32, 32, 4, 4, 2, 128, 4},  //
    {16, 32, 128, 4, 4, 8, 128, 2}, //
};

static inline bool ws_simt_is_unaligned(ws_gemm_shape shape) {
    return shape.n % 4 || shape.k % 4;
}

// Tiles are rasterized column by column within groups of 8 tile rows, so that concurrent blocks
// share A and B in L2.
struct ws_simt_dense_scheduler {
    static constexpr bool READS_MEMORY = false;
    using work_tile = ws_simt_work_tile;
    unsigned tiles_m, tiles_n;
    int k;

    __device__ work_tile get_work_tile(ws_simt_tile tile, unsigned index) const {
        unsigned first_tile_m = index / 8 / tiles_n * 8,
                 group_height = min(8U, tiles_m - first_tile_m);
        index -= first_tile_m * tiles_n;
        return {(int)(first_tile_m + index % group_height) * tile.m,
                (int)(index / group_height) * tile.n, (k - 1) / tile.k + 1};
    }

    template <ws_simt_tile TILE>
    __device__ ws_simt_k_tile get_k_tile(const work_tile &tile, int index) const {
        int first_k = index * TILE.k;
        return {int64_t{tile.first_row} * k + first_k, first_k};
    }

    __device__ int get_a_pitch() const {
        return k;
    }
};

template <typename A, typename B>
static void ws_simt_launch_dense(const ws_simt_plan *plan, A a, B b, float *c,
                                 cudaStream_t stream) {
    int64_t tiles_n = ws_ceil_div(plan->shape.n, WS_SIMT_TILES[plan->tile_index].n);
    ws_simt_dense_scheduler scheduler = {(unsigned)(plan->tile_count / tiles_n), (unsigned)tiles_n,
                                         (int)plan->shape.k};
    ws_simt_launch_with_scheduler<WS_SIMT_TILES>(plan, scheduler, a, b, c, stream);
}

#endif
