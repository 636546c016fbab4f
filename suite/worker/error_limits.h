// The error limits of the accuracy classes. docs/method.md has the formulas.
#ifndef WS_WORKER_ERROR_LIMITS_H
#define WS_WORKER_ERROR_LIMITS_H

#include "device/elements.h"

// What the limits of one output depend on.
typedef struct {
    const ws_buffer *buffer;
    ws_accuracy accuracy; // from ws_resolve_accuracy
    double leeway;        // as in ws_implementation
    // The expected values come from an implementation, so they have rounding errors and no scale.
    bool has_reference_oracle;
    bool has_fresh_inputs; // not one of the check's two data sets
    bool has_wide_range_inputs;
} ws_accuracy_rule;

// Statistics over one output. All but the last two are L2 norms.
typedef struct {
    double error; // of the copy with the largest error
    double expected, scale, bias_limit;
    double half_ulp;       // of each expected value, in a 16- or 8-bit floating-point type; or 0
    double mean_magnitude; // of the nonzero expected values
    double max_excess;     // as in ws_error_stats
} ws_error_norms;

// The absolute_tolerance is infinite if it depends on the norms; see ws_get_absolute_tolerance.
ws_element_tolerance ws_get_element_tolerance(const ws_accuracy_rule *rule);
double ws_get_absolute_tolerance(const ws_accuracy_rule *rule, ws_error_norms norms);

// Returns the limit on the L2 norm of the error.
double ws_get_l2_limit(const ws_accuracy_rule *rule, ws_error_norms norms);

#endif
