// The split-FP16 GEMM of quantized operands. The packing kernel decodes them.
#include "cases/kernels/gemm/split_fp16/launch.cuh"
#include "cases/quantized-gemm/reader.cuh"

static void offer_candidates(const ws_gemm_problem *problem, ws_candidate_list *list) {
    ws_split_fp16_offer_candidates(problem, WS_OPERANDS_QUANTIZED, list);
}

static void enqueue_gemm(const void *state, ws_gemm_operand a, ws_gemm_operand b, float *c,
                         void *workspace, cudaStream_t stream) {
    const auto *plan = (const ws_split_fp16_plan *)state;
    if (plan->unpacked)
        return ws_quantized_split_fp16_enqueue_unpacked(plan, a, b, c, workspace, stream);
    ws_split_fp16_enqueue(plan, ws_quantized_reader{a, plan->k}, ws_quantized_reader{b, plan->n}, c,
                          workspace, stream);
}

const ws_gemm_kernel ws_quantized_split_fp16_kernel = {0, offer_candidates,
                                                       ws_split_fp16_create_plan, enqueue_gemm};
