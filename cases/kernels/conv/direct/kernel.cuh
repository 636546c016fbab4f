// The kernels of direct convolution: C = A B for three views of tensors, on the mainloop of the
// SIMT GEMM, and the epilogue of the split-K reduction.
#ifndef CASES_KERNELS_CONV_DIRECT_KERNEL_CUH
#define CASES_KERNELS_CONV_DIRECT_KERNEL_CUH

#include "cases/kernels/common/vector.cuh"
#include "cases/kernels/conv/direct/loaders.cuh"
#include "cases/kernels/gemm/simt/kernel.cuh"

// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): offsets within a tile

constexpr int WS_DIRECT_TILE_M = 128, WS_DIRECT_TILE_K = 16; // of every tile

struct ws_direct_params {
    ws_direct_view a, c;
    float *panels; // packed B
    int panel_k, tile_n;
    ws_fast_divisor tiles_n;
    // The first `unsplit_tiles` tiles have one block each. Each remaining tile has `split_k_slices`
    // blocks, which write column-major partial results to `partials`.
    int unsplit_tiles, split_tiles, split_k_slices;
    float *partials;
    // With WS_LOAD_VECTOR_M, four consecutive rows of C are also contiguous in memory.
    ws_direct_load_mode load_mode;
    bool is_a_k_major; // A is contiguous along k; otherwise along m
    // The batch chunks whose GEMMs sum to C. If above 1, C += A B and every tile uses split-K.
    int chunk_count;
};

// Iterates over the k-tiles that an output tile needs. If the plane is the innermost index, a
// tile's rows cover few grid points, and the k-tiles that address only padding from all of them are
// skipped. The rest form a rectangle in the grid of the k axis, with `k_tiles_per_row` consecutive
// k-tiles per grid row.
struct ws_direct_k_iterator {
    int k_tiles, k_tiles_per_row, skipped_k;
    int k_index, remaining_k_tiles; // until the end of the current grid row

    // Along one dimension of the k axis's grid, the first index and the number of indices that
    // address the tensor from some coordinate in [min_coord, max_coord].
    static __device__ int2 get_valid_range(const ws_direct_view &a, int min_coord, int max_coord) {
        const ws_direct_axis &k_axis = a.column_axis;
        int first = (max(0, -max_coord - k_axis.offset) + k_axis.stride - 1) / k_axis.stride;
        int end = (max(0, a.size - min_coord - k_axis.offset) + k_axis.stride - 1) / k_axis.stride;
        return {first, max(0, min(end, k_axis.grid_size) - first)};
    }

    __device__ ws_direct_k_iterator(const ws_direct_view &a, ws_direct_coord first,
                                    ws_direct_coord last)
        : k_tiles((a.column_axis.length - 1) / WS_DIRECT_TILE_K + 1), k_tiles_per_row(k_tiles),
          skipped_k(0), k_index(0), remaining_k_tiles(0) {
        int grid_size = a.column_axis.grid_size,
            plane_count = (int)a.column_axis.inner_extent.value;
        if (!a.column_axis.is_plane_innermost || plane_count % WS_DIRECT_TILE_K)
            return;
        auto [top, height] = get_valid_range(a, first.row, last.row);
        auto [left, width] = first.row == last.row ? get_valid_range(a, first.column, last.column)
                                                   : int2{0, grid_size};
        k_tiles_per_row = width * (plane_count / WS_DIRECT_TILE_K);
        k_tiles = height * k_tiles_per_row;
        skipped_k = (grid_size - width) * plane_count;
        k_index = k_tiles ? (top * grid_size + left) * plane_count : 0;
    }

    __device__ void seek(int k_tile) {
        int grid_rows = k_tile / max(k_tiles_per_row, 1);
        k_index += k_tile * WS_DIRECT_TILE_K + grid_rows * skipped_k;
        remaining_k_tiles = (grid_rows + 1) * k_tiles_per_row - k_tile;
    }

    __device__ void advance() {
        bool is_row_end = --remaining_k_tiles == 0;
        k_index += WS_DIRECT_TILE_K + (is_row_end ? skipped_k : 0);
        remaining_k_tiles = is_row_end ? k_tiles_per_row : remaining_k_tiles;
    }
};

// Stores four rows of a column.
WS_DEVICE void ws_direct_store_float4(const ws_direct_view &c, bool is_vectorized,
                                      const ws_direct_coord *rows, ws_direct_coord column,
                                      float4 values) {
    if (is_vectorized) {
        if (c.is_in_bounds(rows[0], column))
            *(float4 *)c.get_address(rows[0], column) = values;
        return;
    }
    float elements[] = {values.x, values.y, values.z, values.w};
    for (int i = 0; i < 4; i++)
        if (c.is_in_bounds(rows[i], column))
            *c.get_address(rows[i], column) = elements[i];
}

