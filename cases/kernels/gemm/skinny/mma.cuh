// The skinny GEMM's two MMA operators, which accumulate a subtile of C from shared memory.
#ifndef CASES_KERNELS_GEMM_SKINNY_MMA_CUH
#define CASES_KERNELS_GEMM_SKINNY_MMA_CUH

#include "cases/kernels/common/ptx_sm80.cuh"
#include "cases/kernels/common/warp.cuh"
#include "cases/kernels/gemm/skinny/tiling.h"

// The tiles of A and B in one pipeline stage. `valid_k` of their k elements are in bounds.
typedef struct {
    const float *a, *b;
    int a_pitch, b_pitch, valid_k;
} stage_view;

// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): offsets in shared memory

// One thread per subtile, in FP32. Its rows are evenly spaced over the tile. Each k-tile is summed
// separately and then added to the accumulators, which bounds the rounding error.
template <int SUBTILE_M>
struct thread_mma {
    static constexpr int ROWS = SUBTILE_M, COLUMNS = 4;
    int slice, x, y;
    float accumulators[ROWS][COLUMNS] = {};

    // Lanes that differ in bit 0 share their fragment of B, and lanes that differ in bit 1 share
    // that of A. This halves the cost of a 16-byte load from shared memory.
    __device__ thread_mma(ws_skinny_tiling tiling, int, int) {
        int log_subtiles = tiling.log_subtiles_m + tiling.log_subtiles_n,
            pair_bit = tiling.log_subtiles_m > 0;
        int subtile = (int)threadIdx.x & ((1 << log_subtiles) - 1);
        slice = (int)threadIdx.x >> log_subtiles;
        x = (subtile >> pair_bit & ((1 << tiling.log_subtiles_n) - 1)) * COLUMNS;
        y = (subtile & pair_bit) | subtile >> (tiling.log_subtiles_n + pair_bit) << pair_bit;
    }

    __device__ void accumulate_k_tile(stage_view stage, ws_skinny_tiling tiling) {
        float k_tile_sums[ROWS][COLUMNS] = {};
#pragma unroll 1
        for (int k_index = 4 * slice; k_index < stage.valid_k;
             k_index += 4 << tiling.log_k_slices) {
            alignas(16) float b[4][COLUMNS];
            for (int i = 0; i < 4; i++)
                ((float4 *)b)[i] = *(const float4 *)(stage.b + (k_index + i) * stage.b_pitch + x);
#pragma unroll
            for (int row = 0; row < ROWS; row++) {
                float4 a_vector = *(
                    const float4 *)(stage.a + (y + (row << tiling.log_subtiles_m)) * stage.a_pitch +
                                    k_index);
                float a[4] = {a_vector.x, a_vector.y, a_vector.z, a_vector.w};
                for (int i = 0; i < 4 * COLUMNS; i++)
                    k_tile_sums[row][i % COLUMNS] += a[i / COLUMNS] * b[i / COLUMNS][i % COLUMNS];
            }
        }
        for (int i = 0; i < ROWS * COLUMNS; i++)
            accumulators[i / COLUMNS][i % COLUMNS] += k_tile_sums[i / COLUMNS][i % COLUMNS];
    }

    __device__ void store_tile(float *tile, int tile_n, ws_skinny_tiling tiling) const {
        for (int row = 0; row < ROWS; row++)
            *(float4 *)(tile + (y + (row << tiling.log_subtiles_m)) * tile_n +
                        x) = {accumulators[row][0], accumulators[row][1], accumulators[row][2],
                              accumulators[row][3]};
    }
};

