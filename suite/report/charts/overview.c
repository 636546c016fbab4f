// Every speed-up of the run: a line for each case and implementation, and a panel for each scope.
#include "base/alloc.h"
#include "base/strings.h"
#include "report/charts/chart_kinds.h"

#include <stdlib.h>

WS_EMBED_SCRIPT(overview);

static constexpr int PANELS_PER_PAGE = 3;
static constexpr int LINES_PER_PAGE = 60;

// The first page has the scopes that most cases run in.
static const ws_scope scope_order[] = {WS_KERNEL,   WS_ROUNDTRIP, WS_PAGEABLE,
                                       WS_BATCH,    WS_STREAMS,   WS_SUSTAINED,
                                       WS_DOWNLOAD, WS_HOST,      WS_UNSTATED};

typedef struct {
    ws_figure *figure;
    const ws_scope *scopes;
    size_t panel_count;
    size_t printed_count; // the leading panels whose ratios are printed
    ws_axis_range range;
    int line_count;
} overview_page;

static bool has_speedup(const ws_summary_row *row, const void *scopes) {
    return ws_is_timed_in_scopes(row, scopes) &&
           ws_get_row_value(row, WS_QUANTITY_SPEEDUP, &(ws_estimate){});
}

// Speed-ups of references are shown only if the case has no other speed-ups.
static ws_row_list select_rows(ws_row_list rows) {
    ws_row_list shown_rows = {};
    for (ws_row_list case_rows = {}; ws_get_next_group(rows, WS_SAME_CASE, &case_rows);) {
        ws_row_list speedup_rows = ws_filter_rows(case_rows, has_speedup, &(unsigned){~0U});
        ws_row_list non_references = ws_filter_rows(speedup_rows, ws_is_non_reference_row, nullptr);
        ws_row_list selected = non_references.count ? non_references : speedup_rows;
        for (size_t i = 0; i < selected.count; i++)
            ws_append_row(&shown_rows, selected.items[i]);
        free(non_references.items);
        free(speedup_rows.items);
    }
    return shown_rows;
}

// Plots one implementation in one panel. The printed range is that of the headline sizes or,
// without any, of all sizes.
static void add_cell(overview_page *self, size_t panel, ws_row_list implementation_rows) {
    unsigned scope = self->scopes[panel];
    ws_row_list rows = ws_filter_rows(implementation_rows, has_speedup, &scope);
    ws_row_list headlines = ws_filter_rows(rows, ws_is_headline_row, nullptr);
    for (size_t i = 0; i < rows.count; i++) {
        ws_estimate ratio = rows.items[i]->speedup.ratio;
        WS_ADD_PLOT_POINT(&self->figure->plot, self->line_count, ratio.value, ratio.low, ratio.high,
                          ws_register_figure_row(self->figure, rows.items[i]),
                          rows.items[i]->is_headline, (double)panel + 1);
        ws_extend_range_to_estimate(&self->range, ratio);
    }
    ws_row_list printed_rows = headlines.count ? headlines : rows;
    ws_axis_range printed_range = {};
    const char *baseline = nullptr;
    for (size_t i = 0; i < printed_rows.count; i++) {
        ws_extend_range(&printed_range, printed_rows.items[i]->speedup.ratio.value);
        baseline = ws_merge_baseline_name(baseline, printed_rows.items[i]);
    }
    if (baseline && panel < self->printed_count)
        ws_add_plot_row(&self->figure->plot, "cell",
                        json_pack("{si si sf sf so}", "panel", (int)panel + 1, "line",
                                  self->line_count, "low", printed_range.low, "high",
                                  printed_range.high, "baseline",
                                  WS_FORMAT_LABEL(20, "%s", baseline)));
    free(headlines.items);
    free(rows.items);
}

