// Multiplies 128 rows by 64 columns of the original operands, without splitting them. The consumer
// warpgroups take alternate steps of k, each with its own double buffer. A warp holds 64 x 32
// outputs, and a thread 8 x 8 of those. Hopper uses its FP64 tensor cores, which are as fast as its
// FP32 units and leave the issue slots to the loads. Other GPUs use FP32.
#ifndef CASES_KERNELS_GEMM_SPLIT_FP16_RECOMPUTE_TILE_CUH
#define CASES_KERNELS_GEMM_SPLIT_FP16_RECOMPUTE_TILE_CUH

#include "cases/kernels/gemm/split_fp16/recompute_loader.cuh"

constexpr int WS_RECOMPUTE_TILE_N = 2 * WS_SUBTILE_N, WS_DOT_PRODUCT_STEP_K = 4096;

struct alignas(16) ws_recompute_step {
    ws_step_row a[WS_TILE_M], b[WS_RECOMPUTE_TILE_N];
};

// A GEMM kernel needs at least this much dynamic shared memory.
struct ws_recompute_storage {
    union {
        ws_recompute_step steps[2][2]; // by warpgroup
        float sums[WS_TILE_M][WS_RECOMPUTE_TILE_N + 8];
        float factors[2][WS_DOT_PRODUCT_STEP_K];
    };
    double warp_sums[WS_CONSUMER_WARPS];
    uint32_t masks[WS_RECOMPUTE_TILE_N / WS_SUBTILE_N * WS_TILE_M]; // by subtile and row
};

#if WS_ARCH_SM80

// A thread's outputs, in the layout of 4 x 4 MMAs of 16 x 8.
struct ws_recompute_accumulators {
    static __device__ int get_row(int i) {
        return int(threadIdx.x / WS_WARP_SIZE % 2 * 64 + threadIdx.x % WS_WARP_SIZE / 4) + 8 * i;
    }
    static __device__ int get_warp_column() {
        return int(threadIdx.x / WS_WARP_SIZE / 2 % 2 * WS_SUBTILE_N);
    }
    static __device__ int get_column(int j) {
        return get_warp_column() + int(threadIdx.x % 4 * 2) + j / 2 * 8 + j % 2;
    }

#if WS_ARCH_SM90A
    double sums[4][4][4];

    __device__ __forceinline__ void add_step(const ws_recompute_step &step, int) {
        int lane = threadIdx.x % WS_WARP_SIZE;
#pragma unroll
        for (int first_k = 0; first_k < WS_RECOMPUTE_STEP_K; first_k += 8) {
            double a[4][4], b[4][2];
            for (int i = 0; i < 16; i++)
                a[i / 4][i % 4] =
                    step.a[get_row(i / 4 * 2 + i % 2)][first_k + (i & 2) * 2 + lane % 4];
            for (int j = 0; j < 8; j++)
                b[j / 2][j % 2] = step.b[get_warp_column() + j / 2 * 8 + lane / 4]
                                        [first_k + j % 2 * 4 + lane % 4];
#pragma unroll
            for (int i = 0; i < 16; i++)
                ws_mma_m16n8k8_f64(sums[i / 4][i % 4], a[i / 4], b[i % 4]);
        }
    }
    __device__ __forceinline__ float get_sum(int i, int j) const {
        return (float)sums[i / 2][j / 2][i % 2 * 2 + j % 2];
    }
#else
    float sums[8][8], totals[8][8];

    __device__ __forceinline__ void add_step(const ws_recompute_step &step, int step_count) {
#pragma unroll 1
        for (int k_index = 0; k_index < WS_RECOMPUTE_STEP_K; k_index += 2) {
            float2 b[8];
            for (int j = 0; j < 8; j++)
                b[j] = *(const float2 *)&step.b[get_column(j)][k_index];
#pragma unroll
            for (int i = 0; i < 8; i++) {
                float2 a = *(const float2 *)&step.a[get_row(i)][k_index];
                for (int j = 0; j < 8; j++)
                    sums[i][j] = fmaf(a.y, b[j].y, fmaf(a.x, b[j].x, sums[i][j]));
            }
        }
        if (step_count % (WS_MAX_ACCUMULATED_TERMS / WS_RECOMPUTE_STEP_K) == 0)
#pragma unroll
            for (int i = 0; i < 64; i++)
                totals[i / 8][i % 8] += sums[i / 8][i % 8], sums[i / 8][i % 8] = 0;
    }
    __device__ __forceinline__ float get_sum(int i, int j) const {
        return totals[i][j] + sums[i][j];
    }
#endif
};

// Starts copying the first step of `k_range`. Called by one warpgroup.
WS_DEVICE void ws_start_step_copy(const ws_split_fp16_plan &plan,
                                  const ws_split_fp16_matrices &matrices, int entry,
                                  ws_tile_coord tile, ws_k_range k_range, ws_recompute_step &step) {
    if (ws_is_dense(matrices.a) && ws_is_dense(matrices.b)) {
        ws_start_dense_step_copy(matrices.a, entry, tile.row, plan.m, k_range, step.a);
        ws_start_dense_step_copy(matrices.b, entry, tile.column, plan.n, k_range, step.b);
        return;
    }
#pragma unroll 1
    for (int i = 0; i < 2; i++) {
        const ws_matrix_source &source = i ? matrices.b : matrices.a;
        ws_start_element_copies(
            source, entry,
            ws_get_step_sequence<1>(source, i ? tile.column : tile.row, i ? plan.n : plan.m,
                                    k_range, i ? step.b : step.a),
            (i ? WS_RECOMPUTE_TILE_N : WS_TILE_M) * WS_RECOMPUTE_STEP_K / WS_WARPGROUP_SIZE);
    }
}

// Leaves the products in storage.sums. Called by all consumer threads.
WS_DEVICE void ws_multiply_tile(const ws_split_fp16_plan &plan,
                                const ws_split_fp16_matrices &matrices, int entry,
                                ws_tile_coord tile, ws_k_range k_range,
                                ws_recompute_storage &storage) {
    int warpgroup = threadIdx.x / WS_WARPGROUP_SIZE;
    ws_recompute_accumulators accumulators = {};
    bool has_outputs = tile.column + accumulators.get_warp_column() < plan.n;
    // Iteration i starts the copy of step i, and multiplies step i - 1.
    int first_k = k_range.first + warpgroup * WS_RECOMPUTE_STEP_K;
#pragma unroll 1
    for (int i = 0;; i++, first_k += 2 * WS_RECOMPUTE_STEP_K) {
        if (first_k < k_range.end)
            ws_start_step_copy(plan, matrices, entry, tile, {first_k, k_range.end},
                               storage.steps[warpgroup][i % 2]);
        if (i > 0 && has_outputs)
            accumulators.add_step(storage.steps[warpgroup][~i & 1], i);
        if (first_k >= k_range.end)
            break;
        ws_cp_async_wait_all();
        ws_bar_sync(WS_WARPGROUP_BARRIER + warpgroup, WS_WARPGROUP_SIZE);
    }
    ws_sync_consumers();
#pragma unroll 1
    for (int turn = 0; turn < 2; turn++) {
        if (turn == warpgroup)
#pragma unroll
            for (int i = 0; i < 64; i++) {
                float &sum =
                    storage.sums[accumulators.get_row(i / 8)][accumulators.get_column(i % 8)];
                sum = (turn ? sum : 0) + accumulators.get_sum(i / 8, i % 8);
            }
        ws_sync_consumers();
    }
}

#endif
#endif
