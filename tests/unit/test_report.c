// The files and the terminal output of ws_generate_report.
#include "base/files.h"
#include "report/sections.h"
#include "tests/support/program.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

static const ws_report_options no_plots = {.no_plots = true};
static const char *const text_outputs[] = {"report.md", "report.html", "stdout"};

static ws_test_context *generate_report(void **state, ws_synthetic_options options, int status) {
    ws_test_context *context = ws_write_test_run(state, options);
    assert_int_equal(ws_generate_test_report(context, no_plots), status);
    assert_string_equal(context->error.text, "");
    return context;
}

static void assert_outputs_contain(ws_test_context *context, const char *expected) {
    for (size_t i = 0; i < WS_ARRAY_LENGTH(text_outputs); i++)
        assert_contains(ws_read_test_file(context, text_outputs[i]), expected);
}

// Asserts that every link targets exactly one anchor or an existing file. Returns the number of
// links to files.
static size_t check_links(ws_test_context *context) {
    const char *page = ws_read_test_file(context, "report.html");
    size_t file_link_count = 0;
    for (const char *cursor = strstr(page, "href=\""); cursor; cursor = strstr(cursor, "href=\"")) {
        cursor += strlen("href=\"");
        int length = (int)strcspn(cursor, "\"");
        char *target = *cursor == '#' ? ws_format_string("id=\"%.*s\"", length - 1, cursor + 1)
                                      : ws_format_string("%.*s", length, cursor);
        if (*cursor == '#')
            assert_int_equal(ws_count_occurrences(page, target), 1);
        else
            assert_int_equal(access(ws_get_test_path(context, target), R_OK), 0);
        file_link_count += *cursor != '#';
        free(target);
    }
    assert_int_equal(ws_count_occurrences(page, "<script"), 1);
    assert_not_contains(page, "://");
    assert_int_equal(ws_count_occurrences(page, "<details>"),
                     ws_count_occurrences(page, "</details>"));
    return file_link_count;
}

static void output_files_have_every_row_and_agree(void **state) {
    ws_test_context *context = generate_report(state, (ws_synthetic_options){.filter = "dot"}, 0);
    assert_true(ws_summarize_test_run(context, nullptr));
    const char *csv = ws_read_test_file(context, "summary.csv");
    const char *header =
        "name,case,params,implementation,scope,status,rounds,mean_ns,low_ns,"
        "high_ns,median_ns,reference,speedup,speedup_low,speedup_high,error,flags,";
    assert_memory_equal(csv, header, strlen(header));
    assert_int_equal(ws_count_occurrences(csv, "\n"), context->summary.measurement_count + 1);

    json_t *summary = json_load_file(ws_get_test_path(context, "summary.json"), 0, nullptr);
    const json_t *rows = json_object_get(summary, "measurements"), *first = json_array_get(rows, 0);
    const ws_summary_row *row = context->summary.rows;
    assert_int_equal(json_array_size(rows), context->summary.measurement_count);
    assert_near(ws_get_json_number(first, "high_ns"), row->mean_ns.high, 1e-4);
    assert_near(ws_get_json_number(first, "speedup_low"), row->speedup.ratio.low, 1e-8);
    assert_near(ws_get_json_number(first, "bytes_per_s") * row->mean_ns.value, 8196e9, 1e4);
    assert_int_equal(ws_count_occurrences(csv, ","),
                     (json_object_size(first) - 3) * (context->summary.measurement_count + 1));
    char page[PATH_MAX];
    assert_non_null(realpath("docs/format.md", page));
    assert_int_equal(symlink(page, ws_get_test_path(context, "manual")), 0);
    const char *manual = ws_read_test_file(context, "manual"); // must document every field
    for (void *iterator = json_object_iter((json_t *)first); iterator;
         iterator = json_object_iter_next((json_t *)first, iterator)) {
        char *field = ws_format_string("`%s`", json_object_iter_key(iterator));
        assert_contains(manual, field);
        free(field);
    }
    json_decref(summary);

    char digest[WS_SHA256_TEXT_SIZE];
    assert_true(ws_compute_file_sha256(ws_get_test_path(context, "samples.jsonl"), digest,
                                       &context->error));
    assert_contains(ws_read_test_file(context, "citation.bib"), digest);
    assert_contains(ws_read_test_file(context, "report.md"), "tuned ran dot at n=20000000 in 55.");
    assert_outputs_contain(context, "memory read");
    assert_int_equal(check_links(context), 0);
    assert_not_contains(ws_read_test_file(context, "report.md"), "![");
}

