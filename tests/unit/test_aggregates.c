// Labels, aggregates and history: from a case's fields to the summary, the tables and the charts.
#include "analysis/params.h"
#include "plan/case_metadata.h"
#include "tests/support/program.h"
#include "tests/support/synthetic_layers.h"

#include <math.h>

#define SMALL_AGGREGATE "net/sum=Small,batch=8/tuned/kernel"

static ws_test_context *summarize_run(void **state, ws_synthetic_options options) {
    ws_test_context *context = ws_write_test_run(state, options);
    assert_true(ws_summarize_test_run(context, nullptr));
    return context;
}

static const ws_summary_row *find_aggregate(const ws_test_context *context, const char *name) {
    ws_row_span aggregates = ws_get_aggregate_rows(&context->summary);
    for (const ws_summary_row *row = aggregates.first; row < aggregates.end; row++)
        if (strcmp(row->measurement->name, name) == 0)
            return row;
    return nullptr;
}

static const ws_summary_row *get_aggregate(const ws_test_context *context, const char *name) {
    const ws_summary_row *row = find_aggregate(context, name);
    assert_non_null(row);
    return row;
}

static void assert_string_and_free(char *text, const char *expected) {
    assert_string_equal(text, expected);
    free(text);
}

static void settings_match_whole_names_and_values([[maybe_unused]] void **state) {
    assert_true(ws_matches_settings("m=1,size=13,k=3", "k=3,size=13"));
    assert_false(ws_matches_settings("size=130", "size=13"));
    assert_false(ws_matches_settings("resize=13", "size=13"));
    assert_string_and_free(ws_remove_params("m=1,mm=2,k=3", "m=7"), "mm=2,k=3");
    assert_string_and_free(ws_format_params("m=8,n=8,k=80,pass=back"), "m=n=8, k=80, pass=back");
    assert_string_and_free(ws_format_params("not,settings"), "not,settings");
}

// Slows all measurements of a round by the same factor, of up to 1.5.
static void add_drift(json_t *line) {
    ws_scale_times(line, 1 + ws_uniform(1, (uint64_t)ws_get_json_number(line, "round")) / 2);
}

static void an_aggregate_is_summed_per_round_and_paired(void **state) {
    ws_synthetic_options options = ws_get_layers_options();
    options.edit_repetition = add_drift;
    ws_test_context *context = summarize_run(state, options);
    const ws_summary_row *aggregate = get_aggregate(context, SMALL_AGGREGATE);
    const ws_summary_row *baseline = get_aggregate(context, "net/sum=Small,batch=8/sdk/kernel");
    assert_int_equal(aggregate->terms.count, 4);
    assert_int_equal(aggregate->round_count, 20);
    double log_ratio_sum = 0;
    for (size_t r = 0; r < aggregate->round_count; r++) {
        double expected_ns = 0;
        for (size_t i = 0; i < aggregate->terms.count; i++)
            expected_ns += aggregate->terms.items[i]->round_ns[r];
        assert_near(aggregate->round_ns[r], expected_ns, 1e-6);
        log_ratio_sum += log(baseline->round_ns[r] / expected_ns);
    }
    assert_ptr_equal(aggregate->speedup.reference, baseline);
    assert_near(aggregate->speedup.ratio.value, exp(log_ratio_sum / 20), 1e-9);
    // The drift widens the time's interval, and cancels in the ratio's.
    assert_true(aggregate->mean_ns.high / aggregate->mean_ns.low > 1.05);
    assert_true(aggregate->speedup.ratio.high / aggregate->speedup.ratio.low < 1.01);
    assert_near(
        get_aggregate(context, "net/sum=Small,pass=forward,batch=8/tuned/kernel")->mean_ns.value +
            get_aggregate(context, "net/sum=Small,pass=backward,batch=8/tuned/kernel")
                ->mean_ns.value,
        aggregate->mean_ns.value, 1e-6);
    assert_true(aggregate->is_headline && !aggregate->terms.items[0]->is_headline);
    assert_false(get_aggregate(context, "net/sum=Lone,batch=8/tuned/kernel")->is_headline);
}

