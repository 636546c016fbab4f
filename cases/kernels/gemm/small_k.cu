// The small-k kernel. A store to part of a 32-byte sector is slow, and ordinary tiles make many
// when n is not a multiple of 8. Rows that are 8 apart start at the same offset within a sector. So
// a warp computes such rows, and shifts its columns left until its stores are sector-aligned.
#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/common/ptx.cuh"
#include "cases/kernels/common/warp.cuh"
#include "cases/kernels/gemm/kernel.h"

#include <stdio.h>

constexpr int SECTOR_FLOATS = 8;
constexpr int WARPS = SECTOR_FLOATS, THREAD_M = 8, TILE_M = WARPS * THREAD_M;
constexpr int THREAD_N = 3, TILE_N = THREAD_N * WS_WARP_SIZE; // a lane's columns are 32 apart
constexpr int MAX_K = WS_WARP_SIZE;

// A block's tiles of A and B in shared memory, both padded with zeros.
struct shared_tiles {
    alignas(16) float a[TILE_M][MAX_K];
    float b[MAX_K][SECTOR_FLOATS + TILE_N]; // starts one sector to the left of the tile of C
};

constexpr int B_LOADS = THREAD_N + 1, B_ITERATIONS = MAX_K / WARPS;

// Iterates over the tile elements that one thread loads. `first_row` is the first row of its warp,
// and `first_column` is its own first column.
struct tile_iterator {
    shared_tiles &tiles;
    int m, n, k, first_row, first_column;

    // Calls function(index, destination in the tile, offset in A, in_bounds) for each element of A.
    template <typename Function>
    __device__ __forceinline__ void for_each_a(Function function) const {
        int warp = threadIdx.x / WS_WARP_SIZE, lane = threadIdx.x % WS_WARP_SIZE;
        int64_t offset = int64_t{first_row} * k + lane;
#pragma unroll
        for (int i = 0; i < THREAD_M; i++, offset += int64_t{WARPS} * k)
            function(i, tiles.a[warp + i * WARPS][lane], offset,
                     i * WARPS < m - first_row && lane < k);
    }

    // Like for_each_a, for the row of B that the warp loads in `iteration`. Returns false if that
    // row is past k, rounded up to a multiple of 4.
    template <typename Function>
    __device__ __forceinline__ bool for_each_b(int iteration, Function function) const {
        int k_index = iteration * WARPS + (int)threadIdx.x / WS_WARP_SIZE,
            lane = threadIdx.x % WS_WARP_SIZE;
        int64_t offset = int64_t{k_index} * n + first_column - SECTOR_FLOATS;
        unsigned valid_columns = k_index < k ? n : 0;
        if (k_index >= ((k + 3) & ~3))
            return false;
#pragma unroll
        for (int j = 0; j <= TILE_N; j += WS_WARP_SIZE)
            if (j < TILE_N || lane < SECTOR_FLOATS)
                function(j / WS_WARP_SIZE, tiles.b[k_index][lane + j], offset + j,
                         (unsigned)(first_column - SECTOR_FLOATS + j) < valid_columns);
        return true;
    }
};

WS_DEVICE void load_tiles(const tile_iterator &iterator, const float *a, const float *b,
                          const float *, const float *) {
    auto make_copier = [](const float *matrix) {
        return [matrix](int, float &destination, int64_t offset, bool in_bounds) {
            ws_cp_async_zfill<4>(&destination, matrix + offset, in_bounds ? 4 : 0);
        };
    };
    iterator.for_each_a(make_copier(a));
#pragma unroll 1
    for (int iteration = 0; iterator.for_each_b(iteration, make_copier(b));)
        iteration++;
    ws_cp_async_commit_group();
    ws_cp_async_wait_group_and_sync<0>();
}

// The overload for quantized operands. The loads of the codes and of the codebooks are all in
// flight together. An out-of-bounds element gets the code CODEBOOK_SIZE, whose table entry is 0.
WS_DEVICE void load_tiles(const tile_iterator &iterator, const uint8_t *a, const uint8_t *b,
                          const float *a_codebook, const float *b_codebook) {
    constexpr unsigned CODEBOOK_SIZE = WARPS * WS_WARP_SIZE;
    __shared__ float tables[2][CODEBOOK_SIZE + 1];
    float entries[] = {a_codebook[threadIdx.x], b_codebook[threadIdx.x]};
    unsigned a_codes[THREAD_M], b_codes[B_ITERATIONS][B_LOADS] = {};
    auto make_code_reader = [](unsigned *codes, const uint8_t *matrix) {
        return [=](int i, float &, int64_t offset, bool in_bounds) {
            codes[i] = in_bounds ? __ldg(matrix + offset) : CODEBOOK_SIZE;
        };
    };
    auto make_decoder = [](const unsigned *codes, const float *table) {
        return [=](int i, float &destination, int64_t, bool) { destination = table[codes[i]]; };
    };
    iterator.for_each_a(make_code_reader(a_codes, a));
#pragma unroll
    for (int iteration = 0; iteration < B_ITERATIONS; iteration++)
        iterator.for_each_b(iteration, make_code_reader(b_codes[iteration], b));
    for (int i = 0; i < 2; i++)
        tables[i][threadIdx.x] = entries[i];
    if (threadIdx.x < 2)
        tables[threadIdx.x][CODEBOOK_SIZE] = 0;
    __syncthreads();
    iterator.for_each_a(make_decoder(a_codes, tables[0]));
#pragma unroll
    for (int iteration = 0; iteration < B_ITERATIONS; iteration++)
        iterator.for_each_b(iteration, make_decoder(b_codes[iteration], tables[1]));
    __syncthreads();
}

