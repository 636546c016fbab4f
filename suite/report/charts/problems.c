// A line for each problem and scope, with a dot for each implementation.
#include "analysis/params.h"
#include "base/alloc.h"
#include "report/charts/chart_kinds.h"
#include "report/titles.h"

#include <stdlib.h>
#include <string.h>

WS_EMBED_SCRIPT(problems);

static constexpr int LINES_PER_PAGE = 75;
static constexpr int MAX_LABEL_LENGTH = 110;

// What every row has in common goes into the subtitle, and not into each line's label.
typedef struct {
    char *params;
    bool has_one_case, has_one_scope;
} common_fields;

static common_fields find_common_fields(ws_row_list rows) {
    const ws_summary_row *first = rows.items[0];
    common_fields common = {ws_format_string("%s", ws_get_shown_params(first)), true, true};
    bool has_one_problem = true;
    for (size_t i = 1; i < rows.count; i++) {
        char *params = ws_intersect_params(common.params, ws_get_shown_params(rows.items[i]));
        free(common.params);
        common.params = params;
        common.has_one_case &= ws_is_same_group(first, rows.items[i], WS_SAME_CASE);
        common.has_one_scope &= first->measurement->scope == rows.items[i]->measurement->scope;
        has_one_problem &= ws_is_same_group(first, rows.items[i], WS_SAME_PROBLEM);
    }
    if (!common.has_one_case || has_one_problem)
        *common.params = '\0';
    return common;
}

static json_t *format_line_label(const ws_plotter *plotter, const common_fields *common,
                                 const ws_summary_row *row) {
    char *label = ws_format_string("%s", common->has_one_case ? "" : row->measurement->case_name),
         *problem = ws_format_problem_without(row, common->params);
    if (*problem)
        ws_append_string(&label, ", ", "%s", problem);
    if (!common->has_one_scope)
        ws_append_string(&label, " · ", "%s", ws_get_scope_name(row->measurement->scope));
    free(problem);
    return ws_truncate_label(ws_fit_text_length(plotter, MAX_LABEL_LENGTH), label);
}

typedef struct {
    ws_figure *figure;
    ws_axis_range range;
    const char *baseline;
    int line_count;
} problem_page;

static void finish_page(problem_page *page, const ws_metric *metric) {
    if (!page->figure)
        return;
    ws_plot *plot = &page->figure->plot;
    ws_set_figure_metric(page->figure, metric);
    if (page->baseline) {
        ws_extend_range_to_parity(&page->range);
        ws_set_plot_variable(plot, "quantity",
                             WS_FORMAT_LABEL(44, "%s over %s", metric->label, page->baseline));
    }
    ws_set_plot_variable(plot, "parity", json_boolean(page->baseline));
    ws_add_plot_row(plot, "x",
                    ws_create_axis(page->range, metric->axis_options,
                                   page->figure->plotter->page_width ? 4 : 7));
    ws_finish_figure(page->figure);
    *page = (problem_page){};
}

static void add_dots(problem_page *page, ws_row_list line_rows, ws_quantity quantity) {
    for (size_t i = 0; i < line_rows.count; i++) {
        const ws_summary_row *row = line_rows.items[i];
        ws_estimate value;
        ws_get_row_value(row, quantity, &value);
        WS_ADD_PLOT_POINT(&page->figure->plot, page->line_count, value.value, value.low, value.high,
                          ws_register_figure_row(page->figure, row));
        ws_extend_range_to_estimate(&page->range, value);
        if (quantity == WS_QUANTITY_SPEEDUP)
            page->baseline = ws_merge_baseline_name(page->baseline, row);
    }
}

static void draw_pages(ws_plotter *plotter, ws_row_list rows, const ws_metric *metric,
                       ws_figure_spec spec, const common_fields *common) {
    problem_page page = {};
    for (ws_row_list line_rows = {}; ws_get_next_group(rows, WS_SAME_SCOPE, &line_rows);) {
        if (page.line_count == LINES_PER_PAGE && !plotter->page_width)
            finish_page(&page, metric);
        page.figure = page.figure ? page.figure : ws_begin_figure(plotter, spec);
        page.line_count = ws_add_plot_row(
            &page.figure->plot, "line",
            json_pack("{so}", "label", format_line_label(plotter, common, line_rows.items[0])));
        add_dots(&page, line_rows, metric->quantity);
    }
    finish_page(&page, metric);
}

void ws_draw_problems(ws_plotter *plotter, ws_row_list rows, ws_quantity quantity,
                      const char *detail) {
    ws_row_list drawn_rows = ws_filter_rows(rows, ws_has_row_value, &quantity);
    if (!drawn_rows.count)
        return;
    const ws_measurement *first = drawn_rows.items[0]->measurement;
    common_fields common = find_common_fields(drawn_rows);
    ws_metric metric = ws_create_metric(quantity, plotter->run_data, first->case_name);
    char *subtitle = ws_format_params(common.params);
    if (common.has_one_scope)
        ws_append_string(&subtitle, ", ", "scope %s", ws_get_scope_name(first->scope));
    char *title = ws_format_string("%s%s%s", common.has_one_case ? metric.title_name : metric.label,
                                   detail ? ", " : "", detail ? detail : "");
    char *caption = ws_format_string("%s of each problem%s%s, with 95%% intervals.", metric.label,
                                     detail ? " in " : "", detail ? detail : "");
    draw_pages(plotter, drawn_rows, &metric,
               (ws_figure_spec){.case_name = common.has_one_case ? first->case_name : nullptr,
                                .kind = metric.kind,
                                .detail = detail,
                                .title = title,
                                .subtitle = subtitle,
                                .caption = caption,
                                .script = ws_problems_script,
                                .data_header = "line value low high key",
                                .rows = rows},
               &common);
    free(caption);
    free(title);
    free(subtitle);
    free(common.params);
    free(drawn_rows.items);
}
