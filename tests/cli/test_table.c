// `table`, as a user runs it.
#include "tests/support/program.h"
#include "tests/support/synthetic_layers.h"

#include <sys/stat.h>

static void write_run(ws_test_context *context, const char *name, ws_synthetic_options options) {
    const char *path = ws_get_test_path(context, name);
    assert_int_equal(mkdir(path, 0700), 0);
    assert_true(ws_write_synthetic_run(path, options));
}

static void set_newer_machine(json_t *manifest) {
    json_object_set_new(json_object_get(manifest, "gpu"), "name", json_string("New <b>|card"));
    json_object_set_new(json_object_get(manifest, "libraries"), "cuBLAS", json_string("14.0.0"));
}

static void halve_times(json_t *line) {
    ws_scale_times(line, 0.5);
}

static void mark_cublas_failed(json_t *line) {
    if (ws_matches_line_name(line, "*/cublas/*"))
        json_object_set_new(line, "status", json_string("failed"));
}

static void runs_are_ranked_by_gpu_and_version(void **state) {
    ws_test_context *context = *state;
    write_run(context, "old", (ws_synthetic_options){.filter = "dot", .round_count = 5});
    write_run(context, "again",
              (ws_synthetic_options){.filter = "dot", .round_count = 5, .seed = 1});
    write_run(context, "new",
              (ws_synthetic_options){.filter = "dot",
                                     .round_count = 5,
                                     .edit_manifest = set_newer_machine,
                                     .edit_check = mark_cublas_failed,
                                     .edit_repetition = halve_times});
    ws_shell_result table = ws_run_shell(context, "warpstat table old new again --scope kernel");
    assert_exit_status(table, 0);
    assert_int_equal(ws_count_occurrences(table.stdout_text, "\n## "), 1);
    assert_contains(table.stdout_text, "## dot, n=20000000, in scope kernel");
    assert_contains(table.stdout_text,
                    "| 1 | tuned | New \\<b\\>\\|card | cuBLAS 14.0.0 | new | 27.");
    assert_int_equal(ws_count_occurrences(table.stdout_text,
                                          "| 2 | tuned | Synthetic H100 80GB HBM3 | cuBLAS 13.0.0"),
                     2);
    assert_contains(table.stdout_text,
                    "|  | cublas | New \\<b\\>\\|card | cuBLAS 14.0.0 | new | failed |");
    assert_contains(ws_read_test_file(context, "results/table/table.md"),
                    "(plots/leaderboard.png)");
    const char *chart = ws_read_test_file(context, "results/table/plots/leaderboard.svg");
    assert_contains(chart, "cuBLAS 13.0.0 · again");
    assert_contains(chart, "1 failed");
}

// Edits run.json to look imported: no cases, no machine, and another implementation.
static void mark_imported(json_t *manifest) {
    ws_get_layers_options().edit_manifest(manifest);
    json_object_del(manifest, "cases");
    json_object_update_new(manifest, json_pack("{sb sn sn s{ss}}", "imported", true, "gpu", "cpu",
                                               "libraries", "PyTorch", "2.11"));
    const json_t *plan = json_object_get(manifest, "measurements");
    for (size_t i = 0; i < json_array_size(plan); i += 2)
        json_object_set_new(json_array_get(plan, i), "implementation", json_string("pytorch"));
}

