// `make publish`, and the figures that it generates.
#include "tests/support/comparison.h"

static void double_tuned_dot_time(json_t *line) {
    if (ws_matches_line_name(line, "dot/n=20000000/tuned/kernel"))
        ws_scale_times(line, 2);
}

#define PUBLISH "\"$SOURCE/mk/publish.sh\" \"$(dirname \"$(command -v publish)\")\" "

static void test_publish_updates_all_figures_or_no_file(void **state) {
    ws_test_context *context = *state;
    write_named_run(context, "a run",
                    (ws_synthetic_options){
                        .filter = "*", .round_count = 6, .edit_repetition = double_tuned_dot_time});
    assert_exit_status(
        ws_run_shell(context,
                     "mkdir docs && cp \"$SOURCE/docs/results.md\" docs && printf "
                     "'a\\n<!-- published headline -->\\nstale\\n<!-- end -->\\nz\\n' > README.md"),
        0);
    assert_exit_status(ws_run_shell(context, PUBLISH "'a run'"), 0);
    const char *readme = ws_read_test_file(context, "README.md");
    assert_not_contains(readme, "stale");
    assert_contains(readme, "<!-- end -->\nz\n");
    assert_contains(ws_find_line(readme, "| dot,"), ", slower**");
    assert_contains(ws_find_line(readme, "| black-scholes,"), "†");
    assert_not_contains(ws_find_line(readme, "| nbody,"), "†");
    assert_contains(strstr(readme, "| dot, 20 million |"), "| black-scholes, 20 million |");
    assert_contains(readme, "at dot, n=20000000 in scope kernel");
    assert_contains(ws_read_test_file(context, "docs/results.md"), "Synthetic H100");
    assert_contains(ws_read_test_file(context, "docs/results/h100/report.md"), " slower (tuned ");

    assert_exit_status(
        ws_run_shell(context, "cp -R docs before && " PUBLISH "&& diff -r docs before"), 0);
    ws_shell_result failure = ws_run_shell(
        context, "rm -r before && cp -R docs before && echo x >> 'a run/checks.jsonl' && " PUBLISH
                 "'a run'");
    assert_exit_status(failure, 1);
    assert_contains(failure.stderr_text, "checks.jsonl");
    assert_exit_status(ws_run_shell(context, "diff -r docs before"), 0);
    failure = ws_run_shell(context, "sed -i /-.end.-/d README.md && " PUBLISH);
    assert_exit_status(failure, 1);
    assert_contains(failure.stderr_text, "line 2 has no end marker");
    assert_contains(ws_read_test_file(context, "README.md"), "\nz\n");
}

static void set_other_machine(json_t *manifest) {
    json_object_set_new(json_object_get(manifest, "gpu"), "name", json_string("Other card"));
    json_object_set_new(json_object_get(manifest, "program"), "commit", json_string("0123abcd"));
}

static void test_a_second_machine_and_a_list_get_their_figures(void **state) {
    ws_test_context *context = *state;
    ws_synthetic_options options = {.filter = "dot/n=20000000/*/kernel", .round_count = 6};
    write_named_run(context, "a", options);
    options.edit_manifest = set_other_machine;
    options.edit_repetition = double_tuned_dot_time;
    write_named_run(context, "b", options);
    // The list is measured on the CPU, and its rows are renamed to those that are published.
    assert_exit_status(
        ws_run_shell(context,
                     "mkdir docs && cp \"$SOURCE/docs/results.md\" docs && : > README.md && printf "
                     "'n,count\\n100,2\\n200,1\\n' > mine.csv && "
                     "simulated run 'twice/*/good/host' 'twice/*/good-prints/host' --shapes "
                     "mine.csv --rounds 2 --no-plots --no-trace --out lists/mine && "
                     "sed -i 's/good-prints/tuned/g; s,/host\",/kernel\",; s/\"host\"/\"kernel\"/' "
                     "lists/mine/*.json*"),
        0);
    assert_exit_status(ws_run_shell(context, PUBLISH "a '' lists && " PUBLISH "b second"), 0);
    const char *page = ws_read_test_file(context, "docs/results.md");
    assert_contains(page, "| Time, h100 | Time, second | Speed-up, h100 | Speed-up, second |");
    const char *row = strstr(page, "| dot, 20 million | kernel | 5");
    assert_non_null(row);
    assert_contains(strstr(row, "s | 1"), ") | 0.5");
    assert_contains(page, "second: It measures commit 0123abcd, and h100 measures ");
    assert_contains(page, "slower than its baseline in 1 of 1 comparisons");
    assert_contains(page, "| mine | good | ");
    const char *leaderboard = ws_read_test_file(context, "docs/results/table.md");
    assert_contains(leaderboard, "| tuned | Other card | second |");
    assert_contains(leaderboard, "| tuned | Synthetic H100 80GB HBM3 | h100 |");
    assert_not_contains(leaderboard, "mine");
}

static void test_the_abridged_report_links_only_to_what_it_has(void **state) {
    ws_test_context *context =
        ws_write_test_run(state, (ws_synthetic_options){.filter = "dot", .round_count = 2});
    assert_int_equal(ws_generate_test_report(
                         context, (ws_report_options){.no_plots = true, .main_charts_only = true}),
                     0);
    const char *report = ws_read_test_file(context, "report.md");
    assert_contains(report, "#### n=20000000\n");
    assert_not_contains(report, "#### n=1024\n");
    assert_contains(report, "| n=1024 | tuned |");
    ws_shell_result result = ws_run_shell(
        context, "for anchor in $(grep -o 'href=\"#[^\"]*' report.html | cut -c 8- | sort -u); do "
                 "grep -q \"id=.$anchor.[ >]\" report.html && echo $anchor || exit; done");
    assert_exit_status(result, 0);
    assert_contains(result.stdout_text, "row-");
}

static void split_roundtrip_times(json_t *line) {
    if (ws_matches_line_name(line, "*/cublas/roundtrip") && ws_get_json_number(line, "round") > 10)
        ws_scale_times(line, 2);
}

static void rename_roundtrip_baseline(json_t *manifest) {
    const json_t *plan = json_object_get(manifest, "measurements");
    for (size_t i = 0; i < json_array_size(plan); i++)
        if (ws_matches_line_name(json_array_get(plan, i), "*/cublas/roundtrip"))
            json_object_set_new(json_array_get(plan, i), "implementation", json_string("other"));
}

static void test_the_headline_names_each_baseline_and_explains_its_flags(void **state) {
    ws_test_context *context = *state;
    write_named_run(context, "a",
                    (ws_synthetic_options){.filter = "dot/n=20000000/*",
                                           .edit_manifest = rename_roundtrip_baseline,
                                           .edit_repetition = split_roundtrip_times});
    ws_shell_result result =
        ws_run_shell(context, "printf '<!-- published headline -->\\n<!-- end -->\\n' > page.md && "
                              "publish a page.md > /dev/null && cat page.md");
    assert_contains(result.stdout_text, "| dot, 20 million | cublas or other |");
    assert_contains(result.stdout_text,
                    "the flag two-modes in dot (roundtrip). The times are bimodal");
}

int main() {
    const struct CMUnitTest tests[] = {
        WS_TEST_WITH_CONTEXT(test_publish_updates_all_figures_or_no_file),
        WS_TEST_WITH_CONTEXT(test_a_second_machine_and_a_list_get_their_figures),
        WS_TEST_WITH_CONTEXT(test_the_abridged_report_links_only_to_what_it_has),
        WS_TEST_WITH_CONTEXT(test_the_headline_names_each_baseline_and_explains_its_flags),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
