// The guard of the split-FP16 GEMM: bounds each output's error from underflow, and marks the
// outputs that recompute.cuh must compute from the original operands.
//
// Let u = 2^-24. An underflowing element has an error of at most u/2, which is multiplied by an
// element of the other operand's row. Those elements sum to at most their count times that row's
// maximum magnitude, and to at most the sum of all its magnitudes. An output v is accepted if the
// resulting bound is at most 8 u |v|. Class fp32 allows 16 u times the sum of its terms'
// magnitudes, which is at least |v|, also over several split-K slices.
#ifndef CASES_KERNELS_GEMM_SPLIT_FP16_GUARD_CUH
#define CASES_KERNELS_GEMM_SPLIT_FP16_GUARD_CUH

#include "cases/kernels/common/warp.cuh"
#include "cases/kernels/gemm/split_fp16/split.cuh"

#if WS_ARCH_SM80

// A lane's accumulators: two rows 8 apart, selected by `half`, by 4 adjacent columns of each strip.
template <int PANELS, int COUNT>
struct ws_output_fragment {
    static constexpr int STRIPS = 2 * PANELS * COUNT / WS_STRIP_SIZE;
    float (&accumulators)[PANELS][COUNT];
    const ws_scale_info *row_scales;    // from the lane's first row
    const ws_scale_info *column_scales; // from the warp's first column

    __device__ __forceinline__ float &get_accumulator(int strip, int half, int i) const {
        int index = strip * 8 + i / 2 * 4 + half * 2 + i % 2;
        return accumulators[index / COUNT][index % COUNT];
    }
    __device__ __forceinline__ const ws_scale_info &get_column_scale(int strip, int i) const {
        return column_scales[threadIdx.x % 4 * 4 + strip * WS_STRIP_SIZE + i];
    }
};
typedef ws_output_fragment<1, WS_SUBTILE_N / 2> ws_subtile_fragment;

WS_DEVICE ws_tile_coord ws_get_lane_origin(ws_tile_coord warp_origin) {
    return {warp_origin.segment, warp_origin.row + int(threadIdx.x % WS_WARP_SIZE / 4),
            warp_origin.column + int(threadIdx.x % 4 * 4)};
}

// Returns the smallest |v| that is accepted per unit of half a magnitude sum. With scaled low
// halves, an element's error is 2^-11 times as large. The omitted low x low product adds as much
// again, and the tensor core up to 4 times as much, since it aligns its sum to the exponent of a
// subnormal operand. That worst case is far from typical, so if v is a whole output and not a
// slice's, it may also use half of the 4 sqrt(k) u |v| that class fp32 allows, for k >= 256.
WS_DEVICE float ws_get_guard_factor(const ws_split_fp16_plan &plan, bool has_scaled_lows) {
    bool uses_k_allowance = plan.split_k_slices == 1 && plan.k >= 256;
    return !has_scaled_lows   ? 1 / 8.0F
           : uses_k_allowance ? 8 / WS_LOW_SCALE / 32
                              : 8 / WS_LOW_SCALE / 8;
}

WS_DEVICE float ws_get_underflow_count(const ws_scale_info &scale) {
    return scale.biased_underflow_count - WS_UNDERFLOW_COUNT_BIAS;
}

// Returns a row's or a column's term of a bound that assumes the largest magnitudes in the other.
WS_DEVICE float ws_get_simple_bound(const ws_split_fp16_plan &plan, float underflow_count,
                                    bool has_scaled_lows) {
    return underflow_count *
           (ws_get_guard_factor(plan, has_scaled_lows) * (WS_MAX_SCALED_MAGNITUDE / 2));
}

