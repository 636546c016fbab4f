// The mainloop on mma.sync, in which each warp splits its own fragments of both operands.
#ifndef CASES_KERNELS_GEMM_SPLIT_TF32_MMA_SYNC_MAINLOOP_CUH
#define CASES_KERNELS_GEMM_SPLIT_TF32_MMA_SYNC_MAINLOOP_CUH

#include "cases/kernels/common/ptx_sm80.cuh"
#include "cases/kernels/common/vector.cuh"
#include "cases/kernels/gemm/split_tf32/splitter.cuh"
#include "cases/kernels/gemm/split_tf32/stage.cuh"

#if WS_ARCH_SM80

// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): offsets within a tile

// A fragment is 32 elements of the outer axis by 16 of k. Lane 4 g + t holds outer indices 4 g to
// 4 g + 3 and k indices 4 t to 4 t + 3, which are four float4 in either layout. An MMA's rows,
// columns and k may be in any order, as long as A, B and C agree. So the lane's outputs are rows
// 4 g to 4 g + 3 and columns 8 t to 8 t + 7.
template <ws_tf32_tile TILE>
struct ws_tf32_warp_mma {
    static constexpr int WARPS_M = TILE.m / 32, WARPS_N = TILE.n / 32,
                         B_OFFSET = TILE.get_operand_floats(TILE.m);
    int row, column, slice; // of the warp
    float accumulators[4][8] = {};

    __device__ ws_tf32_warp_mma() {
        unsigned warp = __shfl_sync(WS_FULL_MASK, threadIdx.x / WS_WARP_SIZE, 0);
        row = int(warp / WARPS_N % WARPS_M * 32);
        column = int(warp % WARPS_N * 32);
        slice = int(warp / (WARPS_M * WARPS_N));
    }

    // Calls visit(i, k, value) for the lane's part of a fragment.
    template <int EXTENT, typename Visit>
    static __device__ void visit_fragment(const float *stage, const ws_strided_operand &operand,
                                          int first_outer, int first_k, Visit visit) {
        ws_dispatch_layout(operand, [&](auto layout) {
            constexpr bool IS_K_MAJOR = decltype(layout)::value;
            const float *source = stage + ws_get_stage_offset<TILE, EXTENT, IS_K_MAJOR>(
                                              first_outer + int(threadIdx.x % WS_WARP_SIZE / 4 * 4),
                                              first_k + int(threadIdx.x % 4 * 4));
#pragma unroll
            for (int line = 0; line < 4; line++) {
                auto vector =
                    *(const ws_float_vector<4> *)(source + line * (IS_K_MAJOR ? TILE.k : EXTENT));
#pragma unroll
                for (int i = 0; i < 4; i++)
                    visit(IS_K_MAJOR ? line : i, IS_K_MAJOR ? i : line, vector.data[i]);
            }
        });
    }

    // Adds the result of the MMA of rows 2 i and 2 i + 1 of A's fragment, and row j of B's.
    template <typename Real>
    __device__ void add_sums(int i, int j, const Real (&sums)[4], float scale) {
#pragma unroll
        for (int index = 0; index < 4; index++)
            accumulators[2 * i + index / 2][j + index % 2 * 4] += scale * (float)sums[index];
    }

    __device__ void multiply_fp64(const ws_tf32_params &params, const float *stage, int first_k) {
        float a[4][4], b[4][4];
        visit_fragment<TILE.m>(stage, params.a, row, first_k,
                               [&](int i, int k, float x) { a[i][k] = x; });
        visit_fragment<TILE.n>(stage + B_OFFSET, params.b, column, first_k,
                               [&](int j, int k, float x) { b[j][k] = x; });
#pragma unroll
        for (int index = 0; index < 8; index++) {
            int i = index % 2, j = index / 2;
            double sums[4] = {};
#pragma unroll
            for (int k = 0; k < 4; k++)
                ws_mma_m16n8k4_f64(sums, a[2 * i][k], a[2 * i + 1][k], b[j][k]);
            add_sums(i, j, sums, 1);
        }
    }

    // Multiplies 16 elements of k: low x high, high x low, then high x high.
    __device__ void multiply(const ws_tf32_params &params, const float *stage, int first_k) {
        uint32_t a[2][4][4], b[2][4][4]; // [is low][outer][k]
        ws_tf32_splitter a_splitter, b_splitter;
        visit_fragment<TILE.m>(stage, params.a, row, first_k, [&](int i, int k, float x) {
            a_splitter.split(x, a[0][i][k], a[1][i][k]);
        });
        visit_fragment<TILE.n>(
            stage + B_OFFSET, params.b, column, first_k,
            [&](int j, int k, float x) { b_splitter.split(x, b[0][j][k], b[1][j][k]); });
        if (!__all_sync(WS_FULL_MASK, a_splitter.is_in_range() && b_splitter.is_in_range()))
            return multiply_fp64(params, stage, first_k);
#pragma unroll
        for (int i = 0; i < 2; i++) {
            float sums[4][4] = {};
#pragma unroll
            for (int step = 0; step < 6; step++) {
                const auto &a_part = a[step / 2 == 0], &b_part = b[step / 2 == 1];
                int k = step % 2 * 2;
#pragma unroll
                for (int j = 0; j < 4; j++)
                    ws_mma_m16n8k8_tf32(sums[j],
                                        {a_part[2 * i][k], a_part[2 * i + 1][k],
                                         a_part[2 * i][k + 1], a_part[2 * i + 1][k + 1]},
                                        {b_part[j][k], b_part[j][k + 1]});
            }
#pragma unroll
            for (int j = 0; j < 4; j++)
                add_sums(i, j, sums[j], WS_TF32_SUM_SCALE);
        }
    }

    // An iteration copies a k-tile, and multiplies the one that is STAGES - 1 before it.
    __device__ void run_mainloop(const ws_tf32_params &params, const ws_tf32_work &work,
                                 float *shared) {
        constexpr int STAGES = TILE.stage_count, STAGE_FLOATS = TILE.get_stage_floats();
        bool is_active =
            row < params.a.extent - work.first_row && column < params.b.extent - work.first_column;
#pragma unroll 1
        for (int stage = 0, k_offset = (1 - STAGES) * TILE.k; k_offset < work.k_count;
             k_offset += TILE.k) {
            if (k_offset >= 0)
                ws_cp_async_wait_group_and_sync<STAGES - 2>();
            ws_copy_k_tile<TILE>(shared + stage * STAGE_FLOATS, params, work,
                                 k_offset + (STAGES - 1) * TILE.k);
            stage = stage + 1 == STAGES ? 0 : stage + 1;
            int tile_k = is_active && k_offset >= 0 ? min(TILE.k, work.k_count - k_offset) : 0;
#pragma unroll 1
            for (int k = slice * 16; k < tile_k; k += TILE.warps_k * 16)
                multiply(params, shared + stage * STAGE_FLOATS, k);
        }
    }

    __device__ void store_accumulators(float *shared) const {
        constexpr ws_tf32_tile tile = TILE;
        shared +=
            tile.get_row_offset(slice * TILE.m + row + int(threadIdx.x % WS_WARP_SIZE / 4 * 4)) +
            column + threadIdx.x % 4 * 8;
#pragma unroll
        for (int i = 0; i < 8; i++) {
            const float *values = &accumulators[i / 2][i % 2 * 4];
            *(float4 *)(shared + tile.get_row_offset(i / 2) + i % 2 * 4) = {values[0], values[1],
                                                                            values[2], values[3]};
        }
    }
};

// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)

#endif
#endif
