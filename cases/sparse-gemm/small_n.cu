// The block-sparse GEMM for a small n, where a tile of the SIMT GEMM would be mostly padding.
// One or more warps compute a tile of TILE_M x TILE_N outputs. For each k-tile, a warp loads its
// elements of A from global memory directly into registers, THREAD_M x THREAD_K per thread. The
// k-tiles cover only the nonzero blocks of a block row.
#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/common/dependent_launch.cuh"
#include "cases/kernels/common/vector.cuh"
#include "cases/kernels/common/warp.cuh"
#include "cases/kernels/gemm/split_k.h"
#include "cases/sparse-gemm/kernel.h"

#include <initializer_list>
#include <stdio.h>

constexpr int MIN_WARPS = 4, MAX_WARPS = 16; // per thread block
constexpr int TILE_M = 16, THREAD_M = 4, THREAD_K = 4;
constexpr int K_LANES = WS_WARP_SIZE * THREAD_M / TILE_M, TILE_K = K_LANES * THREAD_K;
constexpr int MAX_N = 256; // each tile reads A again

typedef struct {
    int m, n, k;
    int log_block_size;
    unsigned tiles_n;
    int log_k_slices;
    int64_t slice_stride;
} small_n_params;

// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): offsets within a tile

// One thread's elements of A for one k-tile.
struct a_fragment {
    ws_float_vector<THREAD_K> rows[THREAD_M];
    int block_column;
};

// Only the first `remaining_k` k elements and `remaining_n` columns are in bounds; elements beyond
// A's edge may be NaN. `prefetch` runs while the loads of B are in flight.
template <int TILE_N, int VECTOR_WIDTH, typename Prefetch>
static __device__ __forceinline__ void
accumulate_k_tile(float (&accumulators)[THREAD_M * TILE_N], a_fragment a, const float *b, int n,
                  int remaining_k, int remaining_n, Prefetch prefetch) {
    ws_float_vector<VECTOR_WIDTH> b_fragment[THREAD_K][TILE_N / VECTOR_WIDTH] = {};
#pragma unroll
    for (int i = 0; i < THREAD_K; i++, b += n)
        for (int j = 0; j < TILE_N; j += VECTOR_WIDTH)
            if (i < remaining_k && j < remaining_n)
                b_fragment[i][j / VECTOR_WIDTH] = *(const ws_float_vector<VECTOR_WIDTH> *)(b + j);
    prefetch();
#pragma unroll
    for (int row = 0; row < THREAD_M; row++) {
        float partials[TILE_N] = {};
        for (int i = 0; i < THREAD_K; i++)
            for (int j = 0; j < TILE_N; j++)
                partials[j] += (i < remaining_k ? a.rows[row].data[i] : 0) *
                               b_fragment[i][j / VECTOR_WIDTH].data[j % VECTOR_WIDTH];
        for (int j = 0; j < TILE_N; j++)
            accumulators[row * TILE_N + j] += partials[j];
    }
}

