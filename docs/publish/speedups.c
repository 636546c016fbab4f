// The figures of the main run's speed-ups.
#include "base/alloc.h"
#include "base/number_format.h"
#include "base/strings.h"
#include "docs/publish/figures.h"
#include "docs/publish/rows.h"
#include "report/sections.h"
#include "report/tables.h"
#include "report/titles.h"

#include <math.h>
#include <stdlib.h>

static constexpr int MAX_LISTED_ROWS = 3;

static bool is_slower(const ws_summary_row *row, [[maybe_unused]] const void *unused) {
    return row->speedup.verdict == WS_VERDICT_SLOWER && !row->terms.count &&
           !row->measurement->is_reference;
}

// The speed-up is below 1, but the verdict is not `slower`.
static bool is_below_parity(const ws_summary_row *row, const void *unused) {
    return row->speedup.ratio.value < 1 && !is_slower(row, unused);
}

void ws_add_slowdown_summary(ws_document *document, const ws_summary *summary) {
    ws_row_list compared = ws_filter_rows(summary->ordered_rows, ws_is_published_comparison,
                                          &(unsigned){WS_ALL_SCOPES});
    ws_row_list slower_rows = ws_sort_by_speedup(ws_filter_rows(compared, is_slower, nullptr));
    char *text = ws_format_string("Over every size and scope, " WS_PUBLISHED_IMPLEMENTATION
                                  " is slower than its baseline in "
                                  "%zu of %zu comparisons",
                                  slower_rows.count, compared.count);
    for (size_t i = 0; i < slower_rows.count && i < MAX_LISTED_ROWS; i++) {
        char *speedup =
            ws_format_speedup_and_problem(slower_rows.items[i], ws_format_case_and_problem);
        ws_append_string(&text,
                         i                                     ? "; "
                         : slower_rows.count > MAX_LISTED_ROWS ? ". The worst: "
                                                               : ": ",
                         "%s in scope %s", speedup,
                         ws_get_scope_name(slower_rows.items[i]->measurement->scope));
        if (slower_rows.items[i]->speedup.is_by_rank_test)
            ws_append_string(&text, " ", "(by a rank test)");
        free(speedup);
    }
    ws_row_list other_rows = ws_sort_by_speedup(ws_filter_rows(compared, is_below_parity, nullptr));
    if (other_rows.count) {
        char *lowest =
            ws_format_speedup_and_problem(other_rows.items[0], ws_format_case_and_problem);
        ws_append_string(&text, ". ", "The lowest speed-up without that verdict is %s in scope %s",
                         lowest, ws_get_scope_name(other_rows.items[0]->measurement->scope));
        free(lowest);
    }
    ws_append_string(&text, "", ".");
    ws_add_block(document, WS_BLOCK_PARAGRAPH, text);
    free(other_rows.items);
    free(slower_rows.items);
    free(compared.items);
}

// Adds nothing if the run has no energy ratio.
static void add_energy_summary(ws_document *document, const ws_summary *summary) {
    ws_row_list rows = ws_filter_rows(summary->ordered_rows, ws_is_published_comparison,
                                      &(unsigned){WS_SUSTAINED});
    char *ratios = nullptr;
    for (size_t i = 0; i < rows.count; i++) {
        const ws_summary_row *row = rows.items[i];
        char *ratio = ws_format_ratio(row->energy.ratio);
        if (row->energy.ratio.value > 0)
            ws_append_string(&ratios, " and ", "%s the energy of %s in %s", ratio,
                             row->speedup.reference->measurement->implementation,
                             row->label ? row->label : row->measurement->case_name);
        free(ratio);
    }
    if (ratios)
        WS_ADD_TEXT(document, WS_BLOCK_PARAGRAPH,
                    "Under sustained load, " WS_PUBLISHED_IMPLEMENTATION " uses %s.", ratios);
    free(ratios);
    free(rows.items);
}

