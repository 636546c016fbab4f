// Measurement selection, and the error messages for invalid command lines.
#include "tests/support/program.h"

static void filters_are_case_names_or_globs(void **state) {
    ws_shell_result listed = ws_run_shell(*state, "simulated list features");
    assert_int_equal(ws_count_occurrences(listed.stdout_text, "\n"), 6);
    assert_contains(listed.stdout_text, "features/sign=minus,count=101/triple/kernel\n");
    listed = ws_run_shell(*state, "simulated list '*/good/*' twice/n=1000/device/kernel");
    assert_string_equal(listed.stdout_text, "twice/n=1000/device/kernel\n"
                                            "twice/n=1000/good/host\n"
                                            "twice/n=3000/good/host\n");
}

static void settings_replace_values_and_form_a_product(void **state) {
    ws_shell_result listed =
        ws_run_shell(*state, "simulated list '*/triple/*' --set count=1e3,7,7 --set sign=minus");
    assert_string_equal(listed.stdout_text, "features/sign=minus,count=7/triple/kernel\n"
                                            "features/sign=minus,count=1000/triple/kernel\n");
    listed =
        ws_run_shell(*state, "simulated list '*/triple/*' --set count=2,3 --scope batch,pageable");
    assert_int_equal(ws_count_occurrences(listed.stdout_text, "\n"), 2 * 2 * 2);
    assert_not_contains(listed.stdout_text, "kernel");
}

static void a_sweep_can_restrict_a_scope_to_some_implementations_and_full_runs(void **state) {
    const char *layer = "'conv/pass=forward*channels=1024*/roundtrip' | cut -d/ -f3 | xargs";
    if (!strstr(ws_run_shell(*state, "warpstat list conv").stdout_text, "/tuned/"))
        skip();
    const char *default_names = ws_run_shell(*state, "warpstat list %s", layer).stdout_text;
    assert_contains(default_names, "tuned");
    assert_not_contains(default_names, "fft");
    assert_contains(ws_run_shell(*state, "warpstat list --scope roundtrip %s", layer).stdout_text,
                    "fft");
    const char *quick_names = ws_run_shell(*state, "warpstat list --quick dot").stdout_text;
    assert_contains(quick_names, "n=20000000/tuned/kernel");
    assert_contains(quick_names, "n=2000000/tuned/pageable");
    assert_not_contains(quick_names, "n=20000000/tuned/pageable");
}

static void quick_reduces_the_sweep_and_the_rounds(void **state) {
    ws_test_context *context = *state;
    assert_exit_status(ws_run_shell(context, "simulated run '*/good/*' --quick --no-plots --out a"),
                       0);
    ws_load_run(context, "a");
    assert_int_equal(context->run_data.measurement_count, 1);
    assert_int_equal(ws_get_test_row(context, "twice/n=1000/good/host")->round_count, 10);
    assert_true(context->run_data.measurements[0].is_headline);
    assert_contains(ws_read_test_file(context, "a/report.md"), "rough");
}

static void invalid_arguments_are_reported_and_create_no_files(void **state) {
    static const char *const invalid_commands[][2] = {
        {"", "Usage"},
        {"frobnicate", "unknown command 'frobnicate'"},
        {"run --frobnicate", "no option --frobnicate"},
        {"run twice -r5", "no option -r5"},
        {"list --rounds 3", "list has no option --rounds"},
        {"run --rounds", "--rounds needs a value"},
        {"run --rounds 0", "from 1 to 10000"},
        {"run --rounds 3x", "--rounds 3x"},
        {"run --seed -1", "--seed -1"},
        {"run --inputs zeros", "unknown distribution 'zeros'; expected uniform, normal"},
        {"run --timeout nan", "seconds"},
        {"run --scope kernal", "the scopes are kernel"},
        {"run '\033[2J'", "matches '\\u001b[2J'"},
        {"run twise", "no measurement matches 'twise'"},
        {"run twice --set m=1", "--set m=1"},
        {"run twice --set n", "--set n"},
        {"run twice --set n=", "n cannot be ''"},
        {"run twice --set n=0", "n cannot be '0'"},
        {"run twice --set n=1.5", "whole number"},
        {"run twice --set n=nan", "whole number"},
        {"run twice --set n=99999999999999999999", "whole number"},
        {"run twice --set n=13", "twice: n=13: n must not be 13"},
        {"run features --set count=5001", "from 2 to 5000"},
        {"run features --set sign=up", "one of plus minus"},
        {"run features --scope host", "no measurement matches"},
        {"run features --baseline nobody", "--baseline nobody"},
        {"run features --device 9", "no device 9"},
        {"run features --out ''", "cannot use ''"},
        {"run --resume", "no run to resume in results/latest"},
        {"list twice --set n=$(seq -s, 14 9000) --scope host,kernel", "at most 100000"},
        {"report", "needs a run directory"},
        {"report nowhere", "nowhere is not a run directory"},
        {"worker 0 3>&-", "internal command"},
    };
    for (size_t i = 0; i < WS_ARRAY_LENGTH(invalid_commands); i++) {
        ws_shell_result result = ws_run_shell(*state, "simulated %s", invalid_commands[i][0]);
        assert_contains(result.stderr_text, invalid_commands[i][1]);
        assert_exit_status(result, 2);
        assert_string_equal(result.stdout_text, "");
    }
    assert_string_equal(ws_run_shell(*state, "ls").stdout_text, "");
}

static void help_shows_a_commands_own_options(void **state) {
    ws_shell_result help = ws_run_shell(*state, "warpstat report --help");
    assert_exit_status(help, 0);
    assert_contains(help.stdout_text, "--baseline NAME");
    assert_not_contains(help.stdout_text, "--rounds");
    assert_contains(ws_run_shell(*state, "warpstat --help").stdout_text, "--rounds N");
}

static void unwritable_output_is_a_failure(void **state) {
    ws_shell_result result = ws_run_shell(*state, "warpstat list >/dev/full");
    assert_exit_status(result, 1);
    assert_contains(result.stderr_text, "standard output");
}

int main() {
    const struct CMUnitTest tests[] = {
        WS_TEST_WITH_CONTEXT(filters_are_case_names_or_globs),
        WS_TEST_WITH_CONTEXT(settings_replace_values_and_form_a_product),
        WS_TEST_WITH_CONTEXT(a_sweep_can_restrict_a_scope_to_some_implementations_and_full_runs),
        WS_TEST_WITH_CONTEXT(quick_reduces_the_sweep_and_the_rounds),
        WS_TEST_WITH_CONTEXT(invalid_arguments_are_reported_and_create_no_files),
        WS_TEST_WITH_CONTEXT(help_shows_a_commands_own_options),
        WS_TEST_WITH_CONTEXT(unwritable_output_is_a_failure),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
