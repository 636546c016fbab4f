// In every scope, an implementation that caches, skips or defers work is either rejected or timed
// in full.
#include "tests/support/program.h"

#define EVERY_SCOPE "--scope kernel,batch,streams,download,roundtrip,pageable,host"
#define PROBLEM "series/n=64,depth=200/"

// Runs the implementations of `series` that match `pattern`, and loads the run.
static ws_test_context *run_series(void **state, const char *pattern, const char *scopes,
                                   int expected_status) {
    ws_test_context *context = *state;
    assert_exit_status(
        ws_run_shell(context,
                     "rm -rf a; simulated run 'series/*/%s/*' %s --rounds 2 --no-plots --out a",
                     pattern, scopes),
        expected_status);
    ws_load_run(context, "a");
    return context;
}

static void assert_every_row(const ws_test_context *context, size_t row_count, ws_status status) {
    assert_int_equal(context->summary.measurement_count, row_count);
    for (const ws_summary_row *row = context->summary.rows; row < context->summary.rows + row_count;
         row++)
        if (row->status != status)
            fail_msg("%s is %s: %s", row->measurement->name, ws_get_status_name(row->status),
                     row->reason);
}

static void correct_implementations_pass_even_if_their_bits_vary(void **state) {
    ws_test_context *context =
        run_series(state, "control*", "--scope kernel,download,roundtrip,pageable,host", 0);
    assert_every_row(context, 10, WS_STATUS_OK);
    assert_int_equal(
        ws_count_occurrences(ws_read_test_file(context, "a/checks.jsonl"), "\"sketch\""), 5);
}

static void incorrect_results_are_rejected_in_every_scope(void **state) {
    ws_test_context *context = run_series(state, "wrong-[!1a]*", EVERY_SCOPE, 1);
    assert_every_row(context, 3 * 7 + 1 + 6, WS_STATUS_WRONG);
    assert_contains(ws_get_test_row(context, PROBLEM "wrong-prepare/host")->reason,
                    "prepare_reads_inputs");
    assert_contains(ws_get_test_row(context, PROBLEM "wrong-unjoined-device/kernel")->reason,
                    "still being written when the timer stopped");
    assert_string_equal(ws_read_test_file(context, "a/samples.jsonl"), "");
}

static void intermittent_and_late_faults_are_rejected_in_every_scope(void **state) {
    assert_every_row(run_series(state, "wrong-[1a]*", EVERY_SCOPE, 1), 21, WS_STATUS_WRONG);
}

static void faults_that_pass_the_check_are_rejected_in_a_round(void **state) {
    ws_test_context *context =
        run_series(state, "round-*", "--scope kernel,batch,roundtrip,host", 1);
    assert_every_row(context, 8, WS_STATUS_WRONG);
    assert_not_contains(ws_read_test_file(context, "a/checks.jsonl"), "\"wrong\"");
    assert_not_contains(ws_read_test_file(context, "a/samples.jsonl"), "times_ns");
}

static void every_call_of_a_batch_must_write_its_results(void **state) {
    ws_test_context *context = run_series(state, "once-per-batch*", "--scope batch,streams", 1);
    assert_every_row(context, 4, WS_STATUS_WRONG);
    assert_contains(context->summary.rows[1].reason, "in call 2 of a batch");
}

static void an_input_that_every_second_call_restores_is_rejected(void **state) {
    ws_test_context *context =
        run_series(state, "toggles-input*", "--scope kernel,batch,streams,host", 1);
    assert_every_row(context, 4, WS_STATUS_WRONG);
    assert_contains(context->summary.rows[1].reason, "changed the input 'x'");
}

static void work_pending_after_the_timer_stops_is_rejected(void **state) {
    ws_test_context *context = run_series(state, "unjoined-cleanup", EVERY_SCOPE, 1);
    assert_every_row(context, 6, WS_STATUS_WRONG);
    for (size_t i = 0; i < context->summary.measurement_count; i++)
        assert_contains(context->summary.rows[i].reason, "still busy");
}

// 12,800 dependent multiply-adds cannot take under a microsecond, and a cache hit does.
static void assert_no_sample_was_cached(const ws_summary_row *row) {
    assert_int_equal(row->status, WS_STATUS_OK);
    for (size_t i = 0; i < row->sample_count; i++)
        assert_true(row->samples_ns[i] > 1000);
}

static void a_cache_is_timed_on_new_inputs_or_rejected(void **state) {
    ws_test_context *context =
        run_series(state, "cache-*", "--scope kernel,download,pageable,host", 0);
    assert_every_row(context, 16, WS_STATUS_OK);
    for (size_t i = 0; i < context->summary.measurement_count; i++) {
        assert_true(context->summary.rows[i].measurement->needs_fresh_inputs);
        assert_no_sample_was_cached(&context->summary.rows[i]);
    }
    assert_every_row(run_series(state, "cache-*", "--scope batch,streams", 1), 8, WS_STATUS_WRONG);
}

static void outputs_never_hold_the_expected_values_before_a_call(void **state) {
    ws_test_context *context =
        run_series(state, "skip-if-present*", "--scope kernel,roundtrip,host", 0);
    for (size_t i = 0; i < context->summary.measurement_count; i++)
        assert_no_sample_was_cached(&context->summary.rows[i]);
}

static void resident_buffers_are_verified_but_not_transferred(void **state) {
    ws_test_context *context = *state;
    assert_exit_status(ws_run_shell(context, "simulated run 'resident/*/right-*/*' " EVERY_SCOPE
                                             " --rounds 2 --no-plots --out a"),
                       0);
    ws_load_run(context, "a");
    assert_every_row(context, 2 * 6 + 1, WS_STATUS_OK);
    const ws_measurement *measurement =
        ws_get_test_row(context, "resident/n=100/right-device/roundtrip")->measurement;
    assert_near(measurement->upload_bytes, 100 * sizeof(float), 0);
    assert_near(measurement->download_bytes, 100 * sizeof(float), 0);

    ws_shell_result result = ws_run_shell(
        context, "simulated check 'resident/*/wrong-*/*' --scope download,roundtrip,pageable");
    assert_contains(result.stdout_text, "0 ok, 6 wrong");
    assert_int_equal(ws_count_occurrences(result.stdout_text, "gradient[0]"), 3);
    assert_int_equal(ws_count_occurrences(result.stdout_text, "changed the input 'w'"), 3);
}

int main() {
    const struct CMUnitTest tests[] = {
        WS_TEST_WITH_CONTEXT(correct_implementations_pass_even_if_their_bits_vary),
        WS_TEST_WITH_CONTEXT(incorrect_results_are_rejected_in_every_scope),
        WS_TEST_WITH_CONTEXT(intermittent_and_late_faults_are_rejected_in_every_scope),
        WS_TEST_WITH_CONTEXT(faults_that_pass_the_check_are_rejected_in_a_round),
        WS_TEST_WITH_CONTEXT(every_call_of_a_batch_must_write_its_results),
        WS_TEST_WITH_CONTEXT(an_input_that_every_second_call_restores_is_rejected),
        WS_TEST_WITH_CONTEXT(work_pending_after_the_timer_stops_is_rejected),
        WS_TEST_WITH_CONTEXT(a_cache_is_timed_on_new_inputs_or_rejected),
        WS_TEST_WITH_CONTEXT(outputs_never_hold_the_expected_values_before_a_call),
        WS_TEST_WITH_CONTEXT(resident_buffers_are_verified_but_not_transferred),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
