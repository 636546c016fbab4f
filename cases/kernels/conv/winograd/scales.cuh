// The power-of-two scales that bring the transformed operands into the range of FP16. A plane's
// scale is the product of two factors.
//
// The factor of its k comes from a sample. The two operands' factors have the same product at every
// k, so a large channel of one may multiply a small channel of the other.
//
// The factor of its outer index, 2^shift, is exact. The operand transform first runs with shifts of
// 0, and records the largest point of each outer index. A second launch repeats the patches in
// which that is out of range. Each image and each filter therefore keeps its own precision.
#ifndef CASES_KERNELS_CONV_WINOGRAD_SCALES_CUH
#define CASES_KERNELS_CONV_WINOGRAD_SCALES_CUH

#include "cases/kernels/common/warp.cuh"
#include "cases/kernels/conv/winograd/params.cuh"
#include "cases/kernels/gemm/split_fp16/split.cuh"

// The exponent of a sample that has only zeros, infinities and NaNs.
constexpr int WS_NO_EXPONENT = -4096;

#if WS_ARCH_SM80

struct ws_power_of_two_scale {
    float2 factors;

    __device__ __forceinline__ float operator()(float value) const {
        return value * factors.x * factors.y;
    }
};

WS_DEVICE ws_power_of_two_scale ws_make_scale(int exponent) {
    return {ws_factor_power_of_two(max(-252, min(exponent, 252)))};
}

// The operands are imbalanced by `gap` binades if their largest samples meet at no k. Spikes make
// the maxima of samples erratic, and smooth decay their means, so the smaller gap counts.
struct ws_operand_balance {
    int first_exponent, second_exponent; // of the largest samples
    int gap;
    bool uses_means;
    int second_level; // the largest of the second operand's statistics

    __device__ __forceinline__ int get_statistic(ws_sample_exponents exponents) const {
        return uses_means ? exponents.mean : exponents.max;
    }
};

// All lanes of a warp must call it.
WS_DEVICE ws_operand_balance ws_compute_balance(const ws_winograd_params &params) {
    // The maxima over k for the two operands and their products, of both statistics at once.
    unsigned maxima[3] = {0x80008000, 0x80008000, 0x80008000};
#pragma unroll 8
    for (int k = threadIdx.x % WS_WARP_SIZE; k < params.tensors[CONV_FIRST].k_count;
         k += WS_WARP_SIZE) {
        auto [first, second] = ((const uint2 *)params.sample_exponents)[k];
        maxima[0] = __vmaxs2(maxima[0], first), maxima[1] = __vmaxs2(maxima[1], second);
        maxima[2] = __viaddmax_s16x2(first, second, maxima[2]);
    }
    int levels[2][3], gaps[2];
#pragma unroll
    for (int statistic = 0; statistic < 2; statistic++) {
        auto &[first, second, term] = levels[statistic];
        for (int i = 0; i < 3; i++)
            levels[statistic][i] =
                __reduce_max_sync(WS_FULL_MASK, (int)(short)(maxima[i] >> 16 * statistic));
        gaps[statistic] = term < WS_NO_EXPONENT / 2 ? 0 : first + second - term;
    }
    auto replace_missing = [](int exponent) { return exponent == WS_NO_EXPONENT ? 0 : exponent; };
    bool uses_means = gaps[1] < gaps[0];
    ws_operand_balance balance = {replace_missing(levels[0][0]), replace_missing(levels[0][1]),
                                  min(gaps[0], gaps[1]), uses_means,
                                  uses_means ? levels[1][1] : levels[0][1]};
    if (blockIdx.x == 0 && threadIdx.x == 0)
        *params.max_term_exponent = balance.first_exponent + balance.second_exponent - balance.gap;
    return balance;
}

// The scale of an outer index, given the largest point that the first launch recorded.
struct ws_outer_scale {
    int shift;
    float rms; // an upper bound after the shift, for the points of any tile
};

