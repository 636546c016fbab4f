// Charts of an aggregate: its stages as stacked bars, and its terms as grouped bars.
#include "analysis/params.h"
#include "base/alloc.h"
#include "base/strings.h"
#include "report/charts/chart_kinds.h"
#include "report/charts/list_chart.h"
#include "report/titles.h"

#include <stdlib.h>
#include <string.h>

WS_EMBED_SCRIPT(stages);
WS_EMBED_SCRIPT(terms);

static ws_figure_spec create_spec(const ws_breakdown *breakdown, const char *detail) {
    return (ws_figure_spec){.case_name =
                                breakdown->entries[0].representative->measurement->case_name,
                            .detail = detail,
                            .rows = breakdown->rows};
}

static const char *get_scope_name(const ws_breakdown *breakdown) {
    return ws_get_scope_name(breakdown->entries[0].representative->measurement->scope);
}

static void add_stacked_bar(ws_list_chart *list, const ws_breakdown_entry *entry) {
    const ws_case_metadata *metadata = entry->representative->metadata;
    ws_estimate total;
    if (!entry->total || !ws_get_row_value(entry->total, WS_QUANTITY_TIME, &total))
        return;
    int line_number =
        ws_add_list_line(list, WS_FORMAT_LABEL(40, "%s", ws_get_series_name(entry->total)), total);
    int key = ws_register_figure_row(list->page, entry->total);
    ws_extend_range_to_estimate(&list->range, total);
    bool has_stage_names = json_object_get(list->page->plot.variables, "stage");
    double start_ns = 0;
    for (size_t stage = 0; stage < metadata->stage_count; stage++) {
        if (!has_stage_names)
            ws_add_plot_row(
                &list->page->plot, "stage",
                json_pack(
                    "{so}", "name",
                    WS_FORMAT_LABEL(24, "%s", ws_get_setting_value(metadata->stages[stage]))));
        double end_ns = start_ns + (entry->stages[stage] ? entry->stages[stage]->mean_ns.value : 0);
        WS_ADD_PLOT_POINT(&list->page->plot, line_number, start_ns, end_ns, key, (double)stage,
                          total.low, total.high);
        start_ns = end_ns;
    }
}

void ws_draw_stages(ws_plotter *plotter, const ws_breakdown *breakdown, const char *detail) {
    if (breakdown->entries[0].representative->metadata->stage_count < 2)
        return;
    char *title = ws_format_string("%s, by stage", breakdown->name);
    char *heading = ws_format_breakdown_title(breakdown);
    char *caption = ws_format_string("%s: each implementation's stage times, stacked, in scope %s. "
                                     "The error bar is the 95%% interval of the total.",
                                     heading, get_scope_name(breakdown));
    ws_list_chart list = {.plotter = plotter,
                          .spec = create_spec(breakdown, detail),
                          .metric = ws_create_metric(WS_QUANTITY_TIME, plotter->run_data, "")};
    list.spec.kind = "parts";
    list.spec.title = title;
    list.spec.caption = caption;
    list.spec.script = ws_stages_script;
    list.spec.data_header = "line start_ns end_ns key stage, and the total's low_ns high_ns";
    list.metric.axis_options = WS_AXIS_FROM_ZERO;
    ws_append_string(&heading, " · ", "%s", get_scope_name(breakdown));
    ws_set_list_heading(&list, heading);
    for (size_t i = 0; i < breakdown->entry_count; i++)
        add_stacked_bar(&list, &breakdown->entries[i]);
    ws_finish_list_chart(&list);
    free(caption);
    free(title);
}

// Returns the entry's aggregate for stage `panel`, or its total if the case has no stages. The
// terms of a mixed entry already have bars.
static const ws_summary_row *get_panel_aggregate(const ws_breakdown_entry *entry, size_t panel) {
    if (entry->representative->is_mixed)
        return nullptr;
    return entry->representative->metadata->stage_count ? entry->stages[panel] : entry->total;
}

// Returns the position, from 1, of the term's label among the labels of its aggregate.
static int get_term_position(const ws_summary_row *term) {
    int position = 0;
    for (const ws_label *label = term->metadata->labels;; label++) {
        position += strcmp(label->sum, term->aggregate_name) == 0;
        if (label->name == term->label)
            return position;
    }
}

// References get no speed-up bars: they have a speed-up only where another reference is faster, so
// most of their bars would be missing.
static bool get_bar_value(const ws_summary_row *term, ws_quantity quantity, ws_estimate *value) {
    return !(quantity == WS_QUANTITY_SPEEDUP && term->measurement->is_reference) &&
           ws_get_row_value(term, quantity, value);
}

