// WS_BENCHMARK and tuning axes, on tests/doubles/benchmarks.c, closures.cu and faults.c.
#include "tests/support/program.h"
#include "warpstat_elements.h"

#define SCALE "scale/n=96,factor=-0.5/"

static void the_first_implementation_is_the_baseline_in_every_scope(void **state) {
    ws_test_context *context = *state;
    assert_exit_status(ws_run_shell(context,
                                    "fronts run scale in_place --rounds 2 --no-plots --out a "
                                    "--scope kernel,batch,streams,roundtrip"),
                       0);
    ws_load_run(context, "a");
    assert_int_equal(context->summary.measurement_count, (2 * 3 + 2) * 4);
    for (size_t i = 0; i < context->summary.measurement_count; i++)
        assert_true(context->summary.rows[i].status == WS_STATUS_OK &&
                    !context->summary.rows[i].measurement->has_no_oracle);
    const ws_summary_row *row = ws_get_test_row(context, SCALE "blocked:block=32/batch");
    assert_ptr_equal(ws_get_test_row(context, "in_place/n=50/packed/kernel")->speedup.reference,
                     ws_get_test_row(context, "in_place/n=50/plain/kernel"));
    assert_string_equal(row->measurement->note, "In blocks.");
    assert_true(row->measurement->flops == 96 && row->measurement->read_bytes == 5 &&
                row->measurement->written_bytes == 7);
    assert_int_equal(
        ws_count_occurrences(ws_read_test_file(context, "a/run.json"), "\"variant_of\""),
        2 * 2 * 4);
}

static void a_variant_skips_or_fails_alone(void **state) {
    ws_shell_result result = ws_run_shell(*state, "fronts check tuned");
    ws_assert_check_status(result, "tuned/n=96,factor=2/blocked:block=0,mode=fast/host",
                           " skipped ", "block is 0 in mode fast");
    ws_assert_check_status(result, "tuned/n=96,factor=2/blocked:block=8,mode=fast/host", " ok ",
                           "");
    ws_assert_check_status(result, "tuned/n=96,factor=2/blocked:block=64,mode=fast/host", " wrong ",
                           "32 of 96 elements");
}

static void a_single_implementation_is_unchecked_but_must_write_its_output(void **state) {
    assert_exit_status(ws_run_shell(*state, "fronts check bare"), 3);
    assert_exit_status(ws_run_shell(*state, "fronts run bare --rounds 2 --no-plots --out a"), 0);
    ws_shell_result result = ws_run_shell(*state, "fronts check single");
    assert_exit_status(result, 1);
    ws_assert_check_status(result, "single/n=96,factor=2/blocked:block=32/host", " unchecked ", "");
    ws_assert_check_status(result, "single/n=100,factor=2/blocked:block=32/host", " wrong ",
                           "output[99] is not written");
}

static void an_output_may_set_its_tolerance(void **state) {
    ws_shell_result result = ws_run_shell(*state, "fronts check tolerant");
    ws_assert_check_status(result, "tolerant/n=100,factor=1,rtol=0/approximate/host", " wrong ",
                           "");
    ws_assert_check_status(result, "tolerant/n=100,factor=1,rtol=0.01/approximate/host", " ok ",
                           "");
}

static void an_error_near_the_tolerance_is_not_blamed_on_the_set_up(void **state) {
    ws_shell_result result = ws_run_shell(
        *state,
        "for seed in 1 2 3 4 5 6 7 8 9 10 11 12; do fronts check marginal --seed $seed; done");
    assert_contains(result.stdout_text, " wrong ");
    assert_not_contains(result.stdout_text, "set up with");
}

static void integers_are_compared_in_every_bit(void **state) {
    ws_shell_result result = ws_run_shell(
        *state, "fronts check integers --set type=i8,i16,u16,i32,i64 --set fault=none,low-bit");
    assert_contains(result.stdout_text, "15 ok, 5 wrong");
    assert_int_equal(
        ws_count_occurrences(result.stdout_text, "1 of 100 elements differ: output[0]"), 5);
    result = ws_run_shell(*state, "fronts check integers --set type=i64 --set high=2^64 --set "
                                  "fault=none,low-bit --scope kernel,batch,roundtrip");
    assert_contains(result.stdout_text, "9 ok, 3 wrong");
    assert_contains(result.stdout_text, "in the low bits");
}

