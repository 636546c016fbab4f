// The split-K reduction kernel, for partial results in any layout.
#ifndef CASES_KERNELS_GEMM_SPLIT_K_CUH
#define CASES_KERNELS_GEMM_SPLIT_K_CUH

#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/common/dependent_launch.cuh"
#include "cases/kernels/common/vector.cuh"
#include "cases/kernels/gemm/split_k.h"

// A block's threads, and the loads that each thread keeps in flight.
constexpr int WS_SPLIT_K_THREADS = 256, WS_SPLIT_K_LOADS = 8;

// A block has 2^log_groups groups of threads, which read interleaved split-K slices and are then
// reduced in shared memory. A thread sums four adjacent outputs.
template <typename Epilogue>
static __global__ void __launch_bounds__(WS_SPLIT_K_THREADS)
    ws_split_k_reduce_kernel(ws_split_k_plan plan, int log_groups,
                             const __grid_constant__ Epilogue epilogue) {
    __shared__ float4 group_sums[WS_SPLIT_K_THREADS];
    int group_size = WS_SPLIT_K_THREADS >> log_groups, group = (int)threadIdx.x / group_size;
    int64_t first_output = 4 * (int64_t{blockIdx.x} * group_size + threadIdx.x % group_size);
    ws_griddepcontrol_wait();
    float4 sum = {};
    for (int slice = group; slice < plan.slice_count && first_output < plan.output_count;) {
        float4 partials[WS_SPLIT_K_LOADS] = {};
        for (int i = 0; i < WS_SPLIT_K_LOADS; i++, slice += 1 << log_groups)
            if (slice < plan.slice_count)
                partials[i] = __ldcg(
                    (const float4 *)(plan.partials + slice * plan.slice_stride + first_output));
        for (int stride = WS_SPLIT_K_LOADS / 2; stride; stride /= 2)
            for (int i = 0; i < stride; i++)
                partials[i] = partials[i] + partials[i + stride];
        sum = sum + partials[0];
    }
    if (log_groups) {
        group_sums[threadIdx.x] = sum;
        __syncthreads();
        ws_reduce_slices(group_sums, group_size, log_groups);
        sum = group_sums[threadIdx.x];
    }
    if (group == 0 && first_output < plan.output_count)
        epilogue(first_output, sum);
}

// Sums the slices of plan.partials, which is aligned to 16 bytes, and calls the device functor
// epilogue(int64_t index, float4 sums) for each multiple of 4 below plan.output_count. It may start
// before the preceding kernel ends, if that calls ws_griddepcontrol_launch_dependents.
template <typename Epilogue>
static void ws_split_k_enqueue_with_epilogue(const ws_split_k_plan &plan, const Epilogue &epilogue,
                                             cudaStream_t stream) {
    int log_groups = 0;
    while (WS_SPLIT_K_THREADS >> log_groups > 2 &&
           WS_SPLIT_K_LOADS << log_groups < plan.slice_count)
        log_groups++;
    auto block_count =
        (unsigned)ws_ceil_div(ws_ceil_div(plan.output_count, 4), WS_SPLIT_K_THREADS >> log_groups);
    ws_launch_kernel(ws_split_k_reduce_kernel<Epilogue>,
                     {block_count, WS_SPLIT_K_THREADS, 0, stream}, true, plan, log_groups,
                     epilogue);
}

#endif
