// The epilogue of the SIMT GEMM: the accumulator layout and the stores.
#ifndef CASES_KERNELS_GEMM_SIMT_EPILOGUE_CUH
#define CASES_KERNELS_GEMM_SIMT_EPILOGUE_CUH

#include "cases/kernels/common/warp.cuh"
#include "cases/kernels/gemm/simt/simt.h"
#include "cases/kernels/gemm/simt/tile.cuh"

// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): offsets within a tile

struct ws_simt_work_tile {
    int first_row, first_column, k_tiles;
    unsigned entry;
};

// A thread's outputs are groups of 4 x 4, which are 16 rows and 32 columns apart.
template <ws_simt_tile TILE>
struct ws_simt_accumulators {
    static constexpr int ROWS = TILE.thread_m, COLUMNS = TILE.thread_n;
    static constexpr int SLICE_THREADS = TILE.get_slice_thread_count(),
                         FLOAT4_COUNT = ROWS * COLUMNS / 4;
    static constexpr int WARPS_N = TILE.n / (8 * COLUMNS);

    int slice, index;   // the thread's k-slice, and its index within that
    int lane_m, lane_n; // within the warp
    int row, column;    // of its first output, within the tile
    float values[ROWS][COLUMNS] = {};

    // Adjacent lanes share their fragment of A or of B, which halves the cost of loading it.
    __device__ ws_simt_accumulators() {
        slice = TILE.k_slices > 1 ? threadIdx.x / SLICE_THREADS : 0;
        index = threadIdx.x % SLICE_THREADS;
        lane_m = (index & 1) | (index >> 3 & 2), lane_n = index >> 1 & 7;
        row = index / WS_WARP_SIZE / WARPS_N * 4 * ROWS + 4 * lane_m;
        column = index / WS_WARP_SIZE % WARPS_N * 8 * COLUMNS + 4 * lane_n;
    }

    __device__ float4 get_float4(int i) const {
        const float *elements = &values[i * 4 / COLUMNS][i * 4 % COLUMNS];
        return {elements[0], elements[1], elements[2], elements[3]};
    }

    // A k-slice's sums are stored in thread order, which avoids bank conflicts.
    __device__ void store_partial(float4 *destination) const {
        destination += index;
#pragma unroll
        for (int i = 0; i < FLOAT4_COUNT; i++)
            destination[i * SLICE_THREADS] = get_float4(i);
    }

    __device__ void add_partial(const float4 *partials) {
        partials += index;
#pragma unroll
        for (int i = 0; i < FLOAT4_COUNT; i++) {
            float4 partial = partials[i * SLICE_THREADS];
            float *elements = &values[i * 4 / COLUMNS][i * 4 % COLUMNS];
            elements[0] += partial.x, elements[1] += partial.y, elements[2] += partial.z,
                elements[3] += partial.w;
        }
    }
};

// The part of C from `origin` to its last row and column, with bounds-checked stores.
struct ws_simt_output_view {
    float *origin;
    unsigned pitch;
    int rows, columns;

    __device__ ws_simt_output_view get_subview(unsigned row, unsigned column) const {
        return {origin + uint64_t{row} * pitch + column, pitch, rows - (int)row,
                columns - (int)column};
    }
    template <typename Value>
    __device__ void store(int row, int column, Value value) const {
        if (row < rows && column < columns)
            __stcg((Value *)((char *)origin + uint64_t{pitch} * (4U * row) + 4 * column), value);
    }
};

// C, for every batch entry.
struct ws_simt_output {
    ws_simt_output_view view;
    int64_t batch_stride;
    float alpha, beta;

    __device__ ws_simt_output_view get_tile_view(const ws_simt_work_tile &tile) const {
        ws_simt_output_view subview = view.get_subview(tile.first_row, tile.first_column);
        subview.origin += tile.entry * batch_stride;
        return subview;
    }
};

// The epilogue of split_k.cuh. A partial result holds the split tiles, each in row-major order.
template <typename Scheduler>
struct ws_simt_split_k_epilogue {
    Scheduler scheduler;
    ws_simt_tile tile; // its m and n are powers of two
    unsigned unsplit_tiles;
    ws_simt_output c;

    __device__ void operator()(int64_t index, float4 sums) const {
        auto row = unsigned(index >> (__ffs(tile.n) - 1));
        ws_simt_output_view view =
            c.get_tile_view(
                 scheduler.get_work_tile(tile, unsplit_tiles + (row >> (__ffs(tile.m) - 1))))
                .get_subview(row & (tile.m - 1), index & (tile.n - 1));
        const float values[] = {sums.x, sums.y, sums.z, sums.w};
        if (view.columns >= 4 && (uintptr_t)view.origin % sizeof sums == 0 && c.alpha == 1 &&
            c.beta == 0)
            return view.store(0, 0, sums);
#pragma unroll
        for (int i = 0; i < 4; i++)
            if (view.rows > 0 && i < view.columns)
                ws_store_scaled(view.origin + i, values[i], c.alpha, c.beta);
    }
};

template <ws_simt_tile TILE>
WS_DEVICE void ws_simt_store_aligned_rows(ws_simt_output_view tile,
                                          const ws_simt_accumulators<TILE> &accumulators) {
    constexpr int ROW_FLOAT4S = TILE.thread_n / 4;
    ws_simt_output_view view = tile.get_subview(accumulators.row, accumulators.column);
#pragma unroll
    for (int i = 0; i < TILE.thread_m; i++)
#pragma unroll
        for (int j = 0; j < ROW_FLOAT4S; j++)
            view.store(i / 4 * 16 + i % 4, 32 * j, accumulators.get_float4(i * ROW_FLOAT4S + j));
}

// Scalar stores coalesce only if the whole warp writes along one row, so the outputs are staged in
// `buffer`, in shared memory.
template <ws_simt_tile TILE>
WS_DEVICE void ws_simt_store_unaligned_rows(ws_simt_output_view tile, float4 *buffer,
                                            const ws_simt_accumulators<TILE> &accumulators) {
    constexpr int ROW_FLOAT4S = TILE.thread_n / 4;
    int lane = accumulators.index % WS_WARP_SIZE;
    ws_simt_output_view view =
        tile.get_subview(accumulators.row - 4 * accumulators.lane_m,
                         accumulators.column - 4 * accumulators.lane_n + lane);
    buffer += (accumulators.index - lane) * ROW_FLOAT4S;
#pragma unroll
    for (int i = 0; i < TILE.thread_m; i++) {
#pragma unroll
        for (int j = 0; j < ROW_FLOAT4S; j++)
            buffer[(accumulators.lane_m * ROW_FLOAT4S + j) * 8 + accumulators.lane_n] =
                accumulators.get_float4(i * ROW_FLOAT4S + j);
        __syncwarp();
#pragma unroll
        for (int j = 0; j < 4 * ROW_FLOAT4S; j++)
            view.store(i / 4 * 16 + i % 4 + j / ROW_FLOAT4S * 4, j % ROW_FLOAT4S * 32,
                       ((const float *)buffer)[32 * j + lane]);
        __syncwarp();
    }
}

// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)

#endif
