// What the SIMT and the split-TF32 kernel share: a block's coordinates, and the epilogue.
#ifndef CASES_KERNELS_CONV_UNPACKED_GEMM_TILE_CUH
#define CASES_KERNELS_CONV_UNPACKED_GEMM_TILE_CUH

#include "cases/kernels/common/dependent_launch.cuh"
#include "cases/kernels/common/ptx.cuh"
#include "cases/kernels/common/vector.cuh"
#include "cases/kernels/conv/unpacked_gemm/plan.cuh"

#include <array>
#include <utility>

// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): offsets within a tile

// blockIdx.x selects the group and its tile, and blockIdx.y the split-K slice. Blocks that share
// rows of A are adjacent, so that they find them in L2.
template <ws_fp32_view_tile TILE>
struct ws_view_block {
    int group, first_row, first_column, k_begin, k_end;

    __device__ explicit ws_view_block(const ws_unpacked_gemm_plan &plan)
        : k_begin((int)blockIdx.y * plan.slice_k),
          k_end(min(k_begin + plan.slice_k, plan.views.a.columns.count)) {
        auto [flat_tile_m, tile_n] = ws_fast_divmod(blockIdx.x, plan.tiles_n);
        ws_divmod_result tile_m = ws_fast_divmod(flat_tile_m, plan.tiles_m);
        group = tile_m.quotient;
        first_row = tile_m.remainder * TILE.m;
        first_column = tile_n * TILE.n;
    }

    __device__ intptr_t get_base(const ws_im2col_view &view) const {
        return view.base + group * view.group_stride;
    }
    __device__ intptr_t get_c_base(const ws_unpacked_gemm_plan &plan) const {
        return get_base(plan.views.c) +
               intptr_t{sizeof(float)} * blockIdx.y * plan.split_k.slice_stride;
    }
};

// A thread's part of the copy of a tile with ROWS rows: every STRIDE-th element of one row. For B,
// the tile is transposed.
template <ws_fp32_view_tile TILE, int ROWS>
struct ws_tile_accessor {
    static constexpr int STRIDE = TILE.thread_count / ROWS;
    unsigned row, first_column;
    ws_im2col_accessor accessor;

    __device__ ws_tile_accessor(int log_threads_per_row, intptr_t base, const ws_im2col_axis &axis,
                                unsigned first_row) {
        unsigned thread_group = threadIdx.x >> log_threads_per_row;
        row = thread_group % ROWS;
        first_column = threadIdx.x + ((thread_group / ROWS - thread_group) << log_threads_per_row);
        accessor = ws_make_im2col_accessor(base, ws_get_im2col_coord(axis, first_row + row));
    }
};

// Reduces the slices' accumulators, which are column-major in shared memory, and stores C. Returns
// whether the thread has a NaN.
template <ws_fp32_view_tile TILE>
WS_DEVICE bool ws_store_sums(float *accumulators, const ws_tile_accessor<TILE, TILE.m> &c,
                             const ws_im2col_coord *columns) {
    constexpr int PITCH = TILE.get_column_pitch(), SLICE_FLOATS = TILE.n * PITCH;
    constexpr int FINAL_SLICES = TILE.get_k_slices() < 8 ? TILE.get_k_slices() : 8;
    // Each level of the reduction tree divides the number of slices by 8.
    auto sum_slices = [&](int index, int count, int stride) {
        float sum = accumulators[index];
        for (int i = 1; i < count; i++)
            sum += accumulators[index + i * stride];
        return sum;
    };
    int slice_count = TILE.get_k_slices();
#pragma unroll
    for (; slice_count > 2 * FINAL_SLICES; slice_count /= 8) {
        int remaining_floats = slice_count / 8 * SLICE_FLOATS;
        for (int begin = 0; begin < remaining_floats; begin += TILE.thread_count)
            if (int index = begin + threadIdx.x; index < remaining_floats)
                accumulators[index] = sum_slices(index, 8, remaining_floats);
        __syncthreads();
    }
    bool has_nan = false;
#pragma unroll
    for (int begin = 0; begin < TILE.n; begin += c.STRIDE)
        if (int j = begin + c.first_column; c.STRIDE <= TILE.n || j < TILE.n) {
            float sum = sum_slices(j * PITCH + c.row, slice_count, SLICE_FLOATS);
            c.accessor.store_masked(columns[j], sum);
            has_nan |= isnan(sum);
        }
    return has_nan;
}

// Returns this split-K slice's part of an element of C, without the terms in which B is padding.
// No tap connects those, so a non-finite element of A must not reach the result through them.
static __device__ __noinline__ float
ws_sum_unpadded_terms(const ws_unpacked_gemm_plan &plan, int group, unsigned row, unsigned column) {
    const ws_im2col_view &a = plan.views.a, &b = plan.views.b;
    ws_im2col_accessor a_row =
        ws_make_im2col_accessor(a.base + group * a.group_stride, ws_get_im2col_coord(a.rows, row));
    ws_im2col_accessor b_column = ws_make_im2col_accessor(b.base + group * b.group_stride,
                                                          ws_get_im2col_coord(b.columns, column));
    double sum = 0;
#pragma unroll 1
    for (unsigned k = blockIdx.y * plan.slice_k; k < (blockIdx.y + 1) * plan.slice_k && !isnan(sum);
         k++)
        if (ws_im2col_coord coord = ws_get_im2col_coord(b.rows, k); !(coord.mask & b_column.mask))
            sum += (double)a_row.load_masked(ws_get_im2col_coord(a.columns, k)) *
                   b_column.load_masked(coord);
    return (float)sum;
}

// Stores the accumulators that the block has just written to shared memory. `columns` has the
// coordinates of the tile's columns in C.
template <ws_fp32_view_tile TILE>
WS_DEVICE void ws_run_view_epilogue(const ws_unpacked_gemm_plan &plan, ws_view_block<TILE> block,
                                    float *accumulators, const ws_im2col_coord *columns) {
    ws_tile_accessor<TILE, TILE.m> c(plan.c.log_threads_per_row, block.get_c_base(plan),
                                     plan.views.c.rows, block.first_row);
    __syncthreads();
    if (ws_store_sums<TILE>(accumulators, c, columns) && plan.views.b.is_padded)
#pragma unroll 1
        for (unsigned j = c.first_column; j < TILE.n; j += c.STRIDE)
            c.accessor.store_masked(columns[j], ws_sum_unpadded_terms(plan, block.group,
                                                                      block.first_row + c.row,
                                                                      block.first_column + j));
}

// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)

#endif
