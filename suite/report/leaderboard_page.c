#include "report/leaderboard_page.h"

#include "analysis/flags.h"
#include "base/alloc.h"
#include "base/json.h"
#include "base/number_format.h"
#include "base/strings.h"
#include "report/sections.h"
#include "report/tables.h"

#include <stdlib.h>

static char *copy_string(const char *text) {
    return ws_format_string("%s", text);
}

static char *format_caveats(const ws_leaderboard_entry *run) {
    char *text = nullptr;
    if (run->run_data.is_imported)
        ws_append_string(&text, "; ", "imported, so its outputs were not checked");
    if (run->run_data.is_quick)
        ws_append_string(&text, "; ", "quick: rough, not for citing");
    if (run->summary.is_interrupted)
        ws_append_string(&text, "; ", "interrupted");
    return text;
}

static void add_run_table(ws_document *document, const ws_leaderboard *leaderboard) {
    static const ws_column_header headers[] = {{"Run", WS_COLUMN_TEXT, false},
                                               {"GPU", WS_COLUMN_TEXT, false},
                                               {"CPU", WS_COLUMN_TEXT, false},
                                               {"Driver", WS_COLUMN_TEXT, false},
                                               {"CUDA", WS_COLUMN_TEXT, false},
                                               {"Libraries", WS_COLUMN_WRAPPED, false},
                                               {"Date", WS_COLUMN_TEXT, false},
                                               {"Commit", WS_COLUMN_TEXT, false},
                                               {"Rounds", WS_COLUMN_NUMERIC, false},
                                               {"Note", WS_COLUMN_WRAPPED, false},
                                               {}};
    ws_document_table *table = ws_add_table(document, headers);
    for (size_t i = 0; i < leaderboard->entry_count; i++) {
        const ws_leaderboard_entry *run = &leaderboard->entries[i];
        const json_t *manifest = run->run_data.manifest, *gpu = json_object_get(manifest, "gpu");
        char *cells[] = {
            copy_string(run->name),
            copy_string(ws_get_json_string(gpu, "name")),
            copy_string(ws_get_json_string(json_object_get(manifest, "cpu"), "model")),
            copy_string(ws_get_json_string(gpu, "driver")),
            copy_string(ws_get_json_string(gpu, "cuda_runtime")),
            ws_format_library_versions(manifest, true),
            ws_format_string("%.10s", ws_get_json_string(manifest, "date")),
            copy_string(ws_get_json_string(json_object_get(manifest, "program"), "commit")),
            ws_format_string("%d", run->summary.round_count),
            format_caveats(run),
        };
        ws_add_table_cells(table, cells, WS_ARRAY_LENGTH(cells));
    }
}

static char *format_speedup(const ws_summary_row *row) {
    if (!row->speedup.reference)
        return nullptr;
    char *text = ws_format_ratio(row->speedup.ratio);
    ws_append_string(&text, " ", "over %s", row->speedup.reference->measurement->implementation);
    return text;
}

static void add_ranking(ws_document *document, const ws_leaderboard *leaderboard,
                        ws_row_list rows) {
    static const ws_column_header headers[] = {{"Rank", WS_COLUMN_NUMERIC, false},
                                               {"Implementation", WS_COLUMN_TEXT, false},
                                               {"Hardware", WS_COLUMN_TEXT, false},
                                               {"Versions", WS_COLUMN_WRAPPED, false},
                                               {"Run", WS_COLUMN_TEXT, false},
                                               {"Mean time", WS_COLUMN_NUMERIC, false},
                                               {"Speed-up in its run", WS_COLUMN_TEXT, false},
                                               {"Error", WS_COLUMN_NUMERIC, false},
                                               {"Flags", WS_COLUMN_TEXT, false},
                                               {}};
    char *title = ws_format_case_and_problem(rows.items[0]);
    WS_ADD_TEXT(document, WS_BLOCK_SECTION, "%s, in scope %s", title,
                ws_get_scope_name(rows.items[0]->measurement->scope));
    free(title);
    ws_document_table *table = ws_add_table(document, headers);
    const ws_summary_row *rank_start = nullptr; // the first row of the current rank
    size_t ranked_count = 0, rank = 0;
    for (size_t i = 0; i < rows.count; i++) {
        const ws_summary_row *row = rows.items[i];
        const ws_leaderboard_entry *run = ws_find_leaderboard_entry(leaderboard, row);
        bool is_timed = row->status == WS_STATUS_OK;
        bool has_rank = is_timed && row->mean_ns.has_interval;
        ranked_count += has_rank;
        if (has_rank && (!rank_start || row->mean_ns.low > rank_start->mean_ns.high)) {
            rank_start = row;
            rank = ranked_count;
        }
        char *cells[] = {
            has_rank ? ws_format_string("%zu", rank) : nullptr,
            ws_format_implementation(row),
            copy_string(ws_get_entry_hardware(run, row)),
            copy_string(run->versions),
            leaderboard->entry_count > 1 ? copy_string(run->name) : nullptr,
            is_timed ? ws_format_time_interval(row->mean_ns)
                     : copy_string(ws_get_status_name(row->status)),
            format_speedup(row),
            run->run_data.is_imported ? copy_string("not checked")
                                      : ws_format_relative_error(row->measurement->relative_error),
            ws_format_flag_names(row->flags),
        };
        ws_add_table_cells(table, cells, WS_ARRAY_LENGTH(cells));
    }
}

ws_document ws_create_leaderboard_page(const ws_leaderboard *leaderboard,
                                       const ws_chart_list *charts) {
    ws_document document = {};
    WS_ADD_TEXT(&document, WS_BLOCK_TITLE, "Leaderboard");
    add_run_table(&document, leaderboard);
    WS_ADD_TEXT(
        &document, WS_BLOCK_PARAGRAPH,
        "Ranges are 95%% intervals. Rows whose intervals overlap share a rank, and a row without "
        "an interval is not ranked. An interval describes one machine during one run. CPU times "
        "and times with transfers depend on the host as well as on the GPU.");
    ws_add_charts(&document, charts, nullptr, nullptr);
    for (ws_row_list rows = {}; ws_get_next_group(leaderboard->rows, WS_SAME_SCOPE, &rows);)
        add_ranking(&document, leaderboard, rows);
    ws_add_flag_footnotes(&document, leaderboard->rows);
    return document;
}
