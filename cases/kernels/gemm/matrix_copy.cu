#include "cases/kernels/gemm/matrix_copy.h"

#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/common/warp.cuh"

constexpr int TILE_SIZE = WS_WARP_SIZE, BLOCK_ROWS = 4, MAX_GRID_Y = 65535;

// A block copies one square tile through shared memory, so that a warp both reads and writes
// consecutive addresses. The destination's rows are contiguous.
static __global__ void __launch_bounds__(TILE_SIZE *BLOCK_ROWS)
    copy_matrix_kernel(ws_matrix_copy copy, unsigned tiles_n) {
    __shared__ float tile[TILE_SIZE][TILE_SIZE + 1];
    int64_t first_row = int64_t{blockIdx.x / tiles_n} * TILE_SIZE,
            first_column = int64_t{blockIdx.x % tiles_n} * TILE_SIZE,
            row_count = copy.destination_view.row_count - first_row,
            column_count = copy.destination_view.column_count - first_column;
    bool is_transposed = copy.source_view.column_stride != 1;
    for (int64_t entry = blockIdx.y; entry < copy.batch_count; entry += gridDim.y) {
#pragma unroll
        for (int i = 0; i < TILE_SIZE; i += BLOCK_ROWS) {
            unsigned row = is_transposed ? threadIdx.x : threadIdx.y + i,
                     column = is_transposed ? threadIdx.y + i : threadIdx.x;
            tile[row][column] = copy.alpha != 0 && row < row_count && column < column_count
                                    ? __ldg(copy.source + ws_get_view_offset(&copy.source_view,
                                                                             entry, first_row + row,
                                                                             first_column + column))
                                    : 0;
        }
        __syncthreads();
#pragma unroll
        for (int i = 0; i < TILE_SIZE; i += BLOCK_ROWS)
            if (unsigned row = threadIdx.y + i, column = threadIdx.x;
                row < row_count && column < column_count)
                ws_store_scaled(copy.destination + ws_get_view_offset(&copy.destination_view, entry,
                                                                      first_row + row,
                                                                      first_column + column),
                                tile[row][column], copy.alpha, copy.beta);
        __syncthreads();
    }
}

void ws_enqueue_matrix_copy(ws_matrix_copy copy, cudaStream_t stream) {
    if (copy.destination_view.column_stride != 1) {
        copy.source_view = ws_transpose_view(copy.source_view);
        copy.destination_view = ws_transpose_view(copy.destination_view);
    }
    int64_t tiles_m = ws_ceil_div(copy.destination_view.row_count, TILE_SIZE),
            tiles_n = ws_ceil_div(copy.destination_view.column_count, TILE_SIZE);
    dim3 grid((unsigned)(tiles_m * tiles_n), (unsigned)min(copy.batch_count, int64_t{MAX_GRID_Y}));
    copy_matrix_kernel<<<grid, dim3(TILE_SIZE, BLOCK_ROWS), 0, stream>>>(copy, (unsigned)tiles_n);
}
