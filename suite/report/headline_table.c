// The one-screen summary of a run: a row for each headline problem, about its best implementation.
#include "analysis/flags.h"
#include "analysis/variants.h"
#include "base/alloc.h"
#include "base/number_format.h"
#include "base/strings.h"
#include "report/sections.h"
#include "report/tables.h"
#include "report/verdict_text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { PROBLEM, IMPLEMENTATION, REFERENCE, SPEEDUPS, SCOPE_COUNT = 4 };
enum { TIME = SPEEDUPS + SCOPE_COUNT, CEILING, ERROR, TF32_TIME, TF32_ERROR };

typedef struct {
    const ws_summary *summary;
    ws_document_table *table;
    // The scope of each speed-up column, or 0; the other columns use scopes[0].
    unsigned scopes[SCOPE_COUNT];
    unsigned content; // ws_headline_content flags
    bool has_transfer_gain, has_row_above_ceiling, has_rank_test_verdict, has_several_baselines;
    char *flagged_rows[WS_FLAG_COUNT]; // the names of the rows with each flag of ws_flag_table
} headline_table;

static bool has_implementation(const ws_summary_row *row, const char *implementation) {
    return implementation && strcmp(row->measurement->implementation, implementation) == 0;
}

static double get_last_speedup(ws_row_list rows) {
    const ws_speedup *last = &rows.items[rows.count - 1]->speedup;
    return last->reference ? last->ratio.value : 0;
}

// Whether the implementation of `rows` is preferred to that of `best_rows`. Each list is ordered by
// scope. A tie in the first scope is broken by the speed-up in the last.
static bool is_preferred(ws_row_list rows, ws_row_list best_rows, const char *implementation) {
    const ws_summary_row *row = rows.items[0], *best = best_rows.items[0];
    const ws_measurement *a = row->measurement, *b = best->measurement;
    if (has_implementation(row, implementation) != has_implementation(best, implementation))
        return has_implementation(row, implementation);
    if (a->is_reference != b->is_reference)
        return b->is_reference;
    if (a->scope != b->scope)
        return a->scope < b->scope;
    if ((a->accuracy == WS_TF32) != (b->accuracy == WS_TF32))
        return b->accuracy == WS_TF32;
    bool is_beaten = row->variant.best && row->variant.best != row;
    if (is_beaten != (best->variant.best && best->variant.best != best))
        return !is_beaten;
    bool is_tie =
        fabs(row->mean_ns.value - best->mean_ns.value) < WS_DEFAULT_THRESHOLD * best->mean_ns.value;
    if (is_tie && rows.count > 1 && best_rows.count > 1)
        return get_last_speedup(rows) > get_last_speedup(best_rows);
    return row->mean_ns.value < best->mean_ns.value;
}

const ws_summary_row *ws_find_headline_row(ws_row_list problem, const char *implementation) {
    ws_row_list headlines = ws_filter_rows(problem, ws_is_headline_row, nullptr);
    ws_row_groups groups = ws_group_by_implementation(headlines);
    const ws_row_list *best = groups.items;
    for (size_t i = 1; i < groups.count; i++)
        if (is_preferred(groups.items[i], *best, implementation))
            best = &groups.items[i];
    const ws_summary_row *best_row = best ? best->items[0] : nullptr;
    ws_free_row_groups(&groups);
    free(headlines.items);
    return best_row;
}

// Returns the row of the same implementation and problem in `scope`, if it has a speed-up.
static const ws_summary_row *find_row_in_scope(const ws_summary *summary, const ws_summary_row *row,
                                               unsigned scope) {
    const ws_summary_row *end = ws_get_aggregate_rows(summary).end;
    for (const ws_summary_row *candidate = row;
         candidate < end && ws_is_same_group(candidate, row, WS_SAME_PROBLEM); candidate++)
        if (candidate->measurement->scope == scope && candidate->speedup.reference &&
            has_implementation(candidate, row->measurement->implementation))
            return candidate;
    return nullptr;
}

static double get_saved_ns(const ws_summary_row *row) {
    return row->speedup.reference->mean_ns.value - row->mean_ns.value;
}

// Whether the kernel accounts for less than half of the time that `row` saves.
static bool is_gain_from_transfers(const ws_summary_row *row, const ws_summary_row *headline) {
    return row->measurement->scope & WS_HOST_TIMED_SCOPES &&
           headline->measurement->scope == WS_KERNEL && headline->speedup.reference &&
           row->speedup.verdict == WS_VERDICT_FASTER &&
           get_saved_ns(headline) < get_saved_ns(row) / 2;
}

