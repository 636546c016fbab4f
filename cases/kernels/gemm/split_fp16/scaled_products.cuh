// The mainloop's products for scaled low halves. The small products, low x high and high x low, are
// WS_LOW_SCALE times too large, so they are summed on their own and scaled back in FP32. Data that
// needs this also has a high peak-to-mean ratio, so each high x high sum has only one k-step.
#ifndef CASES_KERNELS_GEMM_SPLIT_FP16_SCALED_PRODUCTS_CUH
#define CASES_KERNELS_GEMM_SPLIT_FP16_SCALED_PRODUCTS_CUH

#include "cases/kernels/gemm/split_fp16/mainloop.cuh"

#if WS_ARCH_SM90A

// Issues partial = the small products of a whole k-tile.
template <int COUNT>
WS_DEVICE void ws_issue_small_products(float (&partial)[COUNT], const ws_a_fragments &a,
                                       uint32_t b_address, bool accumulate = false) {
    uint64_t b_descriptor = ws_make_wgmma_descriptor(b_address, WS_PACKED_GROUP_BYTES);
    ws_wgmma_fence();
#pragma unroll
    for (int i = 0; i < 2 * WS_K_STEPS; i++)
        ws_wgmma_mma_async(partial, i % 2 ? a.high[i / 2] : a.low[i / 2],
                           b_descriptor +
                               (i % 2 * WS_LOW_HALF_OFFSET + i / 2 * WS_K_STEP_BYTES) / 16,
                           i > 0 || accumulate);
    ws_wgmma_commit_group();
}

// Issues partial = high x high of one k-step, or += if `accumulate`.
template <int COUNT>
WS_DEVICE void ws_issue_large_products(float (&partial)[COUNT], const ws_a_fragments &a,
                                       uint32_t b_address, int step, bool accumulate) {
    uint64_t b_descriptor = ws_make_wgmma_descriptor(b_address, WS_PACKED_GROUP_BYTES);
    ws_wgmma_fence();
    ws_wgmma_mma_async(partial, a.high[step], b_descriptor + step * WS_K_STEP_BYTES / 16,
                       accumulate);
    ws_wgmma_commit_group();
}

#endif
#if WS_ARCH_SM80

// ws_mma_k_tile for scaled low halves. A turn covers the small products and the first k-step, which
// overlap the other warpgroup's other k-steps and their additions.
template <int PANELS, int COUNT>
WS_DEVICE void ws_mma_scaled_k_tile(ws_pipeline &pipeline, float (&accumulators)[PANELS][COUNT]) {
    uint32_t a_empty_barrier = pipeline.get_empty_barrier();
    ws_a_fragments a;
    ws_load_a_fragments(pipeline, a);
#pragma unroll
    for (int panel = 0; panel < PANELS; panel++) {
        ws_mbarrier_wait_parity(pipeline.get_full_barrier(), pipeline.phase);
#if WS_ARCH_SM90A
        float partial[COUNT];
        ws_acquire_mma_turn();
        ws_issue_small_products(partial, a, pipeline.get_stage_address());
        if (panel == 0) // the fence overlaps the wgmma
            ws_release_stage_with_fence(a_empty_barrier);
        ws_wgmma_wait_group(partial);
#pragma unroll
        for (float &sum : partial) {
            sum *= 1 / WS_LOW_SCALE;
            asm volatile("" : "+f"(sum)); // keeps the multiplication before the wgmma fence
        }
#pragma unroll
        for (int step = 0; step < WS_K_STEPS; step++) {
            ws_issue_large_products(partial, a, pipeline.get_stage_address(), step, step == 0);
            if (step == 0)
                ws_release_mma_turn();
            ws_wgmma_wait_group(partial);
#pragma unroll
            for (int i = 0; i < COUNT; i++)
                accumulators[panel][i] += partial[i];
        }
#else
        if (panel == 0)
            ws_mbarrier_arrive(a_empty_barrier);
        ws_for_each_mma_sync_sum<COUNT>(a.high, a.low, pipeline.get_stage_address(), 0, WS_K_STEPS,
                                        1 / WS_LOW_SCALE,
                                        [&](int i, float sum) { accumulators[panel][i] += sum; });
#endif
        ws_mbarrier_arrive(pipeline.get_empty_barrier());
        pipeline.advance();
    }
}

#endif
#endif
