// The oracle's FP64 implicit GEMM on the GPU.
#include "cases/conv/oracle_gemm.h"
#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/common/ptx_sm90.cuh"
#include "cases/kernels/common/warp.cuh"

// A warp computes a 32 x 32 tile, in the accumulator layout of the FP64 MMA instruction: a lane
// holds two adjacent elements of one row in each 8 x 8 block, THREAD_M x THREAD_N in total.
constexpr int THREADS = 256, WARP_TILE = 32, THREAD_M = WARP_TILE / 8, THREAD_N = 2 * THREAD_M;
// The rows of an operand tile that the block loads with one element per thread.
constexpr int ROWS_PER_LOAD = THREADS / TILE_K;

static __device__ unsigned get_accumulator_row(int i) {
    return threadIdx.x / WS_WARP_SIZE % (TILE_M / WARP_TILE) * WARP_TILE + i * 8 +
           threadIdx.x % WS_WARP_SIZE / 4;
}

static __device__ unsigned get_warp_column() {
    return threadIdx.x / WS_WARP_SIZE / (TILE_M / WARP_TILE) * WARP_TILE;
}

static __device__ unsigned get_accumulator_column(int j) {
    return get_warp_column() + j / 2 * 8 + threadIdx.x % 4 * 2 + j % 2;
}

template <int ROWS>
struct operand_tile {
    alignas(16) axis_coord row_coords[ROWS];
    axis_coord k_coords[THREADS];    // of THREADS consecutive k indices
    double values[ROWS][TILE_K + 4]; // padded to avoid bank conflicts
};

// One thread's elements of a k-tile, in registers between the global load and the shared-memory
// store. FP32 is converted to FP64 at the store, since an earlier conversion would stall on the
// load.
template <int ROWS>
struct operand_fragment {
    int64_t bits[ROWS / ROWS_PER_LOAD];
};

template <typename Bits, int ROWS>
WS_DEVICE operand_fragment<ROWS> load_fragment_as(const operand_tile<ROWS> &tile,
                                                  const matrix_view &matrix, const void *values,
                                                  int first_k) {
    axis_coord k_coord = tile.k_coords[first_k + threadIdx.x % TILE_K];
    operand_fragment<ROWS> fragment;
    for (int i = 0; i < ROWS / ROWS_PER_LOAD; i++) {
        axis_coord row_coord = tile.row_coords[threadIdx.x / TILE_K + i * ROWS_PER_LOAD];
        fragment.bits[i] = is_in_bounds(&matrix, row_coord, k_coord)
                               ? __ldg((const Bits *)values + k_coord.offset + row_coord.offset)
                               : 0;
    }
    return fragment;
}

template <int ROWS>
WS_DEVICE operand_fragment<ROWS> load_fragment(const operand_tile<ROWS> &tile,
                                               const matrix_view &matrix,
                                               ws_conv_oracle_operand operand, int first_k) {
    return operand.type == WS_F64
               ? load_fragment_as<int64_t>(tile, matrix, operand.values, first_k)
               : load_fragment_as<unsigned>(tile, matrix, operand.values, first_k);
}

template <int ROWS>
WS_DEVICE void store_fragment(operand_tile<ROWS> &tile, const operand_fragment<ROWS> &fragment,
                              ws_type type) {
    for (int i = 0; i < ROWS / ROWS_PER_LOAD; i++)
        tile.values[threadIdx.x / TILE_K + i * ROWS_PER_LOAD][threadIdx.x % TILE_K] =
            type == WS_F64 ? __longlong_as_double(fragment.bits[i])
                           : __uint_as_float((unsigned)fragment.bits[i]);
}

WS_DEVICE void multiply_k_tile(const operand_tile<TILE_M> &a_tile,
                               const operand_tile<TILE_N> &b_tile,
                               double (&accumulators)[THREAD_M / 2][THREAD_N / 2][4]) {
#if WS_ARCH_SM90A
    for (int first_k = 0; first_k < TILE_K; first_k += 4) {
        unsigned k = first_k + threadIdx.x % 4,
                 column = get_warp_column() + threadIdx.x % WS_WARP_SIZE / 4;
        for (int i = 0; i < THREAD_M / 2; i++)
            for (int j = 0; j < THREAD_N / 2; j++)
                ws_mma_m16n8k4_f64(accumulators[i][j], a_tile.values[get_accumulator_row(2 * i)][k],
                                   a_tile.values[get_accumulator_row(2 * i + 1)][k],
                                   b_tile.values[column + j * 8][k]);
    }
#else
#pragma unroll 1
    for (int k = 0; k < TILE_K; k++)
        for (int i = 0; i < THREAD_M; i++)
            for (int j = 0; j < THREAD_N; j++)
                accumulators[i / 2][j / 2][i % 2 * 2 + j % 2] +=
                    a_tile.values[get_accumulator_row(i)][k] *
                    b_tile.values[get_accumulator_column(j)][k];
#endif
}

