// The FP64 oracle of gemm: each element of C, and the sum of the magnitudes of its terms.
#include "cases/gemm/gemm.h"
#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/gemm/problem.h"
#include "warpstat_elements.h"

WS_PORTABLE ws_truth compute_expected(const ws_inputs *inputs, ws_element element) {
    ws_gemm_config config = ws_gemm_get_config(inputs->params);
    ws_gemm_problem problem = ws_gemm_make_problem(config.shape, config.layout, config.batch_count);
    ws_matrix_view a = ws_gemm_get_view(&problem, WS_GEMM_MATRIX_A),
                   b = ws_gemm_get_view(&problem, WS_GEMM_MATRIX_B);
    int64_t entry = element.index / problem.stride_c, index = element.index % problem.stride_c;
    int64_t a_index = ws_get_view_offset(&a, entry, index / config.shape.n, element.first_term),
            b_index = ws_get_view_offset(&b, entry, element.first_term, index % config.shape.n);
    const void *a_values = inputs->buffers[GEMM_A], *b_values = inputs->buffers[GEMM_B];
    ws_truth expected = {0, 0};
    for (int64_t i = element.first_term; i < config.shape.k; i += element.term_step) {
        // The separate FP32 branch lets the compiler move the test of the type out of the loop.
        double term =
            config.input_type == WS_F32
                ? (double)((const float *)a_values)[a_index] * ((const float *)b_values)[b_index]
                : ws_get_element_value(config.input_type, a_values, a_index) *
                      ws_get_element_value(config.input_type, b_values, b_index);
        expected.value += term;
        expected.scale += fabs(term);
        a_index += element.term_step * a.column_stride;
        b_index += element.term_step * b.row_stride;
    }
    return expected;
}

static void compute_on_host(const ws_query *query) {
    for (int64_t offset = 0; offset < query->count; offset++) {
        ws_element element = {query->output, query->first + offset, 0, 1};
        query->truth[offset] = compute_expected(&query->inputs, element);
    }
}

#ifdef __CUDACC__
constexpr int TILE_SIZE = 32, BLOCK_ROWS = 8;
using operand_tile = double[TILE_SIZE][TILE_SIZE + 1];

// Loads tile[i][j] from (first_row + i, first_k + j) of `view`, along its contiguous axis.
static __device__ void load_tile(operand_tile &tile, ws_type type, const void *values,
                                 const ws_matrix_view &view, int64_t entry, int64_t first_row,
                                 int64_t first_k) {
    for (unsigned y = threadIdx.y; y < TILE_SIZE; y += BLOCK_ROWS) {
        unsigned i = view.column_stride == 1 ? y : threadIdx.x,
                 j = view.column_stride == 1 ? threadIdx.x : y;
        tile[i][j] =
            first_row + i < view.row_count && first_k + j < view.column_count
                ? ws_get_element_value(type, values,
                                       ws_get_view_offset(&view, entry, first_row + i, first_k + j))
                : 0;
    }
}

// A block computes a square tile of C, and stores the part that the query covers. Rows of tiles are
// numbered through the batch.
static __global__ void compute_tiles(const __grid_constant__ ws_query query,
                                     int64_t first_tile_row) {
    __shared__ operand_tile a_tile, b_tile;
    ws_gemm_config config = ws_gemm_get_config(query.inputs.params);
    ws_gemm_problem problem = ws_gemm_make_problem(config.shape, config.layout, config.batch_count);
    auto [m, n, k] = config.shape;
    int64_t tiles_m = ws_ceil_div(m, TILE_SIZE), tiles_n = ws_ceil_div(n, TILE_SIZE),
            tile_row = first_tile_row + blockIdx.x / tiles_n, entry = tile_row / tiles_m,
            first_row = tile_row % tiles_m * TILE_SIZE,
            first_column = blockIdx.x % tiles_n * TILE_SIZE;
    ws_truth expected[TILE_SIZE / BLOCK_ROWS] = {};
    for (int64_t first_k = 0; first_k < k; first_k += TILE_SIZE) {
        load_tile(a_tile, config.input_type, query.inputs.buffers[GEMM_A],
                  ws_gemm_get_view(&problem, WS_GEMM_MATRIX_A), entry, first_row, first_k);
        load_tile(b_tile, config.input_type, query.inputs.buffers[GEMM_B],
                  ws_transpose_view(ws_gemm_get_view(&problem, WS_GEMM_MATRIX_B)), entry,
                  first_column, first_k);
        __syncthreads();
        for (int j = 0; j < TILE_SIZE; j++)
            for (int i = 0; i < TILE_SIZE / BLOCK_ROWS; i++) {
                double a = a_tile[threadIdx.y + i * BLOCK_ROWS][j], b = b_tile[threadIdx.x][j];
                expected[i].value += a * b;
                expected[i].scale += fabs(a) * fabs(b);
            }
        __syncthreads();
    }
    for (int i = 0; i < TILE_SIZE / BLOCK_ROWS; i++) {
        int64_t row = first_row + threadIdx.y + int64_t{i} * BLOCK_ROWS,
                column = first_column + threadIdx.x,
                offset = (entry * m + row) * n + column - query.first;
        if (row < m && column < n && offset >= 0 && offset < query.count)
            query.truth[offset] = expected[i];
    }
}

// With a thread per element, the reads of a transposed B would not coalesce.
static void compute_on_device(const ws_query *query) {
    ws_gemm_config config = ws_gemm_get_config(query->inputs.params);
    int64_t m = config.shape.m, n = config.shape.n;
    if (!(config.layout & WS_GEMM_TRANSPOSED_B) || query->parts > 1 || m < BLOCK_ROWS ||
        query->count < TILE_SIZE * n)
        return WS_ORACLE_ON_DEVICE(compute_expected)(query);
    auto find_tile_row = [&](int64_t index) {
        return index / (m * n) * ws_ceil_div(m, TILE_SIZE) + index / n % m / TILE_SIZE;
    };
    int64_t first_tile_row = find_tile_row(query->first),
            tile_rows = find_tile_row(query->first + query->count - 1) - first_tile_row + 1;
    compute_tiles<<<(unsigned)(tile_rows * ws_ceil_div(n, TILE_SIZE)), dim3(TILE_SIZE, BLOCK_ROWS),
                    0, query->stream>>>(*query, first_tile_row);
}

const ws_oracle ws_gemm_oracle = {compute_on_host, compute_on_device};
#else
const ws_oracle ws_gemm_oracle = {compute_on_host, nullptr};
#endif
