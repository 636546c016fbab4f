// What the three kernels share: the iterator over work items, scales, and the layout of B.
#ifndef CASES_KERNELS_CONV_FEW_CHANNELS_STREAM_CUH
#define CASES_KERNELS_CONV_FEW_CHANNELS_STREAM_CUH

#include "cases/kernels/common/ptx.cuh"
#include "cases/kernels/conv/few_channels/params.cuh"
#include "cases/kernels/conv/implicit_gemm/views.cuh"
#include "cases/kernels/gemm/split_fp16/mainloop.cuh"
#include "cases/kernels/gemm/split_fp16/split.cuh"

// B has COLUMNS columns of STEPS k-steps, in shared memory. A column's high halves are followed by
// its low halves, and each four k-steps form a matrix with wgmma's 128-byte swizzle.
template <int COLUMNS, int STEPS>
struct ws_shared_operand {
    static constexpr int MATRIX_BYTES = COLUMNS * 128, BYTES = (2 * STEPS + 3) / 4 * MATRIX_BYTES;

#if WS_ARCH_SM90A
    char *data;

    static constexpr __device__ int get_step_offset(int step) {
        return step / 4 * MATRIX_BYTES + step % 4 * WS_K_STEP_BYTES;
    }

    // `word` counts pairs of k elements. The low halves start at word 8 STEPS.
    __device__ __forceinline__ uint32_t *get_word(unsigned column, unsigned word) const {
        return (uint32_t *)(data + word / 32 * MATRIX_BYTES + column * 128 +
                            (word % 32 * 4 ^ column % 8 * 16));
    }

    __device__ __forceinline__ void store_pair(unsigned column, unsigned word, float x,
                                               float y) const {
        ws_split_pair(x, y, get_word(column, word), get_word(column, word + 8 * STEPS));
    }

    // Issues partial = A B, or += if `accumulate`, for one half of B from `first_step` on.
    template <int A_STEPS>
    __device__ __forceinline__ void issue_wgmma(float (&partial)[COLUMNS / 2],
                                                const uint32_t (&a)[A_STEPS][4], int first_step,
                                                bool uses_low_half, bool accumulate) const;

    // Issues and commits partial = A B, in the order of ws_issue_split_wgmma.
    template <typename Fragments>
    __device__ __forceinline__ void issue_split_wgmma(float (&partial)[COLUMNS / 2],
                                                      const Fragments &a, int first_step) const {
        ws_wgmma_fence();
        issue_wgmma(partial, a.low, first_step, false, false);
        issue_wgmma(partial, a.high, first_step, true, true);
        issue_wgmma(partial, a.high, first_step, false, true);
        ws_wgmma_commit_group();
    }
#endif
};

#if WS_ARCH_SM90A

WS_DEFINE_WGMMA_OF_TYPE(ws_wgmma_mma_async, "k16.f32.f16.f16", "1, 1, 0", 136,
                        WS_REGISTERS_64 ",%64,%65,%66,%67", "{%68,%69,%70,%71}, %72", "%73",
                        WS_ACCUMULATORS_16(0), WS_ACCUMULATORS_16(16), WS_ACCUMULATORS_16(32),
                        WS_ACCUMULATORS_16(48), WS_ACCUMULATORS_4(64))

template <int COLUMNS, int STEPS>
template <int A_STEPS>
__device__ __forceinline__ void
ws_shared_operand<COLUMNS, STEPS>::issue_wgmma(float (&partial)[COLUMNS / 2],
                                               const uint32_t (&a)[A_STEPS][4], int first_step,
                                               bool uses_low_half, bool accumulate) const {
    uint64_t descriptor = ws_make_wgmma_descriptor(ws_cvta_to_shared(data), WS_SWIZZLE_BYTES);
#pragma unroll
    for (int i = 0; i < A_STEPS; i++)
        ws_wgmma_mma_async(partial, a[i],
                           descriptor +
                               get_step_offset(uses_low_half * STEPS + first_step + i) / 16,
                           accumulate || i);
}

// The launch must add WS_SWIZZLE_BYTES for the alignment.
WS_DEVICE char *ws_get_swizzle_aligned_memory() {
    alignas(16) extern __shared__ char ws_stream_memory[];
    return ws_stream_memory + -ws_cvta_to_shared(ws_stream_memory) % WS_SWIZZLE_BYTES;
}

struct ws_item_iterator {
    int image, strip, group;

    __device__ __forceinline__ ws_item_iterator(const ws_few_channels_params &params, int item) {
        auto [image_strip, item_group] = ws_fast_divmod(item, params.group_count);
        auto [item_image, item_strip] = ws_fast_divmod(image_strip, params.strip_count);
        image = item_image, strip = item_strip, group = item_group;
    }

    __device__ __forceinline__ void advance(const ws_few_channels_params &params) {
        if (++group == (int)params.group_count.value)
            group = 0, strip++;
        if (strip == (int)params.strip_count.value)
            strip = 0, image++;
    }
};

