// Scope sustained on the simulated GPU, whose calls take simulated time.
#include "tests/support/program.h"

#include <math.h>

#define RUN "simulated run --no-plots "
#define LOAD "load/n=16/"
#define PAIR "'load/*/steady/*' 'load/*/slow-start/*' "

#define assert_within(actual, expected, tolerance)                                                 \
    assert_true(fabs((actual) / (expected) - 1) <= (tolerance))

static void a_slow_start_does_not_affect_the_steady_state(void **state) {
    ws_test_context *context = *state;
    ws_shell_result result = ws_run_shell(context, RUN PAIR "--out a");
    assert_exit_status(result, 0);
    ws_load_run(context, "a");
    const ws_summary_row *burst = ws_get_test_row(context, LOAD "slow-start/kernel"),
                         *row = ws_get_test_row(context, LOAD "slow-start/sustained");
    assert_within(burst->speedup.ratio.value, 1 / 1.3, 1e-6);
    assert_within(row->mean_ns.value, 1e6, 1e-6);
    assert_within(row->speedup.ratio.value, 1, 1e-6);
    assert_true(row->mean_ns.low <= 0.99e6 && row->speedup.ratio.high >= 1.01);
    assert_true(burst->round_count == 20 && row->round_count == 4);
    assert_true(row->flags == 0 && !context->summary.is_interrupted);
    assert_contains(result.stdout_text, "-23.1% (kernel)");

    const char *samples = ws_read_test_file(context, "a/samples.jsonl");
    assert_not_contains(strstr(samples, "/sustained"), "/kernel");
    assert_not_contains(samples, "power_w");
    assert_int_equal(ws_count_occurrences(ws_read_test_file(context, "a/report.md"), "NVML"), 1);
    assert_int_equal(ws_count_occurrences(result.stdout_text, "NVML"), 1);
}

// Prints the column `name` of the run's last row.
static const char *read_last_cell(ws_test_context *context, const char *name) {
    return ws_run_shell(context,
                        "awk -F, 'NR == 1 { for (i = 1; i <= NF; i++) if ($i == \"%s\") c = i } "
                        "END { printf \"%%s\", $c }' a/summary.csv",
                        name)
        .stdout_text;
}

// The only test that takes real time. The worker bounds the error of a power by 4%.
static void nvml_gives_power_energy_clock_and_throttle_reasons(void **state) {
    ws_test_context *context = *state;
    ws_shell_result result = ws_run_shell(
        context, "DOUBLE_NVML=1 LD_LIBRARY_PATH=$TESTS/doubles:$LD_LIBRARY_PATH " RUN PAIR
                 "--scope sustained --rounds 2 --out a");
    assert_exit_status(result, 0);
    ws_load_run(context, "a");
    const ws_summary_row *row = ws_get_test_row(context, LOAD "slow-start/sustained"),
                         *baseline = row->speedup.reference;
    assert_within(row->energy.power_w.value, 300, 0.05);
    assert_within(row->energy.call_j.value, 0.3, 0.05);
    assert_within(row->energy.ratio.value, 0.5, 0.1);
    assert_true(row->sm_clock_mhz == 1000 && row->energy.throttle_reasons == 0);
    assert_true(baseline->sm_clock_mhz == 700 && baseline->flags == 0);
    assert_within(strtod(read_last_cell(context, "power_w"), nullptr), 600, 0.05);
    assert_within(strtod(read_last_cell(context, "energy_j"), nullptr), 0.6, 0.05);
    assert_string_equal(read_last_cell(context, "throttle_reasons"), "power_cap");
    assert_contains(result.stdout_text, " mJ");
    assert_not_contains(result.stdout_text, "NVML");

    // Only the first load warms the GPU up.
    result = ws_run_shell(context, "sed 's/.*\"settling_ns\":\\([0-9]*\\).*/\\1/' a/samples.jsonl");
    char *next;
    double first_settling_ns = strtod(result.stdout_text, &next);
    assert_true(first_settling_ns > 1.4e9 && strtod(next, nullptr) < first_settling_ns);

    assert_contains(
        ws_run_shell(context, "cp -r a b; simulated compare a b --csv c; cat c").stdout_text,
        "energy 1.00×");
    assert_exit_status(ws_run_shell(context, "sed -i 's/power_cap/thermal/' a/samples.jsonl"), 0);
    ws_load_run(context, "a");
    assert_true(ws_get_test_row(context, LOAD "steady/sustained")->flags & WS_FLAG_THROTTLED);
}

static void a_load_that_does_not_settle_is_flagged(void **state) {
    ws_test_context *context = *state;
    assert_exit_status(
        ws_run_shell(context, RUN "'load/*/unsettled/*' --scope sustained --rounds 2 --out a"), 0);
    ws_load_run(context, "a");
    assert_true(context->summary.rows[0].flags & WS_FLAG_UNSETTLED);
}

static void a_load_that_the_host_limits_is_flagged(void **state) {
    ws_test_context *context = *state;
    assert_exit_status(ws_run_shell(context, RUN "'load/*/steady/sustained' --rounds 2 --out a"),
                       0);
    ws_load_run(context, "a");
    const ws_summary_row *row = context->summary.rows;
    assert_true(row->profile.enqueue_ns > 0 && !row->profile.trace && row->flags == 0);
    ws_run_shell(context,
                 "sed -i 's/\"enqueue_ns\":[0-9]*/\"enqueue_ns\":990000/' a/samples.jsonl");
    ws_load_run(context, "a");
    assert_true(context->summary.rows->flags & WS_FLAG_HOST_BOUND);
}

