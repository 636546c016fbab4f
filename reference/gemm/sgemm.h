// cublasSgemm on dense row-major matrices, for the references of the three GEMM cases.
#ifndef REFERENCE_GEMM_SGEMM_H
#define REFERENCE_GEMM_SGEMM_H

#include "cases/adapter/context.h"
#include "cases/kernels/vendor/cublas.cuh"
#include "reference/gemm/config.h"

// `accuracy` is WS_FP32 or WS_TF32.
constexpr cublasMath_t ws_get_cublas_math_mode(ws_accuracy accuracy) {
    return accuracy == WS_TF32 ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH;
}

// For set-up of a GEMM case: reports the arithmetic of the dense m x n x k GEMMs. Returns nullptr
// after recording the failure.
ws_cublas_config *ws_sgemm_create_config(ws_call *call, ws_accuracy accuracy,
                                         int64_t batch_count = 1);

// The `set_up` and `run` of an implementation whose first three buffers are dense A, B and C.
template <ws_accuracy accuracy, ws_config_getter get_config = ws_get_plain_config>
static void ws_sgemm_set_up(ws_call *call) {
    call->state = ws_sgemm_create_config(call, accuracy, get_config(call->params).batch_count);
}

template <ws_accuracy accuracy, ws_config_getter get_config = ws_get_plain_config>
static void ws_sgemm_run(ws_call *call) {
    void *const *buffers = call->buffers;
    ws_gemm_config config = get_config(call->params);
    auto [m, n, k] = config.shape;
    ws_cublas_enqueue_sgemm(ws_make_kernel_context(call), (const ws_cublas_config *)call->state,
                            {.m = m,
                             .n = n,
                             .k = k,
                             .a = (float *)buffers[GEMM_A],
                             .b = (float *)buffers[GEMM_B],
                             .c = (float *)buffers[GEMM_C],
                             .a_transposed = (config.layout & WS_GEMM_TRANSPOSED_A) != 0,
                             .b_transposed = (config.layout & WS_GEMM_TRANSPOSED_B) != 0,
                             .math_mode = ws_get_cublas_math_mode(accuracy),
                             .batch_count = config.batch_count});
}

#endif
