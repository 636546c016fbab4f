// The warp-specialized mainloop of the split-FP16 GEMM, for any operand type. A persistent block
// computes tiles of 128 rows by PANELS panels, each as wide as one wgmma. A producer warp loads the
// pipeline: for each k-tile, a stage of A and then a stage for each panel of B. Two consumer
// warpgroups compute 64 rows each.
#ifndef CASES_KERNELS_GEMM_SPLIT_FP16_MAINLOOP_CUH
#define CASES_KERNELS_GEMM_SPLIT_FP16_MAINLOOP_CUH

#include "cases/kernels/common/dependent_launch.cuh"
#include "cases/kernels/common/warp.cuh"
#include "cases/kernels/gemm/split_fp16/mma_sync.cuh"
#include "cases/kernels/gemm/split_fp16/plan.cuh"

// A dependent launch of a kernel that calls ws_run_warp_specialized. Adds the pipeline to `config`,
// with as many of its `stage_count` stages as fit beside the kernel's static shared memory.
// config.dynamicSmemBytes is a minimum.
template <typename Kernel, typename... Arguments>
static void ws_launch_pipelined_kernel(Kernel *kernel, cudaLaunchConfig_t config,
                                       size_t stage_count, size_t stage_bytes,
                                       const Arguments &...arguments) {
    size_t max_stages = (ws_get_max_dynamic_shared_bytes(kernel) - WS_SWIZZLE_BYTES) / stage_bytes;
    config.dynamicSmemBytes =
        max(config.dynamicSmemBytes, min(stage_count, max_stages) * stage_bytes + WS_SWIZZLE_BYTES);
    ws_launch_kernel(kernel, config, true, arguments...);
}

#if WS_ARCH_SM80

// Pipeline state of one thread: stage index and mbarrier phase. A stage's full barrier completes
// when its data has arrived, and its empty barrier when every consumer thread has released it.
template <int STAGE_COUNT, int STAGE_BYTES>
struct ws_basic_pipeline {
    static constexpr int STAGES = STAGE_COUNT, BYTES_PER_STAGE = STAGE_BYTES;
    uint32_t stages_address, barriers_address;
    uint32_t stage_index, phase;
    uint32_t stage_count = STAGES; // fewer if the device's shared memory does not hold STAGES
    uint32_t producer_warps = 1;   // that share the copies of ws_load_stage
    bool evicts_first = false;     // the L2 policy of its bulk copy of `source`

    __device__ uint32_t get_stage_address() const {
        return stages_address + stage_index * STAGE_BYTES;
    }
    __device__ uint32_t get_full_barrier() const {
        return barriers_address + 16 * stage_index;
    }
    __device__ uint32_t get_empty_barrier() const {
        return get_full_barrier() + 8;
    }
    __device__ void advance() {
        if (++stage_index == stage_count)
            stage_index = 0, phase ^= 1;
    }
};
typedef ws_basic_pipeline<WS_PIPELINE_STAGES, WS_STAGE_BYTES> ws_pipeline;

// Ping-pong scheduling: the two consumer warpgroups alternate on the tensor cores, so that the FP32
// additions of one overlap the wgmma of the other. mma.sync needs both warpgroups at once.
WS_DEVICE void ws_acquire_mma_turn() {
    if (WS_ARCH_SM90A)
        ws_bar_sync(1 + threadIdx.x / WS_WARPGROUP_SIZE, 2 * WS_WARPGROUP_SIZE);
}

WS_DEVICE void ws_release_mma_turn() {
    if (WS_ARCH_SM90A)
        ws_bar_arrive(2 - threadIdx.x / WS_WARPGROUP_SIZE, 2 * WS_WARPGROUP_SIZE);
}