static void a_single_implementation_must_write_its_integers_but_may_vary_them(void **state) {
    ws_shell_result result =
        ws_run_shell(*state, "fronts check integers --set compared=0 --set type=i8,u16,i64 --set "
                             "fault=none,tail --scope kernel,batch,roundtrip");
    assert_contains(result.stdout_text, "0 ok, 9 wrong, 0 failed, 0 skipped, 9 unchecked");
    assert_int_equal(ws_count_occurrences(result.stdout_text, "output[99] is not written"), 9);
    assert_exit_status(
        ws_run_shell(
            *state,
            "fronts check integers --set compared=0 --set type=i8 --set fault=random --set n=3e5"),
        3);
}

static void an_input_range_must_fit_its_type(void **state) {
    assert_contains(
        ws_run_shell(*state, "fronts check integers --set type=i8 --set high=128").stdout_text,
        "high = 128, but its type holds only -128 to 127");
    for (ws_type type = WS_I32; type <= WS_I64; type++) {
        uint64_t bits = 0;
        ws_set_element_value(type, &bits, 0, type == WS_I32 ? 0x3p30 : 0x3p62);
        assert_true(bits == UINT64_C(3) << (type == WS_I32 ? 30 : 62));
    }
}

static void a_setting_selects_among_the_variants(void **state) {
    assert_string_equal(
        ws_run_shell(*state, "fronts list scale --set block=2^5 --set n=96").stdout_text,
        SCALE "simple/kernel\n" SCALE "blocked:block=32/kernel\n");
    assert_string_equal(
        ws_run_shell(*state, "fronts list tuned --set mode=fast --set block=8").stdout_text,
        "tuned/n=96,factor=2/blocked:block=8,mode=fast/host\n");
    ws_shell_result result = ws_run_shell(*state, "fronts list scale --set block=8,16");
    assert_exit_status(result, 2);
    assert_contains(result.stderr_text, "no selected variant has the value 16");
    assert_exit_status(ws_run_shell(*state, "fronts list scale --set bloc=8"), 2);
}

static void each_misuse_has_a_specific_reason(void **state) {
    static const char *const reasons[][2] = {
        {"unknown-name", "there is no parameter 'block'"},
        {"other-kind", "'mistake' is text"},
        {"skip", "skipped  not here"},
        {"negative", "buffer 'input' must have from 0 to 2^48 elements"},
        {"huge", "skipped  out of host memory"},
        {"changing", "other buffers or implementations than in its first run"},
        {"writes-input", "changed the input 'input'"},
        {"many-buffers", "at most 48 buffers"},
        {"no-measure", "never called ws_measure"},
        {"slash", "a '/' in its name"},
        {"space", "the tuning axes of 'my'"},
        {"axis-name", "'mistake' is already a parameter"},
        {"many-variants", "1152 variants, and the limit is 1024"},
        {"duplicate", "two implementations are named 'a'"},
        {"late-buffer", "only the body of a WS_BENCHMARK can create a buffer"},
        {"callback", "takes no other callback"},
    };
    for (size_t i = 0; i < WS_ARRAY_LENGTH(reasons); i++)
        assert_contains(
            ws_run_shell(*state, "fronts check misuse --set mistake=%s", reasons[i][0]).stdout_text,
            reasons[i][1]);
    ws_shell_result result = ws_run_shell(*state, "DOUBLE_SETTINGS='n = 1' fronts list");
    assert_exit_status(result, 2);
    assert_contains(result.stderr_text, "case 'invalid': 'n' is not NAME=V1,V2");
}

static void the_largest_number_of_variants_is_planned(void **state) {
    assert_string_equal(
        ws_run_shell(*state, "fronts list misuse --set mistake=max-variants | wc -l").stdout_text,
        "1024\n");
}