static void drop_one_repetition(json_t *line) {
    if (ws_matches_line_name(line, "*backward,layer=b*/tuned/*") &&
        ws_get_json_number(line, "round") == 3)
        json_object_clear(line);
}

static void mark_one_term_wrong(json_t *line) {
    if (ws_matches_line_name(line, "*backward,layer=b*/sdk/*"))
        json_object_set_new(line, "status", json_string("wrong"));
}

static void a_missing_term_never_lowers_an_aggregate(void **state) {
    ws_synthetic_options options = ws_get_layers_options();
    options.edit_repetition = drop_one_repetition;
    options.edit_check = mark_one_term_wrong;
    ws_test_context *context = summarize_run(state, options);
    const ws_summary_row *aggregate = get_aggregate(context, SMALL_AGGREGATE);
    assert_int_equal(aggregate->round_count, 19);
    assert_true(aggregate->flags & WS_FLAG_FEW_ROUNDS);
    assert_null(aggregate->speedup.reference);
    assert_int_equal(get_aggregate(context, "net/sum=Small,batch=8/sdk/kernel")->status,
                     WS_STATUS_WRONG);
    assert_int_equal(ws_generate_test_report(context, (ws_report_options){}), 1);
    assert_string_equal(context->error.text, "");
    assert_contains(ws_read_test_file(context, "report.md"), "| **wrong** | **wrong** |");

    options = ws_get_layers_options();
    options.measurement_count = 8; // the second layer has only its first pass
    context = summarize_run(state, options);
    assert_null(find_aggregate(context, SMALL_AGGREGATE));
    assert_true(
        get_aggregate(context, "net/sum=Small,pass=forward,batch=8/tuned/kernel")->is_headline);
}

static void mark_one_term_constant(json_t *line) {
    json_object_set_new(line, "constant_inputs",
                        json_boolean(ws_matches_line_name(line, "*backward,layer=b*/tuned/*")));
}

static void constant_inputs_flag_a_measurement_and_its_aggregate(void **state) {
    ws_synthetic_options options = ws_get_layers_options();
    options.edit_check = mark_one_term_constant;
    ws_test_context *context = summarize_run(state, options);
    const ws_summary_row *term =
        ws_get_test_row(context, "net/pass=backward,layer=b,batch=8/tuned/kernel");
    for (size_t i = 0; i < context->summary.measurement_count; i++) {
        const ws_summary_row *row = &context->summary.rows[i];
        assert_int_equal((row->flags & WS_FLAG_CONSTANT_INPUTS) != 0, row == term);
    }
    assert_true(get_aggregate(context, SMALL_AGGREGATE)->flags & WS_FLAG_CONSTANT_INPUTS);
    assert_false(get_aggregate(context, "net/sum=Small,batch=8/sdk/kernel")->flags &
                 WS_FLAG_CONSTANT_INPUTS);
    assert_int_equal(ws_generate_test_report(context, (ws_report_options){.no_plots = true}), 0);
    assert_int_equal(
        ws_count_occurrences(ws_read_test_file(context, "summary.csv"), "constant-inputs"), 1);
    assert_contains(ws_read_test_file(context, "report.md"),
                    "the same input values for every seed");
}