template <ws_simt_tile TILE, ws_direct_load_mode LOAD_MODE>
static __global__ void __launch_bounds__(TILE.get_thread_count(), TILE.blocks_per_sm)
    ws_direct_kernel(const __grid_constant__ ws_direct_params params) {
    static_assert(TILE.m == WS_DIRECT_TILE_M && TILE.k == WS_DIRECT_TILE_K && TILE.k_slices == 1);
    static_assert(TILE.get_thread_count() >= TILE.m && TILE.m >= TILE.n,
                  "one thread per row or column coordinate");
    constexpr int B_OFFSET = TILE.get_a_offset(TILE.k), STAGE_FLOATS = TILE.get_stage_floats();
    alignas(16) __shared__ float stages[2 * STAGE_FLOATS];
    __shared__ ws_direct_coord rows[TILE.m];
    const ws_direct_view &a = params.a, &c = params.c;
    int split_index = (int)blockIdx.x - params.unsplit_tiles;
    int tile =
        split_index < 0 ? (int)blockIdx.x : params.unsplit_tiles + split_index % params.split_tiles;
    auto [tile_row, tile_column] = ws_fast_divmod(tile, params.tiles_n);
    int first_row = tile_row * TILE.m;
    if (threadIdx.x < TILE.m)
        rows[threadIdx.x] = a.get_coord(a.row_axis, first_row + (int)threadIdx.x);
    __syncthreads();

    ws_direct_k_iterator k_iterator(
        a, a.get_coord(a.row_axis, first_row),
        a.get_coord(a.row_axis, min(first_row + TILE.m, a.row_axis.length) - 1));
    int k_tile_begin = 0, k_tile_end = k_iterator.k_tiles;
    if (split_index >= 0) {
        int slice = split_index / params.split_tiles;
        int slice_k_tiles = k_iterator.k_tiles / params.split_k_slices,
            remainder = k_iterator.k_tiles % params.split_k_slices;
        k_tile_begin = slice * slice_k_tiles + min(slice, remainder);
        k_tile_end = k_tile_begin + slice_k_tiles + (slice < remainder);
    }
    k_iterator.seek(k_tile_begin);
    ws_direct_a_loader<TILE, LOAD_MODE> a_loader(rows, params.is_a_k_major);
    ws_direct_b_loader<TILE> b_loader = {params.panels +
                                         int64_t{tile_column} * params.panel_k * TILE.n};
    auto start_load = [&](int k_tile, float *stage) {
        a_loader.start_load(a, k_tile < k_tile_end ? k_iterator.k_index : a.column_axis.length,
                            stage);
        b_loader.start_load(k_iterator.k_index, k_tile < k_tile_end, stage + B_OFFSET);
        k_iterator.advance();
    };
    auto finish_load = [&](float *stage) {
        a_loader.finish_load(stage);
        b_loader.finish_load(stage + B_OFFSET);
        ws_cp_async_wait_all();
    };
    ws_simt_accumulators<TILE> accumulators;
    ws_simt_run_mainloop<4>(k_tile_begin, k_tile_end, stages, accumulators, start_load, finish_load,
                            [] {});
    ws_cp_async_wait_all();
    __syncthreads();

    auto for_each_vector = [&](auto store) {
#pragma unroll
        for (int j = 0; j < TILE.thread_n; j++)
#pragma unroll
            for (int i = 0; i < TILE.thread_m; i += 4)
                store(accumulators.row + 4 * i, accumulators.column + j / 4 * 32 + j % 4,
                      float4{accumulators.values[i][j], accumulators.values[i + 1][j],
                             accumulators.values[i + 2][j], accumulators.values[i + 3][j]});
    };
    if (split_index >= 0) {
        float *partial_tile = params.partials + int64_t{split_index} * TILE.m * TILE.n;
        return for_each_vector([&](int row, int column, float4 vector) {
            *(float4 *)&partial_tile[column * TILE.m + row] = vector;
        });
    }
    auto *columns = (ws_direct_coord *)stages;
    if (threadIdx.x < TILE.m)
        rows[threadIdx.x] = c.get_coord(c.row_axis, first_row + (int)threadIdx.x);
    if (threadIdx.x < TILE.n)
        columns[threadIdx.x] = c.get_coord(c.column_axis, tile_column * TILE.n + (int)threadIdx.x);
    __syncthreads();
    for_each_vector([&](int row, int column, float4 vector) {
        ws_direct_store_float4(c, LOAD_MODE == WS_LOAD_VECTOR_M, rows + row, columns[column],
                               vector);
    });
}

// The epilogue of the split-K reduction, which stores four rows of one column of a tile.
struct ws_direct_reduction_epilogue {
    ws_direct_params params;

    __device__ void operator()(int64_t index, float4 sums) const {
        const ws_direct_view &c = params.c;
        auto stacked_column = unsigned(index / WS_DIRECT_TILE_M);
        auto [tile_row, tile_column] =
            ws_fast_divmod(params.unsplit_tiles + stacked_column / params.tile_n, params.tiles_n);
        ws_direct_coord column = c.get_coord(c.column_axis, tile_column * params.tile_n +
                                                                stacked_column % params.tile_n);
        ws_direct_coord rows[4];
        float previous[4] = {};
        for (int i = 0; i < 4; i++) {
            rows[i] = c.get_coord(c.row_axis,
                                  tile_row * WS_DIRECT_TILE_M + int(index % WS_DIRECT_TILE_M) + i);
            if (params.chunk_count > 1 && c.is_in_bounds(rows[i], column))
                previous[i] = *c.get_address(rows[i], column);
        }
        ws_direct_store_float4(c, params.load_mode == WS_LOAD_VECTOR_M, rows, column,
                               sums + float4{previous[0], previous[1], previous[2], previous[3]});
    }
};

// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)

#endif
