// Detects, during packing, the rows with a high peak-to-mean ratio, which need short tensor-core
// sums.
//
// The tensor core truncates each term towards zero, at 2^-25 of the running sum. Terms of one sign
// therefore lose most when large terms come early: a single element, or the first 16 or 32. The
// peak of a k-tile is the larger of its maximum magnitude and 3.2 times the mean magnitude of
// either of its first two groups of 16 elements. A row's peak score is the sum over its k-tiles of
// peak^2 - 18 mean^2, and the ratio is high if the score is positive. Normally distributed data has
// a peak^2 of about 13 mean^2. Signs are ignored, since those of A and B may be correlated.
#ifndef CASES_KERNELS_GEMM_SPLIT_FP16_PEAKS_CUH
#define CASES_KERNELS_GEMM_SPLIT_FP16_PEAKS_CUH

#include "cases/kernels/common/ptx.cuh"
#include "cases/kernels/common/warp.cuh"
#include "cases/kernels/gemm/split_fp16/plan.cuh"

#include <cuda_fp16.h>

#if WS_ARCH_SM80

// Returns the maximum magnitude of a lane's 8 elements, and their contribution to the k-tile's mean
// magnitude. Both are divided by 4, so that every peak is within FP16's range.
WS_DEVICE half2 ws_compute_max_and_mean(const uint32_t (&high)[4]) {
    half2 max_abs = __habs2((const half2 &)high[0]),
          sum = max_abs * __float2half2_rn(0.25F / WS_TILE_K);
#pragma unroll
    for (int i = 1; i < 4; i++) {
        half2 magnitudes = __habs2((const half2 &)high[i]);
        max_abs = __hmax2(max_abs, magnitudes);
        sum = __hfma2(magnitudes, __float2half2_rn(0.25F / WS_TILE_K), sum);
    }
    return {__hmax(max_abs.x, max_abs.y) * half{0.25F}, sum.x + sum.y};
}

// Returns the fraction of a k-tile's elements in `row` that are not structural zeros. It samples
// one element in 16, the smallest block size of a sparse operand.
template <bool IS_A, typename Reader>
WS_DEVICE float ws_estimate_k_tile_density(const ws_split_fp16_plan &plan, const Reader &reader,
                                           int row, int k_tile) {
    int structural_zeros = 0;
    if constexpr (IS_A && requires { reader.has_element(0, 0); })
#pragma unroll
        for (int k_index = k_tile * WS_TILE_K; k_index < (k_tile + 1) * WS_TILE_K; k_index += 16)
            structural_zeros +=
                row < plan.m && k_index < plan.k && !reader.has_element(row, k_index) ? 16 : 0;
    return (float)max(min(plan.k - k_tile * WS_TILE_K, WS_TILE_K) - structural_zeros, 1) /
           WS_TILE_K;
}

// Adds one k-tile of four rows to their `statistics`, which are integers so that the order of the
// atomics does not matter. Structural zeros cause no error, so they count neither in a peak score's
// mean nor in the k-tile's weight.
WS_DEVICE void ws_update_row_statistics(const half2 (&max_and_mean)[4], float density,
                                        bool has_scaled_lows, int *statistics) {
    constexpr float GROUP_WEIGHT = 3.2F, MAX_SQUARED_RATIO = 18;
    unsigned lane_k = threadIdx.x % WS_PACK_LANES_K;
    // A transposing reduction: in each of the first two shuffles, a lane sends half of its rows.
    auto reduce_pair = [&](half2 first, half2 second, unsigned distance) {
        half2 kept = lane_k & distance ? second : first;
        half2 received =
            __shfl_xor_sync(WS_FULL_MASK, lane_k & distance ? first : second, distance);
        return half2{__hmax(kept.x, received.x), kept.y + received.y};
    };
    half2 groups[] = {reduce_pair(max_and_mean[0], max_and_mean[1], 1),
                      reduce_pair(max_and_mean[2], max_and_mean[3], 1)};
    for (half2 &group : groups)
        group.x = __hmax(group.x, group.y * half{lane_k < 4 ? 4 * GROUP_WEIGHT : 0});
    half2 row_statistics = reduce_pair(groups[0], groups[1], 2);
    auto [peak, mean] = __half22float2(reduce_pair(row_statistics, row_statistics, 4));
    float excess = peak * peak - MAX_SQUARED_RATIO * mean * mean * ws_rcp_approx(density * density);
    if (lane_k < 4) // the minimum keeps an infinity from overflowing the sum
        atomicAdd(statistics + lane_k,
                  has_scaled_lows ? __float2int_ru(fminf(mean, WS_MAX_SCALED_MAGNITUDE / 4))
                                  : (int)(excess * density * 0x1p-16F));
}

#endif
#endif
