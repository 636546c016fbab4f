#include "worker/error_limits.h"

#include "plan/precision.h"

// With fewer elements than this, the L2 error is a noisy estimate, so its limit is wider.
constexpr int64_t SMALL_OUTPUT_THRESHOLD = 1000;
constexpr double FP32_UNIT_ROUNDOFF = 0x1p-24;
// Twice 2^-9, the maximum relative error of a product whose factors are both truncated to TF32.
constexpr double TF32_OPERAND_ERROR = 0x1p-8;

// The magnitude rule allows these multiples of the class's roundoff. One rounding has a relative
// root mean square error of 0.42 roundoffs, so the L2 limit admits a dozen in each of two
// implementations. An element's own magnitude has the largest factor, since exp amplifies errors.
constexpr double L2_FACTOR = 2.5;
constexpr double OWN_MAGNITUDE_FACTOR = 16;
constexpr double MEAN_MAGNITUDE_FACTOR = 12;

static double get_term_count(const ws_buffer *buffer) {
    return fmax(1, (double)buffer->terms);
}

static bool is_low_precision_class(ws_accuracy accuracy) {
    return accuracy == WS_ACCURACY_FP16 || accuracy == WS_ACCURACY_BF16 ||
           accuracy == WS_ACCURACY_FP8;
}

// Whether the limits follow the magnitudes of the expected values rather than the oracle's scale.
static bool uses_magnitude_rule(const ws_accuracy_rule *rule) {
    return (rule->has_reference_oracle || is_low_precision_class(rule->accuracy)) &&
           !ws_is_integer_type(rule->buffer->type) && !ws_has_user_tolerance(rule->buffer) &&
           rule->accuracy != WS_EXACT;
}

// Returns the relative error of an intermediate value that the magnitude rule assumes.
static double get_roundoff(const ws_accuracy_rule *rule) {
    switch (rule->accuracy) {
    case WS_ACCURACY_FP16:
        return 0x1p-11;
    case WS_TF32: // both factors may be truncated
        return 0x1p-9;
    case WS_ACCURACY_BF16:
        return 0x1p-8;
    case WS_ACCURACY_FP8: // BF16 intermediates, or the 14-bit accumulators of Hopper's FP8 MMA
        return 0x1p-7;
    default: // an FP32 sum of 2^16 terms, unless the buffer states more
        return sqrt(fmax(0x1p16, get_term_count(rule->buffer))) * FP32_UNIT_ROUNDOFF;
    }
}

// Class TF32 multiplies a specified tolerance by 500, the same ratio as between the L2 limits.
static double scale_tolerance(double fp32_tolerance, ws_accuracy accuracy) {
    return accuracy == WS_TF32 ? fmax(500 * fp32_tolerance, TF32_OPERAND_ERROR) : fp32_tolerance;
}

static double get_rms_tolerance(const ws_accuracy_rule *rule) {
    return fmax(1, rule->leeway) * scale_tolerance(rule->buffer->rms_tolerance, rule->accuracy);
}

static bool has_element_tolerance(const ws_buffer *buffer) {
    return buffer->tolerance > 0 || buffer->rms_tolerance > 0;
}

static double get_underflow_limit(const ws_buffer *buffer) {
    return get_term_count(buffer) * (buffer->type == WS_F64 ? DBL_MIN : FLT_MIN);
}

ws_element_tolerance ws_get_element_tolerance(const ws_accuracy_rule *rule) {
    const ws_buffer *buffer = rule->buffer;
    bool is_integer = ws_is_integer_type(buffer->type);
    if (ws_has_user_tolerance(buffer) && rule->accuracy != WS_EXACT)
        return (ws_element_tolerance){.value_tolerance = buffer->rtol,
                                      .absolute_tolerance = buffer->atol};
    ws_element_tolerance tolerance = {
        .is_exact = rule->accuracy == WS_EXACT ||
                    (is_integer && !has_element_tolerance(buffer) && buffer->l2_tolerance <= 0),
        .absolute_tolerance = get_underflow_limit(buffer),
        .rounding_ulps = rule->has_reference_oracle ? 1 : 0.5,
    };
    if (buffer->tolerance > 0 && buffer->rms_tolerance <= 0) {
        tolerance.relative_tolerance = scale_tolerance(buffer->tolerance, rule->accuracy);
    } else if (buffer->rms_tolerance > 0 || is_integer) {
        // Rounding errors grow with an element's own magnitude, which may be far above the RMS. A
        // sequential FP32 sum of 2^15 terms loses up to 1.4e-5 of it.
        tolerance.value_tolerance = is_integer ? 0 : get_rms_tolerance(rule) / 4;
        tolerance.absolute_tolerance = INFINITY;
    } else if (uses_magnitude_rule(rule)) {
        tolerance.term_count = get_term_count(buffer);
        tolerance.value_tolerance = OWN_MAGNITUDE_FACTOR * get_roundoff(rule);
        tolerance.neighbor_tolerance = MEAN_MAGNITUDE_FACTOR * get_roundoff(rule);
        tolerance.absolute_tolerance = INFINITY;
    } else {
        tolerance.term_count = get_term_count(buffer);
        double operand_error = rule->accuracy == WS_TF32 ? TF32_OPERAND_ERROR : 0;
        // A few terms may then be as large as the scale, so their errors do not average.
        if (rule->has_wide_range_inputs)
            tolerance.relative_tolerance = operand_error;
        else
            tolerance.operand_error = operand_error;
    }
    return tolerance;
}

