// Decides, during packing, whether the low halves are scaled by WS_LOW_SCALE.
//
// Scaling keeps the bits of elements 11 binades further below their row's maximum, but costs the
// mainloop another pass over its accumulators, so only data with a wide range gets it. Every block
// of the pack kernel reads the same sample, and so decides alike. The decision affects only speed:
// the guard bounds the error in either case.
#ifndef CASES_KERNELS_GEMM_SPLIT_FP16_LOW_SCALE_CUH
#define CASES_KERNELS_GEMM_SPLIT_FP16_LOW_SCALE_CUH

#include "cases/kernels/common/ptx.cuh"
#include "cases/kernels/common/warp.cuh"
#include "cases/kernels/gemm/split_fp16/plan.cuh"

#if WS_ARCH_SM80

// Starts copying one element to shared memory. Only a dense operand's copy is asynchronous.
template <typename Reader>
WS_DEVICE void ws_start_element_copy(float *destination, const Reader &reader, int row,
                                     int column) {
    if constexpr (requires { reader.stored; })
        ws_start_element_copy(destination, reader.stored, column, row); // NOLINT(*-call-argument)
    else if constexpr (requires { reader.get_address(0, 0); })
        ws_cp_async_zfill<sizeof(float), false>(destination, reader.get_address(row, column),
                                                sizeof(float));
    else if constexpr (requires { reader.load_float(0, 0); })
        *destination = reader.load_float(row, column);
}

// In shared memory. The sample has 32 elements, spread over k, of 4 rows of each operand. All
// threads call start_sample, finish_sample and, after a barrier, has_scaled_lows.
struct ws_low_scale_selector {
    static constexpr int ROW_COUNT = 4;
    alignas(16) int scores[2][ROW_COUNT]; // positive for a wide range
    float values[2][ROW_COUNT][WS_WARP_SIZE];

    template <typename Function>
    static __device__ __forceinline__ void for_each_row(const ws_split_fp16_plan &plan,
                                                        Function function) {
#pragma unroll 1
        for (int row = ws_get_warp_index();
             row < ROW_COUNT && plan.low_scale_mode == WS_LOW_SAMPLED; row += plan.pack_warp_count)
            function(row);
    }

    template <typename A, typename B>
    __device__ __forceinline__ void start_sample(const ws_split_fp16_plan &plan, const A &a,
                                                 const B &b) {
        for_each_row(plan, [&](int row) {
            // Fractions of 2^32, whose irregular steps do not resonate with a periodic pattern.
            unsigned lane = threadIdx.x % WS_WARP_SIZE, k_fraction = lane * 0x7fb1c35U + 0x2345679U,
                     row_fraction = row * 0x3e7a9c15U + 0x21c6a4d3U;
            int k_index = (int)__umulhi(k_fraction, plan.k);
            ws_start_element_copy(&values[0][row][lane], a, (int)__umulhi(row_fraction, plan.m),
                                  k_index);
            ws_start_element_copy(&values[1][row][lane], b, k_index,
                                  (int)__umulhi(row_fraction, plan.n));
        });
    }

    // The squared difference of the binary logarithms of two elements of a row has a mean of 4 for
    // uniform data, 5 for normal data and 17 for exp(2 g). Each row's score starts slightly
    // above 0, so that data that is nearly all zeros, of which the sample says nothing, is wide.
    __device__ __forceinline__ void finish_sample(const ws_split_fp16_plan &plan) {
        constexpr int UNITS_PER_BINADE = 8, MAX_DIFFERENCE = 10 * UNITS_PER_BINADE,
                      MAX_MEAN_SQUARE = 10 * UNITS_PER_BINADE * UNITS_PER_BINADE;
        for_each_row(plan, [&](int row) {
            ws_cp_async_wait_all();
#pragma unroll 1
            for (int operand = 0; operand < 2; operand++) {
                unsigned bits = __float_as_uint(values[operand][row][threadIdx.x % WS_WARP_SIZE]);
                int logarithm = int(bits << 1 >> 21); // in units
                int neighbor = __shfl_sync(WS_FULL_MASK, logarithm, (int)threadIdx.x + 1);
                int difference = min(abs(logarithm - neighbor), MAX_DIFFERENCE);
                int excess = logarithm && neighbor ? difference * difference - MAX_MEAN_SQUARE : 0;
                scores[operand][row] =
                    __reduce_add_sync(WS_FULL_MASK, excess) + MAX_MEAN_SQUARE / 2;
            }
        });
    }

    __device__ __forceinline__ bool has_scaled_lows(const ws_split_fp16_plan &plan) const {
        auto is_wide = [&](int operand) {
            int4 rows = *(const int4 *)scores[operand];
            return rows.x + rows.y + rows.z + rows.w > 0;
        };
        return plan.low_scale_mode == WS_LOW_SAMPLED ? is_wide(0) | is_wide(1)
                                                     : plan.low_scale_mode == WS_LOW_SCALED;
    }
};

#endif
#endif
