// The distributions that --inputs selects for floating-point inputs.
#ifndef WS_PLAN_DISTRIBUTION_VALUES_H
#define WS_PLAN_DISTRIBUTION_VALUES_H

#include "warpstat.h"

#include <math.h>

// g is standard normal.
typedef enum {
    WS_DISTRIBUTION_UNIFORM, // in the buffer's range
    WS_DISTRIBUTION_NORMAL,  // g
    WS_DISTRIBUTION_RELU,    // max(g, 0)
    // The rest span many binades.
    WS_DISTRIBUTION_SOFTMAX,           // exp(2 g - 8), like the rows of a softmax
    WS_DISTRIBUTION_LOG_NORMAL,        // exp(4 g - 16)
    WS_DISTRIBUTION_SIGNED_LOG_NORMAL, // the same with a random sign, like a gradient
    WS_DISTRIBUTION_GAUSSIAN_KERNEL,   // exp(-((row - column) / 64)^2), times up to 1.001
    WS_DISTRIBUTION_COUNT
} ws_distribution;

// The Box-Muller transform. 1 - uniform is never 0, so the logarithm is finite.
WS_PORTABLE double ws_generate_normal(uint64_t seed, uint64_t index) {
    return sqrt(-2 * log(1 - ws_uniform(seed, index))) * cos(2 * M_PI * ws_uniform(~seed, index));
}

// The diagonal of a tall matrix wraps around. The random factor makes each data set different.
WS_PORTABLE double ws_generate_gaussian_kernel(uint64_t seed, int64_t index, int64_t row_length) {
    int64_t row = index / row_length % row_length, column = index % row_length;
    double distance = (double)(row - column) / 64;
    return exp(-distance * distance) * (1 + ws_uniform(seed, (uint64_t)index) / 1000);
}

// Returns element `index` of a buffer with any distribution but WS_DISTRIBUTION_UNIFORM.
WS_PORTABLE double ws_generate_value(ws_distribution distribution, uint64_t seed, int64_t index,
                                     int64_t row_length) {
    if (distribution == WS_DISTRIBUTION_GAUSSIAN_KERNEL)
        return ws_generate_gaussian_kernel(seed, index, row_length);
    double normal = ws_generate_normal(seed, (uint64_t)index);
    switch (distribution) {
    case WS_DISTRIBUTION_RELU:
        return fmax(normal, 0.0);
    case WS_DISTRIBUTION_SOFTMAX:
        return exp(2 * normal - 8);
    case WS_DISTRIBUTION_LOG_NORMAL:
        return exp(4 * normal - 16);
    case WS_DISTRIBUTION_SIGNED_LOG_NORMAL: // ws_uniform discards the lowest bit
        return (ws_random(seed, (uint64_t)index) % 2 ? -1 : 1) * exp(4 * normal - 16);
    default:
        return normal;
    }
}

#endif
