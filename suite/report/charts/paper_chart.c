#include "report/charts/paper_chart.h"

#include "report/charts/chart_kinds.h"
#include "report/charts/styles.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// A layout pixel is 0.6 points, so the scripts' fonts are 7.2 to 8.8 points. start.gp has it too.
static constexpr double PIXELS_PER_INCH = 120;
static constexpr size_t MAX_LINES = 150;

static bool choose_quantity(const ws_run_data *run_data, ws_row_list rows, const char *name,
                            ws_quantity *quantity, ws_error *error) {
    *quantity = strcmp(name, "speedup") == 0  ? WS_QUANTITY_SPEEDUP
                : strcmp(name, "energy") == 0 ? WS_QUANTITY_ENERGY
                                              : WS_QUANTITY_TIME;
    ws_metric first_metric = {};
    for (size_t i = 0; strcmp(name, "throughput") == 0 && i < rows.count; i++) {
        const ws_measurement *measurement = rows.items[i]->measurement;
        *quantity = ws_choose_throughput_quantity(run_data, measurement);
        ws_metric metric = ws_create_metric(*quantity, run_data, measurement->case_name);
        if (i == 0)
            first_metric = metric;
        if (strcmp(metric.unit, first_metric.unit) != 0)
            return ws_set_error(error, "the rows have throughputs in %s and in %s; filter by case",
                                first_metric.unit, metric.unit);
    }
    return true;
}

static size_t count_groups(ws_row_list rows, ws_group_level level) {
    size_t count = 0;
    for (ws_row_list group = {}; ws_get_next_group(rows, level, &group);)
        count++;
    return count;
}

static size_t count_series(ws_row_list rows) {
    ws_row_groups groups = ws_group_by_implementation(rows);
    size_t count = groups.count;
    ws_free_row_groups(&groups);
    return count;
}

// Completes the message in `error` with filters for the case and for the series of `row`.
static bool suggest_filters(const ws_summary_row *row, ws_error *error) {
    const ws_measurement *measurement = row->measurement;
    return ws_set_error(
        error, "%s; select fewer with filters after the directory, such as '%s' or '%s/*/%s/%s'",
        error->text, measurement->case_name, measurement->case_name, measurement->implementation,
        ws_get_scope_name(measurement->scope));
}

static bool check_series_count(ws_row_list rows, const char *quantity, ws_error *error) {
    if (!rows.count)
        return ws_set_error(error, "none of the selected measurements has a value for --y %s%s",
                            quantity,
                            strcmp(quantity, "energy") == 0 ? "; scope sustained measures it" : "");
    if (count_series(rows) <= WS_COLOR_COUNT)
        return true;
    ws_set_error(error, "%zu implementations are selected, and a chart has at most %d",
                 count_series(rows), WS_COLOR_COUNT);
    return suggest_filters(rows.items[0], error);
}

// The baseline of the drawn speed-ups has none itself, and is the line at 1.
static void report_missing_values(ws_row_list rows, ws_quantity quantity, const char *name) {
    json_t *baselines = json_object();
    for (size_t i = 0; quantity == WS_QUANTITY_SPEEDUP && i < rows.count; i++)
        if (rows.items[i]->speedup.reference)
            json_object_set_new(baselines, rows.items[i]->speedup.reference->measurement->name,
                                json_null());
    size_t missing_count = 0;
    for (size_t i = 0; i < rows.count; i++)
        missing_count += !ws_has_row_value(rows.items[i], &quantity) &&
                         !json_object_get(baselines, rows.items[i]->measurement->name);
    json_decref(baselines);
    if (missing_count)
        fprintf(stderr, "Of the %zu selected measurements, %zu %s no value for --y %s.\n",
                rows.count, missing_count, missing_count == 1 ? "has" : "have", name);
}

// Curves need one size sweep that has every series and most of the problems.
static bool try_draw_curves(ws_plotter *plotter, ws_row_list rows, ws_row_list drawn_rows,
                            ws_quantity quantity) {
    if (count_groups(drawn_rows, WS_SAME_CASE) > 1)
        return false;
    ws_problem_families families =
        ws_find_families(drawn_rows, drawn_rows.items[0]->metadata->defaults);
    const ws_problem_family *family = families.items;
    size_t problem_count = count_groups(drawn_rows, WS_SAME_PROBLEM),
           size_count = family ? count_groups(family->rows, WS_SAME_PROBLEM) : 0;
    bool has_curves = family && 2 * size_count > problem_count &&
                      count_series(family->rows) == count_series(drawn_rows);
    if (has_curves)
        ws_draw_paper_curves(plotter, family, rows, quantity);
    if (has_curves && size_count < problem_count)
        fprintf(stderr,
                "The curves against %s have %zu of the %zu problems; --list draws them all.\n",
                family->axis_name, size_count, problem_count);
    ws_free_families(&families);
    return has_curves;
}

static int draw_chart(ws_plotter *plotter, ws_row_list rows, ws_row_list drawn_rows,
                      ws_quantity quantity, bool lists_problems, ws_error *error) {
    bool has_curves = !lists_problems && try_draw_curves(plotter, rows, drawn_rows, quantity);
    size_t line_count = has_curves ? 0 : count_groups(drawn_rows, WS_SAME_SCOPE);
    if (!has_curves && line_count <= MAX_LINES)
        ws_draw_problems(plotter, rows, quantity, nullptr);
    if (!ws_close_plotter(plotter, error))
        return WS_EXIT_FAILURE;
    if (line_count <= MAX_LINES)
        return WS_EXIT_SUCCESS;
    ws_set_error(error, "%zu problems and scopes are selected, and a chart has at most %zu",
                 line_count, MAX_LINES);
    suggest_filters(drawn_rows.items[0], error);
    return WS_EXIT_BAD_USAGE;
}

int ws_draw_paper_chart(const char *path, const ws_summary *summary, ws_row_list rows,
                        const ws_paper_chart_options *options, char **image_path, ws_error *error) {
    ws_quantity quantity;
    if (!choose_quantity(summary->run_data, rows, options->quantity, &quantity, error))
        return WS_EXIT_BAD_USAGE;
    ws_row_list drawn_rows = ws_filter_rows(rows, ws_has_row_value, &quantity);
    int status = WS_EXIT_BAD_USAGE;
    ws_plotter plotter;
    ws_chart_list charts = {};
    if (check_series_count(drawn_rows, options->quantity, error) &&
        ws_open_plotter(&plotter, path, summary->run_data, drawn_rows, &charts, error)) {
        json_decref(plotter.styles);
        plotter.styles = ws_assign_sequential_styles(drawn_rows);
        plotter.format = options->format;
        plotter.page_width = (int)lround(options->width_inches * PIXELS_PER_INCH);
        report_missing_values(rows, quantity, options->quantity);
        status = draw_chart(&plotter, rows, drawn_rows, quantity, options->lists_problems, error);
    }
    if (status == WS_EXIT_SUCCESS)
        *image_path =
            ws_format_string("%s/plots/%s.%s", path, charts.items[0].stem, options->format);
    ws_free_chart_list(&charts);
    free(drawn_rows.items);
    return status;
}
