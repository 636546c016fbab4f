// The kernels for FP32 operands.
#include "cases/kernels/gemm/dispatch.h"
#include "cases/kernels/gemm/simt/simt.h"
#include "cases/kernels/gemm/split_fp16/split_fp16.h"

static const ws_gemm_kernel *const KERNELS[] = {
    &ws_split_fp16_kernel, &ws_simt_kernel,          &ws_skinny_kernel,
    &ws_untiled_kernel,    &ws_gemv_kernel,          &ws_small_k_kernel,
    &ws_fp64_mma_kernel,   &ws_general_simt_kernel,  &ws_transposed_gemv_kernel,
    &ws_split_tf32_kernel, &ws_outer_product_kernel, nullptr};

const ws_gemm_kernel_set ws_dense_gemm_kernels = {"gemm", false, KERNELS};
