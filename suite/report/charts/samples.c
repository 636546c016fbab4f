// The samples of one problem in one scope. For each implementation: their density, the round means
// and, where the time is a slope, the regression. Each implementation has its own axes, because
// implementations differ by far more than their samples vary.
#include "base/alloc.h"
#include "report/charts/chart_kinds.h"
#include "report/titles.h"

#include <stdlib.h>
#include <string.h>

WS_EMBED_SCRIPT(samples);

static constexpr int MAX_TITLE_PROBLEM_LENGTH = 32;
static constexpr int ROWS_PER_PAGE = 8;
static constexpr int DENSITY_POINT_COUNT = 96;
static constexpr int MAX_REGRESSION_POINTS = 150;

static void add_axes(ws_figure *figure, json_t *x_axis, json_t *y_axis) {
    ws_add_plot_row(&figure->plot, "x", x_axis);
    ws_add_plot_row(&figure->plot, "y", y_axis);
}

// Returns false if there is no density, because all samples are equal.
static bool add_density(ws_figure *figure, const ws_summary_row *row) {
    double times[DENSITY_POINT_COUNT], densities[DENSITY_POINT_COUNT];
    ws_axis_range x_range = {}, y_range = {};
    ws_begin_plot_series(&figure->plot);
    bool has_density =
        ws_estimate_density(row->samples_ns, row->sample_count, row->series.timer.resolution,
                            DENSITY_POINT_COUNT, times, densities);
    for (size_t i = 0; has_density && i < DENSITY_POINT_COUNT; i++) {
        WS_ADD_PLOT_POINT(&figure->plot, times[i], densities[i]);
        ws_extend_range(&x_range, times[i]);
        ws_extend_range(&y_range, densities[i]);
    }
    if (!has_density)
        WS_ADD_PLOT_POINT(&figure->plot, row->mean_ns.value, 0);
    ws_extend_range(&x_range, row->mean_ns.value);
    add_axes(figure, ws_create_axis(x_range, 0, 4), ws_create_axis(y_range, WS_AXIS_FROM_ZERO, 4));
    return has_density;
}

static void add_round_means(ws_figure *figure, const ws_summary_row *row) {
    ws_axis_range x_range = {}, y_range = {};
    ws_begin_plot_series(&figure->plot);
    for (size_t i = 0; i < row->round_count; i++) {
        WS_ADD_PLOT_POINT(&figure->plot, row->series.round_numbers[i], row->round_ns[i]);
        ws_extend_range(&x_range, row->series.round_numbers[i]);
        ws_extend_range(&y_range, row->round_ns[i]);
    }
    ws_extend_range_to_estimate(&y_range, row->mean_ns);
    add_axes(figure, ws_create_axis(x_range, WS_AXIS_INTEGER, 6), ws_create_axis(y_range, 0, 5));
}

// A long run is subsampled by whole repetitions, so that every call count is still plotted.
static void add_regression(ws_figure *figure, const ws_summary_row *row) {
    const ws_measurement *measurement = row->measurement;
    size_t stride = 1 + row->sample_count / MAX_REGRESSION_POINTS;
    ws_axis_range x_range = {}, y_range = {};
    ws_begin_plot_series(&figure->plot);
    for (size_t index = 0; index < measurement->repetition_count; index += stride) {
        const ws_repetition *repetition = &measurement->repetitions[index];
        for (size_t i = 0; i < repetition->sample_count; i++) {
            double call_count = repetition->call_counts ? repetition->call_counts[i] : 1;
            WS_ADD_PLOT_POINT(&figure->plot, call_count, repetition->times_ns[i]);
            ws_extend_range(&x_range, call_count);
            ws_extend_range(&y_range, repetition->times_ns[i]);
        }
    }
    add_axes(figure, ws_create_axis(x_range, WS_AXIS_FROM_ZERO | WS_AXIS_INTEGER, 5),
             ws_create_axis(y_range, WS_AXIS_FROM_ZERO, 5));
}

static void add_row(ws_figure *figure, const ws_summary_row *row, bool has_regression) {
    bool has_density = add_density(figure, row);
    add_round_means(figure, row);
    if (has_regression)
        add_regression(figure, row);
    ws_linear_fit fit = row->series.fit;
    ws_add_plot_row(&figure->plot, "row",
                    json_pack("{si sf sf sf sb sb sf sf sf}", "key",
                              ws_register_figure_row(figure, row), "mean", row->mean_ns.value,
                              "low", row->mean_ns.low, "high", row->mean_ns.high, "has_density",
                              has_density, "has_fit", fit.is_valid, "slope", fit.slope, "intercept",
                              fit.intercept, "r_squared", fit.r_squared));
}

// Aggregates and imported times have no call counts, even in the scopes that are timed in batches.
static bool has_call_counts(ws_row_list rows) {
    for (size_t i = 0; i < rows.count; i++) {
        const ws_measurement *measurement = rows.items[i]->measurement;
        if (measurement->repetition_count && measurement->repetitions[0].call_counts)
            return true;
    }
    return false;
}

void ws_draw_samples(ws_plotter *plotter, ws_row_list rows) {
    const ws_measurement *first = rows.items[0]->measurement;
    const char *scope = ws_get_scope_name(first->scope);
    bool has_regression = has_call_counts(rows);
    char *problem = ws_format_problem(rows.items[0]);
    bool fits_in_title = *problem && strlen(problem) <= MAX_TITLE_PROBLEM_LENGTH;
    char *detail = ws_format_string("%s %s", scope, problem);
    char *title = ws_format_string("%s%ssamples in scope %s", fits_in_title ? problem : "",
                                   fits_in_title ? ", " : "", scope);
    char *caption =
        ws_format_string("Scope %s: the density of the samples%s each round's mean%s. The "
                         "grey band is the mean's 95%% interval.",
                         scope, has_regression ? "," : " and",
                         has_regression ? ", and the regression of time on calls" : "");
    ws_figure_spec spec = {.case_name = first->case_name,
                           .params = first->params,
                           .kind = "samples",
                           .detail = detail,
                           .title = title,
                           .subtitle = fits_in_title ? nullptr : problem,
                           .caption = caption,
                           .script = ws_samples_script,
                           .data_header =
                               "a block for each panel: ns density; round ns; optionally calls ns",
                           .rows = rows,
                           .has_separate_scales = true};
    for (size_t i = 0; i < rows.count;) {
        ws_figure *figure = ws_begin_figure(plotter, spec);
        ws_set_plot_variable(&figure->plot, "has_regression", json_boolean(has_regression));
        for (int added_count = 0; i < rows.count && added_count < ROWS_PER_PAGE; i++) {
            const ws_summary_row *row = rows.items[i];
            ws_estimate mean;
            if (row->is_selected && ws_get_row_value(row, WS_QUANTITY_TIME, &mean) &&
                row->sample_count > 1) {
                add_row(figure, row, has_regression);
                added_count++;
            }
        }
        ws_finish_figure(figure);
    }
    free(caption);
    free(title);
    free(detail);
    free(problem);
}
