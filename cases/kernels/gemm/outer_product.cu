// The outer-product kernel. A thread stores one aligned float4 in each of several rows of C, and
// keeps its columns of B in registers. Those rows are 8 apart, so they start at the same offset
// within a 32-byte sector, and a warp shifts its columns left until it stores whole sectors.
#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/common/dependent_launch.cuh"
#include "cases/kernels/common/fast_divisor.cuh"
#include "cases/kernels/common/warp.cuh"
#include "cases/kernels/gemm/call_overlap.h"
#include "cases/kernels/gemm/kernel.h"

#include <initializer_list>
#include <stdio.h>

constexpr int SECTOR_FLOATS = 8, WARPS = SECTOR_FLOATS, TILE_N = 4 * WS_WARP_SIZE, MAX_K = 8;

struct outer_product_params {
    ws_matrix_view a, b, c;
    ws_fast_divisor tiles_n, tiles_m;
    int thread_m; // at most WS_WARP_SIZE
};

template <int K>
static __global__ void __launch_bounds__(WARPS *WS_WARP_SIZE)
    outer_product_kernel(outer_product_params params, const float *a, const float *b, float *c) {
    ws_griddepcontrol_launch_dependents();
    auto [tile_row, tile_n] = ws_fast_divmod(blockIdx.x, params.tiles_n);
    auto [entry, tile_m] = ws_fast_divmod(tile_row, params.tiles_m);
    auto m = (int)params.c.row_count, n = (int)params.c.column_count,
         k = (int)params.a.column_count, lane = int(threadIdx.x % WS_WARP_SIZE),
         first_row = tile_m * params.thread_m * WARPS + int(threadIdx.x / WS_WARP_SIZE);
    c += ws_get_view_offset(&params.c, entry, first_row, 0);
    int column = tile_n * TILE_N + 4 * lane - int((uintptr_t)c / sizeof(float) % SECTOR_FLOATS),
        row_count = min(params.thread_m, (m - first_row + WARPS - 1) / WARPS);
    ws_griddepcontrol_wait();
    // Lane i holds row i of the warp's rows of A.
    float a_elements[K], b_elements[K][4];
    a += ws_get_view_offset(&params.a, entry, first_row + lane * WARPS, 0);
#pragma unroll
    for (int i = 0; i < K; i++)
        a_elements[i] = lane < row_count && i < k ? a[i * params.a.column_stride] : 0;
    b += ws_get_view_offset(&params.b, entry, 0, column);
#pragma unroll
    for (int i = 0; i < 4 * K; i++)
        b_elements[i / 4][i % 4] = i / 4 < k && unsigned(column + i % 4) < n
                                       ? b[ws_get_view_offset(&params.b, 0, i / 4, i % 4)]
                                       : 0;
    c += column;
#pragma unroll 1
    for (int row = 0; row < row_count; row++, c += WARPS * params.c.row_stride) {
        float sums[4] = {};
#pragma unroll
        for (int i = 0; i < K; i++) {
            float factor = __shfl_sync(WS_FULL_MASK, a_elements[i], row);
            for (int j = 0; j < 4; j++)
                sums[j] += factor * b_elements[i][j];
        }
        if (column >= 0 && column + 4 <= n)
            *(float4 *)c = {sums[0], sums[1], sums[2], sums[3]};
        else
            for (int j = 0; j < 4; j++)
                if (unsigned(column + j) < n)
                    c[j] = sums[j];
    }
}

struct outer_product_plan {
    outer_product_params params;
    unsigned block_count;
    bool overlaps_calls;
};

static int get_padded_k(int64_t k) {
    return k == 1 ? 1 : k <= 4 ? 4 : MAX_K;
}

static int64_t count_tiles_n(const ws_gemm_problem *problem) {
    // A pointer is aligned to at most half a sector.
    return ws_ceil_div(problem->shape.n + SECTOR_FLOATS - 1, TILE_N);
}

static void offer_candidates(const ws_gemm_problem *problem, ws_candidate_list *list) {
    auto [m, n, k] = problem->shape;
    for (int thread_m : {2, 4, 8, 16, 32}) {
        double block_count = (double)problem->batch_count * (double)count_tiles_n(problem) *
                             (double)ws_ceil_div(m, int64_t{WARPS} * thread_m);
        if (k > MAX_K || max(m, n) > 1 << 30 || block_count > INT32_MAX)
            return;
        ws_kernel_work work = {.memory_bytes = (double)problem->batch_count *
                                               ws_gemm_count_bytes(problem->shape, sizeof(float)),
                               .block_count = block_count,
                               .blocks_per_sm = 6,
                               .serial_loads = 1};
        ws_add_instructions(&work, WARPS * WS_WARP_SIZE,
                            60 + (12 + 5 * thread_m) * get_padded_k(k) + 8 * thread_m);
        ws_offer_candidate(list, {nullptr, {thread_m}, ws_estimate_ns(list, work)},
                           "outer-product:%d", thread_m);
    }
}

static bool create_plan(ws_kernel_context context, const ws_gemm_problem *problem,
                        const ws_candidate *candidate, ws_gemm_kernel_plan *kernel_plan) {
    auto *plan = (outer_product_plan *)ws_allocate_host(context, sizeof(outer_product_plan));
    if (!plan)
        return false;
    int thread_m = candidate->parameters[0];
    int64_t tiles_n = count_tiles_n(problem),
            tiles_m = ws_ceil_div(problem->shape.m, int64_t{WARPS} * thread_m);
    *plan = {{ws_gemm_get_view(problem, WS_GEMM_MATRIX_A),
              ws_gemm_get_view(problem, WS_GEMM_MATRIX_B),
              ws_gemm_get_view(problem, WS_GEMM_MATRIX_C), ws_make_fast_divisor(tiles_n),
              ws_make_fast_divisor(tiles_m), thread_m},
             unsigned(problem->batch_count * tiles_m * tiles_n),
             ws_gemm_overlaps_calls(context)};
    kernel_plan->state = plan;
    snprintf(context.variant, WS_MAX_VARIANT_BYTES, "FP32 outer products, %d x %d tiles",
             WARPS * thread_m, TILE_N);
    return true;
}

static void enqueue_gemm(const void *state, ws_gemm_operand a, ws_gemm_operand b, float *c, void *,
                         cudaStream_t stream) {
    const auto &[params, block_count, overlaps_calls] = *(const outer_product_plan *)state;
    int k = get_padded_k(params.a.column_count);
    ws_launch_kernel(k == 1   ? outer_product_kernel<1>
                     : k == 4 ? outer_product_kernel<4>
                              : outer_product_kernel<MAX_K>,
                     {block_count, WARPS * WS_WARP_SIZE, 0, stream}, overlaps_calls, params,
                     (const float *)a.elements, (const float *)b.elements, c);
}

const ws_gemm_kernel ws_outer_product_kernel = {WS_GEMM_ALL_FEATURES & ~WS_GEMM_FEATURE_SCALING,
                                                offer_candidates, create_plan, enqueue_gemm};
