// Splits floats into two TF32 numbers, and tracks whether their products could overflow.
#ifndef CASES_KERNELS_GEMM_SPLIT_TF32_SPLITTER_CUH
#define CASES_KERNELS_GEMM_SPLIT_TF32_SPLITTER_CUH

#include "cases/kernels/gemm/split_tf32/split.cuh"

// Both operands are scaled so that the halves of a subnormal number are normal, and exact.
constexpr float WS_TF32_OPERAND_SCALE = 0x1p23F,
                WS_TF32_SUM_SCALE = 1 / (WS_TF32_OPERAND_SCALE * WS_TF32_OPERAND_SCALE);

struct ws_tf32_splitter {
    float sum_of_squares = 0;

    __device__ void split(float x, uint32_t &high_bits, uint32_t &low_bits) {
        float high, low;
        ws_split_tf32(x, WS_TF32_OPERAND_SCALE, high, low);
        high_bits = __float_as_uint(high);
        low_bits = __float_as_uint(low);
        sum_of_squares = fmaf(high, high, sum_of_squares);
    }

    // If true, each x so far was finite and below 2^37, so a sum of 16 scaled products is finite.
    __device__ bool is_in_range() const {
        return sum_of_squares < 0x1p120F;
    }
};

#endif
