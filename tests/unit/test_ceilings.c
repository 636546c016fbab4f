// A ceiling bounds its row: arithmetic units, executed flops, PCIe probes and L2.
#include "analysis/ceilings.h"
#include "tests/support/program.h"
#include "tests/support/synthetic_layers.h"

#include <math.h>

#define NBODY_ROW "nbody/n=32768/tuned/kernel"
#define ROUNDTRIP_ROW "black-scholes/n=20000000/tuned/roundtrip"

static constexpr double L2_BYTES = 50e6;

// What the edit functions write into the synthetic run.
static const char *reported_unit;
static double reported_flops;

static ws_test_context *summarize_run(void **state, ws_synthetic_options options) {
    ws_test_context *context = ws_write_test_run(state, options);
    assert_true(ws_summarize_test_run(context, nullptr));
    return context;
}

static void set_arithmetic(json_t *line, const char *unit, double executed_flops) {
    json_object_update_new(
        line, json_pack("{ss sf}", "arithmetic_unit", unit, "executed_flops", executed_flops));
}

static void set_reported_arithmetic(json_t *line) {
    if (ws_matches_line_name(line, "*/tuned/*"))
        set_arithmetic(line, reported_unit, reported_flops);
}

static void declare_tensor_cores(json_t *manifest) {
    const json_t *plan = json_object_get(manifest, "measurements");
    for (size_t i = 0; i < json_array_size(plan); i++)
        json_object_set_new(json_array_get(plan, i), "tensor_cores", json_true());
}

static ws_test_context *summarize_nbody(void **state, const char *unit, double executed_flops) {
    reported_unit = unit;
    reported_flops = executed_flops;
    return summarize_run(state, (ws_synthetic_options){.filter = "nbody/n=32768/*/kernel",
                                                       .round_count = 2,
                                                       .edit_manifest = declare_tensor_cores,
                                                       .edit_check = set_reported_arithmetic});
}

static void test_reported_arithmetic_overrides_the_descriptor(void **state) {
    ws_test_context *context = summarize_nbody(state, "fp32", 13e9);
    const ws_summary_row *row = ws_get_test_row(context, NBODY_ROW);
    assert_string_equal(row->ceiling_name, "FP32 rate");
    assert_near(row->ceiling_ns, 13e9 / 65e3, 0.01);
    assert_near(row->measurement->flops, 20.0 * 32768 * 32768, 0);
    assert_string_equal(ws_get_test_row(context, "nbody/n=32768/sdk/kernel")->ceiling_name,
                        "FP16 tensor rate");

    row = ws_get_test_row(summarize_nbody(state, "tensor", 75e9), NBODY_ROW);
    assert_string_equal(row->ceiling_name, "FP16 tensor rate");
    assert_near(row->ceiling_ns, 75e9 / 750e3, 0.01);
    assert_int_equal(ws_generate_test_report(context, (ws_report_options){.no_plots = true}), 0);
    assert_contains(ws_read_test_file(context, "report.md"), "FLOP/s");
    assert_true(ws_is_compute_bound(row));

    row = ws_get_test_row(summarize_nbody(state, "unknown", 75e9), NBODY_ROW);
    assert_string_equal(row->ceiling_name, "empty kernel");
}

static void test_invalid_fields_are_named(void **state) {
    ws_test_context *context = summarize_nbody(state, "fp32", 1);
    ws_replace_in_test_file(context, "samples.jsonl", "\"round\"",
                            "\"pcie\":{\"duplex_gb_s\":-1},\"round\"");
    assert_false(ws_read_test_run(context));
    assert_contains(context->error.text, "in \"pcie\": \"duplex_gb_s\"");
    ws_replace_in_test_file(context, "checks.jsonl", "\"fp32\"", "\"fp8\"");
    assert_false(ws_read_test_run(context));
    assert_contains(context->error.text, "unknown arithmetic unit \"fp8\"");
}

static void test_an_exceeded_limit_is_not_shown(void **state) {
    double mean_ns = ws_get_test_row(summarize_nbody(state, "fp32", 1), NBODY_ROW)->mean_ns.value;
    const ws_summary_row *row =
        ws_get_test_row(summarize_nbody(state, "fp32", 1.01 * 65e3 * mean_ns), NBODY_ROW);
    assert_near(ws_get_ceiling_fraction(row), 1.01, 1e-6);
    ws_test_context *context = summarize_nbody(state, "fp32", 1.74 * 65e3 * mean_ns);
    assert_null(ws_get_test_row(context, NBODY_ROW)->ceiling_name);
    assert_int_equal(ws_generate_test_report(context, (ws_report_options){.no_plots = true}), 0);
    assert_not_contains(ws_read_test_file(context, "report.md"), "174%");
    assert_contains(ws_read_test_file(context, "report.md"), "exceeds the measured hardware limit");
}