static void finish_page(overview_page *self) {
    if (!self->figure)
        return;
    for (size_t panel = 0; panel < self->panel_count; panel++)
        ws_add_plot_row(&self->figure->plot, "panel",
                        json_pack("{ss}", "title", ws_get_scope_name(self->scopes[panel])));
    if (!json_object_get(self->figure->plot.variables, "cell"))
        ws_set_plot_variable(&self->figure->plot, "cell", json_array());
    ws_set_plot_variable(&self->figure->plot, "printed_count",
                         json_integer((json_int_t)self->printed_count));
    ws_extend_range_to_parity(&self->range);
    ws_add_plot_row(&self->figure->plot, "x",
                    ws_create_axis(self->range, WS_AXIS_LOG, self->panel_count > 1 ? 4 : 6));
    ws_finish_figure(self->figure);
    *self = (overview_page){.scopes = self->scopes,
                            .panel_count = self->panel_count,
                            .printed_count = self->printed_count};
}

static void draw_scopes(ws_plotter *plotter, ws_row_list all_rows, ws_row_list shown_rows,
                        overview_page self) {
    unsigned scopes = 0;
    char *names = nullptr;
    for (size_t panel = 0; panel < self.panel_count; panel++) {
        scopes |= self.scopes[panel];
        ws_append_string(&names, ", ", "%s", ws_get_scope_name(self.scopes[panel]));
    }
    char *caption =
        ws_format_string("Every speed-up in %s, with its 95%% interval. Right of the line at "
                         "1 is faster than the baseline.",
                         names);
    // A first page of three panels must fit beside the report's table, which has its other ratios.
    self.printed_count =
        self.scopes[0] == WS_KERNEL && self.panel_count == PANELS_PER_PAGE ? 1 : self.panel_count;
    ws_figure_spec spec = {.kind = "overview",
                           .title = "Speed-up over the baseline",
                           .subtitle = "One dot per size. The printed speed-ups are of the large "
                                       "dots (headline sizes), if any.",
                           .max_note_length = 100,
                           .caption = caption,
                           .script = ws_overview_script,
                           .data_header = "line value low high key headline panel",
                           .rows = all_rows,
                           .scopes = scopes};
    ws_row_list rows = ws_filter_rows(shown_rows, ws_is_timed_in_scopes, &scopes);
    for (ws_row_list case_rows = {}; ws_get_next_group(rows, WS_SAME_CASE, &case_rows);) {
        ws_row_groups groups = ws_group_by_implementation(case_rows);
        for (size_t i = 0; i < groups.count; i++) {
            if (self.line_count == LINES_PER_PAGE)
                finish_page(&self);
            self.figure = self.figure ? self.figure : ws_begin_figure(plotter, spec);
            const ws_summary_row *first = groups.items[i].items[0];
            self.line_count = ws_add_plot_row(
                &self.figure->plot, "line",
                json_pack("{so so}", "case",
                          WS_FORMAT_LABEL(
                              24, "%s", i && self.line_count ? "" : first->measurement->case_name),
                          "name", WS_FORMAT_LABEL(24, "%s", ws_get_series_name(first))));
            for (size_t panel = 0; panel < self.panel_count; panel++)
                add_cell(&self, panel, groups.items[i]);
        }
        ws_free_row_groups(&groups);
    }
    finish_page(&self);
    free(rows.items);
    free(caption);
    free(names);
}

void ws_draw_overview(ws_plotter *plotter, ws_row_list rows) {
    ws_row_list shown_rows = select_rows(rows);
    unsigned present_scopes = 0;
    for (size_t i = 0; i < shown_rows.count; i++)
        present_scopes |= shown_rows.items[i]->measurement->scope;
    ws_scope scopes[WS_ARRAY_LENGTH(scope_order)];
    size_t scope_count = 0;
    for (size_t i = 0; i < WS_ARRAY_LENGTH(scope_order); i++)
        if (present_scopes & scope_order[i])
            scopes[scope_count++] = scope_order[i];
    for (size_t first = 0; first < scope_count; first += PANELS_PER_PAGE)
        draw_scopes(plotter, rows, shown_rows,
                    (overview_page){.scopes = scopes + first,
                                    .panel_count = scope_count - first < PANELS_PER_PAGE
                                                       ? scope_count - first
                                                       : PANELS_PER_PAGE});
    free(shown_rows.items);
}
