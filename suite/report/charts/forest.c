#include "report/charts/forest.h"

#include "base/alloc.h"
#include "base/strings.h"
#include "report/charts/list_chart.h"
#include "report/verdict_text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

WS_EMBED_SCRIPT(forest);

// This many rows fit on one page, even with a heading for each.
static constexpr int MAX_ROWS = 48;
static constexpr int MAX_LABEL_LENGTH = 72;

// Orders significant changes first, then the other comparable rows; within each group, by
// descending distance of the ratio from 1.
static int compare_by_priority(const void *left, const void *right) {
    const ws_change *a = *(const ws_change *const *)left, *b = *(const ws_change *const *)right;
    if (ws_is_significant_change(a) != ws_is_significant_change(b))
        return ws_is_significant_change(a) ? -1 : 1;
    if (a->is_comparable != b->is_comparable)
        return a->is_comparable ? -1 : 1;
    double distance_a = fabs(log(a->ratio.value)), distance_b = fabs(log(b->ratio.value));
    return distance_a != distance_b ? (distance_a > distance_b ? -1 : 1) : (a > b) - (a < b);
}

static int compare_by_position(const void *left, const void *right) {
    const ws_change *a = *(const ws_change *const *)left, *b = *(const ws_change *const *)right;
    return (a > b) - (a < b);
}

static void add_change_line(ws_list_chart *list, const ws_change *change) {
    const ws_measurement *measurement = change->measurement;
    size_t prefix_length = strlen(measurement->case_name);
    bool has_case_prefix = strncmp(measurement->name, measurement->case_name, prefix_length) == 0 &&
                           measurement->name[prefix_length] == '/';
    if (!list->heading || strcmp(list->heading, measurement->case_name) != 0)
        ws_set_list_heading(list, ws_format_string("%s", measurement->case_name));
    json_t *label = WS_FORMAT_LABEL(MAX_LABEL_LENGTH, "%s%s%s",
                                    measurement->name + (has_case_prefix ? prefix_length + 1 : 0),
                                    change->is_comparable ? "" : " (not judged)",
                                    change->is_by_rank_test ? " " WS_RANK_TEST_MARK : "");
    ws_estimate ratio = change->ratio;
    int line = ws_add_list_line(list, label, ratio);
    if (change->is_by_rank_test)
        list->page->spec.footnote =
            WS_RANK_TEST_MARK " Verdict by a rank test: most rounds show the change, although the "
                              "interval may contain 1.";
    list->page->drawn_kinds |= 1U << change->verdict;
    ws_register_figure_row(list->page, change->rows[WS_SIDE_NEW]);
    WS_ADD_PLOT_POINT(&list->page->plot, line, ratio.value, ratio.low, ratio.high,
                      1 + change->threshold, change->verdict + 1);
    ws_extend_range_to_estimate(&list->range, ratio);
    ws_extend_range(&list->range, 1 + change->threshold);
    ws_extend_range(&list->range, 1 / (1 + change->threshold));
}

static void draw_changes(ws_plotter *plotter, const ws_change **changes, size_t shown_count,
                         size_t total_count) {
    char *subtitle = shown_count < total_count
                         ? ws_format_string("Largest %zu of %zu changes.", shown_count, total_count)
                         : nullptr;
    ws_append_string(&subtitle, " ",
                     "The band is the threshold. Verdicts are corrected for multiple comparisons.");
    ws_list_chart list = {
        .plotter = plotter,
        .spec = {.kind = "comparison",
                 .title = "New time ÷ old time",
                 .subtitle = subtitle,
                 .caption =
                     "The new time divided by the old, with its 95% interval. Left of the line "
                     "at 1 is faster.",
                 .script = ws_forest_script,
                 .data_header = "line ratio low high threshold verdict"},
        .metric = ws_create_metric(WS_QUANTITY_SPEEDUP, plotter->run_data, ""),
    };
    list.metric.label = "New time ÷ old time";
    for (size_t i = 0; i < shown_count; i++)
        add_change_line(&list, changes[i]);
    ws_finish_list_chart(&list);
    free(subtitle);
}

bool ws_draw_forest(const char *path, const ws_run_comparison *comparison, ws_chart_list *charts,
                    ws_error *error) {
    const ws_change **changes = ws_allocate_array(comparison->change_count, sizeof(ws_change *));
    size_t total_count = 0;
    for (size_t i = 0; i < comparison->change_count; i++)
        if (ws_is_plottable(comparison->changes[i].ratio.value))
            changes[total_count++] = &comparison->changes[i];
    size_t shown_count = total_count < MAX_ROWS ? total_count : MAX_ROWS;
    qsort(changes, total_count, sizeof(ws_change *), compare_by_priority);
    qsort(changes, shown_count, sizeof(ws_change *), compare_by_position);
    const ws_summary *run = comparison->runs[WS_SIDE_NEW];
    ws_plotter plotter;
    bool ok = ws_open_plotter(&plotter, path, run->run_data, run->ordered_rows, charts, error);
    if (ok) {
        draw_changes(&plotter, changes, shown_count, total_count);
        ok = ws_close_plotter(&plotter, error);
    }
    free(changes);
    return ok;
}
