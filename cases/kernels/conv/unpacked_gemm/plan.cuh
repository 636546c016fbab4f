// The plan of the implicit GEMMs that pack nothing and keep FP32's exponents: SIMT on any GPU, and
// split-TF32 from Ampere on. They serve passes that are too small or too skinny to amortize the
// packing and the large tiles of the split-FP16 kernel.
#ifndef CASES_KERNELS_CONV_UNPACKED_GEMM_PLAN_CUH
#define CASES_KERNELS_CONV_UNPACKED_GEMM_PLAN_CUH

#include "cases/kernels/conv/implicit_gemm/views.cuh"
#include "cases/kernels/conv/kernel.h"
#include "cases/kernels/gemm/split_k.h"

constexpr int WS_SIMT_THREAD_TILE = 4; // a SIMT thread has 4 x 4 accumulators
constexpr int WS_TF32_TILE_K = 32;

// m and thread_count are powers of two, and thread_count is at least m and n.
struct ws_fp32_view_tile {
    int m, n, thread_count;
    bool is_tf32;

    // For the launch bounds.
    __host__ __device__ constexpr int get_register_count() const {
        return !is_tf32 ? 64 : m * n <= 2048 ? 96 : m * n <= 6144 ? 128 : 168;
    }
    // Sliced-K: the number of thread groups that each accumulate the whole tile over a part of k.
    __host__ __device__ constexpr int get_k_slices() const {
        return is_tf32 ? 1 : thread_count * WS_SIMT_THREAD_TILE * WS_SIMT_THREAD_TILE / (m * n);
    }
    // The granularity along k of the copies to shared memory.
    __host__ __device__ constexpr int get_chunk_k() const {
        int copy_k = (m == n ? 2 : 1) * thread_count / (m < n ? m : n);
        return is_tf32 ? WS_TF32_TILE_K : copy_k > get_k_slices() ? copy_k : get_k_slices();
    }
    // The pitches in shared memory, in floats: between k elements of the SIMT operands, and between
    // columns of the accumulators. An odd multiple of 4 puts eight consecutive ones in different
    // banks.
    __host__ __device__ constexpr int get_k_pitch() const {
        return (m + n) | 4;
    }
    __host__ __device__ constexpr int get_column_pitch() const {
        return m | 4;
    }
    // A split-TF32 stage has B in k-major order, and then A in either order.
    __host__ __device__ constexpr int get_stage_floats() const {
        return n * (WS_TF32_TILE_K + 4) +
               (m < 64 ? (m + 8) * WS_TF32_TILE_K : m * (WS_TF32_TILE_K + 4));
    }
};

constexpr ws_fp32_view_tile WS_SIMT_VIEW_TILES[] = {{4, 16, 256},  {8, 4, 256},   {16, 4, 128},
                                                    {16, 16, 256}, {32, 8, 256},  {32, 32, 256},
                                                    {64, 64, 256}, {128, 16, 128}};
constexpr ws_fp32_view_tile WS_TF32_VIEW_TILES[] = {
    {32, 32, 128, true},  {64, 32, 128, true},  {64, 64, 128, true}, {128, 24, 128, true},
    {128, 32, 128, true}, {128, 48, 128, true}, {128, 64, 128, true}};

// The parameters that the tuner searches over.
struct ws_unpacked_gemm_tiling {
    int is_tf32, tile_index;
    int split_k_slices; // an upper bound; each slice has its own blocks
    int fold_factor;    // see ws_make_gemm_views
    int is_transposed;
    int pipeline_size; // split-TF32: the number of stages; SIMT: the KiB of its only stage

    ws_fp32_view_tile get_tile() const {
        return is_tf32 ? WS_TF32_VIEW_TILES[tile_index] : WS_SIMT_VIEW_TILES[tile_index];
    }
};

// How a warp copies an operand to shared memory. For B, a row is a column of the matrix.
struct ws_operand_copy {
    int log_threads_per_row; // SIMT: the adjacent threads that share a row
    bool is_along_k;         // split-TF32: adjacent lanes have adjacent k, instead of rows
    bool is_vectorized;      // split-TF32: each lane has a float4
};

struct ws_unpacked_gemm_plan {
    ws_gemm_views views;
    ws_operand_copy a, b, c;
    int tile_k, slice_k; // the k elements per k-tile, and per split-K slice
    ws_split_k_plan split_k;
    ws_unpacked_gemm_tiling tiling;
    int shared_bytes;
    ws_fast_divisor tiles_m, tiles_n; // of one group
};

using ws_unpacked_gemm_entry = void (*)(ws_unpacked_gemm_plan);

// Return the kernel of a tile. Its plan's views must be bound.
ws_unpacked_gemm_entry ws_get_simt_view_kernel(int tile_index);
ws_unpacked_gemm_entry ws_get_tf32_view_kernel(int tile_index);

#endif
