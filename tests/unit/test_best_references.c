// The baseline of a total, where each row of a shape file has its own fastest reference.
#include "base/alloc.h"
#include "base/json.h"
#include "base/strings.h"
#include "tests/support/program.h"

static constexpr size_t SHAPE_COUNT = 3;
static constexpr size_t IMPLEMENTATION_COUNT = 4;

#define TOTAL(implementation) "net/sum=list/" implementation "/kernel"

// Row n of the file has the count n. The reference `rounded` is less accurate than the others.
static void convert_plan_to_shapes(json_t *manifest) {
    static const char *const implementations[] = {"mine", "first", "second", "rounded"};
    json_t *rows = json_array();
    const json_t *plan = json_object_get(manifest, "measurements");
    for (size_t i = 0; i < json_array_size(plan); i++) {
        size_t n = 1 + i / IMPLEMENTATION_COUNT, index = i % IMPLEMENTATION_COUNT;
        json_object_update_new(
            json_array_get(plan, i),
            json_pack("{so ss so ss sb ss sb}", "name",
                      json_sprintf("net/n=%zu/%s/kernel", n, implementations[index]), "case", "net",
                      "params", json_sprintf("n=%zu", n), "implementation", implementations[index],
                      "reference", index > 0, "accuracy", index == 3 ? "tf32" : "fp32", "headline",
                      true));
        if (index == 0)
            json_array_append_new(rows, json_pack("{si s[o]}", "count", (int)n, "problems",
                                                  json_sprintf("n=%zu", n)));
    }
    json_object_set_new(manifest, "cases",
                        json_pack("{s{s{ss so}}}", "net", "shapes", "name", "list", "rows", rows));
}

static void set_time(json_t *line, int time_us) {
    json_object_set_new(line, "times_ns", json_pack("[ii]", 1000 * time_us, 1000 * time_us));
}

// The totals are 600 µs for mine, 700 for first and 1100 for second, and 500 with second at n=1.
static void set_crossing_times(json_t *line) {
    set_time(line, ws_matches_line_name(line, "*/rounded/*")        ? 10
                   : ws_matches_line_name(line, "*n=1/first/*")     ? 300
                   : ws_matches_line_name(line, "*/first/*")        ? 80
                   : ws_matches_line_name(line, "*n=[23]/second/*") ? 200
                                                                    : 100);
}

static ws_test_context *summarize_run(void **state, ws_synthetic_options options) {
    options.filter = "nbody/*/kernel";
    options.measurement_count = SHAPE_COUNT * IMPLEMENTATION_COUNT;
    options.round_count = 5;
    options.edit_manifest = convert_plan_to_shapes;
    ws_test_context *context = ws_write_test_run(state, options);
    assert_true(ws_summarize_test_run(context, nullptr));
    return context;
}

static void test_total_is_compared_with_the_fastest_reference_of_each_row(void **state) {
    ws_test_context *context =
        summarize_run(state, (ws_synthetic_options){.edit_repetition = set_crossing_times});
    const ws_speedup *speedup = &ws_get_test_row(context, TOTAL("mine"))->speedup;
    assert_ptr_equal(speedup->reference, ws_get_test_row(context, TOTAL("best-fp32-reference")));
    assert_near(speedup->ratio.value, 500. / 600, 1e-9);
    assert_ptr_equal(ws_get_test_row(context, "net/n=1/second/kernel")->aggregate,
                     ws_get_test_row(context, TOTAL("second")));

    assert_int_equal(ws_generate_test_report(context, (ws_report_options){}), 0);
    assert_contains(ws_read_test_file(context, "report.md"),
                    "the fastest reference of each problem: second for 1, first for 2.");
    assert_contains(
        ws_run_shell(context, "warpstat export . '*/mine/*' --format latex").stdout_text,
        "A best reference sums");
}

static void test_named_baseline_has_no_mixed_total(void **state) {
    ws_test_context *context =
        summarize_run(state, (ws_synthetic_options){.edit_repetition = set_crossing_times});
    assert_true(ws_summarize_test_run(context, &(ws_summary_options){.baseline = "first"}));
    assert_int_equal(context->summary.aggregate_count, IMPLEMENTATION_COUNT);
    assert_near(ws_get_test_row(context, TOTAL("mine"))->speedup.ratio.value, 700. / 600, 1e-9);
}

static void skip_first_at_n_1(json_t *line) {
    if (ws_matches_line_name(line, "*n=1/first/*"))
        json_object_set_new(line, "status", json_string("skipped"));
}

static void test_reference_without_a_total_still_serves_its_rows(void **state) {
    ws_test_context *context =
        summarize_run(state, (ws_synthetic_options){.edit_check = skip_first_at_n_1,
                                                    .edit_repetition = set_crossing_times});
    assert_near(ws_get_test_row(context, TOTAL("mine"))->speedup.ratio.value, 500. / 600, 1e-9);
}

static uint64_t time_seed;

static void set_random_time(json_t *line) {
    uint64_t hash = ws_hash_string(time_seed, ws_get_json_string(line, "name"));
    set_time(line, 10 + (int)(ws_random(hash, 0) % 1000));
}

static void test_baseline_of_a_total_is_the_sum_of_its_terms_baselines(void **state) {
    size_t mixed_count = 0;
    constexpr uint64_t seed_count = 20;
    for (time_seed = 1; time_seed <= seed_count; time_seed++) {
        ws_test_context *context =
            summarize_run(state, (ws_synthetic_options){.edit_repetition = set_random_time});
        const ws_summary_row *total = ws_get_test_row(context, TOTAL("mine"));
        double expected_ns = 0;
        for (size_t i = 0; i < total->terms.count; i++)
            expected_ns +=
                (double)(i + 1) * total->terms.items[i]->speedup.reference->mean_ns.value;
        assert_near(total->speedup.reference->mean_ns.value, expected_ns, 1e-6);
        mixed_count += total->speedup.reference->is_mixed;
        assert_int_equal(context->summary.aggregate_count,
                         IMPLEMENTATION_COUNT + total->speedup.reference->is_mixed);
    }
    assert_in_range(mixed_count, 1, seed_count - 1);
}

int main() {
    const struct CMUnitTest tests[] = {
        WS_TEST_WITH_CONTEXT(test_total_is_compared_with_the_fastest_reference_of_each_row),
        WS_TEST_WITH_CONTEXT(test_named_baseline_has_no_mixed_total),
        WS_TEST_WITH_CONTEXT(test_reference_without_a_total_still_serves_its_rows),
        WS_TEST_WITH_CONTEXT(test_baseline_of_a_total_is_the_sum_of_its_terms_baselines),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