// blockIdx.x selects the output tile, and blockIdx.y the split-K slice. Slices are added
// atomically.
static __global__ void __launch_bounds__(THREADS, 2)
    compute_conv_fp64(const __grid_constant__ ws_conv_oracle_pass conv,
                      const __grid_constant__ oracle_gemm gemm, int64_t first_tile) {
    __shared__ operand_tile<TILE_M> a_tile;
    __shared__ operand_tile<TILE_N> b_tile;
    __shared__ axis_coord rows[TILE_M], columns[TILE_N];
    int64_t tiles_m = ws_ceil_div(get_axis_length(gemm.c.axes[0]), TILE_M);
    int64_t group_tiles = tiles_m * ws_ceil_div(get_axis_length(gemm.c.axes[1]), TILE_N);
    int64_t group = (first_tile + blockIdx.x) / group_tiles,
            tile = (first_tile + blockIdx.x) % group_tiles;
    int64_t m = tile % tiles_m * TILE_M + threadIdx.x, n = tile / tiles_m * TILE_N + threadIdx.x;
    if (threadIdx.x < TILE_M) {
        a_tile.row_coords[threadIdx.x] = get_row_coord(&gemm.a, group, m);
        rows[threadIdx.x] = get_row_coord(&gemm.c, group, m);
    }
    if (threadIdx.x < TILE_N) {
        b_tile.row_coords[threadIdx.x] = get_row_coord(&gemm.b, group, n);
        columns[threadIdx.x] = get_axis_coord(&gemm.c, 1, n);
    }
    __syncthreads();
    auto get_output = [&](int i, int j) {
        return get_output_address(&conv, get_element_offset(&gemm.c, rows[get_accumulator_row(i)],
                                                            columns[get_accumulator_column(j)]));
    };
    bool has_output = false;
    for (int i = 0; i < THREAD_M; i++)
        for (int j = 0; j < THREAD_N; j++)
            has_output |= get_output(i, j) != nullptr;
    if (!__syncthreads_or(has_output))
        return;

    double accumulators[THREAD_M / 2][THREAD_N / 2][4] = {};
    int64_t k_count = get_axis_length(gemm.a.axes[1]);
    for (int64_t first_k = int64_t{THREADS} * blockIdx.y; first_k < k_count;
         first_k += int64_t{THREADS} * gridDim.y) {
        a_tile.k_coords[threadIdx.x] = get_axis_coord(&gemm.a, 1, first_k + threadIdx.x);
        b_tile.k_coords[threadIdx.x] = get_axis_coord(&gemm.b, 1, first_k + threadIdx.x);
        __syncthreads();
        // Mainloop: each iteration loads one k-tile and multiplies the previous one.
        int k_end = (int)min(k_count - first_k, int64_t{THREADS});
        for (int k = 0;; k += TILE_K) {
            operand_fragment<TILE_M> a_fragment;
            operand_fragment<TILE_N> b_fragment;
            if (k < k_end) {
                a_fragment = load_fragment(a_tile, gemm.a, gemm.a_values, k);
                b_fragment = load_fragment(b_tile, gemm.b, gemm.b_values, k);
            }
            if (k > 0)
                multiply_k_tile(a_tile, b_tile, accumulators);
            __syncthreads();
            if (k >= k_end)
                break;
            store_fragment(a_tile, a_fragment, gemm.a_values.type);
            store_fragment(b_tile, b_fragment, gemm.b_values.type);
            __syncthreads();
        }
    }
    // Epilogue.
#pragma unroll
    for (int i = 0; i < THREAD_M; i++)
#pragma unroll
        for (int j = 0; j < THREAD_N; j++)
            if (double *output = get_output(i, j))
                atomicAdd(output, accumulators[i / 2][j / 2][i % 2 * 2 + j % 2]);
}

void ws_conv_oracle_run_on_device(const ws_conv_oracle_pass *conv, ws_stream stream) {
    constexpr int64_t TARGET_BLOCK_COUNT = 2048, MAX_BLOCK_COUNT = INT32_MAX;
    oracle_gemm gemm = ws_conv_oracle_make_gemm(conv);
    int64_t tile_count = ws_get_group_count(conv->layer) *
                         ws_ceil_div(get_axis_length(gemm.c.axes[0]), TILE_M) *
                         ws_ceil_div(get_axis_length(gemm.c.axes[1]), TILE_N);
    int64_t slice_count = min(ws_ceil_div(TARGET_BLOCK_COUNT, tile_count),
                              ws_ceil_div(get_axis_length(gemm.a.axes[1]), THREADS));
    for (int64_t first_tile = 0; first_tile < tile_count; first_tile += MAX_BLOCK_COUNT) {
        dim3 grid((unsigned)min(tile_count - first_tile, MAX_BLOCK_COUNT), (unsigned)slice_count);
        compute_conv_fp64<<<grid, THREADS, 0, stream>>>(*conv, gemm, first_tile);
    }
}