// One warp per subtile, on the FP64 tensor cores. Hopper's match the FP32 peak rate with a
// thirtieth of the instructions, and FP64 accumulators need no blocked summation.
//
// Lane 4 g + t loads k elements t and t + 4 of rows g, g + 8, ... and of columns g, g + 8, .... Its
// accumulators are in those rows, and in columns 2 t and 2 t + 1 of every eight.
struct warp_mma {
    static constexpr int ROWS = 16, COLUMNS = 16;
    static constexpr int FRAGMENTS_M = ROWS / 8, FRAGMENTS_N = COLUMNS / 8;
    int slice, x, y, g = (int)threadIdx.x % WS_WARP_SIZE / 4, t = (int)threadIdx.x % 4;
    int a_offset, b_offset; // of the lane's first elements in a stage's tiles
    double accumulators[FRAGMENTS_M][2 * FRAGMENTS_N] = {};

    // Row r of A's tile is shifted right by r * a_shift % 4 elements, and likewise for B.
    __device__ warp_mma(ws_skinny_tiling tiling, int a_shift, int b_shift) {
        int warp = (int)(threadIdx.x / WS_WARP_SIZE);
        slice = warp >> (tiling.log_subtiles_m + tiling.log_subtiles_n);
        x = (warp & ((1 << tiling.log_subtiles_n) - 1)) * COLUMNS;
        y = (warp >> tiling.log_subtiles_n & ((1 << tiling.log_subtiles_m) - 1)) * ROWS + g;
        a_offset = y * ((1 << tiling.log_tile_k) + WS_SKINNY_A_PADDING) + (g * a_shift & 3) + t;
        b_offset = t * ((COLUMNS << tiling.log_subtiles_n) + WS_SKINNY_B_PADDING) +
                   (t * b_shift & 3) + x + g;
        asm("" : "+r"(a_offset), "+r"(b_offset)); // prevents rematerialization for every k-tile
    }

    __device__ void accumulate_k8([[maybe_unused]] stage_view stage, [[maybe_unused]] int k_index) {
#if WS_ARCH_SM80
        double a[FRAGMENTS_M][2], b[FRAGMENTS_N][2];
        for (int half = 0; half < 2; half++) {
            for (int i = 0; i < FRAGMENTS_M; i++)
                a[i][half] = stage.a[a_offset + 8 * i * stage.a_pitch + k_index + 4 * half];
            for (int j = 0; j < FRAGMENTS_N; j++)
                b[j][half] = stage.b[b_offset + (k_index + 4 * half) * stage.b_pitch + 8 * j];
        }
#pragma unroll
        for (int j = 0; j < FRAGMENTS_N; j++) {
#if __CUDA_ARCH__ >= 900
            asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3},"
                " {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                : "+d"(accumulators[0][2 * j]), "+d"(accumulators[0][2 * j + 1]),
                  "+d"(accumulators[1][2 * j]), "+d"(accumulators[1][2 * j + 1])
                : "d"(a[0][0]), "d"(a[1][0]), "d"(a[0][1]), "d"(a[1][1]), "d"(b[j][0]),
                  "d"(b[j][1]));
#else
            for (int half = 0; half < 2; half++)
                for (int i = 0; i < FRAGMENTS_M; i++)
                    ws_mma_m8n8k4_f64(accumulators[i][2 * j], accumulators[i][2 * j + 1],
                                      a[i][half], b[j][half]);
#endif
        }
#endif
    }

    __device__ void accumulate_k_tile(stage_view stage, ws_skinny_tiling tiling) {
#pragma unroll 1
        for (int k_index = 8 * slice; k_index < stage.valid_k; k_index += 8 << tiling.log_k_slices)
            accumulate_k8(stage, k_index);
    }

    __device__ void store_tile(float *tile, int tile_n, ws_skinny_tiling) const {
        for (int i = 0; i < FRAGMENTS_M; i++)
            for (int j = 0; j < FRAGMENTS_N; j++)
                *(float2 *)(tile + (y + 8 * i) * tile_n + x + 8 * j + 2 * t) = {
                    (float)accumulators[i][2 * j], (float)accumulators[i][2 * j + 1]};
    }
};

// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)

#endif
