#include "cli/selected_rows.h"

#include <stdlib.h>

typedef struct {
    bool selects_all;
    unsigned scopes; // 0 for all
} row_selection;

static bool is_selected(const ws_summary_row *row, const void *context) {
    const row_selection *selection = context;
    return (row->is_selected || selection->selects_all) &&
           (!selection->scopes || row->measurement->scope & selection->scopes);
}

int ws_handle_selected_rows(const ws_options *options, ws_row_handler *handle_rows,
                            ws_error *error) {
    const ws_selection *operands = &options->selection;
    ws_summary_options summary_options = {.filters = operands->filters + 1,
                                          .filter_count = operands->filter_count - 1,
                                          .baseline = options->baseline};
    ws_run_data run_data;
    ws_summary summary = {};
    int status = WS_EXIT_BAD_USAGE;
    if (ws_read_run_data(operands->filters[0], &run_data, error) &&
        ws_build_summary(&run_data, &summary_options, &summary, error)) {
        bool selects_all =
            !summary_options.filter_count && summary.measurement_count <= WS_MAX_SHORT_RUN_ROWS;
        ws_row_list rows = ws_filter_rows(summary.ordered_rows, is_selected,
                                          &(row_selection){selects_all, operands->scopes});
        status = handle_rows(&summary, rows, options, error);
        free(rows.items);
    }
    ws_free_summary(&summary);
    ws_free_run_data(&run_data);
    return status;
}
