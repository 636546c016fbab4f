#include "reference/gemm/sgemm.h"

#include "reference/tf32.cuh"

ws_cublas_config *ws_sgemm_create_config(ws_call *call, ws_accuracy accuracy, int64_t batch_count) {
    if (accuracy == WS_TF32 && !ws_require_tf32(ws_make_kernel_context(call)))
        return nullptr;
    double flops = (double)batch_count * ws_gemm_flops(ws_gemm_shape_of(call->params));
    ws_report_arithmetic(call, ws_cublas_get_arithmetic(flops, ws_get_cublas_math_mode(accuracy)));
    return ws_cublas_create_config(ws_make_kernel_context(call), WS_CUBLAS_WORKSPACE_BYTES,
                                   CUBLAS_POINTER_MODE_HOST);
}
