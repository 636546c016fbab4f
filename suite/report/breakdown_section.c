// The table of an aggregate: each implementation's stage times, and historical published results.
#include "analysis/flags.h"
#include "analysis/params.h"
#include "base/alloc.h"
#include "base/number_format.h"
#include "base/strings.h"
#include "report/sections.h"
#include "report/tables.h"
#include "report/titles.h"

#include <stdlib.h>
#include <string.h>

// Offsets of the columns that follow the implementation and the stages.
enum { TOTAL, SPEEDUP, BASELINE, END_TO_END, FLAGS, TRAILING_COLUMN_COUNT };

static const ws_case_metadata *get_case_metadata(const ws_breakdown *breakdown) {
    return breakdown->entries[0].representative->metadata;
}

// Returns the parameter setting of the end-to-end measurement, such as "pass=total", or "".
static char *format_end_to_end_setting(const ws_breakdown *breakdown) {
    for (size_t i = 0; i < breakdown->entry_count; i++) {
        const ws_summary_row *row = breakdown->entries[i].end_to_end;
        if (row)
            return ws_select_params(row->measurement->params, row->metadata->stages[0]);
    }
    return ws_format_string("%s", "");
}

static ws_document_table *add_breakdown_table(ws_document *document,
                                              const ws_case_metadata *metadata,
                                              const char *end_to_end_setting) {
    ws_column_header headers[1 + WS_MAX_PARTS + TRAILING_COLUMN_COUNT + 1] = {
        {"Implementation", WS_COLUMN_TEXT, false}};
    for (size_t i = 0; i < metadata->stage_count; i++)
        headers[1 + i] =
            (ws_column_header){ws_get_setting_value(metadata->stages[i]), WS_COLUMN_NUMERIC, false};
    ws_column_header *trailing = headers + 1 + metadata->stage_count;
    trailing[TOTAL] = (ws_column_header){"Total", WS_COLUMN_NUMERIC, false};
    trailing[SPEEDUP] = (ws_column_header){"Speed-up of total", WS_COLUMN_NUMERIC, false};
    trailing[BASELINE] = (ws_column_header){"Baseline", WS_COLUMN_TEXT, false};
    trailing[END_TO_END] =
        (ws_column_header){ws_get_setting_value(end_to_end_setting), WS_COLUMN_NUMERIC, false};
    trailing[FLAGS] = (ws_column_header){"Flags", WS_COLUMN_TEXT, false};
    return ws_add_table(document, headers);
}

static void set_time_cell(ws_document_table *table, size_t column, const ws_summary_row *row) {
    if (row && row->status == WS_STATUS_OK)
        ws_set_table_cell(table, column, ws_format_time_with_margin(row->mean_ns));
    else if (row)
        ws_set_table_cell(table, column, ws_format_string("%s", ws_get_status_name(row->status)))
            ->style = row->status == WS_STATUS_SKIPPED ? WS_STYLE_MUTED : WS_STYLE_ERROR;
}

static void add_entry_row(ws_document_table *table, const ws_breakdown_entry *entry) {
    size_t stage_count = entry->representative->metadata->stage_count;
    size_t offset = 1 + stage_count;
    ws_add_table_row(table);
    ws_set_table_cell(table, 0, ws_format_implementation(entry->representative));
    for (size_t i = 0; i < stage_count; i++)
        set_time_cell(table, 1 + i, entry->stages[i]);
    set_time_cell(table, offset + TOTAL, entry->total);
    set_time_cell(table, offset + END_TO_END, entry->end_to_end);
    if (!entry->total)
        return;
    const ws_speedup *speedup = &entry->total->speedup;
    if (speedup->reference) {
        ws_set_table_cell(table, offset + SPEEDUP, ws_format_ratio(speedup->ratio));
        ws_set_table_cell(table, offset + BASELINE,
                          ws_format_string("%s", speedup->reference->measurement->implementation));
    }
    ws_set_table_cell(table, offset + FLAGS, ws_format_flag_names(entry->total->flags))->style =
        WS_STYLE_WARNING;
}

