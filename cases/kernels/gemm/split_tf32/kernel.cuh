// The split-TF32 kernel. Its mainloops multiply low x high, high x low and then high x high; the
// term low x low is below FP32's rounding error. Tensor cores truncate their sums, so the small
// products go first, and only 16 elements of k are summed before an FP32 addition. Huge and
// non-finite elements are multiplied in FP64 instead, together with their neighbours.
#ifndef CASES_KERNELS_GEMM_SPLIT_TF32_KERNEL_CUH
#define CASES_KERNELS_GEMM_SPLIT_TF32_KERNEL_CUH

#include "cases/kernels/common/dependent_launch.cuh"
#include "cases/kernels/gemm/split_tf32/mma_sync_mainloop.cuh"
#include "cases/kernels/gemm/split_tf32/wgmma_consumer.cuh"
#include "cases/kernels/gemm/split_tf32/wgmma_producers.cuh"

// With wgmma the blocks are persistent, so that the next tile loads during the epilogue.
template <ws_tf32_tile TILE>
static __global__ void __launch_bounds__(TILE.get_thread_count(), TILE.blocks_per_sm)
    ws_split_tf32_gemm_kernel([[maybe_unused]] const __grid_constant__ ws_tf32_params params) {
    extern __shared__ __align__(1024) float ws_tf32_shared[]; // as wgmma's swizzle requires
    ws_griddepcontrol_launch_dependents();
#if WS_ARCH_SM90A
    if constexpr (TILE.uses_wgmma) {
        ws_tf32_pipeline<TILE> pipeline(ws_tf32_shared);
        ws_griddepcontrol_wait();
        int producer_index =
            (int)__shfl_sync(WS_FULL_MASK, threadIdx.x, 0) - TILE.get_consumer_count();
        if (producer_index >= WS_TF32_PRODUCER_THREADS)
            ws_run_tf32_loader(params, pipeline);
        else if (producer_index >= 0)
            ws_run_tf32_splitter(params, pipeline);
        else
            ws_tf32_consumer<TILE>{params, pipeline}.run();
    }
#endif
#if WS_ARCH_SM80
    if constexpr (!TILE.uses_wgmma) {
        ws_tf32_work work = params.get_work<TILE>(blockIdx.x);
        ws_tf32_warp_mma<TILE> mma;
        ws_griddepcontrol_wait();
        mma.run_mainloop(params, work, ws_tf32_shared);
        __syncthreads();
        mma.store_accumulators(ws_tf32_shared);
        __syncthreads();
        ws_store_tf32_tile<TILE>(params, work, ws_tf32_shared);
    }
#endif
}

#endif
