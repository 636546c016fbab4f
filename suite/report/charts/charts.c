// Chooses a run's charts and their order.
#include "report/charts/charts.h"

#include "analysis/variants.h"
#include "base/alloc.h"
#include "report/charts/chart_kinds.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    ws_plotter plotter;
    const ws_summary *summary;
    bool draws_all; // false for the main charts only
} run_plotter;

static ws_quantity choose_throughput(const run_plotter *self, ws_row_list rows) {
    return ws_choose_throughput_quantity(self->summary->run_data, rows.items[0]->measurement);
}

// Draws the problems that are in no family.
static void draw_dot_plots(run_plotter *self, ws_row_list rows, const char *detail) {
    ws_row_list first_problem = {};
    if (!self->draws_all || !rows.count)
        return;
    ws_get_next_group(rows, WS_SAME_PROBLEM, &first_problem);
    ws_draw_dot_plot(&self->plotter, rows, WS_QUANTITY_TIME, detail);
    // With a single problem, throughput only restates the time, and the overview has the speed-ups.
    if (first_problem.count == rows.count)
        return;
    ws_draw_dot_plot(&self->plotter, rows, choose_throughput(self, rows), detail);
    ws_draw_dot_plot(&self->plotter, rows, WS_QUANTITY_SPEEDUP, detail);
}

static void draw_family(run_plotter *self, const ws_problem_family *family, const char *detail) {
    if (!self->draws_all) {
        ws_draw_curves(&self->plotter, family, WS_QUANTITY_SPEEDUP, detail);
    } else if (ws_draw_curves(&self->plotter, family, WS_QUANTITY_TIME, detail)) {
        ws_draw_curves(&self->plotter, family, choose_throughput(self, family->rows), detail);
        ws_draw_curves(&self->plotter, family, WS_QUANTITY_SPEEDUP, detail);
        ws_draw_break_even(&self->plotter, family, detail);
    } else {
        draw_dot_plots(self, family->rows, detail);
    }
}

// The file names of the first scope that has curves omit the scope's name.
static void draw_family_group(run_plotter *self, ws_family_group group, const char *detail) {
    bool has_curves = false;
    for (unsigned scope = 1; scope <= WS_LAST_SCOPE && (self->draws_all || !has_curves);
         scope *= 2) {
        char *name = ws_format_string("%s %s", detail ? detail : "",
                                      has_curves ? ws_get_scope_name(scope) : "");
        if (self->draws_all)
            has_curves |=
                ws_draw_family_group(&self->plotter, group, scope, WS_QUANTITY_TIME, name);
        has_curves |= ws_draw_family_group(&self->plotter, group, scope,
                                           choose_throughput(self, group.items[0]->rows), name);
        ws_draw_family_group(&self->plotter, group, scope, WS_QUANTITY_SPEEDUP, name);
        free(name);
    }
    for (size_t i = 0; self->draws_all && i < group.count; i++)
        ws_draw_break_even(&self->plotter, group.items[i], group.items[i]->fixed_params);
}

static bool are_in_same_group(const ws_problem_family *a, const ws_problem_family *b) {
    return a == b || (a->rows.items[0]->label && b->rows.items[0]->label &&
                      !strcmp(a->axis_name, b->axis_name));
}

static const ws_label *get_family_label(const ws_problem_family *family) {
    const ws_summary_row *row = family->rows.items[0];
    return ws_find_label(row->metadata, row->measurement->params);
}

static int compare_by_label(const void *left, const void *right) {
    const ws_problem_family *a = *(const ws_problem_family *const *)left,
                            *b = *(const ws_problem_family *const *)right;
    const ws_label *first = get_family_label(a), *second = get_family_label(b);
    return first != second ? (first > second) - (first < second) : (a > b) - (a < b);
}

// The first family is the largest. Its file names omit the axis name.
static void draw_families(run_plotter *self, const ws_problem_families *families) {
    bool *is_drawn = ws_allocate_array(families->count, sizeof *is_drawn);
    ws_family_group group = {ws_allocate_array(families->count, sizeof(ws_problem_family *)), 0};
    for (size_t i = 0; i < families->count && (self->draws_all || i == 0); i++) {
        if (is_drawn[i])
            continue;
        group.count = 0;
        for (size_t j = i; j < families->count; j++)
            if (are_in_same_group(&families->items[i], &families->items[j])) {
                group.items[group.count++] = &families->items[j];
                is_drawn[j] = true;
            }
        qsort(group.items, group.count, sizeof(ws_problem_family *), compare_by_label);
        char *detail = i ? ws_format_string("by %s", families->items[i].axis_name) : nullptr;
        if (group.count > 1)
            draw_family_group(self, group, detail);
        else
            draw_family(self, &families->items[i], detail);
        free(detail);
    }
    free(group.items);
    free(is_drawn);
}

