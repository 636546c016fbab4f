// The mainloop's instructions for GPUs without wgmma: cp.async replaces the bulk copies, and
// mma.sync replaces wgmma. A warp's fragments of A and its accumulators have the same layout in
// both, so the packing, the pipeline and the epilogues are shared.
#ifndef CASES_KERNELS_GEMM_SPLIT_FP16_MMA_SYNC_CUH
#define CASES_KERNELS_GEMM_SPLIT_FP16_MMA_SYNC_CUH

#include "cases/kernels/common/warp.cuh"
#include "cases/kernels/gemm/split_fp16/plan.cuh"

#if WS_ARCH_SM80 && !WS_ARCH_SM90A

// Starts copying `bytes`, a multiple of 16, to shared memory. `thread_count` consecutive threads
// must call it.
WS_DEVICE void ws_start_stage_copy(uint32_t destination, const void *source, uint32_t bytes,
                                   uint32_t thread_count) {
    uint32_t thread_offset = threadIdx.x % thread_count * 16, stride = 16 * thread_count;
    const char *thread_source = (const char *)source + thread_offset;
    destination += thread_offset;
#pragma unroll 16
    for (uint32_t i = 0; i < bytes / stride; i++)
        ws_cp_async_16(destination + i * stride, thread_source + i * stride);
    if (uint32_t offset = bytes / stride * stride; offset + thread_offset < bytes)
        ws_cp_async_16(destination + offset, thread_source + offset);
}

// Arrives once for the warp. The barrier's phase also waits for the warp's copies.
WS_DEVICE void ws_arrive_after_warp_copies(uint32_t barrier) {
    ws_cp_async_mbarrier_track(barrier);
    ws_mbarrier_arrive_warp(barrier);
}

// Returns this lane's address for ws_load_b_fragment, given that of B in shared memory.
WS_DEVICE uint32_t ws_get_b_lane_address(uint32_t b_address) {
    uint32_t lane = threadIdx.x % WS_WARP_SIZE;
    return b_address + ws_get_swizzled_offset(lane % 8, lane / 8 % 2) +
           lane / 16 * WS_LOW_HALF_OFFSET;
}

// One k-step of a group of 8 columns.
struct ws_b_fragment {
    uint32_t high[2], low[2];
};

WS_DEVICE ws_b_fragment ws_load_b_fragment(uint32_t lane_address, int group, int step) {
    uint32_t words[4];
    ws_ldmatrix_x4(words, (lane_address ^ step * WS_K_STEP_BYTES) + group * WS_PACKED_GROUP_BYTES);
    return {{words[0], words[1]}, {words[2], words[3]}};
}

// sums = A B for 16 x 8 outputs and the k-steps [first_step, end_step), in the order of
// ws_issue_split_wgmma. With scaled low halves, `small_scale` is not 1, and each high x high MMA
// starts from zero.
WS_DEVICE void ws_sum_split_products(float (&sums)[4], const uint32_t (&a_high)[WS_K_STEPS][4],
                                     const uint32_t (&a_low)[WS_K_STEPS][4],
                                     const ws_b_fragment (&b)[WS_K_STEPS], int first_step,
                                     int end_step, float small_scale = 1) {
    sums[0] = sums[1] = sums[2] = sums[3] = 0;
#pragma unroll
    for (int step = first_step; step < end_step; step++) {
        ws_mma_m16n8k16(sums, a_low[step], b[step].high);
        ws_mma_m16n8k16(sums, a_high[step], b[step].low);
    }
#pragma unroll
    for (int step = first_step; step < end_step; step++) {
        float step_sums[4] = {};
        ws_mma_m16n8k16(small_scale == 1 ? sums : step_sums, a_high[step], b[step].high);
#pragma unroll
        for (int i = 0; i < 4 && small_scale != 1; i++)
            sums[i] = fmaf(sums[i], step == first_step ? small_scale : 1, step_sums[i]);
    }
}

// Calls consume(index, sum) for each of a thread's COUNT sums of A B over `step_count` k-steps from
// `first_step`, with B in shared memory at `b_address`. A wide tile has no registers to hold them
// all.
template <int COUNT, typename Consumer>
WS_DEVICE void ws_for_each_mma_sync_sum(const uint32_t (&a_high)[WS_K_STEPS][4],
                                        const uint32_t (&a_low)[WS_K_STEPS][4], uint32_t b_address,
                                        int first_step, int step_count, float small_scale,
                                        Consumer consume) {
    uint32_t lane_address = ws_get_b_lane_address(b_address);
#pragma unroll
    for (int group = 0; group < COUNT / 4; group++) {
        ws_b_fragment b[WS_K_STEPS];
#pragma unroll
        for (int step = first_step; step < first_step + step_count; step++)
            b[step] = ws_load_b_fragment(lane_address, group, step);
        float sums[4];
        ws_sum_split_products(sums, a_high, a_low, b, first_step, first_step + step_count,
                              small_scale);
#pragma unroll
        for (int i = 0; i < 4; i++)
            consume(4 * group + i, sums[i]);
    }
}

// Stores those sums in `partial`.
template <int COUNT>
WS_DEVICE void ws_run_split_mma_sync(float (&partial)[COUNT],
                                     const uint32_t (&a_high)[WS_K_STEPS][4],
                                     const uint32_t (&a_low)[WS_K_STEPS][4], uint32_t b_address,
                                     int first_step, int step_count, float small_scale = 1) {
    ws_for_each_mma_sync_sum<COUNT>(a_high, a_low, b_address, first_step, step_count, small_scale,
                                    [&](int index, float sum) { partial[index] = sum; });
}

// mma.sync is synchronous, and a warp's register count is fixed.
template <int MAX_PENDING = 0, int COUNT>
WS_DEVICE void ws_wgmma_wait_group(float (&)[COUNT]) {}

template <int REGISTERS>
WS_DEVICE void ws_setmaxnreg_dec() {}

template <int REGISTERS>
WS_DEVICE void ws_setmaxnreg_inc() {}

#endif
#endif
