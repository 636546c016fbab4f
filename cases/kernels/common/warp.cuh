// Warp constants and reductions.
#ifndef CASES_KERNELS_COMMON_WARP_CUH
#define CASES_KERNELS_COMMON_WARP_CUH

#include "cases/kernels/common/base.h"

constexpr int WS_WARP_SIZE = 32;
constexpr unsigned WS_FULL_MASK = 0xffffffff;

// Returns the sum over the warp in every lane. The order of additions is fixed.
template <typename Real>
WS_DEVICE Real ws_warp_reduce_sum(Real value) {
    for (int distance = WS_WARP_SIZE / 2; distance; distance /= 2)
        value += __shfl_xor_sync(WS_FULL_MASK, value, distance);
    return value;
}

// Sums `values` over groups of 2 DISTANCE lanes. Each step halves the values that a lane keeps, so
// lane l of a group ends with the sums from index l COUNT / (2 DISTANCE), in its first elements.
template <int COUNT, int DISTANCE>
WS_DEVICE void ws_reduce_scatter(float *values) {
    constexpr int HALF = COUNT / 2;
    bool keeps_upper_half = threadIdx.x & DISTANCE;
    if (COUNT == 1)
        values[0] += __shfl_xor_sync(WS_FULL_MASK, values[0], DISTANCE);
#pragma unroll
    for (int i = 0; i < HALF; i++) {
        float lower = values[i], upper = values[i + HALF];
        values[i] = (keeps_upper_half ? upper : lower) +
                    __shfl_xor_sync(WS_FULL_MASK, keeps_upper_half ? lower : upper, DISTANCE);
    }
    if constexpr (DISTANCE > 1)
        ws_reduce_scatter<HALF ? HALF : 1, DISTANCE / 2>(values);
}

#endif