static void draw_breakdowns(run_plotter *self, const ws_case_metadata *metadata) {
    for (size_t i = 0; i < self->summary->breakdown_count; i++) {
        const ws_breakdown *breakdown = &self->summary->breakdowns[i];
        const ws_summary_row *representative = breakdown->entries[0].representative;
        if (representative->metadata != metadata || !(self->draws_all || breakdown->is_first_scope))
            continue;
        char *detail = ws_format_string(
            "%s %s", breakdown->name,
            breakdown->is_first_scope ? "" : ws_get_scope_name(representative->measurement->scope));
        ws_draw_stages(&self->plotter, breakdown, detail);
        if (!metadata->shape_count)
            ws_draw_terms(&self->plotter, breakdown, WS_QUANTITY_TIME, detail);
        if (!metadata->shape_count && self->draws_all)
            ws_draw_terms(&self->plotter, breakdown, WS_QUANTITY_SPEEDUP, detail);
        free(detail);
    }
}

static bool is_measurement(const ws_summary_row *row, [[maybe_unused]] const void *unused) {
    return !row->terms.count;
}

// Returns the rows of each problem and scope in which some row is in no aggregate.
static ws_row_list filter_unaggregated_rows(ws_row_list rows) {
    ws_row_list kept_rows = {};
    for (ws_row_list scope_rows = {}; ws_get_next_group(rows, WS_SAME_SCOPE, &scope_rows);) {
        bool has_unaggregated_row = false;
        for (size_t i = 0; i < scope_rows.count; i++)
            has_unaggregated_row |= !scope_rows.items[i]->aggregate;
        for (size_t i = 0; has_unaggregated_row && i < scope_rows.count; i++)
            ws_append_row(&kept_rows, scope_rows.items[i]);
    }
    return kept_rows;
}

static bool is_in_scope(const ws_summary_row *row, const void *scope) {
    return row->measurement->scope == *(const unsigned *)scope;
}

static bool is_total(const ws_summary_row *row, [[maybe_unused]] const void *unused) {
    return row->terms.count && !row->aggregate;
}

// Draws the totals of a shape file, and then its rows in each scope.
static void draw_shapes(run_plotter *self, ws_row_list rows, ws_row_list measurement_rows) {
    const char *name = rows.items[0]->metadata->shape_list_name;
    ws_row_list totals = ws_filter_rows(rows, is_total, nullptr);
    char *detail = ws_format_string("the total of %s", name);
    ws_draw_dot_plot(&self->plotter, totals, WS_QUANTITY_TIME, detail);
    ws_draw_dot_plot(&self->plotter, totals, WS_QUANTITY_SPEEDUP, detail);
    free(detail);
    free(totals.items);
    for (unsigned scope = 1; scope <= WS_LAST_SCOPE; scope *= 2) {
        ws_row_list scope_rows = ws_filter_rows(measurement_rows, is_in_scope, &scope);
        ws_row_list tested_rows = ws_filter_rows(scope_rows, ws_is_non_reference_row, nullptr);
        ws_draw_problems(&self->plotter, scope_rows, WS_QUANTITY_TIME, name);
        ws_draw_problems(&self->plotter, tested_rows, WS_QUANTITY_SPEEDUP, name);
        free(tested_rows.items);
        free(scope_rows.items);
    }
}

static void draw_case(run_plotter *self, ws_row_list rows) {
    draw_breakdowns(self, rows.items[0]->metadata);
    ws_row_list measurement_rows = ws_filter_rows(rows, is_measurement, nullptr);
    bool has_shapes = rows.items[0]->metadata->shape_count > 0;
    if (has_shapes)
        draw_shapes(self, rows, measurement_rows);
    ws_problem_families families =
        ws_find_families(measurement_rows, rows.items[0]->metadata->defaults);
    draw_families(self, &families);
    ws_row_list ungrouped_rows = filter_unaggregated_rows(families.ungrouped_rows);
    if (!has_shapes)
        draw_dot_plots(self, ungrouped_rows, families.count > 0 ? "other sizes" : nullptr);
    ws_row_list top_level_rows = filter_unaggregated_rows(rows);
    if (self->draws_all) {
        ws_draw_error(&self->plotter, rows);
        ws_draw_phases(&self->plotter, top_level_rows);
        for (ws_row_list group = {}; ws_get_next_group(rows, WS_SAME_SCOPE, &group);) {
            ws_draw_samples(&self->plotter, group);
            ws_draw_timeline(&self->plotter, self->summary, group);
        }
    }
    free(top_level_rows.items);
    free(ungrouped_rows.items);
    ws_free_families(&families);
    free(measurement_rows.items);
}

bool ws_draw_run_charts(const char *path, const ws_summary *summary, bool main_only,
                        ws_chart_list *charts, ws_error *error) {
    constexpr size_t MAX_VARIANT_COUNT = 6; // more curves than this cannot be told apart
    ws_row_list rows = ws_filter_leading_variants(summary->ordered_rows, MAX_VARIANT_COUNT);
    run_plotter self = {.summary = summary, .draws_all = !main_only};
    if (!ws_open_plotter(&self.plotter, path, summary->run_data, rows, charts, error)) {
        free(rows.items);
        return false;
    }
    ws_draw_overview(&self.plotter, rows);
    ws_draw_roofline(&self.plotter, rows);
    for (ws_row_list group = {}; ws_get_next_group(rows, WS_SAME_CASE, &group);)
        draw_case(&self, group);
    free(rows.items);
    return ws_close_plotter(&self.plotter, error);
}