// Waits until the current stage is empty, starts copying `source` into it, followed by
// `extra_source`, and advances the pipeline.
template <typename Pipeline>
WS_DEVICE void ws_load_stage(Pipeline &pipeline, const void *source, uint32_t bytes,
                             const void *extra_source = nullptr, uint32_t extra_bytes = 0) {
    ws_mbarrier_wait_parity(pipeline.get_empty_barrier(), pipeline.phase ^ 1);
#if WS_ARCH_SM90A
    if (ws_elect_sync()) {
        ws_mbarrier_arrive_expect_tx(pipeline.get_full_barrier(), bytes + extra_bytes);
        ws_cp_async_bulk(pipeline.get_stage_address(), source, bytes, pipeline.get_full_barrier(),
                         pipeline.evicts_first);
        if (extra_bytes)
            ws_cp_async_bulk(pipeline.get_stage_address() + bytes, extra_source, extra_bytes,
                             pipeline.get_full_barrier());
    }
#else
    uint32_t thread_count = pipeline.producer_warps * WS_WARP_SIZE;
    ws_start_stage_copy(pipeline.get_stage_address(), source, bytes, thread_count);
    ws_start_stage_copy(pipeline.get_stage_address() + bytes, extra_source, extra_bytes,
                        thread_count);
    ws_arrive_after_warp_copies(pipeline.get_full_barrier());
#endif
    __syncwarp();
    pipeline.advance();
}

// Releases a stage that this thread has accessed with loads, stores or ldmatrix. Those use the
// generic proxy, and the bulk copy that refills the stage uses the async proxy. An mbarrier does
// not order accesses across proxies, even a read before a write (PTX ISA, "Async proxy" and
// "Causality order"), so the arrival needs fence.proxy.async before it. A stage that only wgmma has
// read stays in the async proxy, and a plain arrival releases it.
WS_DEVICE void ws_release_stage_with_fence(uint32_t empty_barrier) {
    ws_fence_proxy_async();
    ws_mbarrier_arrive(empty_barrier);
}

// A warp's 16 rows of one k-tile of A, as wgmma operands: four registers per k-step of 16 elements.
struct ws_a_fragments {
    uint32_t high[WS_K_STEPS][4], low[WS_K_STEPS][4];
};

// Waits for the current stage, loads the warp's rows from it, and advances the pipeline.
WS_DEVICE void ws_load_a_fragments(ws_pipeline &pipeline, ws_a_fragments &a) {
    uint32_t lane = threadIdx.x % WS_WARP_SIZE, row = threadIdx.x / WS_WARP_SIZE * 16 + lane % 16;
    uint32_t offset = ws_get_swizzled_offset(row, lane / 16);
    ws_mbarrier_wait_parity(pipeline.get_full_barrier(), pipeline.phase);
#pragma unroll
    for (int i = 0; i < WS_K_STEPS; i++) {
        uint32_t address = (pipeline.get_stage_address() + offset) ^ i * WS_K_STEP_BYTES;
        ws_ldmatrix_x4(a.low[i], address + WS_LOW_HALF_OFFSET);
        ws_ldmatrix_x4(a.high[i], address);
    }
    pipeline.advance();
}

// Issues partial = A B over `step_count` k-steps from `first_step`, with B in shared memory at
// `b_address`. The tensor core truncates instead of rounding, so the small products, low x high and
// high x low, come first. low x low is below FP32's rounding error, and is omitted.
template <int COUNT>
WS_DEVICE void ws_issue_split_wgmma(float (&partial)[COUNT], const ws_a_fragments &a,
                                    uint32_t b_address, int first_step = 0,
                                    int step_count = WS_K_STEPS,
                                    [[maybe_unused]] bool accumulate = false) {
#if WS_ARCH_SM90A
    uint64_t b_descriptor = ws_make_wgmma_descriptor(b_address, WS_PACKED_GROUP_BYTES);
    ws_wgmma_fence();
#pragma unroll
    for (int i = first_step; i < first_step + step_count; i++) {
        ws_wgmma_mma_async(partial, a.low[i], b_descriptor + i * WS_K_STEP_BYTES / 16,
                           i > first_step || accumulate);
        ws_wgmma_mma_async(partial, a.high[i],
                           b_descriptor + (WS_LOW_HALF_OFFSET + i * WS_K_STEP_BYTES) / 16, true);
    }
#pragma unroll
    for (int i = first_step; i < first_step + step_count; i++)
        ws_wgmma_mma_async(partial, a.high[i], b_descriptor + i * WS_K_STEP_BYTES / 16, true);
    ws_wgmma_commit_group();
#else
    ws_run_split_mma_sync(partial, a.high, a.low, b_address, first_step, step_count);
#endif
}