static void charts_are_linked_and_gnuplot_is_optional(void **state) {
    ws_test_context *context =
        ws_write_test_run(state, (ws_synthetic_options){.filter = "dot/n=2*/*/kernel"});
    assert_int_equal(ws_generate_test_report(context, (ws_report_options){}), 0);
    assert_string_equal(context->error.text, "");
    assert_true(check_links(context) >= 8);

    char *path = ws_format_string("%s", getenv("PATH"));
    setenv("PATH", context->directory, 1);
    int status = ws_generate_test_report(context, (ws_report_options){});
    setenv("PATH", path, 1);
    free(path);
    assert_int_equal(status, 0);
    assert_contains(context->error.text, "install gnuplot");
    assert_contains(ws_read_test_file(context, "report.md"), "Charts are missing");
    assert_int_equal(check_links(context), 0);
}

static void unwritable_chart_is_a_failure(void **state) {
    ws_test_context *context =
        ws_write_test_run(state, (ws_synthetic_options){.filter = "dot/n=2*/*/kernel"});
    // A directory of the same name makes the write fail: first gnuplot's image, then warpstat's
    // script.
    const char *const blocked[] = {"overview.png", "overview.gp"};
    for (size_t i = 0; i < WS_ARRAY_LENGTH(blocked); i++) {
        assert_exit_status(ws_run_shell(context, "rm -rf plots && mkdir -p plots/%s", blocked[i]),
                           0);
        assert_int_equal(ws_generate_test_report(context, (ws_report_options){}), 1);
        assert_contains(context->error.text, "plots/overview");
        assert_contains(ws_read_test_file(context, "report.md"), "Charts are missing");
        assert_contains(ws_read_test_file(context, "stdout"), "report.html");
    }
}

static void inject_check_failures(json_t *line) {
    if (ws_matches_line_name(line, "*/tuned/batch"))
        json_object_update_new(line, json_pack("{ss ss}", "status", "wrong", "reason", "overran"));
    if (ws_matches_line_name(line, "*/cpu/host"))
        json_object_update_new(line,
                               json_pack("{ss ss}", "status", "skipped", "reason", "too big"));
}

static void inject_repetition_faults(json_t *line) {
    if (ws_matches_line_name(line, "*/cublas/download") && ws_get_json_number(line, "round") == 4)
        json_object_update_new(line, json_pack("{ss ss}", "status", "failed", "reason", "hung"));
    if (ws_matches_line_name(line, "*/tuned/kernel")) {
        ws_scale_times(line, 2);
        json_object_set_new(line, "busy", json_true());
    }
}

static void slowdowns_failures_and_flags_are_shown(void **state) {
    ws_test_context *context =
        generate_report(state,
                        (ws_synthetic_options){.filter = "dot/n=20000000/*",
                                               .edit_check = inject_check_failures,
                                               .edit_repetition = inject_repetition_faults},
                        1);
    const char *expected_texts[] = {"overran",  "too big",
                                    "hung",     "produced a wrong output",
                                    "1 slower", "busy-gpu: Another program"};
    for (size_t i = 0; i < WS_ARRAY_LENGTH(expected_texts); i++)
        assert_outputs_contain(context, expected_texts[i]);
    const char *markdown = ws_read_test_file(context, "report.md");
    assert_contains(markdown, "### Slower than the baseline");
    assert_contains(markdown, "in scope kernel (slower)");
    assert_contains(markdown, " busy-gpu.\n");
    assert_contains(ws_read_test_file(context, "summary.csv"), "cublas,download,failed,0,,,,,,,,,");
    check_links(context);
}