// Gives the largest headline error, and each problem in which the less accurate TF32 is faster.
static void add_accuracy_summary(ws_document *document, const ws_summary *summary) {
    double max_error = -1;
    char *faster_rows = nullptr;
    for (ws_row_list problem = {};
         ws_get_next_group(summary->ordered_rows, WS_SAME_PROBLEM, &problem);) {
        const ws_summary_row *row = ws_find_headline_row(problem, WS_PUBLISHED_IMPLEMENTATION);
        if (!row)
            continue;
        max_error = fmax(max_error, row->measurement->relative_error);
        const ws_summary_row *tf32_row = ws_find_tf32_row(problem, row);
        if (!tf32_row || tf32_row->mean_ns.value >= row->mean_ns.value)
            continue;
        char *time = ws_format_time(tf32_row->mean_ns.value),
             *error = ws_format_relative_error(tf32_row->measurement->relative_error);
        ws_append_string(&faster_rows, "; ", "%s takes %s in %s%s%s, with an error of %s",
                         tf32_row->measurement->implementation, time, row->measurement->case_name,
                         row->label ? " " : "", row->label ? row->label : "",
                         error ? error : "unknown size");
        free(error);
        free(time);
    }
    char *error = ws_format_relative_error(max_error);
    if (error)
        WS_ADD_TEXT(document, WS_BLOCK_PARAGRAPH,
                    "The largest relative error in the table's rows is %s.%s%s%s", error,
                    faster_rows ? " TF32 can be faster: " : "", faster_rows ? faster_rows : "",
                    faster_rows ? "." : "");
    free(error);
    free(faster_rows);
}

static void add_table(ws_document *document, const ws_summary *summary, unsigned scopes,
                      ws_headline_content content) {
    size_t table_index = document->block_count;
    ws_add_headline_table(document, summary, WS_PUBLISHED_IMPLEMENTATION, scopes, content);
    ws_apply_published_titles(document->blocks[table_index].table);
}

void ws_add_headline_figure(ws_document *document, ws_published_runs runs) {
    const ws_summary *summary = &runs.items[0].summary;
    ws_add_notices(document, summary);
    add_table(document, summary, WS_SUSTAINED | WS_ROUNDTRIP, WS_HEADLINE_SPEEDUPS);
    add_accuracy_summary(document, summary);
    add_energy_summary(document, summary);
    ws_add_slowdown_summary(document, summary);
}

void ws_add_limits_figure(ws_document *document, ws_published_runs runs) {
    add_table(document, &runs.items[0].summary, 0, WS_HEADLINE_LIMITS);
}

void ws_add_sizes_figure(ws_document *document, ws_published_runs runs) {
    const ws_summary *summary = &runs.items[0].summary;
    static const ws_column_header headers[] = {
        {"Case", WS_COLUMN_TEXT, false},       {"Sizes", WS_COLUMN_NUMERIC, false},
        {"Lowest", WS_COLUMN_WRAPPED, false},  {"Median", WS_COLUMN_NUMERIC, false},
        {"Highest", WS_COLUMN_WRAPPED, false}, {}};
    ws_document_table *table = ws_add_table(document, headers);
    for (ws_row_list case_rows = {};
         ws_get_next_group(summary->ordered_rows, WS_SAME_CASE, &case_rows);) {
        ws_row_list rows = ws_sort_by_speedup(
            ws_filter_rows(case_rows, ws_is_published_comparison, &(unsigned){WS_KERNEL}));
        if (!rows.count)
            continue;
        double median = sqrt(rows.items[(rows.count - 1) / 2]->speedup.ratio.value *
                             rows.items[rows.count / 2]->speedup.ratio.value);
        char *cells[] = {
            ws_format_string("%s", rows.items[0]->measurement->case_name),
            ws_format_string("%zu", rows.count),
            ws_format_speedup_and_problem(rows.items[0], ws_format_problem),
            ws_format_ratio((ws_estimate){.value = median}),
            ws_format_speedup_and_problem(rows.items[rows.count - 1], ws_format_problem)};
        ws_add_table_cells(table, cells, WS_ARRAY_LENGTH(cells));
        free(rows.items);
    }
}
