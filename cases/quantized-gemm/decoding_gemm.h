// The kernel library's SIMT and split-FP16 GEMMs, instantiated with loaders that decode.
#ifndef CASES_QUANTIZED_GEMM_DECODING_GEMM_H
#define CASES_QUANTIZED_GEMM_DECODING_GEMM_H

#include "cases/kernels/gemm/dispatch.h"
#include "cases/kernels/gemm/split_fp16/split_fp16.h"
#include "cases/quantized-gemm/quantized-gemm.h"

WS_EXTERN const ws_gemm_kernel_set ws_quantized_gemm_kernels;

// The same candidates as ws_simt_kernel.
WS_EXTERN const ws_gemm_kernel ws_quantized_simt_kernel;
WS_EXTERN const ws_gemm_kernel ws_quantized_split_fp16_kernel;

WS_EXTERN void ws_quantized_split_fp16_enqueue_unpacked(const ws_split_fp16_plan *plan,
                                                        ws_gemm_operand a, ws_gemm_operand b,
                                                        float *c, void *workspace,
                                                        cudaStream_t stream);

// Enqueues `plan` on the buffers of `call`.
static inline void ws_quantized_gemm_enqueue(const ws_gemm_plan *plan, const ws_call *call,
                                             void *workspace) {
    ws_gemm_enqueue_operands(
        plan, {call->buffers[GEMM_A], (const float *)call->buffers[QUANTIZED_A_CODEBOOK]},
        {call->buffers[GEMM_B], (const float *)call->buffers[QUANTIZED_B_CODEBOOK]},
        (float *)call->buffers[GEMM_C], workspace, call->stream);
}

#endif
