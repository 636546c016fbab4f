// Small FFTs in the registers of one thread.
#ifndef CASES_KERNELS_CONV_WINOGRAD_REGISTER_FFT_CUH
#define CASES_KERNELS_CONV_WINOGRAD_REGISTER_FFT_CUH

#include "cases/kernels/common/ptx_sm90.cuh"

WS_DEVICE float2 operator+(float2 x, float2 y) {
    return {x.x + y.x, x.y + y.y};
}

WS_DEVICE float2 operator-(float2 x, float2 y) {
    return {x.x - y.x, x.y - y.y};
}

WS_DEVICE float2 ws_multiply_complex(float2 x, float2 y) {
    return {x.x * y.x - x.y * y.y, x.x * y.y + x.y * y.x};
}

// exp(2 pi i k / COUNT), from a Taylor series so that it is a constant expression.
template <int COUNT>
struct ws_twiddle_factors {
    float2 values[COUNT] = {};

    constexpr __host__ __device__ ws_twiddle_factors() {
        for (int k = 0; k < COUNT; k++) {
            double angle = 6.283185307179586 * k / COUNT, term = 1, sums[2] = {};
            for (int power = 0; power < 48; term *= angle / ++power)
                sums[power % 2] += power % 4 < 2 ? term : -term;
            values[k] = {(float)sums[0], (float)sums[1]};
        }
    }
};

// Returns value exp(2 pi i k / COUNT). k must be a compile-time constant below COUNT.
template <int COUNT>
WS_DEVICE float2 ws_apply_twiddle(float2 value, int k) {
    constexpr ws_twiddle_factors<COUNT> TWIDDLES;
    if (k == 0)
        return value;
    if (4 * k == COUNT)
        return {-value.y, value.x};
    return ws_multiply_complex(value, TWIDDLES.values[k]);
}

// An in-place DFT of prime length. Terms j and COUNT - j share their cosines and sines.
template <int COUNT>
WS_DEVICE void ws_compute_prime_dft(float2 (&values)[COUNT]) {
    constexpr ws_twiddle_factors<COUNT> TWIDDLES;
    float2 first = values[0], sums[COUNT], differences[COUNT];
    if (COUNT == 2)
        values[0] = first + values[1], values[1] = first - values[1];
#pragma unroll
    for (int j = 1; 2 * j < COUNT; j++) {
        sums[j] = values[j] + values[COUNT - j], differences[j] = values[j] - values[COUNT - j];
        values[0] = values[0] + sums[j];
    }
#pragma unroll
    for (int k = 1; 2 * k < COUNT; k++) {
        float2 even = first, odd = {-0.0F, -0.0F};
#pragma unroll
        for (int j = 1; 2 * j < COUNT; j++) {
            float2 twiddle = TWIDDLES.values[j * k % COUNT];
            even = {even.x + twiddle.x * sums[j].x, even.y + twiddle.x * sums[j].y};
            odd = {odd.x - twiddle.y * differences[j].y, odd.y + twiddle.y * differences[j].x};
        }
        values[k] = even + odd, values[COUNT - k] = even - odd;
    }
}

// destination[k] = sum over j of source[j STRIDE] exp(2 pi i j k / COUNT). Applied twice, it yields
// COUNT times the input, with element j at index (COUNT - j) % COUNT.
template <int COUNT, int STRIDE = 1>
WS_DEVICE void ws_compute_fft(const float2 *source, float2 *destination) {
    if constexpr (COUNT == 1) {
        *destination = *source;
    } else {
        constexpr int RADIX = COUNT % 2 == 0   ? 2
                              : COUNT % 3 == 0 ? 3
                                               : COUNT,
                      SUB_COUNT = COUNT / RADIX;
#pragma unroll
        for (int r = 0; r < RADIX; r++)
            ws_compute_fft<SUB_COUNT, RADIX * STRIDE>(source + int64_t{r} * STRIDE,
                                                      destination + int64_t{r} * SUB_COUNT);
#pragma unroll
        for (int k = 0; k < SUB_COUNT; k++) {
            float2 values[RADIX];
#pragma unroll
            for (int r = 0; r < RADIX; r++)
                values[r] = ws_apply_twiddle<COUNT>(destination[r * SUB_COUNT + k], r * k);
            ws_compute_prime_dft(values);
#pragma unroll
            for (int r = 0; r < RADIX; r++)
                destination[r * SUB_COUNT + k] = values[r];
        }
    }
}

// Evaluates a real polynomial with 2 COUNT coefficients at the roots of z^COUNT = i. With their
// conjugates, these are all the roots of z^(2 COUNT) = -1, so none is real and none is redundant.
template <int COUNT>
WS_DEVICE void ws_compute_real_fft(const float (&samples)[2 * COUNT], float2 (&points)[COUNT]) {
    float2 packed[COUNT];
#pragma unroll
    for (int j = 0; j < COUNT; j++)
        packed[j] = ws_apply_twiddle<4 * COUNT>({samples[j], samples[COUNT + j]}, j);
    ws_compute_fft<COUNT>(packed, points);
}

// The inverse of ws_compute_real_fft, multiplied by COUNT.
template <int COUNT>
WS_DEVICE void ws_compute_inverse_real_fft(const float2 (&points)[COUNT],
                                           float (&samples)[2 * COUNT]) {
    float2 packed[COUNT];
    ws_compute_fft<COUNT>(points, packed);
#pragma unroll
    for (int j = 0; j < COUNT; j++) {
        float2 pair =
            ws_apply_twiddle<4 * COUNT>(packed[(COUNT - j) % COUNT], j ? 4 * COUNT - j : 0);
        samples[j] = pair.x, samples[COUNT + j] = pair.y;
    }
}

#endif