WS_DEVICE ws_outer_scale ws_get_outer_scale(const ws_tiled_tensor &operand, int outer) {
    // FP16's largest value is below 2^16, and its absolute error of 2^-25 is negligible from 2^5.
    constexpr int MIN_EXPONENT = 6, MAX_EXPONENT = 15;
    auto [max_bits, mean_square_bits] = operand.point_stats[min(outer, operand.outer_count - 1)];
    if (!max_bits)
        return {};
    int exponent = int(max_bits >> 23) - 126;
    int shift = exponent < MIN_EXPONENT || exponent > MAX_EXPONENT ? MAX_EXPONENT - exponent : 0;
    if (abs(exponent) > 50) // the squares may have left FP32's range
        return {shift, 1 << MAX_EXPONENT};
    return {shift, sqrtf(__uint_as_float(mean_square_bits)) * __int_as_float((127 + shift) << 23)};
}

// At each k, the first operand is assumed to reach its maximum over all k, as far as the second
// operand's exponent allows. The scale of a very sparse channel therefore does not depend on
// whether its sample has a nonzero element.
WS_DEVICE ws_power_of_two_scale ws_get_operand_scale(const ws_winograd_params &params, int operand,
                                                     ws_operand_balance balance, int k, int shift) {
    const ws_tiled_tensor &tensor = params.tensors[operand];
    int second_deficit =
        balance.second_level -
        balance.get_statistic(params.sample_exponents[2 * min(k, tensor.k_count - 1) + 1]);
    second_deficit = min(second_deficit, balance.gap);
    int exponent = operand == CONV_FIRST ? balance.first_exponent - balance.gap + second_deficit
                                         : balance.second_exponent - second_deficit;
    return ws_make_scale(tensor.target_exponent - exponent + shift);
}

// Gathers the ws_point_stats of a warp's tiles, which must have one outer index.
struct ws_point_tracker {
    unsigned input_bits;
    float max_abs, sum_of_squares;

    __device__ __forceinline__ float add_input(float value) {
        input_bits |= __float_as_uint(value);
        return value;
    }
    __device__ __forceinline__ float2 add_points(float2 points) {
        max_abs = fmaxf(max_abs, fmaxf(fabsf(points.x), fabsf(points.y)));
        sum_of_squares = fmaf(points.x, points.x, fmaf(points.y, points.y, sum_of_squares));
        return points;
    }
    // Nonzero inputs count even if their points underflow. The guard recomputes a tile with an
    // infinity or a NaN at any scale, so that does not count. All lanes of the warp must call it.
    __device__ __forceinline__ void record(const ws_tiled_tensor &operand, int outer,
                                           int lane_floats) const {
        bool is_finite = !isinf(max_abs) && !isnan(sum_of_squares);
        unsigned max_bits = __reduce_max_sync(
            WS_FULL_MASK, (is_finite ? __float_as_uint(max_abs) : 0) | (input_bits << 1 != 0));
        float mean_square = ws_warp_reduce_sum(is_finite ? sum_of_squares : 0) *
                            (1.0F / float(WS_WARP_SIZE * lane_floats));
        if (unsigned lane = threadIdx.x % WS_WARP_SIZE; lane < 2)
            atomicMax(&operand.point_stats[outer].max_bits + lane,
                      lane ? __float_as_uint(mean_square) : max_bits);
    }
};

// The scale of one plane of the result.
struct ws_result_scale {
    int shift, exponent;   // of the two outer indices; of the inverse of the whole scale
    float underflow_point; // a point whose rounding error matches that of FP16's underflow

    // Converts a square to the units of a plane without a shift.
    __device__ __forceinline__ double unshift_square(float square) const {
        return square * __hiloint2double((1023 - 2 * shift) << 20, 0);
    }
};

// Underflow gives each of k terms an error of about 2^-26 times the other factor, and rounding
// gives a point an error of about 2^-25 times its value.
WS_DEVICE ws_result_scale ws_get_result_scale(const ws_winograd_params &params, int outer,
                                              int plane) {
    const auto &[first, second, result] = params.tensors;
    ws_outer_scale a = ws_get_outer_scale(first, outer), b = ws_get_outer_scale(second, plane);
    int shift = a.shift + b.shift;
    return {shift,
            *params.max_term_exponent - first.target_exponent - second.target_exponent - shift,
            a.rms > 0 && b.rms > 0 ? (a.rms + b.rms) * params.sqrt_term_count / 2 : 0};
}

#endif
#endif