static void record_flags(headline_table *self, const ws_summary_row *row) {
    unsigned flags = row->flags | (row->speedup.reference ? row->speedup.reference->flags : 0);
    for (size_t i = 0; i < WS_FLAG_COUNT; i++)
        if (flags & ws_flag_table[i].flag)
            ws_append_string(&self->flagged_rows[i], ", ", "%s%s%s (%s)",
                             row->measurement->case_name, row->label ? " " : "",
                             row->label ? row->label : "",
                             ws_get_scope_name(row->measurement->scope));
}

static void set_speedup_cells(headline_table *self, const ws_summary_row *headline) {
    ws_row_list baselines = {};
    record_flags(self, headline);
    for (size_t i = 0; i < SCOPE_COUNT; i++) {
        const ws_summary_row *row = find_row_in_scope(self->summary, headline, self->scopes[i]);
        if (!row)
            continue;
        bool is_from_transfers = is_gain_from_transfers(row, headline),
             is_slower = row->speedup.verdict == WS_VERDICT_SLOWER;
        bool is_marked = is_slower && row->speedup.is_by_rank_test; // other verdicts are not shown
        char *text = ws_format_ratio(ws_get_selected_speedup(row));
        ws_append_string(&text, "", "%s%s%s", is_from_transfers ? "†" : "",
                         is_slower ? ", slower" : "", is_marked ? WS_RANK_TEST_MARK : "");
        ws_set_table_cell(self->table, SPEEDUPS + i, text)->style =
            is_slower ? WS_STYLE_ERROR : WS_STYLE_PLAIN;
        self->has_transfer_gain |= is_from_transfers;
        self->has_rank_test_verdict |= is_marked;
        if (row != headline)
            record_flags(self, row);
        ws_append_row(&baselines, row->speedup.reference);
        self->has_several_baselines |= !has_implementation(
            baselines.items[0], row->speedup.reference->measurement->implementation);
    }
    ws_set_table_cell(self->table, REFERENCE, ws_format_implementation_names(baselines, " or "));
    free(baselines.items);
}

const ws_summary_row *ws_find_tf32_row(ws_row_list problem, const ws_summary_row *headline) {
    const ws_summary_row *best = nullptr;
    for (size_t i = 0; i < problem.count; i++) {
        const ws_summary_row *row = problem.items[i];
        if (row != headline && row->status == WS_STATUS_OK &&
            row->measurement->accuracy == WS_TF32 &&
            ws_is_same_group(row, headline, WS_SAME_SCOPE) &&
            (!best || row->mean_ns.value < best->mean_ns.value))
            best = row;
    }
    return best;
}

static void add_problem_row(headline_table *self, ws_row_list problem,
                            const ws_summary_row *headline, const char *implementation) {
    ws_document_table *table = self->table;
    ws_add_table_row(table);
    char *title = ws_format_case_and_problem(headline);
    if (!implementation)
        ws_set_table_cell(table, IMPLEMENTATION, ws_format_implementation(headline));
    else if (!has_implementation(headline, implementation))
        ws_append_string(&title, " ", "(%s, because %s was not timed)",
                         headline->measurement->implementation, implementation);
    ws_set_table_cell(table, PROBLEM, title)->link =
        ws_format_case_anchor("#", self->summary, headline);
    char *time = ws_format_time(headline->mean_ns.value);
    if (headline->measurement->scope != self->scopes[0])
        ws_append_string(&time, " ", "(%s)", ws_get_scope_name(headline->measurement->scope));
    ws_set_table_cell(table, TIME, time);
    if (self->content & WS_HEADLINE_SPEEDUPS)
        set_speedup_cells(self, headline);
    if (!(self->content & WS_HEADLINE_LIMITS))
        return;
    ws_set_table_cell(table, CEILING, ws_format_ceiling(headline));
    self->has_row_above_ceiling |= headline->exceeds_limit;
    ws_set_table_cell(table, ERROR,
                      ws_format_relative_error(headline->measurement->relative_error));
    const ws_summary_row *tf32_row = ws_find_tf32_row(problem, headline);
    if (!tf32_row)
        return;
    ws_set_table_cell(table, TF32_TIME, ws_format_time(tf32_row->mean_ns.value));
    ws_set_table_cell(table, TF32_ERROR,
                      ws_format_relative_error(tf32_row->measurement->relative_error));
}

