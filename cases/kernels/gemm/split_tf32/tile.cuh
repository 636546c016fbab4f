// The tile shapes and the parameters of the split-TF32 kernel.
#ifndef CASES_KERNELS_GEMM_SPLIT_TF32_TILE_CUH
#define CASES_KERNELS_GEMM_SPLIT_TF32_TILE_CUH

#include "cases/kernels/common/fast_divisor.cuh"
#include "cases/kernels/common/warp.cuh"
#include "cases/kernels/gemm/strided_operand.h"

// With wgmma, a warpgroup of loaders and one of splitters follow the consumer threads.
constexpr int WS_TF32_PRODUCER_THREADS = 128;

constexpr int WS_TF32_STATE_FLOATS = 8; // the size of a stage's barriers

// A block computes m x n outputs, in k-tiles of k elements. A consumer warp has 16 x n of them with
// wgmma, and 32 x 32 with mma.sync.
struct ws_tf32_tile {
    bool uses_wgmma;
    int m, n, k;
    int warps_k; // groups of warps that divide k (sliced-K)
    int stage_count, blocks_per_sm;

    __host__ __device__ constexpr int get_consumer_count() const {
        return (uses_wgmma ? m / 16 : m / 32 * (n / 32)) * warps_k * WS_WARP_SIZE;
    }
    __host__ __device__ constexpr int get_thread_count() const {
        return get_consumer_count() + (uses_wgmma ? 2 * WS_TF32_PRODUCER_THREADS : 0);
    }

    // The paddings below keep each mainloop's accesses free of bank conflicts. A line is a stored
    // row of an operand whose tile has `extent` elements along the outer axis.
    __host__ __device__ constexpr int get_line_offset(int extent, bool is_k_major, int line) const {
        if (is_k_major)
            return uses_wgmma ? line * (k + 4) : line * k + line / 4 * 16;
        return line * (uses_wgmma ? extent + 8 : extent) + line / 4 * 8;
    }
    __host__ __device__ constexpr int get_operand_floats(int extent) const {
        int k_major = get_line_offset(extent, true, extent),
            outer_major = get_line_offset(extent, false, k),
            alignment = uses_wgmma ? 256 : 1; // of the swizzle's pattern
        return ((k_major > outer_major ? k_major : outer_major) + alignment - 1) / alignment *
               alignment;
    }
    // With wgmma, B's high and low parts overwrite B.
    __host__ __device__ constexpr int get_stage_floats() const {
        return get_operand_floats(m) + (uses_wgmma ? 2 * n * k : get_operand_floats(n));
    }
    // Of the outputs in the epilogue. Each k-slice has m rows.
    __host__ __device__ constexpr int get_row_offset(int row) const {
        return uses_wgmma ? row * (n + 8) : row * n + row / 4 * 4;
    }
    __host__ __device__ constexpr int get_output_floats() const {
        return get_row_offset(warps_k * m);
    }
};

// A tile of one split-K slice.
struct ws_tf32_work {
    unsigned slice, entry;
    int first_row, first_column, first_k, k_count;
};

struct ws_tf32_params {
    ws_strided_operand a, b;
    int k, slice_k;
    unsigned work_count;
    // The digits of a work index, from the lowest; the split-K slice is the highest.
    ws_fast_divisor inner_tiles, outer_tiles, batch_count;
    bool is_m_inner;
    // With split-K, these describe the partial results.
    float *c;
    int64_t c_pitch, c_batch_stride, c_slice_stride;
    float alpha, beta;
    bool is_c_aligned;

    template <ws_tf32_tile TILE>
    __device__ ws_tf32_work get_work(unsigned index) const {
        auto [inner_quotient, inner] = ws_fast_divmod(index, inner_tiles);
        auto [outer_quotient, outer] = ws_fast_divmod(inner_quotient, outer_tiles);
        auto [slice, entry] = ws_fast_divmod(outer_quotient, batch_count);
        return {(unsigned)slice,
                (unsigned)entry,
                (is_m_inner ? inner : outer) * TILE.m,
                (is_m_inner ? outer : inner) * TILE.n,
                slice * slice_k,
                min(slice_k, k - slice * slice_k)};
    }
};

#endif