// B is loaded VECTOR_WIDTH floats at a time. blockIdx.y is the split-K slice.
template <int TILE_N, int VECTOR_WIDTH>
static __global__ void __launch_bounds__(MAX_WARPS *WS_WARP_SIZE, 1)
    block_spmm_small_n_kernel(small_n_params params, const float *__restrict__ a,
                              const int32_t *__restrict__ offsets,
                              const int32_t *__restrict__ columns, const float *__restrict__ b,
                              float *c) {
    constexpr int ACCUMULATOR_COUNT = THREAD_M * TILE_N,
                  OUTPUTS_PER_LANE = ACCUMULATOR_COUNT / K_LANES;
    __shared__ float warp_sums[MAX_WARPS][TILE_M * TILE_N];
    auto [m, n, k, log_block_size, tiles_n, log_k_slices, slice_stride] = params;
    unsigned lane = threadIdx.x % WS_WARP_SIZE, warp = threadIdx.x / WS_WARP_SIZE;
    unsigned k_slices = 1U << log_k_slices, slice = warp & (k_slices - 1);
    unsigned tile_index =
        blockIdx.x * (blockDim.x / WS_WARP_SIZE >> log_k_slices) + (warp >> log_k_slices);
    unsigned tile_row = tile_index / tiles_n * TILE_M, tile_column = tile_index % tiles_n * TILE_N,
             block_size = 1U << log_block_size;
    int remaining_m = (int)(m - tile_row),
        first_block = remaining_m > 0 ? offsets[tile_row >> log_block_size] : 0;
    unsigned row_length = remaining_m > 0
                              ? (unsigned)(offsets[(tile_row >> log_block_size) + 1] - first_block)
                                    << log_block_size
                              : 0;
    ws_griddepcontrol_launch_dependents();
    unsigned position = (blockIdx.y * k_slices + slice) * TILE_K + lane % K_LANES * THREAD_K;
    unsigned k_stride = gridDim.y * k_slices * TILE_K;
    a += (int64_t{first_block} << 2 * log_block_size) +
         ((tile_row & (block_size - 1)) + lane / K_LANES * THREAD_M) * block_size;
    columns += first_block;

    a_fragment next_a = {};
    auto prefetch_a = [&](unsigned load_position) {
        if (load_position >= row_length)
            return;
        const float *values = a +
                              (uint64_t{load_position >> log_block_size} << 2 * log_block_size) +
                              (load_position & (block_size - 1));
        next_a.block_column = columns[load_position >> log_block_size];
        for (int row = 0; row < THREAD_M; row++)
            next_a.rows[row] = *(const ws_float_vector<THREAD_K> *)(values + row * block_size);
    };
    float accumulators[ACCUMULATOR_COUNT] = {};
#pragma unroll 1
    for (prefetch_a(position); position < row_length; position += k_stride) {
        int k_index = (next_a.block_column << log_block_size) + (int)(position & (block_size - 1));
        accumulate_k_tile<TILE_N, VECTOR_WIDTH>(
            accumulators, next_a, b + int64_t{k_index} * n + tile_column, n, k - k_index,
            n - (int)tile_column, [&] { prefetch_a(position + k_stride); });
    }
    ws_reduce_scatter<ACCUMULATOR_COUNT, K_LANES / 2>(accumulators);
    for (int i = 0; i < OUTPUTS_PER_LANE; i++)
        warp_sums[warp][lane * OUTPUTS_PER_LANE + i] = accumulators[i];
    if (log_k_slices)
        __syncthreads();
    __syncwarp();
    c += blockIdx.y * slice_stride + int64_t{tile_row} * n + tile_column;
#pragma unroll 1
    for (int output = (int)(slice * WS_WARP_SIZE + lane); output < TILE_M * TILE_N;
         output += WS_WARP_SIZE << log_k_slices) {
        float sum = 0;
#pragma unroll 1
        for (unsigned i = 0; i < k_slices; i++)
            sum += warp_sums[warp - slice + i][output];
        if (output / TILE_N < remaining_m && output % TILE_N < n - (int)tile_column)
            c[int64_t{output / TILE_N} * n + output % TILE_N] = sum;
    }
}

// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)

struct small_n_plan {
    decltype(&block_spmm_small_n_kernel<4, 4>) kernel;
    dim3 grid_dim, block_dim;
    small_n_params params;
    ws_sparse_pattern pattern;
    ws_split_k_plan split_k;
};

// A tile is shared by 2^log_k_slices warps (sliced-K) in each of slice_count thread blocks.
struct candidate_parameters {
    int tile_n, log_k_slices, slice_count;
};

static int count_warps(int log_k_slices) {
    return max(1 << log_k_slices, MIN_WARPS);
}

static int64_t count_tiles(ws_sparse_shape shape, int tile_n) {
    return ws_ceil_div(shape.m, TILE_M) * ws_ceil_div(shape.n, tile_n);
}

static int64_t count_blocks(ws_sparse_shape shape, int tile_n, int log_k_slices) {
    return ws_ceil_div(count_tiles(shape, tile_n), count_warps(log_k_slices) >> log_k_slices);
}

