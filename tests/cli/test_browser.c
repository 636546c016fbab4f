// Loads a report in Chromium, without a network.
#include "tests/support/program.h"

static void test_first_screen_sorting_and_filtering(void **state) {
    ws_skip_unless(*state, "command -v chromium");
    ws_test_context *context = ws_write_test_run(state, (ws_synthetic_options){.round_count = 5});
    assert_int_equal(
        ws_generate_test_report(context, (ws_report_options){.main_charts_only = true}), 0);
    // Chromium's own sandbox does not start as root, which CI is.
    ws_shell_result result = ws_run_shell(
        context,
        "{ cat report.html; echo '<script>'; cat \"$SOURCE/tests/data/report_probe.js\"; "
        "echo '</script>'; } > probe.html && HOME=$PWD timeout 200 chromium --headless "
        "--no-sandbox --disable-gpu --disable-background-networking "
        "--host-resolver-rules='MAP * ~NOTFOUND' --user-data-dir=profile "
        "--window-size=1440,900 --dump-dom \"file://$PWD/probe.html\" | grep 'failures: '");
    assert_exit_status(result, 0);
    assert_contains(result.stdout_text, "failures: []");
}

int main() {
    const struct CMUnitTest tests[] = {
        WS_TEST_WITH_CONTEXT(test_first_screen_sorting_and_filtering),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