// Calls consume(index, sum) for each of a thread's COUNT sums of A B over a whole k-tile.
template <int COUNT, typename Consumer>
WS_DEVICE void ws_for_each_k_tile_sum(const ws_a_fragments &a, uint32_t b_address,
                                      Consumer consume) {
#if WS_ARCH_SM90A
    float partial[COUNT];
    ws_issue_split_wgmma(partial, a, b_address);
    ws_wgmma_wait_group(partial);
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        consume(i, partial[i]);
#else
    ws_for_each_mma_sync_sum<COUNT>(a.high, a.low, b_address, 0, WS_K_STEPS, 1, consume);
#endif
}

// Each register holds a complex number, with the real part in the lower 16 bits.
template <int COUNT>
WS_DEVICE void ws_multiply_by_minus_i(uint32_t (&fragments)[COUNT][4]) {
#pragma unroll
    for (auto &fragment : fragments)
#pragma unroll
        for (uint32_t &value : fragment)
            value = __byte_perm(value, 0, 0x1032) ^ 0x80000000;
}

struct ws_no_op {
    __device__ void operator()(int) const {}
};

// Accumulates one k-tile. The tensor core truncates, so it sums only PROMOTION_K k elements at a
// time, and each partial sum is added to `accumulators` with a rounded FP32 addition.
//
// If COMPLEX, each pair of k elements is a complex number, and the two panels are the real and
// imaginary parts of A * conj(B), which share one stage of B. callback(panel) is called after the
// first wgmma group of a panel is issued, and before that panel's accumulators are updated.
template <int PROMOTION_K = WS_TILE_K, bool COMPLEX = false, int PANELS, int COUNT,
          typename Callback = ws_no_op>
WS_DEVICE void ws_mma_k_tile(ws_pipeline &pipeline, float (&accumulators)[PANELS][COUNT],
                             Callback callback = {}) {
    constexpr int PROMOTION_STEPS = PROMOTION_K / 16;
    static_assert(WS_K_STEPS % PROMOTION_STEPS == 0);
    uint32_t a_empty_barrier = pipeline.get_empty_barrier();
    ws_a_fragments a;
    ws_load_a_fragments(pipeline, a);
#pragma unroll
    for (int panel = 0; panel < PANELS; panel++) {
        ws_mbarrier_wait_parity(pipeline.get_full_barrier(), pipeline.phase);
#pragma unroll
        for (int first_step = 0; first_step < WS_K_STEPS; first_step += PROMOTION_STEPS) {
#if WS_ARCH_SM90A
            float partial[COUNT];
            ws_acquire_mma_turn();
            ws_issue_split_wgmma(partial, a, pipeline.get_stage_address(), first_step,
                                 PROMOTION_STEPS);
            ws_release_mma_turn();
            if (panel == 0 && first_step == 0) // the fence overlaps the wgmma
                ws_release_stage_with_fence(a_empty_barrier);
            if (first_step == 0)
                callback(panel);
            ws_wgmma_wait_group(partial);
#else
            if (panel == 0 && first_step == 0)
                ws_mbarrier_arrive(a_empty_barrier);
            if (first_step == 0)
                callback(panel);
            ws_for_each_mma_sync_sum<COUNT>(
                a.high, a.low, pipeline.get_stage_address(), first_step, PROMOTION_STEPS, 1,
                [&](int i, float sum) { accumulators[panel][i] += sum; });
#endif
            if (COMPLEX && panel == 0 && first_step + PROMOTION_STEPS == WS_K_STEPS) {
                ws_multiply_by_minus_i(a.high);
                ws_multiply_by_minus_i(a.low);
            } else if (first_step + PROMOTION_STEPS == WS_K_STEPS) {
                ws_mbarrier_arrive(pipeline.get_empty_barrier());
                pipeline.advance();
            }
#if WS_ARCH_SM90A
#pragma unroll
            for (int i = 0; i < COUNT; i++)
                accumulators[panel][i] += partial[i];
#endif
        }
    }
}

