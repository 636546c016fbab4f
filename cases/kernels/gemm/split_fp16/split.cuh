// Computes a row's scale, and splits FP32 elements into high and low FP16 halves.
#ifndef CASES_KERNELS_GEMM_SPLIT_FP16_SPLIT_CUH
#define CASES_KERNELS_GEMM_SPLIT_FP16_SPLIT_CUH

#include "cases/kernels/gemm/split_fp16/plan.cuh"

#include <cuda_fp16.h>

#if __CUDA_ARCH__ >= 800

// Unlike fmaxf, this propagates a NaN.
WS_DEVICE float ws_max_nan(float x, float y) {
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(y));
    return x;
}

WS_DEVICE float ws_min_nan(float x, float y) {
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(y));
    return x;
}

// Returns two factors whose product is 2^exponent.
WS_DEVICE float2 ws_factor_power_of_two(int exponent) {
    int half_exponent = exponent >> 1;
    return {__int_as_float((127 + half_exponent) << 23),
            __int_as_float((127 + exponent - half_exponent) << 23)};
}

// Returns the exponent of the scale that maps `max_abs` into [2^14, 2^15). An infinity or a NaN has
// a low half of NaN at any scale, so all outputs of its row are recomputed.
WS_DEVICE int ws_get_scale_exponent(float max_abs) {
    bool is_subnormal = max_abs < 0x1p-126F;
    return 141 + (is_subnormal ? 23 : 0) -
           (__float_as_int(is_subnormal ? max_abs * 0x1p23F : max_abs) >> 23);
}

// ws_get_scale_factor returns that scale as one float, which is too small if `max_abs` is below
// WS_MIN_SCALABLE_MAGNITUDE. Multiplying by WS_TINY_ROW_PRESCALE raises any nonzero `max_abs` above
// that limit.
constexpr float WS_MIN_SCALABLE_MAGNITUDE = 0x1p-112F, WS_TINY_ROW_PRESCALE = 0x1p64F;

WS_DEVICE float ws_get_scale_factor(float max_abs) {
    return __int_as_float(
        (int)((268U << 23) -
              (__float_as_uint(fmaxf(max_abs, WS_MIN_SCALABLE_MAGNITUDE)) & 255 << 23)));
}

// Returns what the underflow check and the epilogue need for a row that was scaled by 2^exponent.
WS_DEVICE ws_scale_info ws_make_scale_info(float max_abs, int exponent, float underflow_count) {
    float2 scale = ws_factor_power_of_two(exponent),
           inverse_scale = ws_factor_power_of_two(-exponent);
    return {{inverse_scale.x, inverse_scale.y},
            max_abs * scale.x * scale.y / 2,
            WS_UNDERFLOW_COUNT_BIAS + underflow_count};
}

// Splits two scaled elements into MMA operand registers, with x in the lower 16 bits of each.
WS_DEVICE void ws_split_pair(float x, float y, uint32_t *high, uint32_t *low, float low_scale = 1) {
    half2 high_pair = __floats2half2_rn(x, y);
    half2 low_pair = __floats2half2_rn((x - __low2float(high_pair)) * low_scale,
                                       (y - __high2float(high_pair)) * low_scale);
    *high = (uint32_t &)high_pair;
    *low = (uint32_t &)low_pair;
}

WS_DEVICE float ws_get_low_scale(bool has_scaled_lows) {
    return has_scaled_lows ? WS_LOW_SCALE : 1;
}

// FP16 has no bits below 2^-24, so the halves of a scaled x have an error of at most
// max(2^-23 |x|, 2^-25 / low_scale). Below this threshold the second term is larger, and a nonzero
// element counts as underflowing.
WS_DEVICE float ws_get_underflow_threshold(bool has_scaled_lows) {
    return has_scaled_lows ? 0.25F / WS_LOW_SCALE : 0.25F;
}

// Scales and splits `values`. Returns the number of underflowing elements.
template <int PAIRS>
WS_DEVICE int ws_split_values(const float (&values)[2 * PAIRS], float scale, bool has_scaled_lows,
                              uint32_t (&high)[PAIRS], uint32_t (&low)[PAIRS]) {
    float threshold = ws_get_underflow_threshold(has_scaled_lows);
    float scaled[2 * PAIRS], min_abs = threshold;
#pragma unroll
    for (int i = 0; i < 2 * PAIRS; i++) {
        scaled[i] = values[i] * scale;
        min_abs = fminf(min_abs, fabsf(scaled[i]));
    }
    int underflow_count = 0;
    if (min_abs < threshold)
#pragma unroll
        for (int i = 0; i < 2 * PAIRS; i++)
            underflow_count += fabsf(scaled[i]) < threshold && values[i] != 0;
#pragma unroll
    for (int i = 0; i < 2 * PAIRS; i += 2)
        ws_split_pair(scaled[i], scaled[i + 1], &high[i / 2], &low[i / 2],
                      ws_get_low_scale(has_scaled_lows));
    return underflow_count;
}

#endif
#endif
