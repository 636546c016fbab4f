// One case's section: its implementations, charts and tables, and each measurement's details.
#include "analysis/break_even.h"
#include "base/alloc.h"
#include "base/number_format.h"
#include "base/strings.h"
#include "report/call_section.h"
#include "report/sections.h"
#include "report/tables.h"
#include "report/titles.h"
#include "report/variant_section.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// Extremes over all rows of one implementation.
typedef struct {
    const ws_measurement *first;
    double min_first_call_ns, max_first_call_ns, max_error, max_workspace_bytes;
} implementation_stats;

static void update_stats(implementation_stats *stats, const ws_measurement *measurement) {
    double first_call_ns = measurement->first_call_ns;
    if (first_call_ns > 0 &&
        (!stats->min_first_call_ns || first_call_ns < stats->min_first_call_ns))
        stats->min_first_call_ns = first_call_ns;
    stats->max_first_call_ns = fmax(stats->max_first_call_ns, first_call_ns);
    stats->max_error = fmax(stats->max_error, measurement->relative_error);
    stats->max_workspace_bytes = fmax(stats->max_workspace_bytes, measurement->workspace_bytes);
}

static char *format_first_call_range(const implementation_stats *stats) {
    if (!stats->max_first_call_ns)
        return nullptr;
    char *text = ws_format_time(stats->min_first_call_ns);
    char *max_text = ws_format_time(stats->max_first_call_ns);
    if (strcmp(text, max_text) != 0)
        ws_append_string(&text, " to ", "%s", max_text);
    free(max_text);
    return text;
}

static void add_implementation_row(ws_document_table *table, const implementation_stats *stats) {
    const ws_measurement *first = stats->first;
    char *cells[] = {
        ws_format_string("%s%s", first->implementation, first->is_reference ? " (reference)" : ""),
        first->scope == WS_UNSTATED ? nullptr
                                    : ws_format_string("%s", ws_get_accuracy_name(first->accuracy)),
        ws_format_relative_error(stats->max_error),
        format_first_call_range(stats),
        ws_format_si_quantity(stats->max_workspace_bytes, "B"),
        ws_format_string("%s", first->layout),
        ws_format_string("%s", first->note),
    };
    ws_add_table_cells(table, cells, WS_ARRAY_LENGTH(cells));
}

static void add_implementation_table(ws_document *document, ws_row_list case_rows) {
    static const ws_column_header headers[] = {
        {"Implementation", WS_COLUMN_TEXT, false}, {"Accuracy class", WS_COLUMN_TEXT, false},
        {"Max error", WS_COLUMN_NUMERIC, false},   {"First call", WS_COLUMN_NUMERIC, false},
        {"Workspace", WS_COLUMN_NUMERIC, false},   {"Layout", WS_COLUMN_TEXT, false},
        {"Note", WS_COLUMN_WRAPPED, false},        {},
    };
    ws_document_table *table = ws_add_table(document, headers);
    ws_row_groups groups = ws_group_by_implementation(case_rows);
    for (const ws_row_list *rows = groups.items; rows < groups.items + groups.count; rows++) {
        implementation_stats stats = {.first = rows->items[0]->measurement, .max_error = -1};
        for (size_t i = 0; i < rows->count; i++)
            update_stats(&stats, rows->items[i]->measurement);
        add_implementation_row(table, &stats);
    }
    ws_free_row_groups(&groups);
}

static char *format_break_even(const ws_break_even *point) {
    const char *name = point->implementation;
    char *loss_problem = point->last_cpu_faster_row ? ws_format_problem(point->last_cpu_faster_row)
                                                    : ws_format_string("%s", "");
    char *win_problem = point->first_gpu_faster_row ? ws_format_problem(point->first_gpu_faster_row)
                                                    : ws_format_string("%s", ""),
         *text;
    if (!point->last_cpu_faster_row)
        text = ws_format_string("%s is faster than the CPU at every size compared, from %s up.",
                                name, win_problem);
    else if (!point->first_gpu_faster_row)
        text = ws_format_string("%s is not faster than the CPU at %s, the largest size compared.",
                                name, loss_problem);
    else
        text = ws_format_string("%s becomes faster than the CPU between %s and %s.", name,
                                loss_problem, win_problem);
    // The two sizes are selected by point estimates, which may not differ significantly from 1.
    if (point->last_cpu_faster_row &&
        point->last_cpu_faster_row->host_speedup.verdict != WS_VERDICT_SLOWER)
        ws_append_string(&text, " ", "At %s neither is clearly faster.", loss_problem);
    if (point->first_gpu_faster_row &&
        point->first_gpu_faster_row->host_speedup.verdict != WS_VERDICT_FASTER)
        ws_append_string(&text, " ", "At %s neither is clearly faster.", win_problem);
    free(loss_problem);
    free(win_problem);
    return text;
}

static bool has_host_speedup(const ws_summary_row *row, [[maybe_unused]] const void *unused) {
    return row->host_speedup.reference;
}

static void add_break_even(ws_document *document, const ws_summary *summary,
                           ws_row_list case_rows) {
    ws_break_even *points;
    size_t point_count = ws_list_break_evens(case_rows, &points);
    if (!point_count)
        return;
    char *text =
        ws_format_string("With transfers from and to pageable host memory (scope pageable):");
    for (size_t i = 0; i < point_count; i++) {
        char *sentence = format_break_even(&points[i]);
        ws_append_string(&text, " ", "%s", sentence);
        free(sentence);
    }
    free(points);
    WS_ADD_TEXT(document, WS_BLOCK_SUBSECTION, "Break-even against the CPU");
    ws_add_block(document, WS_BLOCK_PARAGRAPH, text);
    ws_add_measurement_table(document, summary, ws_host_columns,
                             ws_filter_rows(case_rows, has_host_speedup, nullptr), WS_UNGROUPED);
}

