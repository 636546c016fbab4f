// Launches the split-FP16 GEMM with the readers A and B, which accessors.cuh describes. Each pair
// of reader types instantiates the pack kernel.
#ifndef CASES_KERNELS_GEMM_SPLIT_FP16_LAUNCH_CUH
#define CASES_KERNELS_GEMM_SPLIT_FP16_LAUNCH_CUH

#include "cases/kernels/gemm/split_fp16/deferred_pack.cuh"

// Enqueues a whole call. Only a plan with an unpacked operand needs another `enqueue_gemm`.
template <typename A, typename B>
static void
ws_split_fp16_enqueue(const ws_split_fp16_plan *plan, A a, B b, float *c, void *workspace,
                      cudaStream_t stream,
                      ws_split_fp16_launcher *enqueue_gemm = ws_split_fp16_enqueue_packed) {
    ws_split_fp16_plan bound_plan = ws_split_fp16_bind_workspace(plan, workspace);
    if constexpr (WS_IS_DENSE_READER<A> && WS_IS_DENSE_READER<B>)
        ws_split_fp16_enqueue_dense_pack(&bound_plan, a, b, stream);
    else
        ws_split_fp16_enqueue_pack(&bound_plan, a, b, stream);
    enqueue_gemm(
        bound_plan,
        {ws_split_fp16_get_writer(&bound_plan, c), a.get_source(), b.get_source().transpose()},
        stream);
    ws_split_fp16_enqueue_reduction(&bound_plan, c, stream);
}

#endif