// Case "series" has the same implementations, as descriptors with an FP64 oracle.
static void a_fault_has_the_same_outcome_as_with_descriptors(void **state) {
    ws_test_context *context = *state;
    ws_run_shell(context,
                 "simulated run series_front 'series/*/[wcstu]*' --scope kernel,batch,roundtrip "
                 "--rounds 1 --no-plots --out a");
    ws_load_run(context, "a");
    size_t row_count = 0, wrong_count = 0;
    for (size_t i = 0; i < context->summary.measurement_count; i++) {
        const ws_measurement *front = context->summary.rows[i].measurement;
        if (strcmp(front->case_name, "series_front") != 0)
            continue;
        const char *implementation = front->implementation;
        bool is_cache = strncmp(implementation, "cache", strlen("cache")) == 0;
        char *name = ws_format_string("series/n=64,depth=200/%s/%s", implementation,
                                      ws_get_scope_name(front->scope));
        const ws_measurement *described = ws_get_test_row(context, name)->measurement;
        free(name);
        if (front->status != described->status ||
            (is_cache && front->needs_fresh_inputs != described->needs_fresh_inputs))
            fail_msg("%s is %s: %s", front->name, ws_get_status_name(front->status), front->reason);
        row_count++;
        wrong_count += front->status == WS_STATUS_WRONG;
    }
    assert_int_equal(row_count, 13 * 3);
    assert_int_equal(wrong_count, 7 * 3 + 2 * 2);
}

static void a_first_implementation_that_replays_a_result_is_wrong(void **state) {
    ws_shell_result result = ws_run_shell(
        *state, "simulated check 'series_front/*/*replay*' 'series_front/*/control-device/*' "
                "--set first=wrong-after-5-replay-device");
    ws_assert_check_status(result,
                           "series_front/n=64,depth=200,first=wrong-after-5-replay-device/"
                           "wrong-after-5-replay-device/kernel",
                           " wrong ", "");
    ws_assert_check_status(result,
                           "series_front/n=64,depth=200,first=wrong-after-5-replay-device/"
                           "control-device/kernel",
                           " ok ", "");
}

static void closures_capture_locals_and_their_exceptions_fail_one_row(void **state) {
    if (ws_run_shell(*state, "command -v closures").exit_status != 0)
        skip(); // a build without nvcc
    ws_shell_result result = ws_run_shell(*state, "closures check 'host_*'");
    assert_contains(result.stdout_text, "2 ok, 1 wrong, 3 failed, 1 skipped");
    ws_assert_check_status(result, "host_loop/n=100/stride2/host", " ok ", "");
    ws_assert_check_status(result, "host_throws/where=body/*/host", " failed ", "from the body");
    ws_assert_check_status(result, "host_throws/where=function/a/host", " failed ",
                           "from the function");
    ws_assert_check_status(result, "host_throws/where=integer/a/host", " failed ",
                           "not a std::exception");
}

int main() {
    const struct CMUnitTest tests[] = {
        WS_TEST_WITH_CONTEXT(the_first_implementation_is_the_baseline_in_every_scope),
        WS_TEST_WITH_CONTEXT(a_variant_skips_or_fails_alone),
        WS_TEST_WITH_CONTEXT(a_single_implementation_is_unchecked_but_must_write_its_output),
        WS_TEST_WITH_CONTEXT(an_output_may_set_its_tolerance),
        WS_TEST_WITH_CONTEXT(an_error_near_the_tolerance_is_not_blamed_on_the_set_up),
        WS_TEST_WITH_CONTEXT(integers_are_compared_in_every_bit),
        WS_TEST_WITH_CONTEXT(a_single_implementation_must_write_its_integers_but_may_vary_them),
        WS_TEST_WITH_CONTEXT(an_input_range_must_fit_its_type),
        WS_TEST_WITH_CONTEXT(a_setting_selects_among_the_variants),
        WS_TEST_WITH_CONTEXT(each_misuse_has_a_specific_reason),
        WS_TEST_WITH_CONTEXT(the_largest_number_of_variants_is_planned),
        WS_TEST_WITH_CONTEXT(a_fault_has_the_same_outcome_as_with_descriptors),
        WS_TEST_WITH_CONTEXT(a_first_implementation_that_replays_a_result_is_wrong),
        WS_TEST_WITH_CONTEXT(closures_capture_locals_and_their_exceptions_fail_one_row),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
