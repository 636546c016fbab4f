// What a chart's curves, ceilings and scales may claim, checked on its script and data.
#include "tests/support/test_context.h"

#include <math.h>
#include <stdio.h>

typedef struct {
    int panel, key;
    double size, value;
} curve_point;

static constexpr size_t MAX_POINTS = 1000;

static double read_array_entry(const char *script, const char *name, int index) {
    char prefix[64];
    snprintf(prefix, sizeof prefix, "\n%s[%d] = ", name, index);
    assert_contains(script, prefix);
    return strtod(strstr(script, prefix) + strlen(prefix), nullptr);
}

// Two blank lines separate the curves.
static size_t read_points(const char *script, const char *data, curve_point *points) {
    size_t count = 0;
    int curve = 1;
    for (const char *line = strchr(data, '\n'); line[1]; line = strchr(line + 1, '\n')) {
        curve += strncmp(line, "\n\n\n", 3) == 0;
        if (line[1] == '\n')
            continue;
        char *end;
        double size = strtod(line, &end);
        assert_true(count < MAX_POINTS);
        points[count++] = (curve_point){(int)read_array_entry(script, "curve_panel", curve),
                                        (int)read_array_entry(script, "curve_key", curve), size,
                                        strtod(end, nullptr)};
    }
    return count;
}

// One size beats the memory's rate by far, and another within the ceiling's own error.
static void exceed_ceilings(json_t *line) {
    if (ws_matches_line_name(line, "dot/n=20000000/tuned/kernel"))
        ws_scale_times(line, 0.5);
    if (ws_matches_line_name(line, "dot/n=268435456/tuned/kernel"))
        ws_scale_times(line, 0.98);
}

static void test_no_curve_is_above_the_ceiling_and_scales_are_shared_or_declared(void **state) {
    ws_test_context *context = ws_write_test_run(
        state, (ws_synthetic_options){
                   .filter = "dot", .round_count = 5, .edit_repetition = exceed_ceilings});
    assert_int_equal(ws_generate_test_report(context, (ws_report_options){}), 0);
    static curve_point points[MAX_POINTS];
    const char *script = ws_read_test_file(context, "plots/dot-throughput.gp");
    size_t point_count =
        read_points(script, ws_read_test_file(context, "plots/dot-throughput.dat"), points);
    size_t comparison_count = 0;
    for (const curve_point *ceiling = points; ceiling < points + point_count; ceiling++)
        for (const curve_point *point = points; ceiling->key == -1 && point < points + point_count;
             point++)
            if (point->key > 0 && point->panel == ceiling->panel && point->size == ceiling->size) {
                assert_true(point->value <= ceiling->value);
                comparison_count++;
            }
    assert_true(comparison_count > 20);
    assert_contains(script, "Each panel has its own scales.");

    script = ws_read_test_file(context, "plots/dot-speedup.gp");
    assert_not_contains(script, "Each panel has its own scales.");
    assert_true(read_array_entry(script, "y_max", 1) == read_array_entry(script, "y_max", 2));
    assert_not_contains(ws_read_test_file(context, "plots/dot-phases.svg"), "own transfers");
}

static void set_l2_size(json_t *manifest) {
    json_object_set_new(json_object_get(manifest, "ceilings"), "l2_bytes", json_real(50e6));
}

// Scope download has a warm L2, so its ceiling peaks at the sizes that fit there.
static void test_the_axis_does_not_follow_the_peak_of_a_ceiling(void **state) {
    ws_test_context *context = ws_write_test_run(
        state, (ws_synthetic_options){
                   .filter = "dot/*/download", .round_count = 2, .edit_manifest = set_l2_size});
    assert_int_equal(ws_generate_test_report(context, (ws_report_options){}), 0);
    static curve_point points[MAX_POINTS];
    const char *script = ws_read_test_file(context, "plots/dot-throughput.gp");
    size_t point_count =
        read_points(script, ws_read_test_file(context, "plots/dot-throughput.dat"), points);
    double max_value = 0, max_ceiling = 0;
    for (const curve_point *point = points; point < points + point_count; point++) {
        double *max = point->key < 0 ? &max_ceiling : &max_value;
        *max = fmax(*max, point->value);
    }
    assert_true(max_ceiling > 3 * max_value);
    assert_true(read_array_entry(script, "y_max", 1) < 2 * max_value);
}

static void make_tuned_a_reference(json_t *manifest) {
    const json_t *plan = json_object_get(manifest, "measurements");
    for (size_t i = 0; i < json_array_size(plan); i++)
        json_object_set_new(json_array_get(plan, i), "reference", json_true());
}

// cublas is then the baseline at every size but one.
static void slow_tuned_except_at_one_size(json_t *line) {
    if (ws_matches_line_name(line, "*/tuned/*") && !ws_matches_line_name(line, "dot/n=1024/*"))
        ws_scale_times(line, 3);
}

static void test_a_reference_with_one_speedup_is_not_in_the_key(void **state) {
    ws_test_context *context = ws_write_test_run(
        state, (ws_synthetic_options){.filter = "dot/*/kernel",
                                      .round_count = 2,
                                      .edit_manifest = make_tuned_a_reference,
                                      .edit_repetition = slow_tuned_except_at_one_size});
    assert_int_equal(
        ws_generate_test_report(context, (ws_report_options){.main_charts_only = true}), 0);
    const char *svg = ws_read_test_file(context, "plots/dot-speedup.svg");
    assert_contains(svg, ">tuned<");
    assert_not_contains(svg, ">cublas<");
}

int main() {
    const struct CMUnitTest tests[] = {
        WS_TEST_WITH_CONTEXT(test_no_curve_is_above_the_ceiling_and_scales_are_shared_or_declared),
        WS_TEST_WITH_CONTEXT(test_the_axis_does_not_follow_the_peak_of_a_ceiling),
        WS_TEST_WITH_CONTEXT(test_a_reference_with_one_speedup_is_not_in_the_key),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
