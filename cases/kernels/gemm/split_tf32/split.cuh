// Splits an FP32 element into high and low TF32 halves.
#ifndef CASES_KERNELS_GEMM_SPLIT_TF32_SPLIT_CUH
#define CASES_KERNELS_GEMM_SPLIT_TF32_SPLIT_CUH

#include "cases/kernels/common/base.h"

// Veltkamp's splitting of scale * x, for a constant power of two `scale`, which costs nothing.
// `high` is rounded to 11 bits, and `low` is the exact remainder. The tensor cores truncate that to
// 11 bits, which loses at most 2^-23 of x. From |scale * x| = 2^115 up, the halves are not finite.
WS_DEVICE void ws_split_tf32(float x, float scale, float &high, float &low) {
    constexpr float TF32_ULP = 0x1p13F; // in FP32 ulps
    high = fmaf(x, -TF32_ULP * scale, __fmul_rn(x, (TF32_ULP + 1) * scale));
    low = fmaf(x, scale, -high);
}

#endif