static bool has_bars(const ws_breakdown_entry *entry, ws_quantity quantity) {
    for (size_t panel = 0; panel < WS_MAX_PARTS; panel++) {
        const ws_summary_row *aggregate = get_panel_aggregate(entry, panel);
        for (size_t i = 0; aggregate && i < aggregate->terms.count; i++)
            if (get_bar_value(aggregate->terms.items[i], quantity, &(ws_estimate){}))
                return true;
    }
    return false;
}

// Extends the range that the panels share. Returns the number of bars in a group.
static int add_panel(ws_figure *figure, const ws_breakdown *breakdown, size_t stage,
                     const ws_metric *metric, ws_axis_range *y_range) {
    const ws_case_metadata *metadata = breakdown->entries[0].representative->metadata;
    int panel = (int)json_array_size(json_object_get(figure->plot.variables, "panel")) + 1,
        bar_count = 0;
    const char *baseline = nullptr;
    bool has_values = false;
    for (const ws_breakdown_entry *entry = breakdown->entries;
         entry < breakdown->entries + breakdown->entry_count; entry++) {
        const ws_summary_row *aggregate = get_panel_aggregate(entry, stage);
        bar_count += has_bars(entry, metric->quantity);
        for (size_t i = 0; aggregate && i < aggregate->terms.count; i++) {
            const ws_summary_row *term = aggregate->terms.items[i];
            ws_estimate value;
            if (!get_bar_value(term, metric->quantity, &value))
                continue;
            WS_ADD_PLOT_POINT(&figure->plot, get_term_position(term), value.value, value.low,
                              value.high, ws_register_figure_row(figure, term), bar_count, panel);
            ws_extend_range_to_estimate(y_range, value);
            has_values = true;
            if (metric->quantity == WS_QUANTITY_SPEEDUP)
                baseline = ws_merge_baseline_name(baseline, term);
        }
    }
    if (!has_values)
        return bar_count;
    const char *name = metadata->stage_count ? ws_get_setting_value(metadata->stages[stage]) : "";
    ws_add_plot_row(&figure->plot, "panel",
                    json_pack("{so}", "title",
                              WS_FORMAT_LABEL(80, "%s%s%s%s", name, *name && baseline ? ", " : "",
                                              baseline ? "over " : "", baseline ? baseline : "")));
    return bar_count;
}

void ws_draw_terms(ws_plotter *plotter, const ws_breakdown *breakdown, ws_quantity quantity,
                   const char *detail) {
    const ws_case_metadata *metadata = breakdown->entries[0].representative->metadata;
    ws_metric metric = ws_create_metric(quantity, plotter->run_data, "");
    json_t *terms = json_array();
    const char *first_name = "", *last_name = "";
    for (const ws_label *label = metadata->labels; label < metadata->labels + metadata->label_count;
         label++)
        if (strcmp(label->sum, breakdown->name) == 0) {
            json_array_append_new(
                terms, json_pack("{so}", "name", WS_FORMAT_LABEL(24, "%s", label->name)));
            first_name = *first_name ? first_name : label->name;
            last_name = label->name;
        }
    char *title = ws_format_string("%s of %s to %s", metric.title_name, first_name, last_name);
    char *subtitle = ws_format_breakdown_title(breakdown);
    ws_append_string(&subtitle, ", ", "scope %s", get_scope_name(breakdown));
    char *caption = ws_format_string("%s of each term of %s. Error bars are 95%% intervals.",
                                     metric.label, subtitle);
    ws_figure_spec spec = create_spec(breakdown, detail);
    spec.kind = metric.kind;
    spec.title = title;
    spec.subtitle = subtitle;
    spec.caption = caption;
    spec.script = ws_terms_script;
    spec.data_header = "term value low high key bar panel";
    ws_figure *figure = ws_begin_figure(plotter, spec);
    ws_set_figure_metric(figure, &metric);
    ws_set_plot_variable(&figure->plot, "base", json_real(quantity == WS_QUANTITY_SPEEDUP));
    ws_set_plot_variable(&figure->plot, "term", terms);
    ws_axis_range y_range = {};
    for (size_t stage = 0; stage == 0 || stage < metadata->stage_count; stage++)
        ws_set_plot_variable(&figure->plot, "bar_count",
                             json_integer(add_panel(figure, breakdown, stage, &metric, &y_range)));
    if (quantity == WS_QUANTITY_SPEEDUP)
        ws_extend_range_to_parity(&y_range);
    ws_add_plot_row(
        &figure->plot, "y",
        ws_create_axis(y_range, quantity == WS_QUANTITY_SPEEDUP ? WS_AXIS_LOG : WS_AXIS_FROM_ZERO,
                       6));
    ws_finish_figure(figure);
    free(caption);
    free(subtitle);
    free(title);
}
