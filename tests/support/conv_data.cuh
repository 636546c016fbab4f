// Operand distributions that stress a split-FP16 convolution.
#ifndef TESTS_SUPPORT_CONV_DATA_CUH
#define TESTS_SUPPORT_CONV_DATA_CUH

#include "cases/conv/oracle.h"
#include "plan/distribution_values.h"

#include <math.h>

enum conv_distribution {
    UNIFORM,
    POSITIVE,
    RECTIFIED,   // the first operand is positive or 0, as after a ReLU
    SPARSE,      // 0.2% of the first operand is nonzero
    VERY_SPARSE, // two elements are nonzero, which sampling misses
    SOFTMAX,
    SIGNED_LOG_NORMAL,
    GRADIENT, // dy is signed log-normal, or x in the forward pass
    GAUSSIAN_KERNEL,
    WIDE_RANGE,        // each element has a random exponent
    WIDE_RANGE_OUTER,  // each outer index, which the result keeps, has a random exponent
    WIDE_RANGE_K,      // each k has a random exponent, negated in the second operand
    OUTLIER_PLANES,    // one image or channel is 2^30 times the others
    OUTLIERS,          // a few elements are 1e9 times the others
    MANY_OUTLIERS,     // one element in 4,096 is 1e9 times the others
    DISJOINT_OUTLIERS, // one outlier per operand; no term need contain both
    SUBNORMAL,         // the first operand is subnormal and the second is huge
    ZERO_PLANES,
    ZEROS,
    NOT_FINITE_FIRST, // the first operand has an infinity and a NaN
    NOT_FINITE_SECOND,
    DISTRIBUTION_COUNT
};

static const char *const DISTRIBUTION_NAMES[DISTRIBUTION_COUNT] = {
    "uniform",
    "positive",
    "rectified",
    "sparse",
    "very sparse",
    "softmax",
    "signed log-normal",
    "gradient",
    "Gaussian kernel",
    "wide range",
    "wide range by outer index",
    "wide range by k",
    "outlier planes",
    "outliers",
    "many outliers",
    "disjoint outliers",
    "subnormal",
    "zero planes",
    "zeros",
    "non-finite first operand",
    "non-finite second operand",
};

static __device__ double generate_element(conv_distribution distribution, ws_pass pass,
                                          bool is_first, int64_t index, int64_t element_count,
                                          int64_t outer, int64_t k) {
    double u = ws_uniform(is_first, 2 * index), v = ws_uniform(is_first, 2 * index + 1),
           x = 2 * u - 1;
    switch (distribution) {
    case POSITIVE:
        return u;
    case RECTIFIED:
        return is_first ? fmax(x, 0.0) : x;
    case SPARSE:
        return is_first && v > 0.002 ? 0 : x;
    case VERY_SPARSE:
        return is_first && index % (element_count / 2 + 1) != element_count / 5 ? 0 : x * 0x1p-20;
    case SOFTMAX:
        return ws_generate_value(WS_DISTRIBUTION_SOFTMAX, is_first, index, 0);
    case SIGNED_LOG_NORMAL:
        return ws_generate_value(WS_DISTRIBUTION_SIGNED_LOG_NORMAL, is_first, index, 0);
    case GRADIENT:
        return is_first == (pass != WS_BACKWARD_FILTER)
                   ? ws_generate_value(WS_DISTRIBUTION_SIGNED_LOG_NORMAL, is_first, index, 0)
                   : x;
    case GAUSSIAN_KERNEL:
        return ws_generate_gaussian_kernel(is_first, index,
                                           (int64_t)ceil(sqrt((double)element_count)));
    case WIDE_RANGE:
        return x * exp2(60 * v - 30);
    case WIDE_RANGE_OUTER:
        return x * exp2(60 * ws_uniform(2 + is_first, outer) - 30);
    case WIDE_RANGE_K:
        return x * exp2((60 * ws_uniform(4, k) - 30) * (is_first ? 1 : -1));
    case OUTLIER_PLANES:
        return is_first && outer == 1 ? x * 0x1p30 : x;
    case OUTLIERS:
        return index % (element_count / 3 + 1) == element_count / 7 ? x * 1e9 : x;
    case MANY_OUTLIERS:
        return v < 0x1p-12 ? x * 1e9 : x;
    case DISJOINT_OUTLIERS:
        return index == (is_first ? 0 : element_count - 1) ? 0x1p40 : x;
    case SUBNORMAL:
        return x * (is_first ? 0x1p-135 : 0x1p120);
    case ZERO_PLANES:
        return outer % 3 == 1 || k % 4 == is_first ? 0 : x;
    case ZEROS:
        return is_first ? 0 : x;
    case NOT_FINITE_FIRST:
    case NOT_FINITE_SECOND:
        return is_first != (distribution == NOT_FINITE_FIRST) ? x
               : index == element_count / 3                   ? INFINITY
               : index == element_count - 1                   ? NAN
                                                              : x;
    default:
        return x;
    }
}

static __global__ void fill_operand(conv_distribution distribution, ws_layer layer, ws_pass pass,
                                    int operand, float *values) {
    ws_extents extents = ws_tensor_extents(layer, pass, operand);
    int64_t element_count = ws_elements(extents);
    bool is_first = operand == CONV_FIRST;
    bool reduces_images = pass == WS_BACKWARD_FILTER || (pass == WS_BACKWARD_DATA && !is_first);
    for (int64_t index = blockIdx.x * blockDim.x + threadIdx.x; index < element_count;
         index += int64_t{gridDim.x} * blockDim.x) {
        int64_t plane = index / (extents.size * ws_get_plane_width(extents));
        int64_t image = plane / extents.channels, channel = plane % extents.channels;
        values[index] = (float)generate_element(distribution, pass, is_first, index, element_count,
                                                reduces_images ? channel : image,
                                                reduces_images ? image : channel);
    }
}

#endif