static void the_files_show_aggregates_and_keep_a_row_per_measurement(void **state) {
    ws_test_context *context = summarize_run(state, ws_get_layers_options());
    assert_int_equal(ws_generate_test_report(context, (ws_report_options){}), 0);
    const char *csv = ws_read_test_file(context, "summary.csv");
    assert_int_equal(ws_count_occurrences(csv, "\n"), context->run_data.measurement_count + 1);
    assert_int_equal(ws_count_occurrences(csv, SMALL_AGGREGATE), 4);
    json_t *summary = json_load_file(ws_get_test_path(context, "summary.json"), 0, nullptr);
    const json_t *aggregate = json_array_get(json_object_get(summary, "sums"), 0);
    const json_t *term = json_array_get(json_object_get(summary, "measurements"), 0);
    assert_string_equal(ws_get_json_string(aggregate, "name"), SMALL_AGGREGATE);
    assert_int_equal(json_array_size(json_object_get(aggregate, "terms")), 4);
    assert_near(ws_get_json_number(term, "sum_low_ns"),
                get_aggregate(context, SMALL_AGGREGATE)->mean_ns.low, 1e-3);
    assert_string_equal(ws_get_json_string(term, "label"), "Small 1");
    json_decref(summary);

    const char *page = ws_read_test_file(context, "report.md");
    assert_contains(page, "ran net at Small (sum of 4), batch=8 in");
    assert_contains(
        page,
        "| Implementation | forward | backward | Total | Speed-up of total | Baseline | both |");
    assert_int_equal(
        ws_count_occurrences(page, "| History | legacy | 147.32 ms | 167.79 ms | 315.11 ms"), 1);
    assert_contains(page, "Historical results are not a baseline. Their source: An old paper.");
    assert_contains(ws_read_test_file(context, "stdout"), "315.11 ms");
    assert_contains(ws_read_test_file(context, "plots/net-time-small.svg"), "Small 2");
    assert_contains(ws_read_test_file(context, "plots/net-parts-lone.svg"), "forward");
    ws_shell_result redrawn =
        ws_run_shell(context, "cd plots && for s in *.gp; do gnuplot -d $s || exit; done");
    assert_exit_status(redrawn, 0);
    assert_string_equal(redrawn.stderr_text, "");
}

static void names_in_case_metadata_are_escaped(void **state) {
    ws_test_context *context = ws_write_test_run(state, ws_get_layers_options());
    const char *const names[] = {"Small 1", "legacy", "An old"};
    for (size_t i = 0; i < WS_ARRAY_LENGTH(names); i++)
        ws_replace_in_test_file(context, "run.json", names[i], "<b>`touch x`|\\u001b");
    assert_int_equal(ws_generate_test_report(context, (ws_report_options){}), 0);
    assert_not_contains(ws_read_test_file(context, "report.html"), "<b>");
    assert_not_contains(ws_read_test_file(context, "report.md"), "`|");
    assert_not_contains(ws_read_test_file(context, "stdout"), "\x1b");
    assert_exit_status(ws_run_shell(context, "test ! -e plots/x"), 0);
}

static void invalid_case_metadata_is_rejected(void **state) {
    const char *const edits[][3] = {
        {"\"settings\": \"layer=a\"", "\"settings\": 1", "in \"labels\""},
        {"\"pass=forward\"", "7", "\"parts\" must be a list of strings"},
        {"\"pass=forward\"", "\"a\", \"b\", \"c\", \"d\"", "at most 4"},
        {"\"times_ms\": [", "\"times_ms\": [1,", "a list of 3 numbers"},
    };
    for (size_t i = 0; i < WS_ARRAY_LENGTH(edits); i++) {
        ws_test_context *context = ws_write_test_run(state, ws_get_layers_options());
        ws_replace_in_test_file(context, "run.json", edits[i][0], edits[i][1]);
        assert_int_equal(ws_generate_test_report(context, (ws_report_options){}), 2);
        assert_contains(context->error.text, edits[i][2]);
    }
}

static void case_metadata_is_recorded_in_the_syntax_of_names([[maybe_unused]] void **state) {
    static ws_label labels[] = {{"Big", "n=2e3 m=4", "All"}, {}};
    static ws_past_result history[] = {{"m=4", "then", {1, 2, 3}}, {}};
    static const ws_case shapes = {.name = "shapes",
                                   .params = {{.name = "m"}, {.name = "n"}, {.name = "k"}},
                                   .labels = labels,
                                   .parts = "k=1,2",
                                   .history = history};
    ws_register_case(&shapes);
    json_t *plan = json_pack("[{ss}]", "case", "shapes"),
           *cases = ws_serialize_case_metadata(plan, &(ws_selection){});
    json_t *manifest = json_pack("{so}", "cases", cases);
    ws_case_metadata metadata;
    ws_error error;
    assert_true(ws_read_case_metadata(manifest, "shapes", &metadata, &error));
    assert_ptr_equal(ws_find_label(&metadata, "m=4,n=2000,k=9"), metadata.labels);
    assert_string_equal(metadata.stages[1], "k=2");
    assert_near(metadata.history[0].times_ms[2], 3, 0);
    ws_free_case_metadata(&metadata);
    json_decref(manifest);
    json_decref(plan);

    history[0].times_ms[0] = 0; // an unknown stage
    assert_true(ws_validate_case_metadata(&shapes, &error));
    history[0].times_ms[2] = 0;
    assert_false(ws_validate_case_metadata(&shapes, &error));
    assert_contains(error.text, "times_ms needs a time");
    const char *const invalid_settings[] = {"size=4", "m=4,8", ""};
    for (size_t i = 0; i < WS_ARRAY_LENGTH(invalid_settings); i++) {
        labels[0].settings = invalid_settings[i];
        assert_false(ws_validate_case_metadata(&shapes, &error));
        assert_contains(error.text, "in `labels`, Big");
    }
}

