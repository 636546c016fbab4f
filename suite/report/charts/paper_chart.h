// The chart of `warpstat plot`: exactly the chosen rows, at the width of a paper's column.
#ifndef WS_REPORT_CHARTS_PAPER_CHART_H
#define WS_REPORT_CHARTS_PAPER_CHART_H

#include "analysis/summary.h"

typedef struct {
    const char *quantity; // time, throughput, speedup or energy
    bool lists_problems;  // a line for each problem, even where the sizes could form a curve
    double width_inches;
    const char *format; // png, svg or pdf
} ws_paper_chart_options;

// Draws `rows` under the directory `path`, and sets *image_path to a new string. Says on standard
// error what it leaves out. Returns the exit status.
[[nodiscard]] int ws_draw_paper_chart(const char *path, const ws_summary *summary, ws_row_list rows,
                                      const ws_paper_chart_options *options, char **image_path,
                                      ws_error *error);

#endif
