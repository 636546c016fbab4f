// Time, throughput or speed-up against size, with a panel for each scope or for each label.
#include "analysis/break_even.h"
#include "base/alloc.h"
#include "report/charts/chart_kinds.h"
#include "report/charts/curve_chart.h"

#include <math.h>
#include <stdlib.h>

WS_EMBED_SCRIPT(curves);

static constexpr int PANELS_PER_PAGE = 6;

static bool has_integer_sizes(const ws_problem_family *family) {
    for (size_t i = 0; i < family->rows.count; i++)
        if (family->sizes[i] != floor(family->sizes[i]))
            return false;
    return true;
}

static ws_axis_range get_size_range(const ws_curve_chart *chart) {
    ws_axis_range range = {};
    ws_estimate value;
    for (size_t i = 0; i < chart->family->rows.count; i++)
        if (ws_get_curve_value(chart, i, &value))
            ws_extend_range(&range, chart->family->sizes[i]);
    return range;
}

// A reference has no speed-up where it is the baseline. Its one remaining point would lie near 1,
// under the other curves.
static bool is_isolated_reference(const ws_curve_chart *chart, const json_t *points) {
    return chart->metric.quantity == WS_QUANTITY_SPEEDUP && !chart->is_for_paper &&
           json_array_size(points) == 1 &&
           chart->family->rows.items[ws_get_group_index(points, 0)]->measurement->is_reference;
}

// Returns the range of the values.
static ws_axis_range add_curves(ws_curve_chart *chart) {
    ws_axis_range data_range = {};
    const ws_problem_family *family = chart->family;
    json_t *points_by_series = json_object(), *points;
    ws_estimate value = {};
    for (size_t i = 0; i < family->rows.count; i++)
        if (ws_get_curve_value(chart, i, &value))
            ws_add_group_index(points_by_series, ws_get_series_name(family->rows.items[i]), i);
    const char *name;
    bool has_line = false;
    json_object_foreach(points_by_series, name, points) has_line |= json_array_size(points) > 1;
    json_object_foreach(points_by_series, name, points) {
        if (has_line && is_isolated_reference(chart, points))
            continue;
        for (size_t point = 0; point < json_array_size(points); point++) {
            size_t i = ws_get_group_index(points, point);
            int key = ws_register_figure_row(chart->figure, family->rows.items[i]);
            if (point == 0)
                ws_begin_curve(chart, key);
            ws_get_curve_value(chart, i, &value);
            WS_ADD_PLOT_POINT(&chart->figure->plot, family->sizes[i], value.value, value.low,
                              value.high);
            ws_extend_range_to_estimate(&data_range, value);
            ws_extend_range_to_estimate(&chart->y_range, value);
            ws_extend_range(&chart->x_range, family->sizes[i]);
        }
    }
    json_decref(points_by_series);
    return data_range;
}

// "kernel", or for a speed-up "kernel, over cublas".
static json_t *format_panel_title(const ws_curve_chart *chart, ws_scope scope) {
    const char *reference = nullptr;
    ws_estimate value;
    for (size_t i = 0;
         chart->metric.quantity == WS_QUANTITY_SPEEDUP && i < chart->family->rows.count; i++)
        if (ws_get_curve_value(chart, i, &value))
            reference = ws_merge_baseline_name(reference, chart->family->rows.items[i]);
    return WS_FORMAT_LABEL(
        48, "%s%s%s", chart->by_family ? chart->family->fixed_params : ws_get_scope_name(scope),
        reference                ? ", over "
        : chart->scopes != scope ? ", with the CPU"
                                 : "",
        reference ? reference : "");
}

static bool has_curve(ws_curve_chart *chart, unsigned scope) {
    chart->scopes = scope;
    ws_axis_range range = get_size_range(chart);
    return range.low < range.high;
}

static void add_axes(ws_curve_chart *chart) {
    if (chart->metric.quantity == WS_QUANTITY_SPEEDUP)
        ws_extend_range_to_parity(&chart->y_range);
    ws_add_plot_row(
        &chart->figure->plot, "x",
        ws_create_axis(chart->x_range,
                       WS_AXIS_LOG | (has_integer_sizes(chart->family) ? WS_AXIS_INTEGER : 0),
                       chart->is_for_paper ? 5 : 7));
    unsigned options = chart->metric.axis_options | (chart->has_wide_range ? WS_AXIS_LOG : 0);
    ws_add_plot_row(&chart->figure->plot, "y", ws_create_axis(chart->y_range, options, 7));
}

