// The state of a chart of curves, which curves.c and curve_limits.c share.
#ifndef WS_REPORT_CHARTS_CURVE_CHART_H
#define WS_REPORT_CHARTS_CURVE_CHART_H

#include "report/charts/families.h"
#include "report/charts/figure.h"

typedef struct {
    ws_figure *figure;
    const ws_problem_family *family;
    ws_metric metric;
    unsigned scopes;    // of the current panel
    int panel;          // the current panel's number, from 1
    bool by_family;     // one panel per family in one scope, instead of one per scope
    bool is_for_paper;  // it has exactly the chosen series: no ceilings, and scopes of one size
    bool shares_scales; // then the ranges cover every panel so far
    bool has_wide_range;
    ws_axis_range x_range, y_range;
} ws_curve_chart;

static inline bool ws_get_curve_value(const ws_curve_chart *chart, size_t row_index,
                                      ws_estimate *value) {
    const ws_summary_row *row = chart->family->rows.items[row_index];
    return row->measurement->scope & chart->scopes &&
           ws_get_row_value(row, chart->metric.quantity, value);
}

static inline void ws_begin_curve(const ws_curve_chart *chart, int key) {
    ws_begin_plot_series(&chart->figure->plot);
    ws_add_plot_row(&chart->figure->plot, "curve",
                    json_pack("{si si}", "panel", chart->panel, "key", key));
}

// Adds the ceiling to the current panel, whose curves span `data_range`. Returns whether it also
// added the limit without tensor cores.
bool ws_add_limit_lines(ws_curve_chart *chart, ws_axis_range data_range);

#endif