static void filters_apply_to_the_terminal_and_invalid_options_write_nothing(void **state) {
    ws_test_context *context =
        ws_write_test_run(state, (ws_synthetic_options){.filter = "dot", .round_count = 3});
    const char *filters[] = {"dot/n=1024/*", "\x1b[2J"};
    assert_int_equal(
        ws_generate_test_report(
            context, (ws_report_options){{filters, .filter_count = 2}, .no_plots = true}),
        2);
    assert_contains(context->error.text, filters[1]);
    assert_int_equal(
        ws_generate_test_report(context, (ws_report_options){.summary.baseline = "sdk"}), 2);
    assert_int_not_equal(access(ws_get_test_path(context, "summary.csv"), F_OK), 0);

    assert_int_equal(
        ws_generate_test_report(
            context, (ws_report_options){{filters, 1, .baseline = "cublas"}, .no_plots = true}),
        0);
    assert_outputs_contain(context, "no cublas here");
    assert_contains(ws_read_test_file(context, "stdout"), "dot, n=1024");
    assert_not_contains(ws_read_test_file(context, "stdout"), "n=20000000");
    assert_contains(ws_read_test_file(context, "summary.csv"), "n=20000000");
}

static void results_are_printed_if_a_file_is_unwritable(void **state) {
    ws_test_context *context =
        ws_write_test_run(state, (ws_synthetic_options){.filter = "dot/n=1024/*"});
    assert_int_equal(mkdir(ws_get_test_path(context, "report.html"), 0700), 0);
    assert_int_equal(ws_generate_test_report(context, no_plots), 1);
    assert_contains(context->error.text, "report.html");
    assert_contains(ws_read_test_file(context, "stdout"), "cublas");
}

static void interrupted_run_reports_its_completed_rounds(void **state) {
    ws_test_context *context =
        ws_write_test_run(state, (ws_synthetic_options){.filter = "dot/n=1024/*"});
    const char *log = ws_read_test_file(context, "samples.jsonl");
    ws_write_test_file(context, "samples.jsonl", log, (size_t)(strstr(log, "\"round\": 8") - log));
    assert_int_equal(ws_generate_test_report(context, no_plots), 0);
    assert_outputs_contain(context, "up to round 7 of 20");
    assert_outputs_contain(context, "is truncated");
    assert_contains(ws_read_test_file(context, "summary.csv"), "tuned,kernel,ok,7,");

    unlink(ws_get_test_path(context, "samples.jsonl"));
    unlink(ws_get_test_path(context, "checks.jsonl"));
    assert_int_equal(ws_generate_test_report(context, (ws_report_options){}), 3);
    assert_contains(context->error.text, "nothing was timed");
    assert_outputs_contain(context, "the run stopped before checking it");
    check_links(context);
}

static void quick_and_cpu_only_runs_are_labelled(void **state) {
    ws_test_context *context =
        generate_report(state, (ws_synthetic_options){.is_quick = true, .no_gpu = true}, 0);
    assert_outputs_contain(context, "rough and not for citing");
    assert_outputs_contain(context, "Benchmarks on Synthetic Xeon");
    assert_contains(ws_read_test_file(context, "citation.bib"), "not for citing");
    for (size_t i = 0; i < WS_ARRAY_LENGTH(text_outputs); i++) {
        const char *text = ws_read_test_file(context, text_outputs[i]);
        // `run` prints this sentence when it starts, so the terminal summary omits it.
        assert_int_equal(ws_count_occurrences(text, "were skipped: no driver"),
                         strcmp(text_outputs[i], "stdout") != 0);
        assert_not_contains(text, "ceiling");
    }
    assert_int_equal(
        ws_count_occurrences(ws_read_test_file(context, "report.md"), "> Rough, not for citing"),
        3);
}

