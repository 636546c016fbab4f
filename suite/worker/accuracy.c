#include "worker/accuracy.h"

#include "plan/precision.h"
#include "worker/error_limits.h"
#include "worker/inputs.h"
#include "worker/reference_oracle.h"

#include <stdio.h>

static ws_accuracy get_accuracy(const ws_fixture *fixture) {
    return ws_resolve_accuracy(&fixture->problem, fixture->variants, fixture->implementation);
}

// Returns a suffix for the message about a wrong result, which may be empty.
static const char *get_hint(const ws_fixture *fixture, double relative_error) {
    bool is_like_tf32 = relative_error > 1e-4 && relative_error < 1e-3;
    return is_like_tf32 && get_accuracy(fixture) == WS_FP32
               ? " (errors of this size come from TF32 arithmetic, which needs accuracy class tf32)"
               : "";
}

// Stops the fixture with a message that shows the last mismatching element.
static void report_mismatch(ws_fixture *fixture, const ws_buffer *buffer,
                            const ws_element_comparison *comparison, const ws_error_stats *stats,
                            int copy) {
    size_t element_bytes = ws_get_buffer_bytes(buffer) / (size_t)buffer->count;
    union {
        float f32;
        double f64;
        int32_t i32;
        int64_t i64;
    } element = {};
    ws_truth expected;
    fixture->backend->copy_memory(
        &element, (const char *)comparison->values + stats->last_mismatch_index * element_bytes,
        element_bytes);
    fixture->backend->copy_memory(
        &expected,
        comparison->expected + ((int64_t)stats->last_mismatch_index - comparison->first_index),
        sizeof expected);
    char batch_note[96] = "";
    if (copy > 0)
        snprintf(batch_note, sizeof batch_note,
                 " in call %d of a batch; call->buffers differs between the calls", copy + 1);
    if (ws_is_integer_type(buffer->type) && comparison->tolerance.is_exact) {
        ws_stop_fixture(fixture, WS_STATUS_WRONG,
                        "%llu of %lld elements differ: %s[%llu] is %.17g, expected %.17g%s "
                        "(integers must be equal unless the buffer sets atol)",
                        stats->mismatch_count, (long long)comparison->count, buffer->name,
                        stats->last_mismatch_index, ws_get_element_value(buffer->type, &element, 0),
                        expected.value, batch_note);
        return;
    }
    ws_stop_fixture(fixture, WS_STATUS_WRONG,
                    "%llu of %lld elements exceed the tolerance of class %s: %s[%llu] is %.9g, "
                    "expected %.9g%s%s",
                    stats->mismatch_count, (long long)comparison->count,
                    ws_get_accuracy_name(get_accuracy(fixture)), buffer->name,
                    stats->last_mismatch_index, ws_get_element_value(buffer->type, &element, 0),
                    expected.value, batch_note,
                    get_hint(fixture, sqrt(stats->squared_error / stats->squared_expected)));
}

// Compares the first `copy_count` copies of buffer `output` with the oracle, within `tolerance`.
static ws_error_norms compare_copies(ws_fixture *fixture, ws_expected_cache *expected_cache,
                                     int output, int copy_count, ws_element_tolerance tolerance) {
    const ws_buffer *buffer = &fixture->problem.buffers[output];
    ws_element_comparison chunk = {.type = buffer->type, .tolerance = tolerance};
    double squared_errors[WS_MAX_BATCH_CALLS] = {};
    double total_magnitude = 0, nonzero_count = 0;
    ws_error_norms norms = {};
    for (; chunk.first_index < buffer->count; chunk.first_index += WS_EXPECTED_CHUNK_LENGTH) {
        chunk.count =
            (int64_t)fmin(WS_EXPECTED_CHUNK_LENGTH, (double)(buffer->count - chunk.first_index));
        chunk.expected =
            ws_get_expected_values(expected_cache, fixture, output, chunk.first_index, chunk.count);
        if (!chunk.expected)
            return (ws_error_norms){.error = NAN};
        ws_error_stats stats = {};
        for (int copy = 0; copy < copy_count && fixture->status == WS_STATUS_OK; copy++) {
            chunk.values = fixture->device_buffers[copy][output];
            stats = fixture->backend->compare_elements(&chunk);
            if (ws_synchronize_stream(fixture) && stats.mismatch_count > 0)
                report_mismatch(fixture, buffer, &chunk, &stats, copy);
            squared_errors[copy] += stats.squared_error;
            norms.max_excess = fmax(norms.max_excess, stats.max_excess);
        }
        norms.expected = hypot(norms.expected, sqrt(stats.squared_expected));
        norms.scale = hypot(norms.scale, sqrt(stats.squared_scale));
        norms.bias_limit = hypot(norms.bias_limit, sqrt(stats.squared_bias_limit));
        norms.half_ulp = hypot(norms.half_ulp, sqrt(stats.squared_half_ulp));
        total_magnitude += stats.total_magnitude;
        nonzero_count += (double)stats.nonzero_count;
    }
    norms.mean_magnitude = total_magnitude / fmax(1, nonzero_count);
    for (int copy = 0; copy < copy_count && !isnan(norms.error); copy++)
        if (!(sqrt(squared_errors[copy]) <= norms.error))
            norms.error = sqrt(squared_errors[copy]);
    return norms;
}

double ws_check_accuracy(ws_fixture *fixture, ws_expected_cache *expected_cache, int output,
                         int copy_count) {
    const ws_buffer *buffer = &fixture->problem.buffers[output];
    ws_accuracy_rule rule = {.buffer = buffer,
                             .accuracy = get_accuracy(fixture),
                             .leeway = fixture->implementation->leeway,
                             .has_reference_oracle = fixture->problem.reference_oracle,
                             .has_fresh_inputs = fixture->data_set >= WS_FIRST_FRESH_DATA_SET,
                             .has_wide_range_inputs = ws_has_wide_range_inputs(fixture)};
    ws_element_tolerance tolerance = ws_get_element_tolerance(&rule);
    ws_error_norms norms = compare_copies(fixture, expected_cache, output, copy_count, tolerance);
    // The norms are known only after one pass. If an error exceeds the limit that follows from
    // them, a second pass finds the element.
    if (isinf(tolerance.absolute_tolerance) && fixture->status == WS_STATUS_OK) {
        tolerance.absolute_tolerance = ws_get_absolute_tolerance(&rule, norms);
        if (norms.max_excess > tolerance.absolute_tolerance)
            compare_copies(fixture, expected_cache, output, copy_count, tolerance);
    }
    if (buffer->type == WS_I64 && tolerance.is_exact && rule.has_reference_oracle &&
        norms.expected >= 0x1p52 && fixture->status == WS_STATUS_OK)
        ws_compare_int64_with_reference(fixture, output, copy_count);
    double limit = ws_get_l2_limit(&rule, norms);
    double relative_error = norms.error == 0 ? 0 : norms.error / norms.expected;
    if (norms.error <= limit || norms.error == 0)
        return relative_error;
    if (ws_has_user_tolerance(buffer))
        ws_stop_fixture(fixture, WS_STATUS_WRONG,
                        "'%s' is within atol, but unrelated to the expected values: its relative "
                        "L2 error is %.2g",
                        buffer->name, relative_error);
    else
        ws_stop_fixture(fixture, WS_STATUS_WRONG,
                        "'%s' has a relative L2 error of %.2g; class %s allows %.2g, unless the "
                        "buffer sets l2_tolerance, or rtol and atol%s",
                        buffer->name, relative_error, ws_get_accuracy_name(rule.accuracy),
                        limit / norms.expected, get_hint(fixture, relative_error));
    return relative_error;
}
