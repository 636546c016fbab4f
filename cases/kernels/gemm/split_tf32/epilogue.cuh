// The epilogue of the split-TF32 kernel.
#ifndef CASES_KERNELS_GEMM_SPLIT_TF32_EPILOGUE_CUH
#define CASES_KERNELS_GEMM_SPLIT_TF32_EPILOGUE_CUH

#include "cases/kernels/common/vector.cuh"
#include "cases/kernels/gemm/split_tf32/tile.cuh"

// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): offsets within a tile

template <ws_tf32_tile TILE, int WIDTH>
WS_DEVICE void ws_store_tf32_rows(const ws_tf32_params &params, const float *shared, float *c,
                                  int row_count, int column_count) {
    using vector = ws_float_vector<WIDTH>;
    constexpr ws_tf32_tile tile = TILE;
    constexpr int ROW_STEP = TILE.get_consumer_count() * WIDTH / TILE.n;
    auto column = int(threadIdx.x * WIDTH % TILE.n), row = int(threadIdx.x * WIDTH / TILE.n);
    row_count = column < column_count ? min(row_count, TILE.m) : 0;
    c += row * params.c_pitch + column;
    // Each group of rows is read before its stores, which the compiler would otherwise serialize.
    constexpr int GROUP_ROWS = TILE.m / ROW_STEP < 8 / WIDTH ? TILE.m / ROW_STEP : 8 / WIDTH;
#pragma unroll 1
    for (; row < row_count; row += GROUP_ROWS * ROW_STEP) {
        vector sums[GROUP_ROWS] = {}, results[GROUP_ROWS] = {};
#pragma unroll
        for (int j = 0; j < GROUP_ROWS; j++) {
            for (int slice = 0; slice < TILE.warps_k; slice++) {
                vector partial =
                    *(const vector *)(shared + column + tile.get_row_offset(row + j * ROW_STEP) +
                                      tile.get_row_offset(slice * TILE.m));
                for (int i = 0; i < WIDTH; i++)
                    sums[j].data[i] = slice ? sums[j].data[i] + partial.data[i] : partial.data[i];
            }
            if (params.beta != 0 && row + j * ROW_STEP < row_count)
                results[j] = *(const vector *)(c + j * ROW_STEP * params.c_pitch);
        }
#pragma unroll
        for (int j = 0; j < GROUP_ROWS; j++, c += ROW_STEP * params.c_pitch) {
            for (int i = 0; i < WIDTH; i++)
                results[j].data[i] =
                    params.alpha * sums[j].data[i] + params.beta * results[j].data[i];
            if (row + j * ROW_STEP < row_count)
                *(vector *)c = results[j];
        }
    }
}

// Sums the k-slices of the tile in `shared`, and stores it with whole warps along its rows.
template <ws_tf32_tile TILE>
WS_DEVICE void ws_store_tf32_tile(const ws_tf32_params &params, const ws_tf32_work &work,
                                  const float *shared) {
    float *c = params.c + work.slice * params.c_slice_stride + work.entry * params.c_batch_stride +
               work.first_row * params.c_pitch + work.first_column;
    int row_count = params.a.extent - work.first_row,
        column_count = params.b.extent - work.first_column;
    if (params.is_c_aligned)
        ws_store_tf32_rows<TILE, 4>(params, shared, c, row_count, column_count);
    else
        ws_store_tf32_rows<TILE, 1>(params, shared, c, row_count, column_count);
}

// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)

#endif
