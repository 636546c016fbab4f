// The table of `warpstat export`, with a caption that lets it stand alone.
#include "analysis/flags.h"
#include "base/alloc.h"
#include "base/number_format.h"
#include "base/strings.h"
#include "report/sections.h"
#include "report/tables.h"

#include <stdlib.h>
#include <string.h>

WS_DEFINE_COLUMN(time_or_status, "Time per call", WS_COLUMN_NUMERIC) {
    return row->status == WS_STATUS_OK ? ws_format_time_with_margin(row->mean_ns)
                                       : ws_format_string("%s", ws_get_status_name(row->status));
}

// The only row of its accuracy class is its own baseline, but no other row's.
static bool is_baseline_of_another_row(const ws_summary *summary, const ws_summary_row *row) {
    const ws_summary_row *other = row, *end = ws_get_aggregate_rows(summary).end;
    if (!row->is_baseline)
        return false;
    while (other > summary->rows && ws_is_same_group(other - 1, row, WS_SAME_SCOPE))
        other--;
    for (; other < end && ws_is_same_group(other, row, WS_SAME_SCOPE); other++)
        if (other->speedup.reference == row)
            return true;
    return false;
}

WS_DEFINE_COLUMN(speedup, "Speed-up", WS_COLUMN_NUMERIC) {
    return row->speedup.reference
               ? ws_format_ratio(row->speedup.ratio)
               : ws_format_string("%s", is_baseline_of_another_row(summary, row) ? "baseline" : "");
}

WS_DEFINE_COLUMN(baseline, "Over", WS_COLUMN_TEXT) {
    const ws_summary_row *reference = row->speedup.reference;
    return reference ? ws_format_string("%s", reference->measurement->implementation) : nullptr;
}

WS_DEFINE_COLUMN(l2_error, "Error", WS_COLUMN_NUMERIC) {
    return ws_format_relative_error(row->measurement->relative_error);
}

// What the rows have, and whether it is the same in all of them.
typedef struct {
    unsigned scopes;
    const char *baseline;
    bool has_several_baselines, has_mixed_baseline, has_error, has_interval;
    size_t min_round_count, max_round_count;
} table_contents;

static table_contents inspect_rows(ws_row_list rows) {
    table_contents contents = {.min_round_count = SIZE_MAX};
    for (size_t i = 0; i < rows.count; i++) {
        const ws_summary_row *row = rows.items[i];
        contents.scopes |= row->measurement->scope;
        contents.has_error |= row->measurement->relative_error >= 0;
        if (row->status != WS_STATUS_OK)
            continue;
        contents.has_interval |= row->mean_ns.has_interval;
        if (row->round_count < contents.min_round_count)
            contents.min_round_count = row->round_count;
        if (row->round_count > contents.max_round_count)
            contents.max_round_count = row->round_count;
        if (!row->speedup.reference)
            continue;
        const char *name = row->speedup.reference->measurement->implementation;
        contents.has_several_baselines |= contents.baseline && strcmp(contents.baseline, name) != 0;
        contents.has_mixed_baseline |= row->speedup.reference->is_mixed;
        contents.baseline = name;
    }
    return contents;
}

static void append_intervals(char **caption, const table_contents *contents) {
    if (!contents->has_interval) {
        ws_append_string(caption, " ", "There is too little data for confidence intervals.");
        return;
    }
    ws_append_string(caption, " ", "Margins and ranges are 95%% confidence intervals over");
    if (contents->min_round_count < contents->max_round_count)
        ws_append_string(caption, " ", "%zu to", contents->min_round_count);
    ws_append_string(caption, " ", "%zu rounds.", contents->max_round_count);
}

static char *format_caption(const ws_summary *summary, const table_contents *contents) {
    const ws_run_data *run_data = summary->run_data;
    char *caption = ws_format_string("%s%sMean times",
                                     run_data->is_quick ? "Quick run: rough, not for citing. " : "",
                                     summary->is_interrupted ? "Interrupted run. " : "");
    if (ws_has_machine_info(run_data))
        ws_append_string(&caption, " ", "on %s",
                         ws_get_hardware_name(run_data, contents->scopes == WS_HOST));
    if (ws_has_machine_info(run_data) && contents->scopes != WS_HOST &&
        contents->scopes & WS_HOST_TIMED_SCOPES)
        ws_append_string(&caption, " ", "with %s", ws_get_hardware_name(run_data, true));
    if (ws_get_custom_inputs(run_data))
        ws_append_string(&caption, ", ", "with %s inputs", ws_get_custom_inputs(run_data));
    ws_append_string(&caption, "", ".");
    for (unsigned scope = 1; scope <= WS_LAST_SCOPE; scope *= 2)
        if (contents->scopes & scope && scope != WS_UNSTATED)
            ws_append_string(&caption, " ", "Scope %s: %s.", ws_get_scope_name(scope),
                             ws_get_scope_description(scope));
    if (contents->baseline)
        ws_append_string(&caption, " ", "A speed-up is the time of %s divided by the row's.",
                         contents->has_several_baselines ? "the baseline" : contents->baseline);
    if (contents->has_mixed_baseline)
        ws_append_string(&caption, " ", "A best reference sums each problem's fastest reference.");
    if (contents->has_error)
        ws_append_string(&caption, " ", "Error is the relative L2 error.");
    append_intervals(&caption, contents);
    return caption;
}

static bool is_any_row(const ws_summary_row *row, [[maybe_unused]] const void *unused) {
    return row;
}

void ws_add_paper_table(ws_document *document, const ws_summary *summary, ws_row_list rows) {
    table_contents contents = inspect_rows(rows);
    const ws_row_column *columns[WS_MAX_COLUMNS] = {}, **next_column = columns;
    if (contents.scopes & (contents.scopes - 1))
        *next_column++ = ws_scope_column;
    *next_column++ = ws_implementation_column;
    *next_column++ = &time_or_status;
    if (contents.baseline)
        *next_column++ = &speedup;
    if (contents.has_several_baselines)
        *next_column++ = &baseline;
    *next_column++ = &l2_error;
    *next_column = ws_flags_column;
    ws_add_block(document, WS_BLOCK_PARAGRAPH, format_caption(summary, &contents));
    ws_add_measurement_table(document, summary, columns, ws_filter_rows(rows, is_any_row, nullptr),
                             WS_GROUPED_BY_PROBLEM);
}