static bool is_headline_with_extras(const ws_summary_row *row, const void *unused) {
    return ws_is_timed_row(row, unused) && row->is_headline &&
           row->measurement->scope == WS_KERNEL && row->measurement->extra_count > 0;
}

static void add_sweep_tables(ws_document *document, const ws_summary *summary,
                             ws_row_list case_rows) {
    WS_ADD_TEXT(document, WS_BLOCK_SUBSECTION, "Every size, by scope");
    for (unsigned scope = 1; scope <= WS_LAST_SCOPE; scope *= 2) {
        ws_row_list scope_rows = ws_filter_rows(case_rows, ws_is_timed_in_scopes, &scope);
        if (!scope_rows.count)
            continue;
        WS_ADD_TEXT(document, WS_BLOCK_DETAILS, "%s: %s", ws_get_scope_name(scope),
                    ws_get_scope_description(scope));
        ws_add_measurement_table(document, summary, ws_sweep_columns, scope_rows, WS_UNGROUPED);
        ws_add_block(document, WS_BLOCK_DETAILS_END, nullptr);
    }
}

static void add_problem_details(ws_document *document, const ws_report_input *input,
                                ws_row_list problem) {
    const ws_row_column *const *tables[] = {ws_time_columns, ws_comparison_columns,
                                            ws_variation_columns, ws_check_columns};
    const ws_measurement *first = problem.items[0]->measurement;
    ws_row_list timed_rows = ws_filter_rows(problem, ws_is_timed_row, nullptr);
    free(timed_rows.items);
    if (!timed_rows.count || (input->is_abridged && !problem.items[0]->is_headline))
        return;
    size_t details_index = document->block_count;
    ws_add_block(document, WS_BLOCK_DETAILS,
                 *first->params ? ws_format_problem(problem.items[0])
                                : ws_format_string("%s", first->case_name));
    if (problem.items[0]->label)
        WS_ADD_TEXT(document, WS_BLOCK_FOOTNOTE, "Measurement names start with %s/%s",
                    first->case_name, first->params);
    for (size_t i = 0; i < WS_ARRAY_LENGTH(tables); i++)
        ws_add_measurement_table(document, input->summary, tables[i],
                                 ws_filter_rows(problem, ws_is_timed_row, nullptr), WS_UNGROUPED);
    ws_add_call_tables(document, input->summary, problem, false);
    ws_add_operation_table(document, input->summary, problem);
    if (ws_add_charts(document, &input->charts, first->case_name, first->params))
        ws_append_string(&document->blocks[details_index].span.text, ", ", "with charts");
    ws_add_block(document, WS_BLOCK_DETAILS_END, nullptr);
}

// Returns whether it added a quotation.
static bool add_quotations(ws_document *document, const ws_summary *summary,
                           ws_row_list case_rows) {
    size_t initial_block_count = document->block_count;
    for (ws_row_list problem = {}; ws_get_next_group(case_rows, WS_SAME_PROBLEM, &problem);) {
        char *quotation = ws_format_quotation(summary, problem);
        if (quotation)
            ws_add_block(document, WS_BLOCK_QUOTE, quotation);
    }
    return document->block_count > initial_block_count;
}

void ws_add_case_section(ws_document *document, const ws_report_input *input,
                         ws_row_list case_rows) {
    const ws_summary *summary = input->summary;
    const char *name = case_rows.items[0]->measurement->case_name;
    WS_ADD_TEXT(document, WS_BLOCK_SECTION, "%s", name)->anchor =
        ws_format_case_anchor("", summary, case_rows.items[0]);
    const char *description = ws_get_case_string(summary, case_rows.items[0], "summary");
    if (*description)
        WS_ADD_TEXT(document, WS_BLOCK_PARAGRAPH, "%s", description);
    bool has_timed_rows = add_quotations(document, summary, case_rows);
    if (!has_timed_rows)
        WS_ADD_TEXT(document, WS_BLOCK_PARAGRAPH, "No measurement of this case was timed.");
    add_implementation_table(document, case_rows);
    if (!has_timed_rows)
        return;
    ws_add_measurement_table(document, summary, ws_extra_columns,
                             ws_filter_rows(case_rows, is_headline_with_extras, nullptr),
                             WS_UNGROUPED);
    ws_add_variant_table(document, summary, case_rows, SIZE_MAX);
    ws_add_breakdowns(document, summary, name, true);
    ws_add_shape_table(document, case_rows);
    ws_add_charts(document, &input->charts, name, nullptr);
    add_break_even(document, summary, case_rows);
    add_sweep_tables(document, summary, case_rows);
    WS_ADD_TEXT(document, WS_BLOCK_SUBSECTION, "Details, by %sproblem",
                input->is_abridged ? "headline " : "");
    WS_ADD_TEXT(
        document, WS_BLOCK_FOOTNOTE,
        "Ranges are 95%% intervals. MAD is the median absolute deviation, scaled to a normal "
        "standard deviation (SD). Outliers are counted with Tukey's fences, in the order low "
        "severe, low mild, high mild, high severe. The SD between processes is followed by its "
        "percentage of the total variance.%s",
        summary->run_data->is_imported ? ""
                                       : " Error is the relative L2 error against the oracle.");
    ws_add_call_footnotes(document, case_rows);
    for (ws_row_list problem = {}; ws_get_next_group(case_rows, WS_SAME_PROBLEM, &problem);)
        add_problem_details(document, input, problem);
}
