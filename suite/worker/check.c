#include "worker/check.h"

#include "base/clock.h"
#include "base/json.h"
#include "worker/input_reuse.h"
#include "worker/sustained.h"
#include "worker/unwritten_integers.h"

// A fault that affects one call in 50 is missed in this many calls with probability 0.03%.
constexpr int MAX_REPEATED_CALLS = 400;

// Joining the device's idle streams takes a few microseconds. If pending_ns exceeds this in every
// attempt, work was still running after the timer stopped.
constexpr double MAX_PENDING_NS = 10e3;
constexpr int ORDERING_ATTEMPTS = 5;

// An error near its limit may pass on other inputs by chance, without falling by this factor.
constexpr double MIN_ERROR_REDUCTION = 20;

static void write_guards(ws_fixture *fixture, ws_guard_value value) {
    fixture->pool->guard_value = value;
    ws_fill_guard_bands(fixture->pool);
}

static bool check_guards(ws_fixture *fixture) {
    ws_error overrun_error;
    if (fixture->status == WS_STATUS_OK && !ws_check_guard_bands(fixture->pool, &overrun_error) &&
        ws_synchronize_stream(fixture))
        ws_stop_fixture(fixture, WS_STATUS_WRONG, "%s", overrun_error.text);
    return fixture->status == WS_STATUS_OK;
}

static void append_hint(ws_fixture *fixture, const char *hint) {
    if (fixture->status == WS_STATUS_WRONG)
        ws_set_error(&fixture->reason, "%s (%s)", fixture->reason.text, hint);
}

// Returns the time per call.
static double check_data_set(ws_sampler *sampler, ws_sample_options options,
                             ws_guard_value guard_value) {
    ws_fixture *fixture = sampler->fixture;
    write_guards(fixture, guard_value);
    options.call_count = fixture->copy_count;
    double elapsed_ns = ws_run_sample(sampler, options).elapsed_ns;
    if (check_guards(fixture))
        ws_verify_last_sample(sampler);
    return elapsed_ns / fixture->copy_count;
}

// `bind` saw WS_WARM_UP_DATA_SET. If an implementation that mismatched the oracle is right on those
// values, it kept data that it derived from them.
static void diagnose_bound_inputs(ws_sampler *sampler) {
    ws_fixture *fixture = sampler->fixture;
    if (fixture->status != WS_STATUS_WRONG || !fixture->implementation->bind ||
        !(ws_get_max_error(sampler) > 0))
        return;
    ws_error reason = fixture->reason;
    double first_error = ws_get_max_error(sampler);
    fixture->status = WS_STATUS_OK;
    check_data_set(sampler, (ws_sample_options){.data_set = WS_WARM_UP_DATA_SET}, WS_GUARD_NAN);
    bool is_right_on_bound_inputs =
        fixture->status == WS_STATUS_OK &&
        ws_get_verifier(sampler)->max_error * MIN_ERROR_REDUCTION < first_error;
    fixture->status = WS_STATUS_WRONG;
    fixture->reason = reason;
    *fixture->long_reason = '\0';
    if (is_right_on_bound_inputs)
        append_hint(fixture, "it is right on the inputs that it was set up with; only a constant, "
                             "from ws_create_constant or WS_PATTERN, may be read before the calls");
}

static void verify_repeated_sample(ws_sampler *sampler) {
    ws_fixture *fixture = sampler->fixture;
    const char *changed_result =
        ws_find_changed_result(fixture, ws_get_verifier(sampler), &sampler->digests);
    if (ws_verify_last_sample(sampler) && changed_result && fixture->definition->repeatable)
        ws_stop_fixture(fixture, WS_STATUS_WRONG,
                        "'%s' differs between two calls on the same inputs", changed_result);
}

// Without the blocking kernel, or under compute-sanitizer, pending_ns includes host delay.
static void check_ordering(ws_sampler *sampler) {
    ws_fixture *fixture = sampler->fixture;
    ws_sample_options options = {.call_count = fixture->copy_count, .test_ordering = true};
    double pending_ns = INFINITY;
    for (int i = 0; i < ORDERING_ATTEMPTS && pending_ns > MAX_PENDING_NS; i++) {
        pending_ns = fmin(pending_ns, ws_run_sample(sampler, options).pending_ns);
        if (sampler->includes_host_delay || fixture->scope == WS_HOST ||
            fixture->backend->has_memory_checker())
            pending_ns = 0;
    }
    if (pending_ns > MAX_PENDING_NS)
        ws_stop_fixture(fixture, WS_STATUS_WRONG,
                        "the GPU was still busy %.0f us after the timer stopped; work on another "
                        "stream must join call->stream",
                        pending_ns / 1e3);
    bool was_ok = fixture->status == WS_STATUS_OK;
    verify_repeated_sample(sampler);
    if (was_ok && !ws_has_host_results(fixture))
        append_hint(fixture, "in the second call, whose inputs became valid only when call->stream "
                             "reached it; work on another stream must wait for call->stream");
}

