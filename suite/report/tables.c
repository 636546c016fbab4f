#include "report/tables.h"

#include "analysis/flags.h"
#include "base/alloc.h"
#include "report/verdict_text.h"

#include <stdlib.h>
#include <string.h>

static bool has_column(const ws_row_column *const *columns, const ws_row_column *column) {
    while (*columns && *columns != column)
        columns++;
    return *columns;
}

void ws_add_flag_footnotes(ws_document *document, ws_row_list rows) {
    unsigned flags = 0;
    for (size_t i = 0; i < rows.count; i++)
        flags |= rows.items[i]->flags;
    for (size_t i = 0; i < WS_FLAG_COUNT; i++)
        if (flags & ws_flag_table[i].flag)
            WS_ADD_TEXT(document, WS_BLOCK_FOOTNOTE, "%s: %s", ws_flag_table[i].name,
                        ws_flag_table[i].description);
}

static void add_ceiling_footnote(ws_document *document, ws_row_list rows) {
    bool any_exceeds_limit = false;
    for (size_t i = 0; i < rows.count; i++)
        any_exceeds_limit |= rows.items[i]->exceeds_limit;
    if (any_exceeds_limit)
        WS_ADD_TEXT(
            document, WS_BLOCK_FOOTNOTE,
            "No ceiling is shown for a row that exceeds the measured hardware limit. Such a row "
            "executes "
            "fewer flops or moves fewer bytes than were counted, uses a faster arithmetic unit, or "
            "transfers faster than the PCIe probe did.");
}

static bool shows_rank_test_verdict(const ws_row_column *const *columns, ws_row_list rows) {
    for (size_t i = 0; i < rows.count; i++)
        if ((rows.items[i]->speedup.is_by_rank_test && has_column(columns, ws_verdict_column)) ||
            (rows.items[i]->host_speedup.is_by_rank_test &&
             has_column(columns, ws_host_verdict_column)))
            return true;
    return false;
}

static void set_problem_heading(ws_document_table *table, const ws_summary *summary,
                                const ws_summary_row *row) {
    ws_set_table_group(table, ws_format_case_and_problem(row))->link =
        ws_format_case_anchor("#", summary, row);
}

void ws_add_measurement_table(ws_document *document, const ws_summary *summary,
                              const ws_row_column *const *columns, ws_row_list rows,
                              ws_grouping grouping) {
    ws_column_header headers[WS_MAX_COLUMNS + 1] = {};
    for (size_t c = 0; c < WS_MAX_COLUMNS && columns[c]; c++)
        headers[c] = columns[c]->header;
    ws_document_table *table = ws_add_table(document, headers);
    const char *previous_text = nullptr;
    for (size_t i = 0; i < rows.count; i++) {
        const ws_summary_row *row = rows.items[i];
        ws_add_table_row(table);
        if (grouping == WS_GROUPED_BY_PROBLEM &&
            (i == 0 || !ws_is_same_group(row, rows.items[i - 1], WS_SAME_PROBLEM))) {
            set_problem_heading(table, summary, row);
            previous_text = nullptr;
        }
        ws_text_span *cells = table->rows[i].cells;
        for (size_t c = 0; c < WS_MAX_COLUMNS && columns[c]; c++)
            ws_set_table_cell(table, c, columns[c]->format_cell(summary, row, &cells[c]));
        if (previous_text && strcmp(previous_text, cells[0].text) == 0)
            cells[0].is_repeated = true;
        else
            previous_text = cells[0].text;
    }
    if (shows_rank_test_verdict(columns, rows))
        ws_add_rank_test_footnote(document);
    if (has_column(columns, ws_flags_column))
        ws_add_flag_footnotes(document, rows);
    if (has_column(columns, ws_ceiling_column))
        add_ceiling_footnote(document, rows);
    free(rows.items);
}
