// The references `cublas` and `cublas-tf32` of `gemm`.
#include "reference/gemm/sgemm.h"

static const ws_implementation cublas = {
    .case_name = "gemm",
    .name = "cublas",
    .note = "cublasSgemm, or its strided batched form, with TF32 off.",
    .reference = true,
    .set_up = ws_sgemm_set_up<WS_FP32, ws_gemm_get_config>,
    .run = ws_sgemm_run<WS_FP32, ws_gemm_get_config>,
    .supports = "transpose batch",
};
WS_IMPLEMENTATION(cublas)

static const ws_implementation cublas_tf32 = {
    .case_name = "gemm",
    .name = "cublas-tf32",
    .note = "cublasSgemm with TF32 on, which keeps 11 significant bits of each input. It is not a "
            "baseline for FP32 accuracy.",
    .reference = true,
    .accuracy = WS_TF32,
    .tensor_cores = true,
    .set_up = ws_sgemm_set_up<WS_TF32, ws_gemm_get_config>,
    .run = ws_sgemm_run<WS_TF32, ws_gemm_get_config>,
    .supports = "transpose batch",
};
WS_IMPLEMENTATION(cublas_tf32)