// `extra_scope`, if not 0, is drawn in the same panel as `scope`.
static void add_panel(ws_curve_chart *chart, ws_scope scope, unsigned extra_scope) {
    bool has_curves = has_curve(chart, scope) || has_curve(chart, extra_scope);
    chart->scopes = scope | extra_scope;
    if (!has_curves && !(chart->is_for_paper && get_size_range(chart).has_values))
        return;
    chart->panel = ws_add_plot_row(&chart->figure->plot, "panel",
                                   json_pack("{so}", "title", format_panel_title(chart, scope)));
    ws_axis_range data_range = add_curves(chart);
    // On a linear scale, a CPU's rate, or an FP32 kernel's beside tensor cores, is
    // indistinguishable from zero.
    chart->has_wide_range |=
        (!chart->is_for_paper && ws_add_limit_lines(chart, data_range)) || chart->scopes & WS_HOST;
    if (chart->shares_scales)
        return;
    add_axes(chart);
    chart->x_range = chart->y_range = (ws_axis_range){};
    chart->has_wide_range = false;
}

static void finish_chart(ws_curve_chart *chart) {
    for (int i = 0; chart->shares_scales && i < chart->panel; i++)
        add_axes(chart);
    chart->figure->spec.has_separate_scales = !chart->shares_scales && chart->panel > 1;
    ws_finish_figure(chart->figure);
}

static void begin_chart(ws_plotter *plotter, ws_curve_chart *chart, ws_figure_spec spec) {
    const ws_problem_family *family = chart->family;
    spec.case_name = family->rows.items[0]->measurement->case_name;
    spec.subtitle = chart->by_family ? spec.subtitle : family->fixed_params;
    spec.script = ws_curves_script;
    spec.data_header = "size value low high; a block for each curve";
    spec.rows = spec.rows.count ? spec.rows : family->rows;
    chart->figure = ws_begin_figure(plotter, spec);
    ws_set_figure_metric(chart->figure, &chart->metric);
    ws_set_plot_variable(&chart->figure->plot, "parameter",
                         WS_FORMAT_LABEL(44, "%s", family->axis_name));
    ws_set_plot_variable(&chart->figure->plot, "parity",
                         json_boolean(chart->metric.quantity == WS_QUANTITY_SPEEDUP));
}

// Returns the GPU scope to compare the CPU's times with, or 0.
static unsigned find_scope_comparable_to_host(ws_curve_chart *chart) {
    const ws_scope gpu_scopes[] = {WS_PAGEABLE, WS_ROUNDTRIP};
    chart->scopes = WS_HOST;
    bool has_host_rows = get_size_range(chart).has_values;
    for (size_t i = 0; has_host_rows && i < WS_ARRAY_LENGTH(gpu_scopes); i++) {
        chart->scopes = gpu_scopes[i];
        if (get_size_range(chart).has_values)
            return gpu_scopes[i];
    }
    return 0;
}

static bool has_non_reference_host_row(ws_row_list rows) {
    for (size_t i = 0; i < rows.count; i++)
        if (rows.items[i]->measurement->scope == WS_HOST &&
            !rows.items[i]->measurement->is_reference)
            return true;
    return false;
}

bool ws_draw_curves(ws_plotter *plotter, const ws_problem_family *family, ws_quantity quantity,
                    const char *detail) {
    const char *case_name = family->rows.items[0]->measurement->case_name;
    ws_curve_chart chart = {.family = family,
                            .metric = ws_create_metric(quantity, plotter->run_data, case_name),
                            .shares_scales = quantity == WS_QUANTITY_SPEEDUP};
    char *title = ws_format_string("%s against %s", chart.metric.title_name, family->axis_name);
    char *caption = ws_format_string("%s against %s%s%s. Bands are 95%% intervals.",
                                     chart.metric.label, family->axis_name,
                                     *family->fixed_params ? " at " : "", family->fixed_params);
    begin_chart(
        plotter, &chart,
        (ws_figure_spec){
            .kind = chart.metric.kind, .detail = detail, .title = title, .caption = caption});
    unsigned gpu_scope =
        quantity == WS_QUANTITY_SPEEDUP ? 0 : find_scope_comparable_to_host(&chart);
    for (unsigned scope = 1; scope <= WS_LAST_SCOPE; scope *= 2)
        if (scope & WS_ALL_SCOPES && scope != WS_HOST)
            add_panel(&chart, scope, scope == gpu_scope ? WS_HOST : 0);
    // A chart of GPU speed-ups omits the speed-up of one CPU reference over another.
    bool omits_host = quantity == WS_QUANTITY_SPEEDUP && chart.panel > 0 &&
                      !has_non_reference_host_row(family->rows);
    if (!gpu_scope && !omits_host)
        add_panel(&chart, WS_HOST, 0);
    finish_chart(&chart);
    free(caption);
    free(title);
    return chart.panel > 0;
}