template <typename Element>
static __global__ void __launch_bounds__(WARPS *WS_WARP_SIZE, 4)
    small_k_gemm_kernel(int m, int n, int k, unsigned tiles_n, ws_gemm_operand a, ws_gemm_operand b,
                        float *c) {
    __shared__ shared_tiles tiles;
    int warp = threadIdx.x / WS_WARP_SIZE, lane = threadIdx.x % WS_WARP_SIZE;
    int first_row = blockIdx.x / tiles_n * TILE_M + warp,
        first_column = blockIdx.x % tiles_n * TILE_N + lane;
    int shift = (unsigned)warp * n % SECTOR_FLOATS;
    load_tiles({tiles, m, n, k, first_row, first_column}, (const Element *)a.elements,
               (const Element *)b.elements, a.codebook, b.codebook);

    float accumulators[THREAD_M][THREAD_N] = {};
#pragma unroll 1
    for (int k_index = 0; k_index < k; k_index += 4)
#pragma unroll
        for (int i = 0; i < THREAD_M; i++) {
            float4 a_vector = *(const float4 *)&tiles.a[warp + i * WARPS][k_index];
            float a_fragment[] = {a_vector.x, a_vector.y, a_vector.z, a_vector.w};
            for (int s = 0; s < 4; s++)
                for (int j = 0; j < THREAD_N; j++)
                    accumulators[i][j] +=
                        a_fragment[s] *
                        tiles.b[k_index + s][SECTOR_FLOATS - shift + lane + j * WS_WARP_SIZE];
        }

    first_column -= shift;
    c += int64_t{first_row} * n + first_column;
#pragma unroll
    for (int i = 0; i < THREAD_M; i++, c += int64_t{WARPS} * n)
        for (int j = 0; j < TILE_N; j += WS_WARP_SIZE)
            if (i * WARPS < m - first_row && (unsigned)(first_column + j) < n)
                c[j] = accumulators[i][j / WS_WARP_SIZE];
}

static int64_t count_tiles_n(ws_gemm_shape shape) {
    int64_t max_shift = shape.n % SECTOR_FLOATS ? SECTOR_FLOATS - (shape.n & -shape.n) : 0;
    return ws_ceil_div(shape.n + max_shift, TILE_N);
}

static void offer_candidates(const ws_gemm_problem *problem, ws_candidate_list *list) {
    ws_gemm_shape shape = problem->shape;
    double block_count = (double)count_tiles_n(shape) * (double)ws_ceil_div(shape.m, TILE_M);
    if (shape.k > MAX_K || max(shape.m, shape.n) > 1 << 30 || block_count > INT32_MAX)
        return;
    ws_kernel_work work = {.memory_bytes = ws_gemm_count_bytes(shape, sizeof(float)),
                           .block_count = block_count,
                           .blocks_per_sm = 4,
                           .serial_loads = 1};
    ws_add_instructions(&work, WARPS * WS_WARP_SIZE,
                        THREAD_M * THREAD_N * (8 + 1.5 * (double)ws_round_up(shape.k, 4)));
    ws_offer_candidate(list, {.estimate_ns = ws_estimate_ns(list, work)}, "small-k");
}

static bool create_plan(ws_kernel_context context, const ws_gemm_problem *problem,
                        const ws_candidate *, ws_gemm_kernel_plan *plan) {
    plan->state = ws_allocate_host(context, sizeof problem->shape);
    if (plan->state)
        *(ws_gemm_shape *)plan->state = problem->shape;
    snprintf(context.variant, WS_MAX_VARIANT_BYTES, "small-k FP32 GEMM");
    return plan->state;
}

static void enqueue_gemm(const void *state, ws_gemm_operand a, ws_gemm_operand b, float *c, void *,
                         cudaStream_t stream) {
    ws_gemm_shape shape = *(const ws_gemm_shape *)state;
    unsigned tiles_n = (unsigned)count_tiles_n(shape),
             tiles_m = (unsigned)ws_ceil_div(shape.m, TILE_M);
    auto *kernel = a.codebook ? small_k_gemm_kernel<uint8_t> : small_k_gemm_kernel<float>;
    kernel<<<tiles_n * tiles_m, WARPS * WS_WARP_SIZE, 0, stream>>>((int)shape.m, (int)shape.n,
                                                                   (int)shape.k, tiles_n, a, b, c);
}

const ws_gemm_kernel ws_small_k_kernel = {0, offer_candidates, create_plan, enqueue_gemm};