static double fixed_time_ns;

static void set_fixed_times(json_t *line) {
    json_t *times = json_object_get(line, "times_ns");
    for (size_t i = 0; i < json_array_size(times); i++)
        json_array_set_new(times, i, json_real(fixed_time_ns));
}

static void degenerate_samples_give_finite_reports(void **state) {
    static const char *const files[] = {"summary.csv", "summary.json", "report.md", "stdout"};
    static const double times_ns[] = {0, 4096, 1e-60, 1e60};
    static const int round_counts[] = {20, 2, 1};
    for (size_t trial = 0; trial < 2 * WS_ARRAY_LENGTH(round_counts) * WS_ARRAY_LENGTH(times_ns);
         trial++) {
        fixed_time_ns = times_ns[trial / 2 % WS_ARRAY_LENGTH(times_ns)];
        ws_test_context *context =
            generate_report(state,
                            (ws_synthetic_options){
                                .filter = "dot/n=20000000/*",
                                .round_count = round_counts[trial / 2 / WS_ARRAY_LENGTH(times_ns)],
                                .sample_count = trial % 2 ? 1 : 5,
                                .edit_repetition = set_fixed_times},
                            0);
        for (size_t i = 0; i < WS_ARRAY_LENGTH(files); i++) {
            assert_not_contains(ws_read_test_file(context, files[i]), "nan");
            assert_not_contains(ws_read_test_file(context, files[i]), "inf");
        }
    }
    assert_not_contains(ws_read_test_file(*state, "report.md"), "±");
    assert_contains(ws_read_test_file(*state, "summary.json"), "\"low_ns\": null");
}

static void zero_time_has_no_ratio(void **state) {
    static const char *const cases[][2] = {
        {"slow", "slow: a zero time has no ratio"},
        {"zero", "zero: a zero time has no ratio"},
    };
    ws_test_context *context = *state;
    assert_exit_status(
        ws_run_shell(context, "(echo name,round,time_ns; for r in $(seq 20); do echo zero,$r,0; "
                              "echo slow,$r,1800000; done) | "
                              "warpstat import /dev/stdin --no-plots --out a"),
        0);
    for (size_t i = 0; i < WS_ARRAY_LENGTH(cases); i++) {
        ws_shell_result result =
            ws_run_shell(context, "warpstat report a --no-plots --baseline %s", cases[i][0]);
        assert_contains(result.stdout_text, cases[i][1]);
        assert_not_contains(result.stdout_text, " here");
    }
}

static void citation_limits_transfer_results_to_the_host(void **state) {
    ws_test_context *context =
        generate_report(state, (ws_synthetic_options){.filter = "dot/n=20000000/*"}, 0);
    const char *markdown = ws_read_test_file(context, "report.md");
    assert_contains(markdown, "with transfers (download, roundtrip, pageable) hold for this host "
                              "only (Synthetic Xeon");
    assert_not_contains(markdown, "cite the speed-up");
    assert_not_contains(markdown, "cite the paired speed-up");

    generate_report(state, (ws_synthetic_options){.filter = "dot/n=20000000/*/kernel"}, 0);
    assert_not_contains(ws_read_test_file(context, "report.md"), "this host only");
}

static void slow_down_with_spike(json_t *line) {
    if (ws_matches_line_name(line, "*/tuned/*"))
        ws_scale_times(line, ws_get_json_number(line, "round") == 7 ? 450 : 3);
}

static void spike_does_not_hide_a_slowdown(void **state) {
    ws_synthetic_options options = {.filter = "dot/n=20000000/*/kernel",
                                    .edit_repetition = slow_down_with_spike};
    assert_outputs_contain(generate_report(state, options, 0), "1 slower (tuned 1)");
}

