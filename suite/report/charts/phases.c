// The upload, kernel and download times of a round trip, compared with the CPU's time.
#include "base/alloc.h"
#include "report/charts/chart_kinds.h"
#include "report/charts/list_chart.h"
#include "report/titles.h"

#include <math.h>

WS_EMBED_SCRIPT(phases);

static constexpr int ROUND_TRIP_SCOPES = WS_ROUNDTRIP | WS_PAGEABLE;

// Bar types in phases.gp. The lower values are the phases.
enum { OVERLAPPED_BAR = WS_PHASE_COUNT, CPU_BAR };

// The CPU can be 1,000 times slower, so its bar is clipped at this multiple of the slowest GPU bar.
static constexpr double MAX_CPU_BAR_RATIO = 1.5;

static bool has_bar(const ws_summary_row *row, unsigned scopes) {
    ws_estimate time;
    return row->measurement->scope & scopes && ws_get_row_value(row, WS_QUANTITY_TIME, &time) &&
           time.value > 0;
}

static double get_max_time_ns(ws_row_list problem, unsigned scopes) {
    double max_ns = 0;
    for (size_t i = 0; i < problem.count; i++)
        if (has_bar(problem.items[i], scopes))
            max_ns = fmax(max_ns, problem.items[i]->mean_ns.value);
    return max_ns;
}

static void add_bar(ws_list_chart *list, const ws_summary_row *row, double scale_ns) {
    bool on_host = row->measurement->scope == WS_HOST;
    json_t *label =
        WS_FORMAT_LABEL(40, "%s: %s", on_host ? "CPU" : ws_get_scope_name(row->measurement->scope),
                        ws_get_series_name(row));
    int line = ws_add_list_line(list, label, row->mean_ns);
    ws_set_plot_variable(&list->page->plot, "in_percent", json_true());
    int key = ws_register_figure_row(list->page, row);
    double length = 100 * row->mean_ns.value / scale_ns, phases_ns = 0;
    for (int phase = 0; phase < WS_PHASE_COUNT; phase++)
        phases_ns += row->phases_ns[phase];
    ws_extend_range(&list->range, fmin(length, 100 * MAX_CPU_BAR_RATIO));
    if (phases_ns <= 0) {
        int kind = on_host ? CPU_BAR : OVERLAPPED_BAR;
        list->page->drawn_kinds |= 1U << kind;
        WS_ADD_PLOT_POINT(&list->page->plot, line, 0, length, key, kind);
        return;
    }
    // The phases are timed in a call that synchronises after each, so they give only the fractions
    // of the total.
    double start = 0;
    for (int phase = 0; phase < WS_PHASE_COUNT; phase++) {
        double end = start + length * row->phases_ns[phase] / phases_ns;
        WS_ADD_PLOT_POINT(&list->page->plot, line, start, end, key, phase);
        list->page->drawn_kinds |= (unsigned)(end > start) << phase;
        start = end;
    }
}

void ws_draw_phases(ws_plotter *plotter, ws_row_list rows) {
    ws_list_chart list = {
        .plotter = plotter,
        .spec = {.case_name = rows.items[0]->measurement->case_name,
                 .kind = "phases",
                 .title = "transfer and kernel times",
                 .caption = "Upload, kernel and download times from host inputs to host results, "
                            "with the CPU's time at the sizes where it ran. An implementation that "
                            "performs its own transfers has one hatched bar.",
                 .script = ws_phases_script,
                 .data_header = "line start end key type (0 upload, 1 kernel, 2 download, "
                                "3 overlapped, 4 CPU)",
                 .rows = rows,
                 .scopes = ROUND_TRIP_SCOPES | WS_HOST},
        .metric = ws_create_metric(WS_QUANTITY_TIME, plotter->run_data, "")};
    list.metric.axis_options = WS_AXIS_FROM_ZERO;
    for (ws_row_list problem = {}; ws_get_next_group(rows, WS_SAME_PROBLEM, &problem);) {
        double scale_ns = get_max_time_ns(problem, ROUND_TRIP_SCOPES);
        ws_set_list_heading(&list, ws_format_problem(problem.items[0]));
        for (size_t i = 0; scale_ns > 0 && i < problem.count; i++)
            if (has_bar(problem.items[i], ROUND_TRIP_SCOPES | WS_HOST))
                add_bar(&list, problem.items[i], scale_ns);
    }
    ws_finish_list_chart(&list);
}
