// The first section of the report, and the short report for the terminal.
#include "base/alloc.h"
#include "base/json.h"
#include "base/strings.h"
#include "report/call_section.h"
#include "report/sections.h"
#include "report/tables.h"
#include "report/variant_section.h"

#include <stdlib.h>
#include <string.h>

static constexpr int MAX_EXPANDED_ROWS = 12;
static constexpr int MAX_NAMED_IMPLEMENTATIONS = 6;

char *ws_format_run_title(const ws_run_data *run_data) {
    return ws_has_machine_info(run_data)
               ? ws_format_string("Benchmarks on %s", ws_get_hardware_name(run_data, false))
               : ws_format_string("Imported benchmarks");
}

static bool are_equal_or_both_null(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

size_t ws_add_charts(ws_document *document, const ws_chart_list *charts, const char *case_name,
                     const char *params) {
    size_t initial_block_count = document->block_count;
    for (size_t i = 0; i < charts->count; i++) {
        const ws_chart *chart = &charts->items[i];
        if (are_equal_or_both_null(chart->case_name, case_name) &&
            are_equal_or_both_null(chart->params, params))
            WS_ADD_TEXT(document, WS_BLOCK_CHART, "%s", chart->caption)->link =
                ws_format_string("plots/%s", chart->stem);
    }
    return document->block_count - initial_block_count;
}

static const char *get_plural_suffix(size_t count) {
    return count == 1 ? "" : "s";
}

static void add_title(ws_document *document, const ws_summary *summary) {
    const ws_run_data *run_data = summary->run_data;
    ws_add_block(document, WS_BLOCK_TITLE, ws_format_run_title(run_data));
    char *text = ws_format_string("%.10s", ws_get_json_string(run_data->manifest, "date"));
    ws_append_string(&text, " · ", "%zu measurement%s in %s%d round%s", summary->measurement_count,
                     get_plural_suffix(summary->measurement_count),
                     run_data->precision.margin > 0 ? "up to " : "", summary->round_count,
                     get_plural_suffix((size_t)summary->round_count));
    if (ws_get_custom_inputs(run_data))
        ws_append_string(&text, " · ", "%s inputs", ws_get_custom_inputs(run_data));
    ws_append_string(&text, " · ", "warpstat %s",
                     ws_get_json_string(json_object_get(run_data->manifest, "program"), "version"));
    ws_add_block(document, WS_BLOCK_SUBTITLE, text);
}

// `status_mask` points to an unsigned with bit 1 << status set for each accepted status.
static bool has_status(const ws_summary_row *row, const void *status_mask) {
    return !row->terms.count && *(const unsigned *)status_mask >> row->status & 1;
}

static ws_row_list filter_by_status(const ws_summary *summary, unsigned status_mask) {
    return ws_filter_rows(summary->ordered_rows, has_status, &status_mask);
}

static size_t count_by_status(const ws_summary *summary, ws_status status) {
    ws_row_list rows = filter_by_status(summary, 1U << status);
    free(rows.items);
    return rows.count;
}

void ws_add_notices(ws_document *document, const ws_summary *summary) {
    const ws_run_data *run_data = summary->run_data;
    if (run_data->is_quick)
        WS_ADD_TEXT(document, WS_BLOCK_NOTICE,
                    "This is a quick run: its intervals are rough and not for citing.");
    const char *remedy = ws_get_json_bool(run_data->manifest, "imported") ? ""
                         : *ws_get_json_string(run_data->manifest, "ab")
                             ? "; warpstat ab --resume completes it"
                             : "; warpstat run --resume completes it";
    if (summary->is_interrupted)
        WS_ADD_TEXT(
            document, WS_BLOCK_NOTICE,
            "The run was interrupted %s round %d of %d. This report has what was measured%s.",
            summary->round_count ? "with samples up to" : "before",
            summary->round_count ? summary->round_count : 1, run_data->planned_round_count, remedy);
    ws_add_precision_notice(document, summary);
    ws_add_missing_total_notices(document, summary);
    if (run_data->resume_count)
        WS_ADD_TEXT(document, WS_BLOCK_NOTICE,
                    "The run was resumed, so its rounds are not contiguous in time.");
    if (run_data->has_truncated_line)
        WS_ADD_TEXT(document, WS_BLOCK_NOTICE,
                    "The last line of a log file is truncated, and was ignored.");
    size_t wrong_count = count_by_status(summary, WS_STATUS_WRONG),
           failed_count = count_by_status(summary, WS_STATUS_FAILED);
    if (wrong_count)
        WS_ADD_TEXT(document, WS_BLOCK_NOTICE, "%zu measurement%s produced a wrong output.",
                    wrong_count, get_plural_suffix(wrong_count))
            ->link = ws_format_string("#not-timed");
    if (failed_count)
        WS_ADD_TEXT(document, WS_BLOCK_NOTICE, "%zu measurement%s failed.", failed_count,
                    get_plural_suffix(failed_count))
            ->link = ws_format_string("#not-timed");
}

// Not used for the terminal, because `run` prints these sentences when it starts.
static void add_omission_notices(ws_document *document, const ws_run_data *run_data) {
    const json_t *omitted = json_object_get(run_data->manifest, "omitted");
    for (size_t i = 0; i < json_array_size(omitted); i++)
        if (json_is_string(json_array_get(omitted, i)))
            WS_ADD_TEXT(document, WS_BLOCK_NOTICE, "%s",
                        json_string_value(json_array_get(omitted, i)));
}

static bool is_selected(const ws_summary_row *row, const void *unused) {
    return ws_is_timed_row(row, unused) && row->is_selected;
}

// Removes, in place, each baseline whose time another row's Baseline column shows, unless it has
// flags.
static ws_row_list remove_shown_baselines(const ws_summary *summary, ws_row_list rows) {
    bool *is_shown = ws_allocate_array(summary->ordered_rows.count, sizeof *is_shown);
    for (size_t i = 0; i < rows.count; i++)
        if (rows.items[i]->speedup.reference)
            is_shown[rows.items[i]->speedup.reference - summary->rows] = true;
    size_t kept_count = 0;
    for (size_t i = 0; i < rows.count; i++) {
        const ws_summary_row *row = rows.items[i];
        if (!row->is_baseline || row->flags || !is_shown[row - summary->rows])
            rows.items[kept_count++] = row;
    }
    rows.count = kept_count;
    free(is_shown);
    return rows;
}

static void add_results_table(ws_document *document, const ws_summary *summary, ws_row_list rows) {
    if (!rows.count)
        WS_ADD_TEXT(document, WS_BLOCK_PARAGRAPH, "There are no times to show.");
    ws_add_measurement_table(document, summary, ws_headline_columns,
                             remove_shown_baselines(summary, rows), WS_GROUPED_BY_PROBLEM);
    if (!rows.count)
        return;
    char *text =
        ws_format_string("Margins and ranges are %s95%% confidence intervals. A speed-up is the "
                         "baseline's time divided by the row's time, paired by round.",
                         summary->run_data->is_quick ? "rough " : "");
    if (summary->baseline)
        ws_append_string(&text, " ", "The baseline was chosen by name: %s.", summary->baseline);
    else
        ws_append_string(&text, " ",
                         "The baseline is the fastest reference that is at least as accurate.");
    ws_add_block(document, WS_BLOCK_FOOTNOTE, text);
}

// References are not counted: that one is slower than another says nothing about the code under
// test.
static bool has_counted_verdict(const ws_summary_row *row) {
    return row->speedup.reference && !row->measurement->is_reference;
}

static bool is_slower(const ws_summary_row *row, [[maybe_unused]] const void *unused) {
    return has_counted_verdict(row) && row->speedup.verdict == WS_VERDICT_SLOWER;
}

// Returns " (direct 38, tuned 3)", so that the slower verdicts of a simple implementation are not
// attributed to the best one. Returns "" for more than MAX_NAMED_IMPLEMENTATIONS.
static char *format_slower_counts(const ws_summary *summary) {
    ws_row_list slower_rows = {};
    for (const ws_summary_row *row = summary->rows;
         row < summary->rows + summary->measurement_count; row++)
        if (is_slower(row, nullptr))
            ws_append_row(&slower_rows, row);
    ws_row_groups groups = ws_group_by_implementation(slower_rows);
    char *text = ws_format_string("%s", "");
    for (size_t i = 0; groups.count <= MAX_NAMED_IMPLEMENTATIONS && i < groups.count; i++)
        ws_append_string(&text, ", ", "%s%s %zu%s", i ? "" : " (",
                         groups.items[i].items[0]->measurement->implementation,
                         groups.items[i].count, i + 1 < groups.count ? "" : ")");
    ws_free_row_groups(&groups);
    free(slower_rows.items);
    return text;
}

static void add_verdict_counts(ws_document *document, const ws_summary *summary) {
    size_t counts[WS_VERDICT_SLOWER + 1] = {}, total_count = 0;
    for (const ws_summary_row *row = summary->rows;
         row < summary->rows + summary->measurement_count; row++) {
        counts[row->speedup.verdict] += has_counted_verdict(row);
        total_count += has_counted_verdict(row);
    }
    char *slower_counts = format_slower_counts(summary);
    if (total_count)
        WS_ADD_TEXT(
            document, WS_BLOCK_PARAGRAPH,
            "Verdicts at all sizes and scopes, excluding references: %zu faster, %zu equivalent, "
            "%zu slower%s, %zu inconclusive.",
            counts[WS_VERDICT_FASTER], counts[WS_VERDICT_EQUIVALENT], counts[WS_VERDICT_SLOWER],
            slower_counts, counts[WS_VERDICT_INCONCLUSIVE]);
    free(slower_counts);
}

// More than MAX_EXPANDED_ROWS rows are split into a collapsed table per implementation.
static void add_slower_rows(ws_document *document, const ws_summary *summary) {
    ws_row_list slower_rows = ws_filter_rows(summary->ordered_rows, is_slower, nullptr);
    if (slower_rows.count)
        WS_ADD_TEXT(document, WS_BLOCK_SUBSECTION, "Slower than the baseline");
    if (slower_rows.count <= MAX_EXPANDED_ROWS) {
        ws_add_measurement_table(document, summary, ws_headline_columns, slower_rows,
                                 WS_GROUPED_BY_PROBLEM);
        return;
    }
    ws_row_groups groups = ws_group_by_implementation(slower_rows);
    for (const ws_row_list *rows = groups.items; rows < groups.items + groups.count; rows++) {
        WS_ADD_TEXT(document, WS_BLOCK_DETAILS, "%s: %zu",
                    rows->items[0]->measurement->implementation, rows->count);
        ws_add_measurement_table(document, summary, ws_headline_columns,
                                 ws_filter_rows(*rows, is_slower, nullptr), WS_GROUPED_BY_PROBLEM);
        ws_add_block(document, WS_BLOCK_DETAILS_END, nullptr);
    }
    ws_free_row_groups(&groups);
    free(slower_rows.items);
}

static void add_untimed_section(ws_document *document, const ws_summary *summary) {
    size_t skipped_count = count_by_status(summary, WS_STATUS_SKIPPED);
    if (count_by_status(summary, WS_STATUS_OK) == summary->measurement_count)
        return;
    WS_ADD_TEXT(document, WS_BLOCK_SECTION, "Not timed")->anchor = ws_format_string("not-timed");
    ws_add_measurement_table(
        document, summary, ws_untimed_columns,
        filter_by_status(summary, 1U << WS_STATUS_WRONG | 1U << WS_STATUS_FAILED), WS_UNGROUPED);
    if (!skipped_count)
        return;
    WS_ADD_TEXT(document, WS_BLOCK_DETAILS, "%zu skipped, with the reason%s", skipped_count,
                get_plural_suffix(skipped_count));
    ws_add_measurement_table(document, summary, ws_untimed_columns,
                             filter_by_status(summary, 1U << WS_STATUS_SKIPPED), WS_UNGROUPED);
    ws_add_block(document, WS_BLOCK_DETAILS_END, nullptr);
}

static void add_contents(ws_document *document, const ws_summary *summary) {
    for (ws_row_span remaining = ws_get_measurement_rows(summary), case_rows;
         ws_take_next_case(&remaining, &case_rows);)
        WS_ADD_TEXT(document, WS_BLOCK_CONTENTS_ENTRY, "%s",
                    case_rows.first->measurement->case_name)
            ->link = ws_format_case_anchor("#", summary, case_rows.first);
    WS_ADD_TEXT(document, WS_BLOCK_CONTENTS_ENTRY, "Method")->link = ws_format_string("#method");
    WS_ADD_TEXT(document, WS_BLOCK_CONTENTS_ENTRY, "Machine and software")->link =
        ws_format_string("#machine");
}

static void add_headline_results(ws_document *document, const ws_summary *summary,
                                 bool has_headline_table) {
    bool is_long_run =
        summary->case_count > 1 && summary->measurement_count > WS_MAX_SHORT_RUN_ROWS;
    if (has_headline_table)
        WS_ADD_TEXT(document, WS_BLOCK_SECTION, "Headline results");
    add_verdict_counts(document, summary);
    if (is_long_run) {
        ws_add_headline_table(document, summary, nullptr, 0, WS_HEADLINE_LIMITS);
        WS_ADD_TEXT(document, WS_BLOCK_DETAILS,
                    "Every implementation and scope at the headline sizes");
    }
    add_results_table(document, summary,
                      ws_filter_rows(summary->ordered_rows, ws_is_headline_row, nullptr));
    if (is_long_run)
        ws_add_block(document, WS_BLOCK_DETAILS_END, nullptr);
    if (summary->run_data->ceilings.read_gb_s > 0)
        WS_ADD_TEXT(document, WS_BLOCK_FOOTNOTE,
                    "A row's ceiling is the measured hardware limit that bounds it, such as the "
                    "memory's read rate. At 100%%, the row is at that limit.");
}

void ws_add_overview(ws_document *document, const ws_report_input *input) {
    const ws_summary *summary = input->summary;
    add_title(document, summary);
    add_contents(document, summary);
    ws_add_notices(document, summary);
    add_omission_notices(document, summary->run_data);
    ws_add_trace_notices(document, summary->run_data);
    if (input->has_chart_error)
        WS_ADD_TEXT(document, WS_BLOCK_NOTICE,
                    "Charts are missing: gnuplot is not installed or failed. Run warpstat report "
                    "on this directory to see the cause, and again to draw them after fixing it.");
    bool has_headline_table = ws_needs_headline_table(summary);
    ws_chart_list other_charts = ws_add_first_screen(document, input, has_headline_table);
    add_headline_results(document, summary, has_headline_table);
    ws_add_variant_table(document, summary, summary->ordered_rows, 0);
    if (!summary->run_data->is_imported)
        WS_ADD_TEXT(
            document, WS_BLOCK_FOOTNOTE,
            "An interval describes this hardware, on this host, during this run. With transfers "
            "(download, roundtrip, pageable) and on the CPU (host), neither times nor speed-ups "
            "apply to another host with the same GPU: cite them with the host's name.");
    ws_add_charts(document, &other_charts, nullptr, nullptr);
    ws_add_sustained_table(document, summary, summary->ordered_rows);
    add_slower_rows(document, summary);
    add_untimed_section(document, summary);
}

// Lists the skipped rows or, if there are many, as after an interruption, only counts them.
static void add_untimed_summary(ws_document *document, const ws_summary *summary) {
    size_t skipped_count = count_by_status(summary, WS_STATUS_SKIPPED);
    bool lists_skipped = skipped_count <= WS_MAX_SHORT_RUN_ROWS;
    unsigned status_mask = 1U << WS_STATUS_WRONG | 1U << WS_STATUS_FAILED |
                           (lists_skipped ? 1U << WS_STATUS_SKIPPED : 0);
    ws_add_measurement_table(document, summary, ws_untimed_columns,
                             filter_by_status(summary, status_mask), WS_UNGROUPED);
    if (!lists_skipped)
        WS_ADD_TEXT(document, WS_BLOCK_PARAGRAPH,
                    "%zu measurements were skipped; the report has the reasons.", skipped_count);
}

void ws_add_terminal_summary(ws_document *document, const ws_summary *summary, bool is_filtered) {
    add_title(document, summary);
    ws_add_notices(document, summary);
    ws_add_trace_notices(document, summary->run_data);
    bool show_all = !is_filtered && summary->measurement_count <= WS_MAX_SHORT_RUN_ROWS;
    ws_row_predicate *is_shown = show_all ? ws_is_timed_row : is_selected;
    ws_row_list shown_rows = ws_filter_rows(summary->ordered_rows, is_shown, nullptr);
    add_results_table(document, summary, ws_filter_rows(shown_rows, is_shown, nullptr));
    ws_add_sustained_table(document, summary, shown_rows);
    if (show_all || is_filtered || summary->run_data->metric_names) {
        ws_add_call_tables(document, summary, shown_rows, true);
        ws_add_call_footnotes(document, shown_rows);
    }
    free(shown_rows.items);
    ws_add_variant_table(document, summary, summary->ordered_rows,
                         is_filtered ? 0 : WS_MAX_SHORT_RUN_ROWS);
    if (!is_filtered)
        ws_add_breakdowns(document, summary, nullptr, false);
    add_verdict_counts(document, summary);
    add_untimed_summary(document, summary);
}
