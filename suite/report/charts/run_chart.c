#include "report/charts/run_chart.h"

#include "base/json.h"

#include <string.h>

WS_EMBED_SCRIPT(runs);

static constexpr int PANELS_PER_PAGE = 12;
static constexpr int MAX_X_TICKS = 3;
static constexpr int MAX_Y_TICKS = 6;
// Lengths, in characters, that fit a panel of half the page's width.
static constexpr int MAX_TITLE_LENGTH = 57;
static constexpr int MAX_TICK_LENGTH = 16;
static constexpr int MAX_LABEL_LENGTH = 24;

bool ws_open_run_set_plotter(ws_plotter *plotter, const char *path, const ws_run_set *set,
                             ws_run_data *anonymous_run, ws_chart_list *charts, ws_error *error) {
    *anonymous_run = (ws_run_data){.is_quick = set->quick_count > 0};
    return ws_open_plotter(plotter, path, anonymous_run, (ws_row_list){}, charts, error);
}

static void begin_page(ws_run_chart *chart) {
    chart->spec.script = ws_runs_script;
    chart->spec.data_header = "kind run value last_run low high";
    chart->page = ws_begin_figure(chart->plotter, chart->spec);
    ws_plot *plot = &chart->page->plot;
    json_object_update_new(
        plot->variables,
        json_pack("{ss ss ss ss ss ss ss sI s[]}", "quantity", chart->quantity, "formatter",
                  chart->formatter, "band_name", chart->band_name, "line_name", chart->line_name,
                  "marked_name", chart->marked_name, "excluded_name", chart->excluded_name,
                  "order_name", chart->is_by_date ? "Runs, by date" : "Runs, by name", "run_count",
                  (json_int_t)chart->run_count, "mark"));
    size_t tick_count = chart->run_count < MAX_X_TICKS ? chart->run_count : MAX_X_TICKS;
    for (size_t i = 0; i < tick_count; i++) {
        size_t position = (2 * i + 1) * chart->run_count / (2 * tick_count);
        const ws_reduced_run *run = chart->runs[position];
        const char *date = ws_get_json_string(run->manifest, "date");
        json_t *text = chart->is_by_date
                           ? WS_FORMAT_LABEL(MAX_TICK_LENGTH, "%.*s", (int)strcspn(date, "T"), date)
                           : WS_FORMAT_LABEL(MAX_TICK_LENGTH, "%s", run->name);
        ws_add_plot_row(plot, "tick",
                        json_pack("{sf so}", "x", (double)position + 1, "text", text));
    }
}

static void end_panel(ws_run_chart *chart) {
    ws_add_plot_row(&chart->page->plot, "y",
                    ws_create_axis(chart->range, WS_AXIS_LOG, MAX_Y_TICKS));
    chart->range = (ws_axis_range){};
}

void ws_finish_run_chart(ws_run_chart *chart) {
    if (!chart->page)
        return;
    end_panel(chart);
    chart->page->spec.has_separate_scales = chart->page->plot.series_count > 1;
    ws_finish_figure(chart->page);
    chart->page = nullptr;
}

void ws_begin_run_panel(ws_run_chart *chart, char *title) {
    if (chart->page && chart->page->plot.series_count == PANELS_PER_PAGE)
        ws_finish_run_chart(chart);
    if (chart->page)
        end_panel(chart);
    else
        begin_page(chart);
    ws_add_plot_row(&chart->page->plot, "panel",
                    json_pack("{so}", "title", ws_truncate_label(MAX_TITLE_LENGTH, title)));
    ws_begin_plot_series(&chart->page->plot);
}

void ws_add_run_point(ws_run_chart *chart, size_t position, double value, ws_point_kind kind) {
    double x = (double)position + 1;
    chart->page->drawn_kinds |= 1U << kind;
    WS_ADD_PLOT_POINT(&chart->page->plot, kind, x, value, x, value, value);
    ws_extend_range(&chart->range, value);
}

void ws_add_run_band(ws_run_chart *chart, size_t first, size_t last, ws_estimate band) {
    chart->page->drawn_kinds |= 1U;
    WS_ADD_PLOT_POINT(&chart->page->plot, 0, (double)first + 1, band.value, (double)last + 1,
                      band.low, band.high);
    ws_extend_range_to_estimate(&chart->range, band);
}

void ws_label_run_point(ws_run_chart *chart, size_t position, double value, char *text) {
    ws_add_plot_row(&chart->page->plot, "mark",
                    json_pack("{si sf sf so}", "panel", chart->page->plot.series_count, "x",
                              (double)position + 1, "y", value, "text",
                              ws_truncate_label(MAX_LABEL_LENGTH, text)));
}
