// `check` accepts correct results and rejects incorrect ones.
#include "tests/support/program.h"

static void each_kind_of_wrong_result_has_a_specific_reason(void **state) {
    ws_shell_result result =
        ws_run_shell(*state, "doubles check 'twice/n=1000/wrong*' twice/*/good/host");
    assert_exit_status(result, 1);
    assert_contains(result.stdout_text, "2 ok, 7 wrong, 0 failed");
    static const char *const reasons[][2] = {
        {"twice/n=1000/wrong-changes-input/host", "changed the input 'x'"},
        {"twice/n=1000/wrong-underrun/host", "before the start of 'y'"},
        {"twice/n=1000/wrong-copies-guard/host", "past the end of 'y'"},
        {"twice/n=1000/wrong-skips-last/host", "y[999] is -nan"},
        {"twice/n=1000/wrong-caches-result/host", "exceed the tolerance of class fp32"},
        {"twice/n=1000/wrong-nondeterministic/host", "differs between two calls"},
        {"twice/n=1000/wrong-inexact/host",
         "1 of 1000 elements exceed the tolerance of class exact"},
    };
    for (size_t i = 0; i < WS_ARRAY_LENGTH(reasons); i++)
        ws_assert_check_status(result, reasons[i][0], " wrong ", reasons[i][1]);
}

// The plan includes scope kernel, so a machine with a GPU runs the comparison on it.
static void every_built_in_case_rejects_corrupted_results(void **state) {
    static const char *const problems[][2] = {
        {"dot", "n=1001"},
        {"black-scholes", "n=1001"},
        {"nbody", "n=1001"},
        {"gemm", "m=33,n=47,k=200"},
        {"sparse-gemm", "m=70,n=47,k=200,block=16,density=40"},
        {"quantized-gemm", "m=33,n=47,k=200"},
        {"im2col", "batch=2,channels=3,size=9,kernel=3,stride=1,pad=1"},
        {"im2col", "batch=3,channels=5,size=9,kernel=3,stride=1,pad=0"},
        {"conv", "pass=forward,batch=3,channels=5,filters=7,size=17,kernel=3,stride=2,pad=1"},
        {"conv",
         "pass=backward-filter,batch=3,channels=15,filters=9,size=8,kernel=3,stride=1,pad=0"},
        {"convnet", "net=toy,pass=backward-data,batch=1"},
        {"convnet", "net=toy,pass=total,batch=2"},
    };
    static const char *const faults[] = {"zeros",   "nan",  "element",
                                         "overrun", "tf32", "transposed"};
    for (size_t problem_index = 0; problem_index < WS_ARRAY_LENGTH(problems); problem_index++) {
        const char *case_name = problems[problem_index][0], *params = problems[problem_index][1];
        ws_shell_result result = ws_run_shell(
            *state, "doubles check %s --scope host,kernel --set $(echo %s | sed 's/,/ --set /g')",
            case_name, params);
        char name[160];
        // dot's output is a scalar, so transposing it has no effect.
        for (size_t fault_index = 0; fault_index < WS_ARRAY_LENGTH(faults) - (problem_index == 0);
             fault_index++) {
            snprintf(name, sizeof name, "%s/%s/corrupted-%s/host", case_name, params,
                     faults[fault_index]);
            ws_assert_check_status(result, name, " wrong ", "");
        }
        snprintf(name, sizeof name, "%s/%s/corrupted-declared_tf32/host", case_name, params);
        ws_assert_check_status(result, name, " ok ", "error");
    }
}

static void cpu_references_are_correct_at_odd_sizes(void **state) {
    ws_shell_result result = ws_run_shell(
        *state, "warpstat check dot black-scholes nbody --scope host --set n=1,2,3,255,1025");
    assert_exit_status(result, 0);
    assert_contains(result.stdout_text, " ok, 0 wrong, 0 failed, 0 skipped");
    assert_exit_status(ws_run_shell(*state, "warpstat check dot --scope host --set n=20000001"), 0);
    assert_exit_status(
        ws_run_shell(
            *state, "warpstat check '*gemm/*' --scope host --set m=1,70 --set n=1,33 --set k=1,97"),
        0);
}