// A stream owns the items from `first_owned` to `end`. It starts earlier, to fill its window.
struct ws_item_range {
    int first, first_owned, end;

    __device__ __forceinline__ ws_item_range(const ws_few_channels_params &params, int stream)
        : first_owned(min(stream * params.stream_items, params.item_count)),
          end(min(first_owned + params.stream_items, params.item_count)) {
        first = max(first_owned + 1 - params.window_groups, 0);
    }
};

// `index` must be below 2^30 wherever the result is dereferenced.
template <typename Float>
WS_DEVICE Float *ws_offset_pointer(Float *pointer, unsigned index) {
    return (Float *)ws_add_address_offset((intptr_t)pointer, index * (unsigned)sizeof(float));
}

WS_DEVICE void ws_store_if(float *destination, float value, bool is_valid) {
    asm volatile("{.reg .pred p; setp.ne.b32 p, %1, 0; @p st.global.f32 [%2], %0;}" ::"f"(value),
                 "r"((int)is_valid), "l"(destination));
}

// Maps `max_abs` into [2^14, 2^15), with a factor of at most 2^126. The inverse is 0 for zeros.
struct ws_split_scale {
    float factor, inverse;

    __device__ __forceinline__ explicit ws_split_scale(float max_abs)
        : factor(ws_get_scale_factor(max_abs)),
          inverse(max_abs == 0 ? 0 : __uint_as_float((254U << 23) - __float_as_uint(factor))) {}
};

WS_DEVICE float ws_warp_reduce_magnitude(float magnitude) {
    return __uint_as_float(__reduce_max_sync(WS_FULL_MASK, __float_as_uint(magnitude)));
}

template <int COUNT>
WS_DEVICE float ws_get_max_abs(const float (&values)[COUNT], float max_abs = 0) {
#pragma unroll
    for (float value : values)
        max_abs = fmaxf(max_abs, fabsf(value));
    return max_abs;
}

// A warp's rows of A are 16 consecutive pixels, of which lane 4 g + quad_lane has 2 g and 2 g + 1.
// The warps of a strip overlap by the two pixels that a window adds.
WS_DEVICE int ws_get_lane_pixel() {
    return int(threadIdx.x / WS_WARP_SIZE % 4 * (WS_STRIP_WIDTH / 4) +
               threadIdx.x % WS_WARP_SIZE / 4 * 2);
}

// A lane's part of A. Each pixel has its own scale.
template <int STEPS>
struct ws_pixel_fragments {
    uint32_t high[STEPS][4], low[STEPS][4];
    float inverse_scales[2];

    // values[pixel][4 step + i] becomes half i % 2 of word 8 step + i / 2 x 4 + quad_lane.
    __device__ __forceinline__ void split(const float (&values)[2][4 * STEPS]) {
#pragma unroll
        for (int pixel = 0; pixel < 2; pixel++) {
            float max_abs = ws_get_max_abs(values[pixel]);
            for (int distance = 1; distance < 4; distance *= 2)
                max_abs = fmaxf(max_abs, __shfl_xor_sync(WS_FULL_MASK, max_abs, distance));
            ws_split_scale scale(max_abs);
            inverse_scales[pixel] = scale.inverse;
#pragma unroll
            for (int i = 0; i < 2 * STEPS; i++)
                ws_split_pair(values[pixel][2 * i] * scale.factor,
                              values[pixel][2 * i + 1] * scale.factor,
                              &high[i / 2][i % 2 * 2 + pixel], &low[i / 2][i % 2 * 2 + pixel]);
        }
    }
};

// Stores what the guard needs. `max_output` may be NaN. All threads of the block must call it.
WS_DEVICE void ws_store_block_maxima(const ws_few_channels_params &params, float max_output,
                                     float max_inverse_scale) {
    __shared__ float2 warp_maxima[WS_WARP_SIZE];
    float2 maxima = {ws_warp_reduce_magnitude(max_output),
                     ws_warp_reduce_magnitude(max_inverse_scale)};
    if (threadIdx.x % WS_WARP_SIZE == 0)
        warp_maxima[threadIdx.x / WS_WARP_SIZE] = maxima;
    __syncthreads();
    unsigned block = blockIdx.y * gridDim.x + blockIdx.x;
    if (threadIdx.x < WS_WARP_SIZE) {
        maxima = warp_maxima[threadIdx.x % (blockDim.x / WS_WARP_SIZE)];
        ws_block_maxima total = {ws_warp_reduce_magnitude(maxima.x),
                                 ws_warp_reduce_magnitude(maxima.y)};
        if (threadIdx.x == 0)
            params.block_maxima[block] = total;
    }
    for (int i = (int)threadIdx.x; block == 0 && i < params.counter_count; i += (int)blockDim.x)
        params.counters[i] = 0;
}

#endif
#endif