static bool matches_breakdown(const ws_past_result *past_result, const ws_breakdown *breakdown) {
    for (size_t i = 0; i < breakdown->rows.count; i++)
        if (!ws_matches_settings(breakdown->rows.items[i]->measurement->params,
                                 past_result->settings))
            return false;
    return true;
}

// Returns whether it added a row.
static bool add_history_rows(ws_document_table *table, const ws_breakdown *breakdown) {
    const ws_case_metadata *metadata = get_case_metadata(breakdown);
    size_t initial_row_count = table->row_count;
    for (size_t i = 0; i < metadata->history_count; i++) {
        const ws_past_result *past_result = &metadata->history[i];
        if (!matches_breakdown(past_result, breakdown))
            continue;
        ws_add_table_row(table);
        if (table->row_count == initial_row_count + 1)
            ws_set_table_group(table, ws_format_string("History"));
        ws_set_table_cell(table, 0, ws_format_string("%s", past_result->name))->style =
            WS_STYLE_MUTED;
        for (size_t stage = 0; stage <= metadata->stage_count; stage++)
            if (past_result->times_ms[stage] > 0)
                ws_set_table_cell(table, 1 + stage,
                                  ws_format_string("%.2f ms", past_result->times_ms[stage]))
                    ->style = WS_STYLE_MUTED;
    }
    if (table->row_count > initial_row_count)
        table->rows[0].group.text = ws_format_string("This run");
    return table->row_count > initial_row_count;
}

static void add_breakdown(ws_document *document, const ws_breakdown *breakdown) {
    const ws_case_metadata *metadata = get_case_metadata(breakdown);
    const ws_measurement *representative = breakdown->entries[0].representative->measurement;
    char *title = ws_format_breakdown_title(breakdown);
    WS_ADD_TEXT(document, breakdown->is_first_scope ? WS_BLOCK_SUBSECTION : WS_BLOCK_DETAILS,
                "%s, %s, in scope %s", representative->case_name, title,
                ws_get_scope_name(representative->scope));
    free(title);
    char *end_to_end_setting = format_end_to_end_setting(breakdown);
    ws_document_table *table = add_breakdown_table(document, metadata, end_to_end_setting);
    ws_row_list totals = {};
    for (size_t i = 0; i < breakdown->entry_count; i++) {
        add_entry_row(table, &breakdown->entries[i]);
        if (breakdown->entries[i].total)
            ws_append_row(&totals, breakdown->entries[i].total);
    }
    char *footnote = ws_format_string(
        "Times are per call, with 95%% intervals. Times are summed within each round.");
    if (metadata->shape_count)
        ws_append_string(&footnote, " ", "Each row of the list is weighted by its count.");
    for (size_t i = 0; i < breakdown->entry_count; i++) {
        const ws_summary_row *row = breakdown->entries[i].representative;
        if (row->is_mixed)
            ws_append_string(&footnote, " ", "%s is %s.", row->measurement->implementation,
                             row->measurement->note);
    }
    if (*end_to_end_setting)
        ws_append_string(&footnote, " ",
                         "The column \"%s\" is not a sum: it was timed as one call.",
                         ws_get_setting_value(end_to_end_setting));
    if (breakdown->is_first_scope && representative->scope != WS_HOST &&
        add_history_rows(table, breakdown))
        ws_append_string(&footnote, " ", "Historical results are not a baseline. Their source: %s",
                         metadata->history_source);
    ws_add_block(document, WS_BLOCK_FOOTNOTE, footnote);
    ws_add_flag_footnotes(document, totals);
    if (!breakdown->is_first_scope)
        ws_add_block(document, WS_BLOCK_DETAILS_END, nullptr);
    free(totals.items);
    free(end_to_end_setting);
}

void ws_add_breakdowns(ws_document *document, const ws_summary *summary, const char *case_name,
                       bool all_scopes) {
    for (size_t i = 0; i < summary->breakdown_count; i++) {
        const ws_breakdown *breakdown = &summary->breakdowns[i];
        if ((all_scopes || breakdown->is_first_scope) &&
            (!case_name ||
             strcmp(breakdown->entries[0].representative->measurement->case_name, case_name) == 0))
            add_breakdown(document, breakdown);
    }
}
