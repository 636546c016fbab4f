// The splitter for an unpacked FP32 operand. A row's maximum magnitude is not known in advance, so
// the row is scaled by its running maximum, and its accumulators are rescaled when that grows. A
// row below WS_MIN_SCALABLE_MAGNITUDE gets too small a scale, and so has more underflowing
// elements.
#include "cases/kernels/gemm/split_fp16/unpacked_kernel.cuh"

template <bool K_MAJOR>
struct float_splitter {
    using tile_type = ws_unpacked_tile<float, K_MAJOR>;
    struct shared_storage {};
    struct thread_state {
        float max_abs[2], first_max_abs[2]; // the latter is the first nonzero running maximum
        int underflow_count[2];
        float max_abs_sums[2]; // over the k-tiles, of the lane's own maximum
    };
    const ws_matrix_source &matrix;

#if WS_ARCH_SM80
    __device__ void initialize(shared_storage &, bool) const {}

    __device__ __forceinline__ void convert_tile(thread_state &state, const shared_storage &,
                                                 const tile_type &tile,
                                                 const ws_split_fp16_plan &plan, int k_tile,
                                                 bool has_scaled_lows, ws_a_fragments &fragments,
                                                 float (&rescale_factors)[2]) const {
        float values[2][WS_THREAD_K];
#pragma unroll
        for (int i = 0; i < 2 * WS_THREAD_K; i++)
            values[i % 2][i / 2] =
                tile.get_element(matrix, threadIdx.x % WS_WARP_SIZE / 4, i % 2 * 8, i / 2);
        if (unsigned valid_k = plan.k - k_tile * WS_TILE_K; K_MAJOR && valid_k < WS_TILE_K)
#pragma unroll
            for (int i = 0; i < 2 * WS_THREAD_K; i++)
                values[i % 2][i / 2] =
                    tile_type::get_k_index(i / 2) < valid_k ? values[i % 2][i / 2] : 0;
        float max_abs[2];
        for (int half = 0; half < 2; half++)
            max_abs[half] = has_scaled_lows ? 0 : state.max_abs[half];
#pragma unroll
        for (int i = 0; i < 2 * WS_THREAD_K; i++)
            max_abs[i % 2] = ws_max_nan(max_abs[i % 2], fabsf(values[i % 2][i / 2]));
        for (int half = 0; half < 2 && has_scaled_lows; half++) {
            state.max_abs_sums[half] += max_abs[half];
            max_abs[half] = ws_max_nan(max_abs[half], state.max_abs[half]);
        }
#pragma unroll
        for (int i = 0; i < 4; i++)
            max_abs[i % 2] = ws_max_nan(max_abs[i % 2],
                                        __shfl_xor_sync(WS_FULL_MASK, max_abs[i % 2], 1 + i / 2));
#pragma unroll
        for (int half = 0; half < 2; half++) {
            float scale = ws_get_scale_factor(max_abs[half]);
            int exponent_change =
                __float_as_int(scale) - __float_as_int(ws_get_scale_factor(state.max_abs[half]));
            rescale_factors[half] = __int_as_float(max(__float_as_int(1) + exponent_change, 0));
            state.max_abs[half] = max_abs[half];
            state.first_max_abs[half] =
                state.first_max_abs[half] == 0 ? max_abs[half] : state.first_max_abs[half];
            uint32_t high[WS_THREAD_K / 2], low[WS_THREAD_K / 2];
            state.underflow_count[half] +=
                ws_split_values(values[half], scale, has_scaled_lows, high, low);
#pragma unroll
            for (int i = 0; i < WS_THREAD_K / 2; i++) {
                fragments.high[i / 2][i % 2 * 2 + half] = high[i];
                fragments.low[i / 2][i % 2 * 2 + half] = low[i];
            }
        }
    }

    // If the scale fell by more than 2^40, rescaling may have underflowed the earlier sums.
    // Counting one more underflowing element bounds that error.
    template <typename Accumulators>
    __device__ __forceinline__ void finalize(const thread_state &state, const shared_storage &,
                                             Accumulators &, ws_scale_info (&row_scales)[2],
                                             float (&magnitude_sums)[2]) const {
        for (int half = 0; half < 2; half++) {
            float max_abs = state.max_abs[half],
                  underflow_count = ws_quad_reduce_sum((float)state.underflow_count[half]);
            magnitude_sums[half] = ws_quad_reduce_sum(state.max_abs_sums[half]) *
                                   ws_get_scale_factor(max_abs) * WS_THREAD_K;
            row_scales[half] = ws_make_scale_info(
                max_abs, ws_get_scale_exponent(fmaxf(max_abs, WS_MIN_SCALABLE_MAGNITUDE)),
                state.first_max_abs[half] * 0x1p40F < max_abs ? underflow_count + 1
                                                              : underflow_count);
        }
    }
#endif
};

void ws_split_fp16_enqueue_unpacked_dense(const ws_split_fp16_plan &plan,
                                          const ws_split_fp16_matrices &matrices,
                                          cudaStream_t stream) {
    if (matrices.a.column_stride == 1)
        ws_split_fp16_enqueue_unpacked<float_splitter<true>>(plan, matrices, stream);
    else
        ws_split_fp16_enqueue_unpacked<float_splitter<false>>(plan, matrices, stream);
}