static double get_relative_l2_limit(const ws_accuracy_rule *rule) {
    const ws_buffer *buffer = rule->buffer;
    // For integers and small outputs, a specified per-element tolerance replaces the class's L2
    // limit. The loose limit that remains rejects an output that is unrelated to the expected one.
    if (ws_is_integer_type(buffer->type)
            ? buffer->l2_tolerance <= 0
            : buffer->count < SMALL_OUTPUT_THRESHOLD && has_element_tolerance(buffer))
        return fmax(0.1, fmax(buffer->tolerance, buffer->rms_tolerance));
    if (rule->accuracy == WS_TF32)
        return 5e-3;
    if (buffer->l2_tolerance > 0)
        return buffer->l2_tolerance;
    return uses_magnitude_rule(rule)
               ? L2_FACTOR * get_roundoff(rule)
               : fmax(1e-5, sqrt(get_term_count(buffer)) * FP32_UNIT_ROUNDOFF);
}

// Returns the limit on the L2 error, without the allowances for bias, underflow and rounding.
static double get_arithmetic_limit(const ws_accuracy_rule *rule, ws_error_norms norms) {
    double relative_limit = get_relative_l2_limit(rule), count = (double)rule->buffer->count;
    if (rule->buffer->count >= SMALL_OUTPUT_THRESHOLD)
        return relative_limit * norms.expected;
    // In a small output, all sums may cancel by chance, so `magnitude` is also estimated from their
    // terms. A value-dependent summation order may have a larger error, which is allowed up to a
    // third of the error of TF32 operands.
    double sqrt_term_count = sqrt(get_term_count(rule->buffer));
    double magnitude = fmax(norms.expected, norms.scale / sqrt_term_count);
    double any_order_limit =
        fmin(sqrt_term_count * FP32_UNIT_ROUNDOFF * norms.scale / 2, 1e-4 * magnitude);
    // Without `terms`, the scale of a long sum is so large that 1% of it would admit any value.
    if (is_low_precision_class(rule->accuracy) && rule->buffer->terms == 0)
        magnitude = fmin(magnitude, 8 * norms.expected);
    double widened_limit = relative_limit * (relative_limit < 0.1 ? 1 + 2 / sqrt(count) : 1);
    // A reference gives no scale, so chance cancellation needs a wider limit. Fresh inputs are
    // drawn thousands of times, and serve only to expose a replayed result.
    if (rule->has_reference_oracle)
        widened_limit = fmax(widened_limit, rule->has_fresh_inputs
                                                ? fmin(0.5, 1e4 * relative_limit / (count * count))
                                                : fmin(0.1, 25 * relative_limit / (count * count)));
    return fmax(widened_limit * magnitude, any_order_limit);
}

double ws_get_absolute_tolerance(const ws_accuracy_rule *rule, ws_error_norms norms) {
    const ws_buffer *buffer = rule->buffer;
    double sqrt_count = sqrt((double)buffer->count), tolerance;
    if (buffer->rms_tolerance > 0)
        tolerance = get_rms_tolerance(rule) * norms.expected / sqrt_count;
    else if (!uses_magnitude_rule(rule)) // only l2_tolerance applies
        tolerance = INFINITY;
    else if (buffer->count < SMALL_OUTPUT_THRESHOLD)
        tolerance = 4 * get_arithmetic_limit(rule, norms) / sqrt_count;
    else
        tolerance = MEAN_MAGNITUDE_FACTOR * get_roundoff(rule) * norms.mean_magnitude;
    return tolerance + get_underflow_limit(buffer);
}

double ws_get_l2_limit(const ws_accuracy_rule *rule, ws_error_norms norms) {
    const ws_buffer *buffer = rule->buffer;
    // Two roundings differ by 0.41 ulp in the root mean square, but by a whole one in an element.
    bool is_small = buffer->count < SMALL_OUTPUT_THRESHOLD;
    double limit = (rule->has_reference_oracle && is_small ? 2 : 1) * norms.half_ulp +
                   norms.bias_limit + get_underflow_limit(buffer) * sqrt((double)buffer->count);
    if (!ws_has_user_tolerance(buffer))
        return limit + get_arithmetic_limit(rule, norms);
    // An atol above the typical magnitude would admit zeros. A few elements may be small by chance.
    return buffer->count < 16 || norms.expected == 0
               ? INFINITY
               : limit + fmax(0.5, buffer->rtol) * norms.expected;
}
