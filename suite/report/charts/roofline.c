// Each case's kernels against the machine's measured limits of bandwidth and arithmetic, with a
// panel for each case.
#include "analysis/ceilings.h"
#include "base/alloc.h"
#include "report/charts/chart_kinds.h"
#include "report/row_text.h"
#include "report/titles.h"

#include <math.h>
#include <stdlib.h>

WS_EMBED_SCRIPT(roofline);

static constexpr int CASES_PER_PAGE = 12;

// Returns false if the row is not plotted. `intensity` is in executed flops per byte, since the
// ceilings bound the executed flops and not the useful ones.
static bool get_point(const ws_summary_row *row, double *intensity, ws_estimate *flop_rate) {
    const ws_measurement *measurement = row->measurement;
    ws_estimate byte_rate;
    if (measurement->scope != WS_KERNEL || !ws_has_arithmetic_bound(row) ||
        !ws_get_row_value(row, WS_QUANTITY_BYTE_RATE, &byte_rate))
        return false;
    *intensity =
        measurement->executed_flops / (measurement->read_bytes + measurement->written_bytes);
    *flop_rate = (ws_estimate){*intensity * byte_rate.value, *intensity * byte_rate.low,
                               *intensity * byte_rate.high, byte_rate.has_interval};
    return ws_is_plottable(flop_rate->value);
}

static double get_flop_rate(const ws_summary_row *row) {
    ws_estimate flop_rate;
    return get_point(row, &(double){}, &flop_rate) ? flop_rate.value : 0;
}

static bool has_point(const ws_summary_row *row, [[maybe_unused]] const void *unused) {
    return get_flop_rate(row) > 0;
}

// Returns the rows of the headline problem with the most flops or, without one, of the problem with
// the most flops.
static ws_row_list select_problem(ws_row_list case_rows) {
    ws_row_list best_rows = {};
    const ws_summary_row *best_row = nullptr;
    for (ws_row_list group = {}; ws_get_next_group(case_rows, WS_SAME_SCOPE, &group);)
        for (size_t i = 0; i < group.count; i++) {
            const ws_summary_row *row = group.items[i];
            if (has_point(row, nullptr) &&
                (!best_row || (row->is_headline != best_row->is_headline
                                   ? row->is_headline
                                   : row->measurement->flops > best_row->measurement->flops))) {
                best_row = row;
                best_rows = group;
            }
        }
    return best_rows;
}

static int compare_by_flop_rate(const void *left, const void *right) {
    const ws_summary_row *a = *(const ws_summary_row *const *)left,
                         *b = *(const ws_summary_row *const *)right;
    return get_flop_rate(a) != get_flop_rate(b) ? (get_flop_rate(a) < get_flop_rate(b) ? 1 : -1)
                                                : (a > b) - (a < b);
}

static void add_panel(ws_figure *figure, ws_row_list problem, ws_axis_range *x_range,
                      ws_axis_range *y_range) {
    ws_row_list rows = ws_filter_rows(problem, has_point, nullptr);
    if (rows.count)
        qsort(rows.items, rows.count, sizeof(ws_summary_row *), compare_by_flop_rate);
    int panel = ws_add_plot_row(
        &figure->plot, "panel",
        json_pack("{so so si}", "title",
                  WS_FORMAT_LABEL(32, "%s", problem.items[0]->measurement->case_name), "problem",
                  ws_truncate_label(64, ws_format_problem(problem.items[0])), "point_count",
                  (int)rows.count));
    for (size_t i = 0; i < rows.count; i++) {
        double intensity = 0;
        ws_estimate flop_rate = {};
        get_point(rows.items[i], &intensity, &flop_rate);
        int key = ws_register_figure_row(figure, rows.items[i]);
        WS_ADD_PLOT_POINT(&figure->plot, intensity, flop_rate.value, flop_rate.low, flop_rate.high,
                          key, panel);
        ws_add_plot_row(&figure->plot, "point",
                        json_pack("{si sf sf}", "key", key, "x", intensity, "y", flop_rate.value));
        ws_extend_range(x_range, intensity);
        ws_extend_range(y_range, flop_rate.value);
    }
    free(rows.items);
}