static void normal_inputs_reach_the_implementation(void **state) {
    assert_exit_status(ws_run_shell(*state, "simulated check '*/good-if-uniform/*'"), 0);
    ws_shell_result result =
        ws_run_shell(*state, "simulated check '*/good-if-uniform/*' '*/good/*' --inputs normal");
    assert_contains(result.stdout_text, "2 ok, 2 wrong");
}

static void distributions_apply_to_successive_inputs(void **state) {
#define CHECK_INPUTS(kinds)                                                                        \
    ws_run_shell(*state, "simulated check '*/good-if-uniform/*' --inputs " kinds)
    assert_exit_status(CHECK_INPUTS("uniform,relu"), 0);
    assert_exit_status(CHECK_INPUTS("relu,uniform"), 1);
}

#define DEVICE_SCOPES "--scope kernel,batch,streams,download,roundtrip,pageable"

static void transfers_and_streams_are_checked_in_every_scope(void **state) {
    ws_shell_result result =
        ws_run_shell(*state, "simulated check 'twice/*/device/*' '*/device-[dno]*' "
                             "--set n=77 " DEVICE_SCOPES);
    assert_contains(result.stdout_text, "24 ok, 6 wrong, 0 failed");
    static const char *const wrong_names[] = {
        "twice/n=77/device-no-upload/roundtrip",  "twice/n=77/device-no-upload/pageable",
        "twice/n=77/device-no-download/download", "twice/n=77/device-no-download/roundtrip",
        "twice/n=77/device-no-download/pageable", "twice/n=77/device-one-stream/streams"};
    for (size_t i = 0; i < WS_ARRAY_LENGTH(wrong_names); i++)
        ws_assert_check_status(result, wrong_names[i], " wrong ", "nan");
}

static void layouts_and_pattern_evidence_and_inout_buffers_work(void **state) {
    ws_test_context *context = *state;
    assert_exit_status(
        ws_run_shell(context,
                     "simulated run features --rounds 2 --no-plots --out a " DEVICE_SCOPES),
        0);
    ws_load_run(context, "a");
    assert_int_equal(context->run_data.measurement_count, 2 * 3 * 6);
    for (size_t i = 0; i < context->summary.measurement_count; i++)
        assert_int_equal(context->summary.rows[i].round_count, 2);
    const ws_summary_row *row =
        ws_get_test_row(context, "features/sign=plus,count=101/backwards/streams");
    assert_string_equal(row->measurement->layout, "reversed");
    assert_near(row->measurement->repetitions[0].call_counts[0], 16, 0);
}

static void the_limit_on_repeated_calls_must_be_a_number(void **state) {
    const char *format = "WARPSTAT_REPEAT_MS=%s warpstat check dot --set n=9 --scope host";
    assert_exit_status(ws_run_shell(*state, format, "0"), 0);
    ws_shell_result result = ws_run_shell(*state, format, "5ms");
    assert_exit_status(result, 1);
    assert_contains(result.stderr_text, "WARPSTAT_REPEAT_MS must be a number");
}

int main() {
    const struct CMUnitTest tests[] = {
        WS_TEST_WITH_CONTEXT(each_kind_of_wrong_result_has_a_specific_reason),
        WS_TEST_WITH_CONTEXT(every_built_in_case_rejects_corrupted_results),
        WS_TEST_WITH_CONTEXT(cpu_references_are_correct_at_odd_sizes),
        WS_TEST_WITH_CONTEXT(normal_inputs_reach_the_implementation),
        WS_TEST_WITH_CONTEXT(distributions_apply_to_successive_inputs),
        WS_TEST_WITH_CONTEXT(transfers_and_streams_are_checked_in_every_scope),
        WS_TEST_WITH_CONTEXT(layouts_and_pattern_evidence_and_inout_buffers_work),
        WS_TEST_WITH_CONTEXT(the_limit_on_repeated_calls_must_be_a_number),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
