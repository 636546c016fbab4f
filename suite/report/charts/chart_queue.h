// Renders the charts of one directory, with one gnuplot process for each core.
#ifndef WS_REPORT_CHARTS_CHART_QUEUE_H
#define WS_REPORT_CHARTS_CHART_QUEUE_H

#include "report/charts/charts.h"

typedef struct ws_chart_queue ws_chart_queue;

// Charts are appended to `rendered` in the order of ws_enqueue_chart. `directory` must outlive the
// queue.
ws_chart_queue *ws_open_chart_queue(const char *directory, ws_chart_list *rendered);

// Writes STEM.gp and STEM.dat, and starts gnuplot on them. Takes ownership of the chart's strings.
void ws_enqueue_chart(ws_chart_queue *queue, ws_chart chart, const char *format, const char *script,
                      const char *data);

// Waits for every chart. Returns false, with the first error, if any was not rendered.
[[nodiscard]] bool ws_close_chart_queue(ws_chart_queue *queue, ws_error *error);

#endif
