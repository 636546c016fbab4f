// The chart types. Each function draws nothing if its rows have no values to plot.
#ifndef WS_REPORT_CHARTS_CHART_KINDS_H
#define WS_REPORT_CHARTS_CHART_KINDS_H

#include "report/charts/families.h"
#include "report/charts/figure.h"

// Charts of the whole run.
void ws_draw_overview(ws_plotter *plotter, ws_row_list rows);
void ws_draw_roofline(ws_plotter *plotter, ws_row_list rows);

// Charts of one case. `detail`, which may be nullptr, distinguishes the file names of charts of one
// type. The first two return false if no scope has two sizes.
bool ws_draw_curves(ws_plotter *plotter, const ws_problem_family *family, ws_quantity quantity,
                    const char *detail);
bool ws_draw_family_group(ws_plotter *plotter, ws_family_group group, ws_scope scope,
                          ws_quantity quantity, const char *detail);
// Every scope of `family`, without ceilings. The warning counts the untimed ones of
// `selected_rows`.
void ws_draw_paper_curves(ws_plotter *plotter, const ws_problem_family *family,
                          ws_row_list selected_rows, ws_quantity quantity);
void ws_draw_problems(ws_plotter *plotter, ws_row_list rows, ws_quantity quantity,
                      const char *detail);
void ws_draw_break_even(ws_plotter *plotter, const ws_problem_family *family, const char *detail);
void ws_draw_dot_plot(ws_plotter *plotter, ws_row_list rows, ws_quantity quantity,
                      const char *detail);
void ws_draw_error(ws_plotter *plotter, ws_row_list rows);
void ws_draw_phases(ws_plotter *plotter, ws_row_list rows);

// Charts of one aggregate in one scope: stacked stage times, and `quantity` for each term.
void ws_draw_stages(ws_plotter *plotter, const ws_breakdown *breakdown, const char *detail);
void ws_draw_terms(ws_plotter *plotter, const ws_breakdown *breakdown, ws_quantity quantity,
                   const char *detail);

// The charts of one problem in one scope.
void ws_draw_samples(ws_plotter *plotter, ws_row_list rows);
void ws_draw_timeline(ws_plotter *plotter, const ws_summary *summary, ws_row_list rows);

#endif