// Returns the highest tensor-core limit that applies to a plotted row.
static ws_arithmetic_limit find_tensor_limit(const ws_ceilings *ceilings, ws_row_list rows) {
    ws_arithmetic_limit highest = {"", 0};
    for (size_t i = 0; i < rows.count; i++) {
        ws_arithmetic_unit unit = rows.items[i]->measurement->arithmetic_unit;
        ws_arithmetic_limit limit = ws_get_arithmetic_limit(ceilings, unit);
        if (ws_is_tensor_unit(unit) && has_point(rows.items[i], nullptr) &&
            ws_is_plottable(limit.tflop_s) && limit.tflop_s > highest.tflop_s)
            highest = limit;
    }
    return highest;
}

static bool is_omitted(const ws_summary_row *row, const void *unused) {
    return ws_is_timed_row(row, unused) && !has_point(row, unused);
}

// Returns a new string that names the timed rows without a point, or nullptr if there are none.
static char *format_omitted_note(ws_row_list shown_rows) {
    ws_row_list rows = ws_filter_rows(shown_rows, is_omitted, nullptr);
    char *names = ws_format_implementation_names(rows, ", ");
    char *note = names ? ws_format_string("Omitted, as the executed flops are unknown: %s.", names)
                       : nullptr;
    free(names);
    free(rows.items);
    return note;
}

static void draw_page(ws_plotter *plotter, const ws_row_list *problems, size_t problem_count) {
    ws_row_list shown_rows = {};
    for (size_t i = 0; i < problem_count; i++)
        for (size_t j = 0; j < problems[i].count; j++)
            ws_append_row(&shown_rows, problems[i].items[j]);
    char *omitted_note = format_omitted_note(shown_rows);
    ws_figure *figure = ws_begin_figure(
        plotter,
        (ws_figure_spec){.kind = "roofline",
                         .title = "Roofline of the kernels",
                         .caption = "Each case's kernels, at its headline or largest size, "
                                    "under the measured limits of bandwidth and arithmetic.",
                         .subtitle = "Rates count the flops that a kernel executes, so they do not "
                                     "rank kernels by time.",
                         .footnote = omitted_note,
                         .script = ws_roofline_script,
                         .data_header = "flops_per_byte flops_per_s low high key panel",
                         .rows = shown_rows});
    ws_axis_range x_range = {}, y_range = {};
    for (size_t i = 0; i < problem_count; i++)
        add_panel(figure, problems[i], &x_range, &y_range);
    const ws_ceilings *ceilings = &plotter->run_data->ceilings;
    double byte_rate = 1e9 * ceilings->read_gb_s, fp32_rate = 1e12 * ceilings->fp32_tflop_s;
    ws_arithmetic_limit tensor_limit = find_tensor_limit(ceilings, shown_rows);
    double tensor_rate = 1e12 * tensor_limit.tflop_s;
    ws_set_plot_variable(&figure->plot, "tensor_name", json_string(tensor_limit.name));
    ws_set_plot_variable(&figure->plot, "read_rate", json_real(byte_rate));
    ws_set_plot_variable(&figure->plot, "fp32_rate", json_real(fp32_rate));
    ws_set_plot_variable(&figure->plot, "tensor_rate", json_real(tensor_rate));
    // The axes include both sides of the ridge point.
    ws_extend_range(&x_range, fp32_rate / byte_rate / 30);
    ws_extend_range(&x_range, fmax(fp32_rate, tensor_rate) / byte_rate * 10);
    ws_extend_range(&y_range, fp32_rate / 30);
    ws_extend_range(&y_range, fmax(fp32_rate, tensor_rate));
    ws_add_plot_row(&figure->plot, "x", ws_create_axis(x_range, WS_AXIS_LOG, 6));
    ws_add_plot_row(&figure->plot, "y", ws_create_axis(y_range, WS_AXIS_LOG, 5));
    ws_finish_figure(figure);
    free(omitted_note);
    free(shown_rows.items);
}

void ws_draw_roofline(ws_plotter *plotter, ws_row_list rows) {
    const ws_ceilings *ceilings = &plotter->run_data->ceilings;
    if (!ws_is_plottable(ceilings->read_gb_s) || !ws_is_plottable(ceilings->fp32_tflop_s))
        return;
    ws_row_list *problems = ws_allocate_array(rows.count, sizeof *problems);
    size_t problem_count = 0;
    for (ws_row_list group = {}; ws_get_next_group(rows, WS_SAME_CASE, &group);) {
        problems[problem_count] = select_problem(group);
        problem_count += problems[problem_count].count > 0;
    }
    for (size_t first = 0; first < problem_count; first += CASES_PER_PAGE)
        draw_page(plotter, problems + first,
                  problem_count - first < CASES_PER_PAGE ? problem_count - first : CASES_PER_PAGE);
    free(problems);
}