// Returns the number of points in the roofline's data file, and the coordinates of the first.
static size_t draw_roofline(ws_test_context *context, double *intensity, double *flop_s) {
    assert_int_equal(ws_generate_test_report(context, (ws_report_options){}), 0);
    char *points = (char *)ws_run_shell(context, "grep '^[0-9]' plots/roofline.dat").stdout_text,
         *end;
    *intensity = strtod(points, &end);
    *flop_s = strtod(end, nullptr);
    return ws_count_occurrences(points, "\n");
}

static void test_the_roofline_plots_executed_flops(void **state) {
    double intensity, flop_s;
    ws_test_context *context = summarize_nbody(state, "tensor", 75e9);
    assert_int_equal(draw_roofline(context, &intensity, &flop_s), 2);
    const ws_summary_row *row = ws_get_test_row(context, NBODY_ROW);
    assert_near(intensity * ws_get_throughput_bytes(row->measurement) / 75e9, 1, 1e-6);
    assert_near(flop_s / ws_get_rate_per_second(row, 75e9), 1, 1e-6);
    assert_int_equal(draw_roofline(summarize_nbody(state, "unknown", 1), &intensity, &flop_s), 1);
    assert_contains(ws_read_test_file(context, "plots/roofline.svg"), "flops are unknown: tuned.");
    assert_int_equal(draw_roofline(summarize_nbody(state, "fp32", 1e12), &intensity, &flop_s), 1);
}

// Only the forward pass uses the tensor cores. Its ceiling is 4,000 ns, and the other's 3,500 ns.
static void set_mixed_arithmetic(json_t *line) {
    if (ws_matches_line_name(line, "*=forward,*"))
        set_arithmetic(line, "tensor", 4000 * 750e3);
    else
        set_arithmetic(line, "fp32", 3500 * 65e3);
}

static void lengthen_times(json_t *line) {
    ws_scale_times(line, 100);
}

static void test_an_aggregate_adds_each_term_at_its_own_rate(void **state) {
    ws_synthetic_options options = ws_get_layers_options();
    options.edit_check = set_mixed_arithmetic;
    options.edit_repetition = lengthen_times;
    ws_test_context *context = summarize_run(state, options);
    const ws_summary_row *aggregate = ws_get_aggregate_rows(&context->summary).first;
    assert_string_equal(aggregate->measurement->name, "net/sum=Small,batch=8/tuned/kernel");
    assert_string_equal(aggregate->ceiling_name, "FP16 tensor rate");
    assert_near(aggregate->ceiling_ns, 2 * (4000 + 3500), 0.01);
    assert_near(aggregate->measurement->executed_flops, 2 * (4000 * 750e3 + 3500 * 65e3), 1);
    assert_int_equal(aggregate->measurement->arithmetic_unit, WS_UNIT_TENSOR);
}

static void set_unknown_forward_arithmetic(json_t *line) {
    set_arithmetic(line, ws_matches_line_name(line, "*=forward,*") ? "unknown" : "fp32",
                   3500 * 65e3);
}

static void test_an_aggregate_with_unknown_flops_has_no_arithmetic_ceiling(void **state) {
    ws_synthetic_options options = ws_get_layers_options();
    options.edit_check = set_unknown_forward_arithmetic;
    options.edit_repetition = lengthen_times;
    ws_test_context *context = summarize_run(state, options);
    assert_null(ws_get_test_row(context, "net/sum=Small,batch=8/tuned/kernel")->ceiling_name);
    assert_string_equal(
        ws_get_test_row(context, "net/sum=Small,pass=backward,batch=8/tuned/kernel")->ceiling_name,
        "FP32 rate");
}

static void lower_duplex_rate(json_t *manifest) {
    json_object_set_new(json_object_get(manifest, "ceilings"), "duplex_gb_s", json_real(54.6));
}

static void add_pcie_probes(json_t *line) {
    double duplex_gb_s = ws_get_json_number(line, "round") == 2 ? 88 : 60;
    json_object_set_new(line, "pcie",
                        json_pack("{sf sf}", "upload_gb_s", 40.0, "duplex_gb_s", duplex_gb_s));
}