static void offer_tiling(const ws_sparse_problem *problem, int tile_n, int log_k_slices,
                         ws_candidate_list *list) {
    ws_sparse_shape shape = problem->shape;
    int k_slices = 1 << log_k_slices, warp_count = count_warps(log_k_slices);
    int64_t block_count = count_blocks(shape, tile_n, log_k_slices),
            max_k_tiles =
                max(ws_ceil_div(problem->max_row_length, int64_t{TILE_K} * k_slices), int64_t{1});
    for (int slice_count : ws_list_slice_counts(list, {{shape.m, shape.n, shape.k},
                                                       block_count,
                                                       MAX_WARPS / warp_count,
                                                       max_k_tiles,
                                                       WS_MAX_ACCUMULATED_TERMS})) {
        if (slice_count > 1 && k_slices < MIN_WARPS) // more warps per tile save the second launch
            continue;
        ws_kernel_work work = {.memory_bytes = problem->bytes,
                               .load_bytes = sizeof(float) * (double)count_tiles(shape, tile_n) *
                                             problem->mean_row_length * (TILE_M + tile_n),
                               .block_count = (double)block_count * slice_count,
                               .blocks_per_sm = MAX_WARPS / warp_count,
                               .serial_loads = 2 + (double)ws_ceil_div(max_k_tiles, slice_count)};
        double k_tiles = problem->mean_row_length / TILE_K / k_slices / slice_count;
        ws_add_instructions(&work, warp_count * WS_WARP_SIZE,
                            (100 + 4 * THREAD_M * tile_n) +
                                k_tiles * (50 + THREAD_M * (THREAD_K + 1) * tile_n));
        ws_offer_candidate(
            list,
            {.parameters = {tile_n, log_k_slices, slice_count},
             .estimate_ns = ws_estimate_ns(list, work) +
                            ws_split_k_estimate_ns(list, slice_count, shape.m * shape.n)},
            "small-n:%d-w%d-k%d", tile_n, k_slices, slice_count);
    }
}

static void offer_candidates(const ws_sparse_problem *problem, ws_candidate_list *list) {
    for (int tile_n : {4, 8}) {
        if (problem->shape.n > MAX_N || (tile_n > 4 && problem->shape.n <= 4) ||
            count_tiles(problem->shape, tile_n) > INT32_MAX / TILE_M)
            return;
        // At least half of a tile's warps have a k-tile in the longest row.
        for (int log_k_slices = 0; 1 << log_k_slices <= MAX_WARPS; log_k_slices++)
            if (!log_k_slices || TILE_K << (log_k_slices - 1) < problem->max_row_length)
                offer_tiling(problem, tile_n, log_k_slices, list);
    }
}

static bool create_plan(ws_kernel_context context, const ws_sparse_problem *problem,
                        const ws_candidate *candidate, ws_gemm_kernel_plan *kernel_plan) {
    ws_sparse_shape shape = problem->shape;
    auto [tile_n, log_k_slices, slice_count] = ws_get_parameters<candidate_parameters>(candidate);
    auto *plan = (small_n_plan *)ws_allocate_host(context, sizeof(small_n_plan));
    if (!plan || !ws_split_k_create_plan(context, slice_count, shape.m * shape.n, &plan->split_k))
        return false;
    bool is_vectorized = shape.n % 4 == 0;
    plan->kernel =
        tile_n == 4
            ? (is_vectorized ? block_spmm_small_n_kernel<4, 4> : block_spmm_small_n_kernel<4, 1>)
            : (is_vectorized ? block_spmm_small_n_kernel<8, 4> : block_spmm_small_n_kernel<8, 1>);
    plan->grid_dim = dim3((unsigned)count_blocks(shape, tile_n, log_k_slices), slice_count);
    plan->block_dim = count_warps(log_k_slices) * WS_WARP_SIZE;
    plan->params = {(int)shape.m,
                    (int)shape.n,
                    (int)shape.k,
                    problem->log_block_size,
                    (unsigned)ws_ceil_div(shape.n, tile_n),
                    log_k_slices,
                    plan->split_k.slice_stride};
    plan->pattern = problem->device;
    kernel_plan->state = plan;
    kernel_plan->has_uncoalesced_stores = true;
    snprintf(context.variant, WS_MAX_VARIANT_BYTES,
             "small-n FP32, %d x %d tiles, %d-way split-K, %d-way sliced-K", TILE_M, tile_n,
             slice_count, 1 << log_k_slices);
    return true;
}

static void enqueue_gemm(const void *state, ws_sparse_operands operands, cudaStream_t stream) {
    const auto *plan = (const small_n_plan *)state;
    const ws_split_k_plan *split_k = &plan->split_k;
    plan->kernel<<<plan->grid_dim, plan->block_dim, 0, stream>>>(
        plan->params, operands.a, plan->pattern.offsets, plan->pattern.columns, operands.b,
        split_k->partials ? split_k->partials : operands.c);
    ws_split_k_enqueue_reduction(split_k, operands.c, stream);
}

const ws_sparse_kernel ws_sparse_small_n_kernel = {offer_candidates, create_plan, enqueue_gemm};