// The body of a warp-specialized kernel: CONSUMER_WARPGROUPS consumer warpgroups and one producer
// warpgroup, with the pipeline in dynamic shared memory. For each of the block's tiles:
//   - The first producer warp calls produce(tile_index, pipeline). Without bulk copies, all four
//     call it unless they have other work, and ws_load_stage divides each copy among them.
//   - The consumers call consume(tile_index, pipeline), which must release every loaded stage.
//     After the last tile they call consume.finish(), if it exists.
//   - The other three producer warps call help(tile_index), if it is given. With
//     ALL_WARPS_PRODUCE they call `produce` too, and each thread of the producer warpgroup must
//     arrive at the full barrier of every stage that is loaded.
// Each of these functions is responsible for calling ws_griddepcontrol_wait.
template <typename Pipeline = ws_pipeline, int CONSUMER_WARPGROUPS = 2,
          bool ALL_WARPS_PRODUCE = false, typename Producer, typename Consumer, typename... Helper>
WS_DEVICE void ws_run_warp_specialized(unsigned tile_count, Producer produce, Consumer consume,
                                       Helper... help) {
    // The 512 registers per thread index are divided evenly among the warpgroups at launch.
    // setmaxnreg then moves all but 24 or 32 of the producer's to the consumers.
    constexpr int CONSUMER_WARPS = 4 * CONSUMER_WARPGROUPS,
                  REGISTERS = 64 / (CONSUMER_WARPGROUPS + 1) * 8 * (CONSUMER_WARPGROUPS + 1);
    constexpr int CONSUMER_REGISTERS =
        (REGISTERS - (sizeof...(Helper) ? 32 : 24)) / CONSUMER_WARPGROUPS / 8 * 8;
    constexpr int PRODUCER_WARPS = WS_ARCH_SM90A || ALL_WARPS_PRODUCE || sizeof...(Helper) ? 1 : 4;
    constexpr int FULL_BARRIER_ARRIVALS =
        ALL_WARPS_PRODUCE ? WS_WARPGROUP_SIZE + 1 : PRODUCER_WARPS;
    alignas(16) extern __shared__ char ws_pipeline_memory[];
    __shared__ uint64_t barriers[2 * Pipeline::STAGES];
    uint32_t stages_address =
        (ws_cvta_to_shared(ws_pipeline_memory) + WS_SWIZZLE_BYTES - 1) & ~(WS_SWIZZLE_BYTES - 1U);
    Pipeline pipeline = {stages_address, ws_cvta_to_shared(barriers)};
    pipeline.producer_warps = PRODUCER_WARPS;
    if (!WS_ARCH_SM90A) // see ws_launch_pipelined_kernel
        pipeline.stage_count =
            min(pipeline.stage_count,
                (ws_get_dynamic_shared_bytes() - WS_SWIZZLE_BYTES) / Pipeline::BYTES_PER_STAGE);
    if (threadIdx.x < 2 * Pipeline::STAGES)
        ws_mbarrier_init(pipeline.barriers_address + 8 * threadIdx.x,
                         threadIdx.x % 2 ? CONSUMER_WARPS * WS_WARP_SIZE : FULL_BARRIER_ARRIVALS);
    ws_griddepcontrol_launch_dependents();
    __syncthreads();
    if (ws_get_warp_index() >= CONSUMER_WARPS) {
        ws_setmaxnreg_dec<REGISTERS - CONSUMER_WARPGROUPS * CONSUMER_REGISTERS>();
        if (ALL_WARPS_PRODUCE || PRODUCER_WARPS > 1 || ws_get_warp_index() == CONSUMER_WARPS)
            for (unsigned tile_index = blockIdx.x; tile_index < tile_count; tile_index += gridDim.x)
                produce(tile_index, pipeline);
        else if constexpr (sizeof...(Helper) > 0)
            for (unsigned tile_index = blockIdx.x; tile_index < tile_count; tile_index += gridDim.x)
                (help(tile_index), ...);
    } else {
        ws_setmaxnreg_inc<CONSUMER_REGISTERS>();
        if (CONSUMER_WARPGROUPS == 2 && ws_get_warp_index() >= CONSUMER_WARPS / 2)
            ws_release_mma_turn();
        for (unsigned tile_index = blockIdx.x; tile_index < tile_count; tile_index += gridDim.x)
            consume(tile_index, pipeline);
        if constexpr (requires { consume.finish(); })
            consume.finish();
    }
}

#endif
#endif
