// One chart under construction: the variables and the data that its script will read.
#ifndef WS_REPORT_CHARTS_FIGURE_H
#define WS_REPORT_CHARTS_FIGURE_H

#include "base/strings.h"
#include "plots/axis.h"
#include "plots/plot.h"
#include "plots/script.h"
#include "report/charts/chart_queue.h"
#include "report/charts/labels.h"
#include "report/charts/metrics.h"

// State shared by all charts of a run.
typedef struct {
    const ws_run_data *run_data;
    char *directory; // the output directory
    ws_chart_queue *queue;
    json_t *styles;     // see styles.h
    json_t *used_stems; // each stem in use, with its last numeric suffix
    // Only for `warpstat plot`, which sets them after opening.
    const char *format; // the one image format
    int page_width;     // in layout pixels
} ws_plotter;

// Prepares to draw `rows` into `path`/plots, and to list the finished charts in `charts`. Close the
// plotter only if opening succeeded. Closing waits for the charts and reports the first failure.
[[nodiscard]] bool ws_open_plotter(ws_plotter *plotter, const char *path,
                                   const ws_run_data *run_data, ws_row_list rows,
                                   ws_chart_list *charts, ws_error *error);
[[nodiscard]] bool ws_close_plotter(ws_plotter *plotter, ws_error *error);

// Returns `max_length`, a count of characters that fits a report's chart, or less on a narrow page.
size_t ws_fit_text_length(const ws_plotter *plotter, size_t max_length);

typedef struct {
    const char *case_name, *params; // the report section, as in ws_chart
    const char *kind, *detail;      // the file stem is CASE-KIND-DETAIL
    const char *title;              // follows the case's name
    const char *subtitle;           // a line under the title; optional
    const char *footnote;           // a line under the subtitle that explains a mark; optional
    size_t max_note_length;         // in a line, if the chart is narrower than most; otherwise 0
    const char *caption;
    const char *layout_script; // a script that several kinds share; optional
    const char *script;
    const char *data_header;  // the comment on the first line of the data file
    ws_row_list rows;         // including untimed rows, which the chart's warning counts
    unsigned scopes;          // if not 0, the warning counts only rows in these scopes
    const char *provenance;   // of a chart of several runs, which registers no rows; else nullptr
    bool has_separate_scales; // its panels do not share their scales, which a note then says
    bool shows_one_call;      // so no note gives the number of rounds
} ws_figure_spec;

typedef struct {
    ws_plotter *plotter;
    ws_figure_spec spec;
    ws_plot plot;
    json_t *legend_rows;   // each implementation's row in the table "key"
    ws_string_stream data; // the stream behind `plot.data`
    // Accumulated over the plotted rows.
    unsigned scopes;
    ws_axis_range round_counts;
    bool has_any_interval;
    unsigned drawn_kinds; // a bit for each kind of mark, for a script whose key depends on them
} ws_figure;

ws_figure *ws_begin_figure(ws_plotter *plotter, ws_figure_spec spec);

// Sets the script variables `quantity`, `unit` and `formatter`.
void ws_set_figure_metric(ws_figure *figure, const ws_metric *metric);

// Records that the chart plots `row`. Returns its implementation's index, from 1, in the script's
// table "key" (gnuplot's term for the legend).
int ws_register_figure_row(ws_figure *figure, const ws_summary_row *row);

// Queues the chart for rendering, unless no row was plotted, and frees the figure.
void ws_finish_figure(ws_figure *figure);

#endif
