// `export`: prints a run in another tool's format, or as a table for a paper.
#include "base/alloc.h"
#include "cli/commands.h"
#include "cli/selected_rows.h"
#include "exchange/google_benchmark.h"
#include "report/sections.h"

#include <stdlib.h>
#include <string.h>

// Without a filter it has every measurement, not only the headlines.
static void export_google_benchmark(const ws_summary *summary, const ws_selection *selection) {
    ws_exported_benchmark *benchmarks =
        ws_allocate_array(summary->measurement_count, sizeof *benchmarks);
    size_t selected_count = 0, timed_count = 0;
    for (const ws_summary_row *row = summary->rows;
         row < summary->rows + summary->measurement_count; row++) {
        if ((selection->filter_count > 1 && !row->is_selected) ||
            (selection->scopes && !(row->measurement->scope & selection->scopes)))
            continue;
        selected_count++;
        if (row->status == WS_STATUS_OK)
            benchmarks[timed_count++] = (ws_exported_benchmark){
                row->measurement, row->round_ns, row->round_count, row->mean_ns.value};
    }
    ws_write_google_benchmark(stdout, summary->run_data->manifest, benchmarks, timed_count);
    free(benchmarks);
    if (timed_count < selected_count)
        fprintf(stderr,
                "Omitted %zu of the %zu measurements, which are wrong, failed or skipped.\n",
                selected_count - timed_count, selected_count);
    if (summary->is_interrupted || summary->run_data->has_truncated_line)
        fputs("The run was interrupted, so some measurements lack rounds.\n", stderr);
}

static int export_rows(const ws_summary *summary, ws_row_list rows, const ws_options *options,
                       ws_error *error) {
    if (!options->format || strcmp(options->format, "google-benchmark") == 0) {
        export_google_benchmark(summary, &options->selection);
        return WS_EXIT_SUCCESS;
    }
    if (!rows.count) {
        ws_set_error(error, "no row is selected; give a filter, or another --scope");
        return WS_EXIT_BAD_USAGE;
    }
    ws_document document = {};
    ws_add_paper_table(&document, summary, rows);
    (strcmp(options->format, "latex") == 0 ? ws_render_latex : ws_render_markdown)(stdout,
                                                                                   &document);
    ws_free_document(&document);
    return WS_EXIT_SUCCESS;
}

int ws_execute_export(const ws_options *options, ws_error *error) {
    return ws_handle_selected_rows(options, export_rows, error);
}
