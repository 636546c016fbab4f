// Tests the harness on a real GPU: the times of kernels of known duration, and the handling of
// faulty kernels.
#include "tests/support/program.h"

static ws_test_context *run_doubles(void **state, const char *arguments, int expected_status) {
    ws_test_context *context = *state;
    ws_require_gpu(context);
    assert_exit_status(
        ws_run_shell(context,
                     "rm -rf a; CUDA_MODULE_LOADING=LAZY doubles run --rounds 2 --no-plots "
                     "--out a %s",
                     arguments),
        expected_status);
    ws_load_run(context, "a");
    return context;
}

static const ws_summary_row *get_spin_row(const ws_test_context *context, int duration_us,
                                          const char *name_suffix) {
    char name[128];
    snprintf(name, sizeof name, "spin/us=%d/%s", duration_us, name_suffix);
    return ws_get_test_row(context, name);
}

static double get_spin_time_ns(const ws_test_context *context, int duration_us,
                               const char *name_suffix) {
    assert_int_equal(get_spin_row(context, duration_us, name_suffix)->status, WS_STATUS_OK);
    return get_spin_row(context, duration_us, name_suffix)->mean_ns.value;
}

static void measured_time_is_the_duration_plus_the_timer_floor(void **state) {
    ws_test_context *context = run_doubles(
        state, "'*/plain/*' --set us=2,1000,10000,100000 --scope kernel,batch,streams", 0);
    assert_between(context->run_data.ceilings.empty_kernel_ns, 500, 20e3);
    double shortest_ns = get_spin_time_ns(context, 2, "plain/kernel");
    assert_near(shortest_ns - 2e3, context->run_data.ceilings.empty_kernel_ns, 3e3);
    for (int duration_us = 1000; duration_us <= 100000; duration_us *= 10) {
        assert_near((get_spin_time_ns(context, duration_us, "plain/kernel") - shortest_ns) /
                        (1e3 * (duration_us - 2)),
                    1, 0.01);
        assert_near(get_spin_time_ns(context, duration_us, "plain/batch") / (1e3 * duration_us), 1,
                    0.01);
        assert_between(get_spin_time_ns(context, duration_us, "plain/streams") /
                           (1e3 * duration_us),
                       0.9 / 16, 0.6);
    }
    assert_int_equal(
        get_spin_row(context, 100000, "plain/kernel")->measurement->repetitions[0].sample_count, 1);
}

static void host_delay_and_the_default_stream_do_not_affect_the_time(void **state) {
    ws_test_context *context =
        run_doubles(state, "'*/plain/*' '*/sleeps/*' '*/default-stream/*'", 0);
    assert_near(get_spin_time_ns(context, 20, "sleeps/kernel"),
                get_spin_time_ns(context, 20, "plain/kernel"), 1e3);
    assert_between(get_spin_time_ns(context, 20, "default-stream/kernel"), 20e3, 50e3);
    assert_false(get_spin_row(context, 20, "sleeps/kernel")->flags & WS_FLAG_UNHELD);
}

static void synchronizing_code_is_timed_unblocked_and_flagged(void **state) {
    ws_test_context *context =
        run_doubles(state, "'spin/*/blocks-*' '*/loads-late/*' --timeout 20", 0);
    assert_true(get_spin_row(context, 20, "blocks-synchronising/kernel")->flags & WS_FLAG_UNHELD);
    assert_true(get_spin_row(context, 20, "blocks-full-queue/kernel")->flags & WS_FLAG_UNHELD);
    assert_between(get_spin_time_ns(context, 20, "blocks-synchronising/kernel"), 20e3, 1e6);
    assert_between(get_spin_time_ns(context, 20, "loads-late/kernel"), 20e3, 1e6);
}

static void a_faulty_kernel_does_not_affect_other_measurements(void **state) {
    ws_test_context *context =
        run_doubles(state, "'spin/*/fails-*' 'spin/*/wrong-*' '*/plain/*' --timeout 2", 1);
    static const char *const reasons[][2] = {
        {"fails-fault/kernel", "illegal memory access"},
        {"fails-launch/kernel", "cudaErrorInvalid"},
        {"fails-hang/kernel", "timed out after 2 s"},
        {"fails-memory/kernel", "out of device memory"},
        {"wrong-unjoined/kernel", "nan"},
    };
    for (size_t i = 0; i < WS_ARRAY_LENGTH(reasons); i++)
        assert_contains(get_spin_row(context, 20, reasons[i][0])->reason, reasons[i][1]);
    assert_int_equal(get_spin_row(context, 20, "plain/kernel")->round_count, 2);
}

static void a_problem_that_exceeds_device_memory_is_skipped(void **state) {
    ws_test_context *context = run_doubles(state, "'dot/*/tuned/kernel' --set n=1000,1e12", 0);
    const ws_summary_row *oversized_row =
        ws_get_test_row(context, "dot/n=1000000000000/tuned/kernel");
    assert_int_equal(oversized_row->status, WS_STATUS_SKIPPED);
    assert_contains(oversized_row->reason, "out of device memory");
    assert_int_equal(ws_get_test_row(context, "dot/n=1000/tuned/kernel")->round_count, 2);
}

static void a_compute_heavy_measurement_slows_no_other_without_a_flag(void **state) {
    const char *name = "black-scholes/n=20000000/sdk/kernel";
    double isolated_ns = ws_get_test_row(run_doubles(state, name, 0), name)->mean_ns.value;
    const ws_summary_row *row = ws_get_test_row(
        run_doubles(state,
                    "black-scholes/n=20000000/sdk/kernel 'nbody/n=135168/*/kernel' --rounds 4", 0),
        name);
    if (!(row->flags & WS_FLAG_LOW_CLOCK))
        assert_near(row->mean_ns.value / isolated_ns, 1, 0.02);
}

static void another_process_on_the_gpu_is_flagged(void **state) {
    ws_test_context *context = *state;
    ws_require_gpu(context);
    assert_exit_status(
        ws_run_shell(context, "doubles run '*/plain/*' --set us=4000000 --rounds 1 --out b & "
                              "until [ -e b/checks.jsonl ] || ! kill -0 $!; do sleep 0.1; done; "
                              "doubles run '*/plain/*' --rounds 2 --no-plots --out a; "
                              "status=$?; kill $!; wait; exit $status"),
        0);
    ws_load_run(context, "a");
    assert_true(get_spin_row(context, 20, "plain/kernel")->flags & WS_FLAG_BUSY_GPU);
}

int main() {
    const struct CMUnitTest tests[] = {
        WS_TEST_WITH_CONTEXT(measured_time_is_the_duration_plus_the_timer_floor),
        WS_TEST_WITH_CONTEXT(host_delay_and_the_default_stream_do_not_affect_the_time),
        WS_TEST_WITH_CONTEXT(synchronizing_code_is_timed_unblocked_and_flagged),
        WS_TEST_WITH_CONTEXT(a_faulty_kernel_does_not_affect_other_measurements),
        WS_TEST_WITH_CONTEXT(a_problem_that_exceeds_device_memory_is_skipped),
        WS_TEST_WITH_CONTEXT(a_compute_heavy_measurement_slows_no_other_without_a_flag),
        WS_TEST_WITH_CONTEXT(another_process_on_the_gpu_is_flagged),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