void ws_draw_paper_curves(ws_plotter *plotter, const ws_problem_family *family,
                          ws_row_list selected_rows, ws_quantity quantity) {
    ws_curve_chart chart = {.family = family,
                            .metric =
                                ws_create_metric(quantity, plotter->run_data,
                                                 family->rows.items[0]->measurement->case_name),
                            .is_for_paper = true,
                            .shares_scales = true};
    begin_chart(plotter, &chart,
                (ws_figure_spec){.kind = chart.metric.kind,
                                 .title = chart.metric.title_name,
                                 .caption = "",
                                 .rows = selected_rows});
    for (unsigned scope = 1; scope <= WS_LAST_SCOPE; scope *= 2)
        add_panel(&chart, scope, 0);
    finish_chart(&chart);
}

bool ws_draw_family_group(ws_plotter *plotter, ws_family_group group, ws_scope scope,
                          ws_quantity quantity, const char *detail) {
    const ws_problem_family *first = group.items[0];
    ws_metric metric =
        ws_create_metric(quantity, plotter->run_data, first->rows.items[0]->measurement->case_name);
    char *title = ws_format_string("%s against %s, in scope %s", metric.title_name,
                                   first->axis_name, ws_get_scope_name(scope));
    char *caption = ws_format_string("%s against %s, in scope %s. Bands are 95%% intervals.",
                                     metric.label, first->axis_name, ws_get_scope_name(scope));
    bool has_curves = false;
    for (size_t start = 0; start < group.count; start += PANELS_PER_PAGE) {
        size_t end = start + PANELS_PER_PAGE < group.count ? start + PANELS_PER_PAGE : group.count;
        ws_row_list rows = {};
        for (size_t i = start; i < end; i++)
            for (size_t j = 0; j < group.items[i]->rows.count; j++)
                ws_append_row(&rows, group.items[i]->rows.items[j]);
        ws_curve_chart chart = {
            .family = first, .metric = metric, .by_family = true, .shares_scales = true};
        begin_chart(plotter, &chart,
                    (ws_figure_spec){.kind = metric.kind,
                                     .detail = detail,
                                     .title = title,
                                     .caption = caption,
                                     .rows = rows,
                                     .scopes = scope});
        for (size_t i = start; i < end; i++) {
            chart.family = group.items[i];
            add_panel(&chart, scope, 0);
        }
        finish_chart(&chart);
        has_curves |= chart.panel > 0;
        free(rows.items);
    }
    free(caption);
    free(title);
    return has_curves;
}

// Rounds to two significant digits, which is the precision of an interpolated size.
static double round_to_two_digits(double size) {
    double unit = pow(10, floor(log10(size)) - 1);
    return unit * round(size / unit);
}

void ws_draw_break_even(ws_plotter *plotter, const ws_problem_family *family, const char *detail) {
    ws_curve_chart chart = {.family = family,
                            .metric = ws_create_metric(WS_QUANTITY_TIME, plotter->run_data, "")};
    unsigned gpu_scope = find_scope_comparable_to_host(&chart);
    ws_break_even_size crossing =
        gpu_scope ? ws_interpolate_break_even(family->rows, family->sizes, gpu_scope)
                  : (ws_break_even_size){};
    if (!crossing.has_overlap)
        return;
    const char *faster_processor = crossing.is_gpu_faster ? "GPU" : "CPU";
    char *conclusion =
        crossing.has_crossing
            ? ws_format_string("the %s is faster from about %s = %.0f", faster_processor,
                               family->axis_name, round_to_two_digits(crossing.size))
            : ws_format_string("the %s is faster wherever both were timed", faster_processor);
    char *caption =
        ws_format_string("The GPU with its transfers against the CPU: %s. Times between "
                         "measured sizes are interpolated.",
                         conclusion);
    begin_chart(plotter, &chart,
                (ws_figure_spec){.kind = "break-even",
                                 .detail = detail,
                                 .title = conclusion,
                                 .caption = caption,
                                 .scopes = gpu_scope | WS_HOST});
    if (crossing.has_crossing)
        ws_set_plot_variable(&chart.figure->plot, "break_even", json_real(crossing.size));
    add_panel(&chart, gpu_scope, WS_HOST);
    finish_chart(&chart);
    free(caption);
    free(conclusion);
}
