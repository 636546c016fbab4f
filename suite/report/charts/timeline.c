// The kernels and copies of one call of each implementation, over time.
#include "base/alloc.h"
#include "report/charts/chart_kinds.h"
#include "report/charts/list_chart.h"
#include "report/titles.h"

#include <stdlib.h>

WS_EMBED_SCRIPT(timeline);

// A call with more operations gets one line per stream, not one per operation.
static constexpr size_t MAX_OPERATION_LINES = 16;

// Bar types in timeline.gp.
enum { KERNEL_BAR, COPY_BAR };

static size_t get_line_index(const ws_trace *trace, const ws_timeline_entry *entry) {
    return trace->operation_count > MAX_OPERATION_LINES ? entry->stream_index
                                                        : entry->operation_index;
}

// Returns false if the timeline has no entry for the line.
static bool add_line(ws_list_chart *list, const ws_summary_row *row, const ws_trace *trace,
                     size_t line_index) {
    const ws_timeline_entry *end = trace->timeline + trace->timeline_length;
    double total_ns = 0;
    size_t entry_count = 0;
    for (const ws_timeline_entry *entry = trace->timeline; entry < end; entry++)
        if (get_line_index(trace, entry) == line_index) {
            total_ns += entry->duration_ns;
            entry_count++;
        }
    if (!entry_count)
        return false;
    char *label = trace->operation_count > MAX_OPERATION_LINES
                      ? ws_format_string("stream %zu: %zu launch%s", line_index, entry_count,
                                         entry_count == 1 ? "" : "es")
                      : ws_format_operation_name(&trace->operations[line_index]);
    int line = ws_add_list_line(list, ws_truncate_label(48, label),
                                (ws_estimate){total_ns, total_ns, total_ns, false});
    int key = ws_register_figure_row(list->page, row);
    for (const ws_timeline_entry *entry = trace->timeline; entry < end; entry++)
        if (get_line_index(trace, entry) == line_index) {
            double end_ns = entry->start_ns + entry->duration_ns;
            ws_extend_range(&list->range, end_ns);
            int kind = trace->operations[entry->operation_index].is_kernel ? KERNEL_BAR : COPY_BAR;
            list->page->drawn_kinds |= 1U << kind;
            WS_ADD_PLOT_POINT(&list->page->plot, line, entry->start_ns, end_ns, key, kind);
        }
    return true;
}

static char *format_heading(const ws_summary_row *row, const ws_trace *trace) {
    double launch_count = 0;
    for (size_t i = 0; i < trace->operation_count; i++)
        launch_count += trace->operations[i].count;
    char *heading = ws_format_string("%s", ws_get_series_name(row));
    if (launch_count > (double)trace->timeline_length)
        ws_append_string(&heading, ": ", "the first %zu of %.0f launches", trace->timeline_length,
                         launch_count);
    return heading;
}

// Only the concurrent pass shows overlap and gaps as they are.
void ws_draw_timeline(ws_plotter *plotter, const ws_summary *summary, ws_row_list rows) {
    const ws_measurement *first = rows.items[0]->measurement;
    char *problem = ws_format_problem(rows.items[0]);
    char *detail = ws_format_string("%s %s", problem, ws_get_scope_name(first->scope));
    char *subtitle = ws_format_string("%s", problem);
    ws_append_string(&subtitle, ", ", "scope %s", ws_get_scope_name(first->scope));
    ws_list_chart list = {
        .plotter = plotter,
        .spec = {.case_name = first->case_name,
                 .params = first->params,
                 .kind = "timeline",
                 .detail = detail,
                 .title = "timeline of one call",
                 .subtitle = subtitle,
                 .caption = "The kernels and copies of one traced call, from the start of its "
                            "first. Tracing lengthens the gaps, and kernels of many blocks.",
                 .script = ws_timeline_script,
                 .data_header = "line start_ns end_ns key type (0 kernel, 1 copy or memset)",
                 .rows = rows,
                 .shows_one_call = true},
        .metric = ws_create_metric(WS_QUANTITY_TIME, plotter->run_data, "")};
    list.metric.axis_options = WS_AXIS_FROM_ZERO;
    for (size_t i = 0; i < rows.count; i++) {
        if (!ws_shows_operations(summary, rows.items[i]))
            continue;
        const ws_trace *trace = &rows.items[i]->measurement->traces[WS_PASS_CONCURRENT];
        ws_set_list_heading(&list, format_heading(rows.items[i], trace));
        for (size_t line_index = 0; add_line(&list, rows.items[i], trace, line_index);)
            line_index++;
    }
    ws_finish_list_chart(&list);
    free(subtitle);
    free(detail);
    free(problem);
}
