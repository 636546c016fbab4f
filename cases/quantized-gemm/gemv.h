// The memory-bound GEMV of a quantized row vector and a quantized matrix.
#ifndef CASES_QUANTIZED_GEMM_GEMV_H
#define CASES_QUANTIZED_GEMM_GEMV_H

#include "cases/kernels/gemm/kernel.h"

// Requires that m is 1, and that B's rows are aligned to 16 bytes.
WS_EXTERN_C const ws_gemm_kernel ws_quantized_gemv_kernel;

#endif