// A quick test of the smallest output of each row against the largest bound. `origin` is the warp's
// first output.
template <typename Fragment>
WS_DEVICE bool ws_are_all_outputs_accepted(const ws_split_fp16_plan &plan, ws_tile_coord origin,
                                           const Fragment &outputs, bool has_scaled_lows) {
    ws_tile_coord lane_origin = ws_get_lane_origin(origin);
    float column_count = 0, min_abs[2] = {INFINITY, INFINITY};
#pragma unroll
    for (int first = 0; first < Fragment::STRIPS * WS_STRIP_SIZE; first += WS_WARP_SIZE)
        if (int column = first + int(threadIdx.x % WS_WARP_SIZE); column < plan.n - origin.column)
            column_count =
                fmaxf(column_count, ws_get_underflow_count(outputs.column_scales[column]));
    column_count = __uint_as_float(__reduce_max_sync(WS_FULL_MASK, __float_as_uint(column_count)));
#pragma unroll
    for (int i = 0; i < 8 * Fragment::STRIPS; i++) {
        bool is_outside = i / 8 * WS_STRIP_SIZE + i / 2 % 4 >= plan.n - lane_origin.column;
        float accumulator =
            is_outside ? INFINITY : outputs.get_accumulator(i / 8, i % 2, i / 2 % 4);
        min_abs[i % 2] = ws_min_nan(min_abs[i % 2], fabsf(accumulator));
    }
    auto is_row_accepted = [&](int half) {
        float count = ws_get_underflow_count(outputs.row_scales[8 * half]) + column_count;
        return 8 * half >= plan.m - lane_origin.row ||
               min_abs[half] >= ws_get_simple_bound(plan, count, has_scaled_lows);
    };
    return __all_sync(WS_FULL_MASK, is_row_accepted(0) & is_row_accepted(1));
}

// Returns an upper bound on the sum of a packed row's scaled magnitudes.
WS_DEVICE float ws_get_magnitude_sum(int row_statistic) {
    return row_statistic >= WS_SCALED_LOWS_FLAG
               ? float(row_statistic - WS_SCALED_LOWS_FLAG) * WS_MAGNITUDE_SUM_UNIT
               : INFINITY;
}

// Marks the outputs of the subtile at `origin` that are NaN or smaller than their bound, and sets
// their accumulators to zero. row_sums[half] bounds the sum of the scaled magnitudes in each of the
// lane's rows. masks[r] receives the bits of row r. Returns whether any output is marked.
WS_DEVICE bool ws_mark_outputs(const ws_split_fp16_plan &plan, ws_tile_coord origin,
                               const ws_subtile_fragment &outputs, bool has_scaled_lows,
                               const float (&row_sums)[2], uint32_t *masks) {
    ws_tile_coord lane_origin = ws_get_lane_origin(origin);
    uint32_t lane_masks[2] = {};
#pragma unroll
    for (int strip = 0; strip < ws_subtile_fragment::STRIPS; strip++) {
        alignas(16) int statistics[4];
        *(int4 *)statistics = *(const int4 *)ws_get_row_statistic(
            plan.b, origin.segment, lane_origin.column + strip * WS_STRIP_SIZE);
#pragma unroll
        for (int i = 0; i < 8; i++) {
            int half = i % 2;
            ws_scale_info row_scale = outputs.row_scales[8 * half],
                          column_scale = outputs.get_column_scale(strip, i / 2);
            float bound = fminf(ws_get_underflow_count(row_scale) * column_scale.half_max_abs,
                                ws_get_magnitude_sum(statistics[i / 2]) / 2) +
                          fminf(ws_get_underflow_count(column_scale) * row_scale.half_max_abs,
                                row_sums[half] / 2);
            float &accumulator = outputs.get_accumulator(strip, half, i / 2);
            if (!(fabsf(accumulator) >= ws_get_guard_factor(plan, has_scaled_lows) * bound)) {
                lane_masks[half] |= 1U << (strip * WS_STRIP_SIZE + i / 2);
                accumulator = 0;
            }
        }
    }
    // Outputs outside C were computed from uninitialized data.
    uint32_t column_mask = __funnelshift_lc(~0U, 0, plan.n - origin.column);
    for (int half = 0; half < 2; half++) {
        uint32_t &mask = lane_masks[half];
        mask = lane_origin.row + 8 * half < plan.m ? mask << threadIdx.x % 4 * 4 & column_mask : 0;
        mask |= __shfl_xor_sync(WS_FULL_MASK, mask, 1);
        mask |= __shfl_xor_sync(WS_FULL_MASK, mask, 2);
        if (threadIdx.x % 4 == 0)
            masks[lane_origin.row - origin.row + 8 * half] = mask;
    }
    return __any_sync(WS_FULL_MASK, lane_masks[0] | lane_masks[1]);
}

#endif
#endif
