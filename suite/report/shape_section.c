// What a report says about a run's shape file: its rows, and the totals that are missing.
#include "analysis/params.h"
#include "base/alloc.h"
#include "base/strings.h"
#include "report/sections.h"

#include <stdlib.h>

static constexpr size_t MAX_NAMED_ENTRIES = 8;

void ws_add_shape_table(ws_document *document, ws_row_list case_rows) {
    static const ws_column_header headers[] = {{"Label", WS_COLUMN_TEXT, false},
                                               {"Count", WS_COLUMN_NUMERIC, false},
                                               {"Parameters", WS_COLUMN_WRAPPED, false},
                                               {}};
    const ws_case_metadata *metadata = case_rows.items[0]->metadata;
    if (!metadata->shape_count)
        return;
    WS_ADD_TEXT(document, WS_BLOCK_DETAILS, "The rows of %s", metadata->shape_list_name);
    ws_document_table *table = ws_add_table(document, headers);
    bool *is_listed = ws_allocate_array(metadata->shape_count, sizeof *is_listed);
    for (size_t i = 0; i < case_rows.count; i++) {
        const ws_summary_row *row = case_rows.items[i];
        if (!row->shape || is_listed[row->shape - metadata->shapes])
            continue;
        is_listed[row->shape - metadata->shapes] = true;
        char *params = ws_remove_params(row->measurement->params, metadata->shared_params);
        char *cells[] = {ws_format_string("%s", row->shape->label),
                         ws_format_string("%.0f", row->shape->count), ws_format_params(params)};
        ws_add_table_cells(table, cells, WS_ARRAY_LENGTH(cells));
        free(params);
    }
    free(is_listed);
    ws_add_block(document, WS_BLOCK_DETAILS_END, nullptr);
}

static bool lacks_total(const ws_summary_row *row) {
    if (!row->shape || row->status != WS_STATUS_OK)
        return false;
    return row->aggregate ? row->aggregate->status != WS_STATUS_OK : row->metadata->shape_count > 1;
}

void ws_add_missing_total_notices(ws_document *document, const ws_summary *summary) {
    for (ws_row_span remaining = ws_get_measurement_rows(summary), case_rows;
         ws_take_next_case(&remaining, &case_rows);) {
        ws_row_groups entries = {};
        for (const ws_summary_row *row = case_rows.first; row < case_rows.end; row++)
            if (lacks_total(row))
                ws_add_to_row_group(&entries,
                                    ws_format_string("%d/%s", row->measurement->scope,
                                                     row->measurement->implementation),
                                    row);
        char *names = nullptr;
        for (size_t i = 0; i < entries.count && i < MAX_NAMED_ENTRIES; i++) {
            const ws_measurement *measurement = entries.items[i].items[0]->measurement;
            ws_append_string(&names, ", ", "%s (%s)", measurement->implementation,
                             ws_get_scope_name(measurement->scope));
        }
        if (entries.count > MAX_NAMED_ENTRIES)
            ws_append_string(&names, " ", "and %zu more", entries.count - MAX_NAMED_ENTRIES);
        if (names)
            WS_ADD_TEXT(document, WS_BLOCK_NOTICE,
                        "%s: a total of %s needs a time for every row, so one is missing for %s.",
                        case_rows.first->measurement->case_name,
                        case_rows.first->metadata->shape_list_name, names);
        free(names);
        ws_free_row_groups(&entries);
    }
}