static void label_two_shapes(json_t *manifest) {
    const json_t *plan = json_object_get(manifest, "measurements");
    for (size_t i = 0; i < json_array_size(plan); i++)
        json_object_set_new(json_array_get(plan, i), "params",
                            json_sprintf("batch=%zu,shape=%zu", 1 + i / 4, i / 2 % 2));
    json_object_set_new(manifest, "cases",
                        json_pack("{s{s[{ss ss} {ss ss}]}}", "nbody", "labels", "name", "Tall",
                                  "settings", "shape=0", "name", "Wide", "settings", "shape=1"));
}

static void labeled_shapes_on_one_axis_share_a_chart(void **state) {
    ws_test_context *context =
        ws_write_test_run(state, (ws_synthetic_options){.filter = "nbody/*/kernel",
                                                        .measurement_count = 12,
                                                        .round_count = 2,
                                                        .edit_manifest = label_two_shapes});
    assert_int_equal(ws_generate_test_report(context, (ws_report_options){}), 0);
    const char *chart = ws_read_test_file(context, "plots/nbody-throughput.svg");
    assert_contains(chart, "against batch");
    assert_contains(chart, "Tall");
    assert_contains(chart, "Wide");
}

static void add_unaggregated_implementation(json_t *manifest) {
    ws_get_layers_options().edit_manifest(manifest);
    json_object_set_new(json_array_get(json_object_get(manifest, "measurements"), 0),
                        "implementation", json_string("lone"));
}

static void implementations_share_a_panel_when_only_some_are_aggregated(void **state) {
    ws_synthetic_options options = ws_get_layers_options();
    options.round_count = 2;
    options.edit_manifest = add_unaggregated_implementation;
    ws_test_context *context = ws_write_test_run(state, options);
    assert_int_equal(ws_generate_test_report(context, (ws_report_options){}), 0);
    const char *chart = ws_read_test_file(context, "plots/net-time.svg");
    assert_contains(chart, "Small 1, pass=forward");
    assert_contains(chart, ">lone<");
    assert_int_equal(ws_count_occurrences(chart, ">sdk<"),
                     ws_count_occurrences(chart, " · kernel"));
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(settings_match_whole_names_and_values),
        WS_TEST_WITH_CONTEXT(an_aggregate_is_summed_per_round_and_paired),
        WS_TEST_WITH_CONTEXT(a_missing_term_never_lowers_an_aggregate),
        WS_TEST_WITH_CONTEXT(constant_inputs_flag_a_measurement_and_its_aggregate),
        WS_TEST_WITH_CONTEXT(the_files_show_aggregates_and_keep_a_row_per_measurement),
        WS_TEST_WITH_CONTEXT(names_in_case_metadata_are_escaped),
        WS_TEST_WITH_CONTEXT(invalid_case_metadata_is_rejected),
        cmocka_unit_test(case_metadata_is_recorded_in_the_syntax_of_names),
        WS_TEST_WITH_CONTEXT(labeled_shapes_on_one_axis_share_a_chart),
        WS_TEST_WITH_CONTEXT(implementations_share_a_panel_when_only_some_are_aggregated),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
