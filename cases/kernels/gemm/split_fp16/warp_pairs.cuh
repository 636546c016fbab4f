// The mma.sync mainloop of a whole tile. With 16 rows per warp, every warp would load all of B from
// shared memory. Here two warps share their 32 rows and take half of the columns each, which saves
// a third of the loads. At the end they swap sums, to leave the layout that the epilogues expect.
#ifndef CASES_KERNELS_GEMM_SPLIT_FP16_WARP_PAIRS_CUH
#define CASES_KERNELS_GEMM_SPLIT_FP16_WARP_PAIRS_CUH

#include "cases/kernels/gemm/split_fp16/mainloop.cuh"

#if WS_ARCH_SM80 && !WS_ARCH_SM90A

constexpr int WS_WARP_A_BYTES = 16 * WS_PACKED_ROW_BYTES;
constexpr int WS_FIRST_PAIR_BARRIER = 8; // named barriers, above those that the kernels use

// Adds one k-tile to `sums`, whose first half is for the warp's own rows and whose second half is
// for those of the other warp. It releases the stage of A only if `releases_a`. A tensor-core
// sum has PROMOTION_STEPS k-steps, but `sums` is rounded only once per half k-tile.
template <int PROMOTION_STEPS, int COUNT>
WS_DEVICE void ws_mma_paired_k_tile(ws_pipeline &pipeline, float (&sums)[COUNT], bool releases_a) {
    constexpr int GROUPS = COUNT / 8, HALF_STEPS = WS_K_STEPS / 2;
    uint32_t lane = threadIdx.x % WS_WARP_SIZE, warp = threadIdx.x / WS_WARP_SIZE;
    uint32_t a_offset = ws_get_swizzled_offset(warp * 16 + lane % 16, lane / 16);
    uint32_t a_address = pipeline.get_stage_address(),
             a_empty_barrier = pipeline.get_empty_barrier();
    ws_mbarrier_wait_parity(pipeline.get_full_barrier(), pipeline.phase);
    pipeline.advance();
    uint32_t b_address = ws_get_b_lane_address(pipeline.get_stage_address() +
                                               warp % 2 * GROUPS * WS_PACKED_GROUP_BYTES);
    ws_mbarrier_wait_parity(pipeline.get_full_barrier(), pipeline.phase);
#pragma unroll
    for (int first_step = 0; first_step < WS_K_STEPS; first_step += HALF_STEPS) {
        int end_step = first_step + HALF_STEPS;
        ws_a_fragments a[2];
#pragma unroll
        for (int step = first_step; step < end_step; step++)
#pragma unroll
            for (int half = 0; half < 2; half++) {
                uint32_t address =
                    (a_address + (a_offset ^ half * WS_WARP_A_BYTES)) ^ step * WS_K_STEP_BYTES;
                ws_ldmatrix_x4(a[half].low[step], address + WS_LOW_HALF_OFFSET);
                ws_ldmatrix_x4(a[half].high[step], address);
            }
        if (end_step == WS_K_STEPS && releases_a)
            ws_mbarrier_arrive(a_empty_barrier);
#pragma unroll
        for (int group = 0; group < GROUPS; group++) {
            if (group % 2 == 0) // keeps the compiler from loading far ahead, which spills
                __syncwarp();
            ws_b_fragment b[WS_K_STEPS];
#pragma unroll
            for (int step = first_step; step < end_step; step++)
                b[step] = ws_load_b_fragment(b_address, group, step);
#pragma unroll
            for (int half = 0; half < 2; half++) {
                float partial[4], rest[4] = {-0.0F, -0.0F, -0.0F, -0.0F}; // x + -0 is x
                int middle_step = first_step + PROMOTION_STEPS;
                ws_sum_split_products(partial, a[half].high, a[half].low, b, first_step,
                                      middle_step);
                if (middle_step < end_step)
                    ws_sum_split_products(rest, a[half].high, a[half].low, b, middle_step,
                                          end_step);
#pragma unroll
                for (int i = 0; i < 4; i++)
                    sums[(half * GROUPS + group) * 4 + i] += partial[i] + rest[i];
            }
        }
    }
    ws_mbarrier_arrive(pipeline.get_empty_barrier());
    pipeline.advance();
}

// Gives each warp all columns of its own rows. Only this pair reads its rows of A, so in the stage
// at `a_address` they serve as the buffer.
template <int COUNT>
WS_DEVICE void ws_swap_paired_sums(float (&sums)[COUNT], uint32_t a_address) {
    constexpr int HALF = COUNT / 2, WARP_FLOATS = WS_WARP_A_BYTES / sizeof(float);
    static_assert(HALF * WS_WARP_SIZE <= WARP_FLOATS);
    uint32_t warp = ws_get_warp_index(), barrier_id = WS_FIRST_PAIR_BARRIER + warp / 2;
    float *buffer = (float *)__cvta_shared_to_generic(a_address) + threadIdx.x % WS_WARP_SIZE;
    ws_bar_sync(barrier_id, 2 * WS_WARP_SIZE);
#pragma unroll
    for (int i = 0; i < HALF; i++)
        buffer[(warp ^ 1) * WARP_FLOATS + i * WS_WARP_SIZE] = sums[HALF + i];
    ws_bar_sync(barrier_id, 2 * WS_WARP_SIZE);
#pragma unroll
    for (int i = 0; i < HALF; i++) {
        float own = sums[i], received = buffer[warp * WARP_FLOATS + i * WS_WARP_SIZE];
        sums[i] = warp % 2 ? received : own;
        sums[HALF + i] = warp % 2 ? own : received;
    }
}

// Equivalent to `k_tile_count` >= 1 calls of ws_mma_k_tile on accumulators of zero. A tensor-core
// sum has WS_MMA_K elements if `has_peaks`, and otherwise half a k-tile: a longer chain of
// dependent MMAs is 10% slower on an H100.
template <int COUNT>
WS_DEVICE void ws_mma_paired_tile(ws_pipeline &pipeline, float (&accumulators)[COUNT],
                                  int k_tile_count, bool has_peaks) {
    if (has_peaks)
#pragma unroll 1
        while (k_tile_count--)
            ws_mma_paired_k_tile<WS_MMA_K / 16>(pipeline, accumulators, k_tile_count);
    else
#pragma unroll 1
        while (k_tile_count--)
            ws_mma_paired_k_tile<WS_K_STEPS / 2>(pipeline, accumulators, k_tile_count);
    ws_pipeline last_a = pipeline; // two stages back
    last_a.stage_index += (last_a.stage_index < 2 ? last_a.stage_count : 0) - 2;
    ws_swap_paired_sums(accumulators, last_a.get_stage_address());
    ws_mbarrier_arrive(last_a.get_empty_barrier());
}

#endif
#endif