static void exit_status_is_3_if_every_row_is_skipped(void **state) {
    static const char *const commands[][2] = {
        {"simulated check '*/skips/*'", "nothing was checked"},
        {"simulated run '*/skips/*' --no-plots --out a", "nothing was timed"},
        {"warpstat report a --no-plots", "every measurement was skipped"},
    };
    for (size_t i = 0; i < WS_ARRAY_LENGTH(commands); i++) {
        ws_shell_result result = ws_run_shell(*state, "%s", commands[i][0]);
        assert_exit_status(result, 3);
        assert_contains(result.stderr_text, commands[i][1]);
    }
    assert_exit_status(ws_run_shell(*state, "simulated check '*/skips/*' '*/good/*'"), 0);
    assert_contains(ws_run_shell(*state, "warpstat check --help").stdout_text, "3 undecided");
}

static void headline_tie_is_broken_by_the_last_scope([[maybe_unused]] void **state) {
    static const struct {
        const char *implementation;
        ws_scope scope;
        double mean_ns, speedup;
    } inputs[] = {{"plain", WS_KERNEL, 100, 3},
                  {"overlapped", WS_KERNEL, 101, 3},
                  {"plain", WS_PAGEABLE, 900, 1},
                  {"overlapped", WS_PAGEABLE, 300, 3}};
    ws_measurement measurements[WS_ARRAY_LENGTH(inputs)];
    ws_summary_row rows[WS_ARRAY_LENGTH(inputs)];
    ws_row_list problem = {};
    for (size_t i = 0; i < WS_ARRAY_LENGTH(inputs); i++) {
        measurements[i] =
            (ws_measurement){.implementation = inputs[i].implementation, .scope = inputs[i].scope};
        rows[i] =
            (ws_summary_row){.measurement = &measurements[i],
                             .is_headline = true,
                             .mean_ns.value = inputs[i].mean_ns,
                             .speedup = {.reference = rows, .ratio.value = inputs[i].speedup}};
        ws_append_row(&problem, &rows[i]);
    }
    assert_ptr_equal(ws_find_headline_row(problem, nullptr), &rows[1]);
    assert_ptr_equal(ws_find_headline_row(problem, "plain"), &rows[0]);
    rows[1].mean_ns.value = 103;
    assert_ptr_equal(ws_find_headline_row(problem, nullptr), &rows[0]);
    free(problem.items);
}

int main() {
    const struct CMUnitTest tests[] = {
        WS_TEST_WITH_CONTEXT(output_files_have_every_row_and_agree),
        WS_TEST_WITH_CONTEXT(charts_are_linked_and_gnuplot_is_optional),
        WS_TEST_WITH_CONTEXT(unwritable_chart_is_a_failure),
        WS_TEST_WITH_CONTEXT(slowdowns_failures_and_flags_are_shown),
        WS_TEST_WITH_CONTEXT(filters_apply_to_the_terminal_and_invalid_options_write_nothing),
        WS_TEST_WITH_CONTEXT(results_are_printed_if_a_file_is_unwritable),
        WS_TEST_WITH_CONTEXT(interrupted_run_reports_its_completed_rounds),
        WS_TEST_WITH_CONTEXT(quick_and_cpu_only_runs_are_labelled),
        WS_TEST_WITH_CONTEXT(degenerate_samples_give_finite_reports),
        WS_TEST_WITH_CONTEXT(zero_time_has_no_ratio),
        WS_TEST_WITH_CONTEXT(citation_limits_transfer_results_to_the_host),
        WS_TEST_WITH_CONTEXT(spike_does_not_hide_a_slowdown),
        WS_TEST_WITH_CONTEXT(exit_status_is_3_if_every_row_is_skipped),
        cmocka_unit_test(headline_tie_is_broken_by_the_last_scope),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