static void imported_series_is_ranked_in_its_problem_and_aggregate(void **state) {
    ws_test_context *context = *state;
    ws_synthetic_options imported = ws_get_layers_options();
    write_run(context, "native", imported);
    imported.edit_manifest = mark_imported;
    imported.edit_repetition = halve_times;
    write_run(context, "external", imported);
    ws_shell_result table = ws_run_shell(context, "warpstat table native external --out 'a b/c'");
    assert_exit_status(table, 0);
    const char *const headings[] = {"## net, Small (sum of 4), batch=8, in scope kernel",
                                    "## net, Lone, pass=both, batch=8, in scope kernel"};
    for (size_t i = 0; i < WS_ARRAY_LENGTH(headings); i++) {
        assert_int_equal(ws_count_occurrences(table.stdout_text, headings[i]), 1);
        const char *first = strstr(strstr(table.stdout_text, headings[i]), "\n| 1 |");
        const char *expected = "\n| 1 | pytorch | imported | PyTorch 2.11 | external |";
        assert_memory_equal(first, expected, strlen(expected));
    }
    assert_contains(table.stdout_text, "not checked");
    assert_contains(ws_read_test_file(context, "a b/c/plots/leaderboard.svg"),
                    "pytorch · imported");
}

static void errors_name_the_invalid_input(void **state) {
    ws_test_context *context = *state;
    write_run(context, "cpu", (ws_synthetic_options){.no_gpu = true, .round_count = 2});
    ws_shell_result result = ws_run_shell(context, "warpstat table cpu absent");
    assert_exit_status(result, 2);
    assert_contains(result.stderr_text, "absent is not a run directory");
    result = ws_run_shell(context, "warpstat table cpu --scope kernel");
    assert_exit_status(result, 2);
    assert_contains(result.stderr_text, "--scope");
    result = ws_run_shell(context, "touch file && warpstat table cpu --out file/table");
    assert_exit_status(result, 1);
    assert_contains(result.stdout_text, "Synthetic Xeon");
}

static void row_without_an_interval_has_no_rank(void **state) {
    ws_test_context *context = *state;
    write_run(context, "long", (ws_synthetic_options){.filter = "dot", .round_count = 5});
    write_run(
        context, "once",
        (ws_synthetic_options){.filter = "dot", .round_count = 1, .edit_repetition = halve_times});
    ws_shell_result table =
        ws_run_shell(context, "warpstat table long once --scope kernel --no-plots");
    assert_exit_status(table, 0);
    assert_contains(table.stdout_text, "|  | tuned | Synthetic H100 80GB HBM3 | once | 27.");
    assert_contains(table.stdout_text, "| 1 | tuned | Synthetic H100 80GB HBM3 | long | 5");
    assert_contains(table.stdout_text, "| 2 | cublas | Synthetic H100 80GB HBM3 | long |");
}

static void set_earlier_date(json_t *manifest) {
    json_object_set_new(manifest, "date", json_string("2020-01-01T00:00:00Z"));
}

static void runs_are_ordered_by_date_and_named_by_directory(void **state) {
    ws_test_context *context = *state;
    ws_synthetic_options options = {.filter = "dot/n=1024/*", .round_count = 2};
    assert_exit_status(ws_run_shell(context, "mkdir a b"), 0);
    const char *const names[] = {"n10", "n9", "a/same", "b/same"};
    for (size_t i = 0; i < WS_ARRAY_LENGTH(names); i++)
        write_run(context, names[i], options);
    options.edit_manifest = set_earlier_date;
    write_run(context, "a/z|<b>", options);
    ws_shell_result table = ws_run_shell(
        context, "warpstat table n10 b/same/ ./n9/. a --no-plots | grep -o '^.*| Synthetic H100' "
                 "| head -n 5 | sed 's/ | Synthetic H100//'");
    assert_string_equal(table.stdout_text, "| z\\|\\<b\\>\n| a/same\n| b/same\n| n9\n| n10\n");
}

int main() {
    const struct CMUnitTest tests[] = {
        WS_TEST_WITH_CONTEXT(runs_are_ranked_by_gpu_and_version),
        WS_TEST_WITH_CONTEXT(imported_series_is_ranked_in_its_problem_and_aggregate),
        WS_TEST_WITH_CONTEXT(errors_name_the_invalid_input),
        WS_TEST_WITH_CONTEXT(row_without_an_interval_has_no_rank),
        WS_TEST_WITH_CONTEXT(runs_are_ordered_by_date_and_named_by_directory),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