static void check_repeated_calls(ws_sampler *sampler, double budget_ns) {
    ws_fixture *fixture = sampler->fixture;
    double deadline_ns = ws_get_time_ns() + budget_ns;
    for (int call_count = 0; call_count < MAX_REPEATED_CALLS && ws_get_time_ns() < deadline_ns &&
                             fixture->status == WS_STATUS_OK;
         call_count += fixture->copy_count) {
        ws_run_sample(sampler, (ws_sample_options){.call_count = fixture->copy_count});
        verify_repeated_sample(sampler);
    }
}

// Runs the tests that repeat the loaded data set. Returns whether each sample needs new inputs.
static bool check_repeated_inputs(ws_sampler *sampler, double repeat_budget_ns) {
    ws_fixture *fixture = sampler->fixture;
    double start_ns = ws_get_time_ns();
    write_guards(fixture, WS_GUARD_HUGE_POSITIVE);
    check_ordering(sampler);
    if (ws_is_unchecked(fixture))
        ws_check_integers_written(sampler);
    // The ordering test was the first repeat. Its duration estimates how far the last repeat may
    // exceed the deadline, so it is subtracted twice.
    check_repeated_calls(sampler, repeat_budget_ns - 2 * (ws_get_time_ns() - start_ns));
    // Batches have an even length, which hides a change to an input that the next call undoes.
    if (fixture->copy_count > 1 && fixture->status == WS_STATUS_OK)
        ws_run_sample(sampler, (ws_sample_options){.call_count = 1});
    return check_guards(fixture) && ws_check_inputs_unchanged(fixture) &&
           (fixture->scope != WS_SUSTAINED || ws_check_result_reuse(sampler)) &&
           ws_detect_input_reuse(sampler);
}

// Runs last, so that it detects a result replayed from any earlier call. Returns the time per call.
static double check_second_data_set(ws_sampler *sampler) {
    ws_fixture *fixture = sampler->fixture;
    ws_sample_options options = {.data_set = WS_WARM_UP_DATA_SET,
                                 .continues_batch = fixture->scope & WS_BATCHED_SCOPES};
    double call_ns = check_data_set(sampler, options, WS_GUARD_HUGE_NEGATIVE);
    if (ws_has_undeclared_prepare(fixture))
        append_hint(fixture, "the inputs were replaced after `prepare`; a case whose `prepare` "
                             "reads them must set prepare_reads_inputs");
    return call_ns;
}

// Records the error, kernel variant and arithmetic unit in `line`, for any status.
static void record_set_up(const ws_sampler *sampler, json_t *line) {
    const ws_fixture *fixture = sampler->fixture;
    double max_error = ws_get_max_error(sampler);
    if (isfinite(max_error) && max_error >= 0)
        json_object_set_new(line, "error", json_real(max_error));
    if (*fixture->streams[0].call.path)
        json_object_set_new(line, "path", ws_create_json_string(fixture->streams[0].call.path));
    if (*fixture->choices)
        json_object_set_new(line, "choices", ws_create_json_string(fixture->choices));
    if (fixture->has_arithmetic)
        json_object_update_new(line, json_pack("{ss sf}", "arithmetic_unit",
                                               ws_get_unit_name(fixture->arithmetic_unit),
                                               "executed_flops", fixture->executed_flops));
}

void ws_run_check(ws_fixture *fixture, ws_expected_cache *expected_cache, double repeat_budget_ns,
                  json_t *line) {
    ws_sampler sampler;
    ws_init_sampler(&sampler, fixture, expected_cache, nullptr);
    ws_sample_options first_options = {.data_set = WS_TIMED_DATA_SET, .is_profiled = true};
    double call_ns = check_data_set(&sampler, first_options, WS_GUARD_NAN);
    double first_call_ns = fixture->set_up_ns + call_ns * fixture->copy_count;
    uint64_t first_inputs_digest = fixture->inputs_digest;
    diagnose_bound_inputs(&sampler);

    double start_ns = ws_get_time_ns();
    bool needs_fresh_inputs =
        fixture->status == WS_STATUS_OK && check_repeated_inputs(&sampler, repeat_budget_ns);
    double verify_ns = ws_get_time_ns() - start_ns;
    if (fixture->status == WS_STATUS_OK)
        call_ns = fmin(call_ns, check_second_data_set(&sampler));
    fixture->verify_ns = verify_ns;
    ws_trim_expected_cache(expected_cache, fixture->backend);

    record_set_up(&sampler, line);
    if (fixture->status != WS_STATUS_OK)
        return;
    json_object_update_new(
        line, json_pack("{sI sI sI sb so}", "first_call_ns", llround(first_call_ns),
                        "workspace_bytes", llround(fixture->workspace_bytes), "call_ns",
                        llround(call_ns), "unheld", sampler.includes_host_delay, "verified_outputs",
                        ws_export_verified_outputs(&sampler)));
    if (ws_is_unchecked(fixture))
        json_object_set_new(line, "unchecked", json_true());
    if (needs_fresh_inputs)
        json_object_set_new(line, "fresh_inputs", json_true());
    if (fixture->inputs_digest == first_inputs_digest &&
        ws_sum_buffer_bytes(&fixture->problem, ws_is_argument_buffer) > 0)
        json_object_set_new(line, "constant_inputs", json_true());
}