static ws_scope get_first_scope(ws_row_list rows) {
    unsigned scopes = 0;
    for (size_t i = 0; i < rows.count; i++)
        scopes |=
            ws_is_headline_row(rows.items[i], nullptr) ? rows.items[i]->measurement->scope : 0;
    return scopes ? (ws_scope)(scopes & -scopes) : WS_UNSTATED;
}

static void add_footnotes(ws_document *document, headline_table *self) {
    char *text = nullptr;
    if (self->content & WS_HEADLINE_SPEEDUPS)
        ws_append_string(&text, " ", "Speed-ups are over the baseline%s, with 95%% intervals.",
                         self->has_several_baselines ? ", which each scope chooses separately"
                                                     : "");
    ws_append_string(&text, " ", "Times are for scope %s.", ws_get_scope_name(self->scopes[0]));
    if (self->table->columns[ERROR].is_used)
        ws_append_string(&text, " ", "Errors are relative, in the L2 norm.");
    if (self->table->columns[TF32_TIME].is_used)
        ws_append_string(
            &text, " ",
            "The TF32 columns are of the fastest implementation in that less accurate class.");
    if (self->has_transfer_gain)
        ws_append_string(&text, " ",
                         "† Most of this gain comes from transfers, not from arithmetic.");
    if (self->has_row_above_ceiling)
        ws_append_string(&text, " ",
                         "No ceiling is shown for a row that exceeds the measured hardware limit.");
    ws_add_block(document, WS_BLOCK_FOOTNOTE, text);
    if (self->has_rank_test_verdict)
        ws_add_rank_test_footnote(document);
    for (size_t i = 0; i < WS_FLAG_COUNT; i++) {
        if (self->flagged_rows[i])
            WS_ADD_TEXT(document, WS_BLOCK_FOOTNOTE,
                        "An implementation or its baseline has the flag %s in %s. %s",
                        ws_flag_table[i].name, self->flagged_rows[i], ws_flag_table[i].description);
        free(self->flagged_rows[i]);
    }
}

void ws_add_headline_table(ws_document *document, const ws_summary *summary,
                           const char *implementation, unsigned scopes, unsigned content) {
    ws_scope first = get_first_scope(summary->ordered_rows);
    headline_table self = {.summary = summary,
                           .content = content,
                           .scopes = {first, first != WS_SUSTAINED ? scopes & WS_SUSTAINED : 0,
                                      first < WS_ROUNDTRIP ? scopes & WS_ROUNDTRIP : 0,
                                      first < WS_PAGEABLE ? scopes & WS_PAGEABLE : 0}};
    char first_title[32];
    snprintf(first_title, sizeof first_title, "Speed-up, %s", ws_get_scope_name(first));
    const ws_column_header headers[] = {
        [PROBLEM] = {"Case", WS_COLUMN_WRAPPED, false},
        [IMPLEMENTATION] = {"Tested", WS_COLUMN_TEXT, false},
        [REFERENCE] = {"Baseline", WS_COLUMN_TEXT, false},
        [SPEEDUPS] = {first_title, WS_COLUMN_NUMERIC, false},
        {"Speed-up, sustained", WS_COLUMN_NUMERIC, false},
        {"Speed-up, roundtrip", WS_COLUMN_NUMERIC, false},
        {"Speed-up, pageable", WS_COLUMN_NUMERIC, false},
        [TIME] = {"Time per call", WS_COLUMN_NUMERIC, false},
        [CEILING] = {"Fraction of ceiling", WS_COLUMN_TEXT, false},
        [ERROR] = {"Error", WS_COLUMN_NUMERIC, false},
        [TF32_TIME] = {"TF32 time", WS_COLUMN_NUMERIC, false},
        [TF32_ERROR] = {"TF32 error", WS_COLUMN_NUMERIC, false},
        {},
    };
    self.table = ws_add_table(document, headers);
    for (ws_row_list problem = {};
         ws_get_next_group(summary->ordered_rows, WS_SAME_PROBLEM, &problem);) {
        const ws_summary_row *headline = ws_find_headline_row(problem, implementation);
        if (headline)
            add_problem_row(&self, problem, headline, implementation);
    }
    add_footnotes(document, &self);
}