static void test_pcie_ceilings_are_the_maxima_over_the_run(void **state) {
    ws_synthetic_options options = {
        .filter = ROUNDTRIP_ROW, .round_count = 3, .edit_manifest = lower_duplex_rate};
    assert_true(ws_get_test_row(summarize_run(state, options), ROUNDTRIP_ROW)->exceeds_limit);
    options.edit_repetition = add_pcie_probes;
    ws_test_context *context = summarize_run(state, options);
    assert_string_equal(ws_get_test_row(context, ROUNDTRIP_ROW)->ceiling_name, "PCIe duplex");
    assert_near(ws_get_test_row(context, ROUNDTRIP_ROW)->ceiling_ns, 400e6 / 88, 0.01);
    assert_int_equal(ws_generate_test_report(context, (ws_report_options){.no_plots = true}), 0);
    assert_contains(ws_read_test_file(context, "report.md"),
                    "55.0 GB/s upload, 55.0 GB/s download, 88.0 GB/s duplex");
}

static void record_l2_size(json_t *manifest) {
    json_object_set_new(json_object_get(manifest, "ceilings"), "l2_bytes", json_real(L2_BYTES));
}

static void test_memory_ceilings_exclude_what_l2_can_hold(void **state) {
    ws_test_context *context =
        summarize_run(state, (ws_synthetic_options){.filter = "black-scholes/n=20000000/sdk/*",
                                                    .round_count = 1,
                                                    .edit_manifest = record_l2_size});
    double copy_ns = 2 * (160e6 - L2_BYTES) / 3052;
    assert_near(ws_get_test_row(context, "black-scholes/n=20000000/sdk/kernel")->ceiling_ns,
                copy_ns + (80e6 + L2_BYTES) / 3152, 0.01);
    assert_near(ws_get_test_row(context, "black-scholes/n=20000000/sdk/batch")->ceiling_ns,
                copy_ns + 80e6 / 3152, 0.01);
}

// A directory without "l2_bytes" among its ceilings keeps the fractions that its release reported.
static void test_a_released_run_keeps_its_fractions(void **state) {
    ws_test_context *context = *state;
    assert_exit_status(ws_run_shell(context, "cp \"$SOURCE\"/tests/data/format-1/* ."), 0);
    assert_true(ws_summarize_test_run(context, nullptr));
    assert_near(ws_get_ceiling_fraction(ws_get_test_row(context, "dot/n=20000000/tuned/kernel")),
                0.913, 0.001);
}

static void test_no_published_row_exceeds_its_ceiling(void **state) {
    ws_test_context *context = *state;
    assert_exit_status(ws_run_shell(context, "tar -xf \"$SOURCE\"/docs/results/h100.tar.gz"), 0);
    assert_true(ws_summarize_test_run(context, nullptr));
    size_t bounded_count = 0;
    for (size_t i = 0; i < context->summary.ordered_rows.count; i++) {
        double fraction = ws_get_ceiling_fraction(context->summary.ordered_rows.items[i]);
        assert_between(fraction, 0, 1.02);
        bounded_count += fraction > 0;
    }
    assert_true(bounded_count > context->summary.ordered_rows.count * 3 / 4);
}

int main() {
    const struct CMUnitTest tests[] = {
        WS_TEST_WITH_CONTEXT(test_reported_arithmetic_overrides_the_descriptor),
        WS_TEST_WITH_CONTEXT(test_invalid_fields_are_named),
        WS_TEST_WITH_CONTEXT(test_an_exceeded_limit_is_not_shown),
        WS_TEST_WITH_CONTEXT(test_the_roofline_plots_executed_flops),
        WS_TEST_WITH_CONTEXT(test_an_aggregate_adds_each_term_at_its_own_rate),
        WS_TEST_WITH_CONTEXT(test_an_aggregate_with_unknown_flops_has_no_arithmetic_ceiling),
        WS_TEST_WITH_CONTEXT(test_pcie_ceilings_are_the_maxima_over_the_run),
        WS_TEST_WITH_CONTEXT(test_memory_ceilings_exclude_what_l2_can_hold),
        WS_TEST_WITH_CONTEXT(test_a_released_run_keeps_its_fractions),
        WS_TEST_WITH_CONTEXT(test_no_published_row_exceeds_its_ceiling),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
