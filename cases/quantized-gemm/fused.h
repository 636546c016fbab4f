// The fused GEMM: two quantized matrices are decoded in registers and multiplied on FP16 tensor
// cores, so only their codes are read from global memory.
//
// It splits values as cases/kernels/gemm/split_fp16/ does, but has its own mma.sync mainloop. That
// GEMM packs an operand in a separate launch and has 128-row tiles, which is
// inefficient if the problem or one dimension is small.
#ifndef CASES_QUANTIZED_GEMM_FUSED_H
#define CASES_QUANTIZED_GEMM_FUSED_H

#include "cases/kernels/gemm/kernel.h"

// Requires code for sm_80 or later, and matrices that 32-bit offsets can address.
WS_EXTERN_C const ws_gemm_kernel ws_fused_gemm_kernel;

#endif