static void faults_under_load_are_wrong(void **state) {
    ws_test_context *context = *state;
    assert_exit_status(
        ws_run_shell(context, RUN "'load/*/wrong-*/*' --scope sustained --rounds 1 --out a"), 1);
    ws_load_run(context, "a");
    assert_int_equal(context->summary.measurement_count, 4);
    for (size_t i = 0; i < context->summary.measurement_count; i++)
        assert_int_equal(context->summary.rows[i].status, WS_STATUS_WRONG);
    assert_contains(ws_get_test_row(context, LOAD "wrong-skips-present/sustained")->reason,
                    "an earlier call's results");
    assert_int_equal(ws_count_occurrences(ws_read_test_file(context, "a/checks.jsonl"), "\"ok\""),
                     3);
}

static void varying_bits_and_in_place_updates_are_timed(void **state) {
    ws_test_context *context = *state;
    assert_exit_status(
        ws_run_shell(context,
                     RUN "'load/*/varying-bits/*' update --scope sustained --rounds 1 --out a"),
        0);
    ws_load_run(context, "a");
    assert_within(ws_get_test_row(context, LOAD "varying-bits/sustained")->mean_ns.value, 1e6, 0);
    assert_within(ws_get_test_row(context, "update/n=16/steady/sustained")->mean_ns.value, 1e6, 0);
    assert_int_equal(ws_get_test_row(context, "update/n=16/adaptive/sustained")->status,
                     WS_STATUS_SKIPPED);
}

static void resume_completes_the_sustained_rounds(void **state) {
    ws_test_context *context = *state;
    assert_exit_status(ws_run_shell(context, RUN PAIR "--rounds 5 --out a && "
                                                      "head -n 13 a/samples.jsonl > cut && "
                                                      "mv cut a/samples.jsonl"),
                       0);
    ws_load_run(context, "a");
    assert_true(context->summary.is_interrupted);
    assert_true(ws_get_test_row(context, LOAD "steady/sustained")->flags & WS_FLAG_FEW_ROUNDS);
    assert_exit_status(ws_run_shell(context, RUN "--resume --out a && " RUN "--resume --out a"), 0);
    ws_load_run(context, "a");
    assert_true(!context->summary.is_interrupted && context->run_data.resume_count == 1);
    assert_int_equal(ws_count_occurrences(ws_read_test_file(context, "a/samples.jsonl"), "\n"), 18);
}

static void compare_and_ab_judge_sustained_rows(void **state) {
    ws_test_context *context = *state;
    assert_exit_status(ws_run_shell(context,
                                    "for factor in 1 1.01 1.1; do DOUBLE_SLOWDOWN=$factor " RUN
                                    "'load/*/steady/sustained' --out $factor; done"),
                       0);
    ws_shell_result result = ws_run_shell(context, "simulated compare 1 1.01 --strict");
    assert_exit_status(result, 0);
    assert_contains(result.stdout_text, "5%");
    assert_exit_status(ws_run_shell(context, "simulated compare 1 1.1"), 1);
    assert_exit_status(ws_run_shell(context,
                                    "program=$(command -v simulated); simulated ab $program "
                                    "$program 'load/*/steady/sustained' --strict --no-plots"),
                       0);
}

static void set_and_quick_omit_the_scope_unless_it_is_requested(void **state) {
    ws_test_context *context = *state;
    assert_contains(ws_run_shell(context, "simulated check load").stdout_text, "/sustained");
    assert_not_contains(ws_run_shell(context, "simulated check load --quick").stdout_text,
                        "/sustained");
    assert_not_contains(ws_run_shell(context, "simulated check load --set n=8").stdout_text,
                        "/sustained");
    assert_contains(ws_run_shell(context, "simulated check update --set n=8").stdout_text,
                    "/sustained");
}

static void the_readme_shows_the_scope_only_if_the_run_has_it(void **state) {
    ws_test_context *context = *state;
    const char *command = "printf '<!-- published headline -->\\n<!-- end -->\\n' > page.md && "
                          "publish a page.md > /dev/null && cat page.md";
    assert_exit_status(ws_run_shell(context, RUN PAIR "--rounds 2 --scope kernel --out a"), 0);
    ws_shell_result result = ws_run_shell(context, "%s", command);
    assert_exit_status(result, 0);
    assert_not_contains(result.stdout_text, "sustained");
    assert_exit_status(
        ws_run_shell(context,
                     "rm -r a; " RUN PAIR "--rounds 2 --out a && sed -i "
                     "'s/slow-start/tuned/g; s/\"settling_ns\"/\"power_w\":100,&/' a/*.json*"),
        0);
    result = ws_run_shell(context, "%s", command);
    assert_contains(result.stdout_text, "| Speed-up, kernel | Speed-up, sustained |");
    assert_contains(result.stdout_text, "the energy of steady in load");
}

int main() {
    const struct CMUnitTest tests[] = {
        WS_TEST_WITH_CONTEXT(a_slow_start_does_not_affect_the_steady_state),
        WS_TEST_WITH_CONTEXT(nvml_gives_power_energy_clock_and_throttle_reasons),
        WS_TEST_WITH_CONTEXT(a_load_that_does_not_settle_is_flagged),
        WS_TEST_WITH_CONTEXT(a_load_that_the_host_limits_is_flagged),
        WS_TEST_WITH_CONTEXT(faults_under_load_are_wrong),
        WS_TEST_WITH_CONTEXT(varying_bits_and_in_place_updates_are_timed),
        WS_TEST_WITH_CONTEXT(resume_completes_the_sustained_rounds),
        WS_TEST_WITH_CONTEXT(compare_and_ab_judge_sustained_rows),
        WS_TEST_WITH_CONTEXT(set_and_quick_omit_the_scope_unless_it_is_requested),
        WS_TEST_WITH_CONTEXT(the_readme_shows_the_scope_only_if_the_run_has_it),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
