// Per-element operations that generate inputs and compare outputs. The host and CUDA backends both
// loop over them.
#ifndef WS_DEVICE_ELEMENTS_H
#define WS_DEVICE_ELEMENTS_H

#include "plan/distribution_values.h"
#include "warpstat_elements.h"

WS_PORTABLE bool ws_is_integer_type(ws_type type) {
    return ws_get_type_traits(type).precision == 0;
}

typedef struct {
    ws_type type;
    void *values;
    int64_t count;
    double low, high;
    uint64_t seed;
    ws_distribution distribution;
    int64_t row_length; // for WS_DISTRIBUTION_GAUSSIAN_KERNEL
    // If set, each element is drawn from this table instead.
    const void *levels;
    int level_count;
} ws_fill_request;

WS_PORTABLE void ws_fill_element(const ws_fill_request *request, int64_t index) {
    double uniform = ws_uniform(request->seed, (uint64_t)index);
    double span = request->high - request->low;
    double value = request->low + (ws_is_integer_type(request->type) ? floor(uniform * (span + 1))
                                                                     : uniform * span);
    if (request->distribution != WS_DISTRIBUTION_UNIFORM)
        value = ws_generate_value(request->distribution, request->seed, index, request->row_length);
    if (request->levels)
        value = ws_get_element_value(request->type, request->levels,
                                     (int64_t)(uniform * request->level_count));
    ws_set_element_value(request->type, request->values, index, value);
}

// The limit on one element's error is the sum of the parts that these members give.
typedef struct {
    bool is_exact; // requires the same value and sign, and overrides the other members
    double absolute_tolerance;
    double relative_tolerance; // times the scale
    double value_tolerance;    // times the magnitude of the expected value
    // Times the mean magnitude of the adjacent expected values. Rows may differ widely in
    // magnitude, as in causal attention, and an element that cancels has the error of its row.
    double neighbor_tolerance;
    double rounding_ulps; // applies to the 16- and 8-bit floating-point types only
    double term_count;    // for ws_get_sum_error_limit; 0 if the case specifies a tolerance
    double operand_error; // the relative error of one term that the accuracy class allows
} ws_element_tolerance;

// Let u = 2^-24, k be the number of terms and `scale` the sum of their magnitudes. Each FP32
// addition has an error of up to u times its partial sum, and the k errors add in quadrature.
// If the summation order is independent of the values, partial sums stay near
// |value| + scale / sqrt(k). In other orders they may reach `scale`; the limit covers that only
// while it stays below 1/16 of the mean term, scale / k.
WS_PORTABLE double ws_get_sum_error_limit(const ws_element_tolerance *tolerance, double value,
                                          double scale) {
    if (scale == 0)
        return 0;
    double u = 0x1p-24, k = tolerance->term_count, magnitude = fabs(value);
    double any_order_limit = (16 + 4 * sqrt(k)) * u * scale;
    double fixed_order_limit = (16 * scale + 4 * sqrt(k) * magnitude) * u;
    double operand_limit = tolerance->operand_error * fmin(scale, magnitude + 8 * scale / sqrt(k));
    return fmax(fixed_order_limit, fmin(any_order_limit, scale / k / 16)) + operand_limit;
}

// A sum of same-sign terms also has a rounding bias, once the terms approach one ulp of the partial
// sum. The relative bound is capped at 1e-3, so that no term_count admits a large error.
WS_PORTABLE double ws_get_sum_bias_limit(double term_count, double value, double scale) {
    double ku = term_count * 0x1p-24;
    return scale == 0 ? 0 : fmin(ku * ku / 4, 1e-3) * value * (value / scale);
}

// Compares values[first_index + i] with expected[i], for i in [0, count).
typedef struct {
    ws_type type;
    const void *values;
    const ws_truth *expected;
    int64_t first_index, count;
    ws_element_tolerance tolerance;
} ws_element_comparison;

typedef struct {
    double squared_error, squared_expected, squared_scale, squared_bias_limit, squared_half_ulp;
    double total_magnitude; // of the expected values
    double max_excess;      // of an error over its limit without absolute_tolerance
    unsigned long long nonzero_count, mismatch_count, last_mismatch_index;
} ws_error_stats;

// Masks such as -1e9, and sentinels such as FLT_MAX, say nothing about the other values' errors.
WS_PORTABLE bool ws_may_be_sentinel(double value) {
    return value <= -8192 || value >= 1e30;
}

WS_PORTABLE double ws_get_neighbor_magnitude(const ws_element_comparison *comparison,
                                             int64_t offset) {
    constexpr int64_t radius = 16;
    double total_magnitude = 0;
    for (int64_t i = offset - radius; i <= offset + radius; i++)
        if (i >= 0 && i < comparison->count && !ws_may_be_sentinel(comparison->expected[i].value))
            total_magnitude += fabs(comparison->expected[i].value);
    return total_magnitude / (2 * radius + 1);
}

WS_PORTABLE void ws_compare_element(const ws_element_comparison *comparison, int64_t offset,
                                    ws_error_stats *stats) {
    const ws_element_tolerance *tolerance = &comparison->tolerance;
    ws_type type = comparison->type;
    ws_type_traits traits = ws_get_type_traits(type);
    bool is_narrow = traits.precision > 0 && traits.bytes <= 2;
    ws_truth expected = comparison->expected[offset];
    double value = ws_get_element_value(type, comparison->values, comparison->first_index + offset);
    if (tolerance->is_exact && type == WS_F32)
        expected.value = (float)expected.value;
    if (is_narrow && isfinite(expected.value) &&
        (tolerance->is_exact || fabs(expected.value) > traits.max_value))
        expected.value = ws_round_to_type(type, expected.value);
    // These are left out of the norms, which they would dominate.
    if (value == expected.value &&
        (isinf(value) || (tolerance->neighbor_tolerance > 0 && ws_may_be_sentinel(value))))
        return;
    double magnitude = fabs(expected.value), scale = fmax(expected.scale, magnitude);
    double error = fabs(value - expected.value);
    double ulp = is_narrow && isfinite(magnitude) ? ws_get_ulp(type, magnitude) : 0;
    double bias_limit = ws_get_sum_bias_limit(tolerance->term_count, expected.value, scale);
    double limit = tolerance->relative_tolerance * scale + tolerance->value_tolerance * magnitude +
                   tolerance->rounding_ulps * ulp + bias_limit;
    if (tolerance->term_count > 0)
        limit += ws_get_sum_error_limit(tolerance, expected.value, scale);
    if (tolerance->neighbor_tolerance > 0 && error > limit)
        limit += tolerance->neighbor_tolerance * ws_get_neighbor_magnitude(comparison, offset);
    bool has_same_sign = traits.precision == 0 || !signbit(value) == !signbit(expected.value);
    // Both conditions are false for NaN, so that it counts as a mismatch.
    bool is_match = tolerance->is_exact
                        ? error == 0 && has_same_sign
                        : isfinite(error) && error - limit <= tolerance->absolute_tolerance;
    stats->squared_error += error * error;
    stats->squared_expected += magnitude * magnitude;
    stats->squared_scale += scale * scale;
    stats->squared_bias_limit += bias_limit * bias_limit;
    stats->squared_half_ulp += ulp * ulp / 4;
    stats->total_magnitude += magnitude;
    stats->nonzero_count += magnitude > 0;
    stats->max_excess = fmax(stats->max_excess, error - limit);
    if (!is_match) {
        stats->mismatch_count++;
        stats->last_mismatch_index =
            (unsigned long long)comparison->first_index + (unsigned long long)offset;
    }
}

#endif
