// The sparse matrix-vector kernel, for n = 1, where a GEMM tile would be nearly all padding. One or
// more warps compute each row. Per k-tile, each lane has LOADS float4 loads of A and of B in
// flight.
#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/common/warp.cuh"
#include "cases/sparse-gemm/kernel.h"

#include <stdio.h>

constexpr int MIN_WARPS = 4, MAX_WARPS = 16; // per thread block
constexpr int LOADS = 4;
constexpr unsigned K_PER_LOAD = 4 * WS_WARP_SIZE, TILE_K = LOADS * K_PER_LOAD;

// Loads the first `valid_count` of four floats. The others are zero.
static __device__ float4 load_float4_or_zero(const float *source, int valid_count) {
    if (valid_count >= 4)
        return *(const float4 *)source;
    return {valid_count > 0 ? source[0] : 0, valid_count > 1 ? source[1] : 0,
            valid_count > 2 ? source[2] : 0, 0};
}

// A row has blockDim.y warps (sliced-K), and a thread block blockDim.z rows.
static __global__ void __launch_bounds__(MAX_WARPS *WS_WARP_SIZE)
    block_spmv_kernel(const float *a, const int32_t *offsets, const int32_t *columns,
                      const float *b, float *c, int m, int k, int log_block_size) {
    __shared__ float warp_sums[MAX_WARPS];
    // A row past the end repeats the last one, with the same result, so that all warps reach the
    // barrier.
    unsigned row = min(blockIdx.x * blockDim.z + threadIdx.z, m - 1U),
             mask = (1U << log_block_size) - 1;
    int first_block = offsets[row >> log_block_size];
    unsigned row_length = (unsigned)(offsets[(row >> log_block_size) + 1] - first_block)
                          << log_block_size;
    a += (int64_t{first_block} << 2 * log_block_size) + ((row & mask) << log_block_size);
    double sum = 0;
    for (unsigned k_begin = threadIdx.y * TILE_K + 4 * threadIdx.x; k_begin < row_length;
         k_begin += blockDim.y * TILE_K) {
        float4 a_values[LOADS], b_values[LOADS];
        int b_indices[LOADS];
#pragma unroll
        for (unsigned i = 0, position = k_begin; i < LOADS; i++, position += K_PER_LOAD) {
            const float *values = a + (uint64_t{position >> log_block_size} << 2 * log_block_size) +
                                  (position & mask);
            b_indices[i] =
                position < row_length
                    ? (columns[first_block + (position >> log_block_size)] << log_block_size) +
                          (position & mask)
                    : k;
            a_values[i] = position < row_length ? *(const float4 *)values : float4{};
        }
#pragma unroll
        for (int i = 0; i < LOADS; i++)
            b_values[i] = load_float4_or_zero(b + b_indices[i], k - b_indices[i]);
        float partial = 0;
#pragma unroll
        for (int i = 0; i < LOADS; i++) {
            int valid_count = k - b_indices[i]; // elements beyond A's edge may be NaN
            partial = valid_count > 0 ? fmaf(a_values[i].x, b_values[i].x, partial) : partial;
            partial = valid_count > 1 ? fmaf(a_values[i].y, b_values[i].y, partial) : partial;
            partial = valid_count > 2 ? fmaf(a_values[i].z, b_values[i].z, partial) : partial;
            partial = valid_count > 3 ? fmaf(a_values[i].w, b_values[i].w, partial) : partial;
        }
        sum += partial;
    }
    float total = ws_warp_reduce_sum((float)sum);
    if (blockDim.y > 1) {
        float *row_sums = &warp_sums[size_t{threadIdx.z} * blockDim.y];
        if (threadIdx.x == 0)
            row_sums[threadIdx.y] = total;
        __syncthreads();
        total = ws_warp_reduce_sum(threadIdx.x < blockDim.y ? row_sums[threadIdx.x] : 0);
    }
    if (threadIdx.x == 0 && threadIdx.y == 0)
        c[row] = total;
}

struct spmv_plan {
    const ws_sparse_problem *problem;
    int k_slices;
};

static dim3 get_block_dim(int k_slices) {
    return dim3(WS_WARP_SIZE, k_slices, max(MIN_WARPS / k_slices, 1));
}

static void offer_candidates(const ws_sparse_problem *problem, ws_candidate_list *list) {
    int64_t max_k_tiles = max(ws_ceil_div(problem->max_row_length, TILE_K), int64_t{1});
    for (int k_slices = 1;
         problem->shape.n == 1 && k_slices <= MAX_WARPS && k_slices < 2 * max_k_tiles;
         k_slices *= 2) {
        dim3 block_dim = get_block_dim(k_slices);
        // A k-tile loads block columns, and then B.
        ws_kernel_work work = {.memory_bytes = problem->bytes,
                               .load_bytes = 2 * problem->bytes,
                               .block_count = (double)ws_ceil_div(problem->shape.m, block_dim.z),
                               .blocks_per_sm = 2 * MAX_WARPS / (int)(block_dim.y * block_dim.z),
                               .serial_loads = 1 + 2 * (double)ws_ceil_div(max_k_tiles, k_slices)};
        ws_offer_candidate(list,
                           {.parameters = {k_slices}, .estimate_ns = ws_estimate_ns(list, work)},
                           "spmv:w%d", k_slices);
    }
}

static bool create_plan(ws_kernel_context context, const ws_sparse_problem *problem,
                        const ws_candidate *candidate, ws_gemm_kernel_plan *kernel_plan) {
    auto *plan = (spmv_plan *)ws_allocate_host(context, sizeof(spmv_plan));
    if (!plan)
        return false;
    *plan = {problem, candidate->parameters[0]};
    kernel_plan->state = plan;
    snprintf(context.variant, WS_MAX_VARIANT_BYTES, "SpMV, %d-way sliced-K", plan->k_slices);
    return true;
}

static void enqueue_spmv(const void *state, ws_sparse_operands operands, cudaStream_t stream) {
    auto [problem, k_slices] = *(const spmv_plan *)state;
    dim3 block_dim = get_block_dim(k_slices);
    block_spmv_kernel<<<(unsigned)ws_ceil_div(problem->shape.m, block_dim.z), block_dim, 0,
                        stream>>>(operands.a, problem->device.offsets, problem->device.columns,
                                  operands.b, operands.c, (int)problem->shape.m,
                                  (int)problem->shape.k, problem->log_block_size);
}

const ws_sparse_kernel ws_sparse_spmv_kernel = {offer_candidates, create_plan, enqueue_spmv};
