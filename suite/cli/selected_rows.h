// The common part of `plot` and `export`: a run directory, and the rows that its filters select.
#ifndef WS_CLI_SELECTED_ROWS_H
#define WS_CLI_SELECTED_ROWS_H

#include "analysis/summary.h"
#include "runner/options.h"

// Returns the exit status.
typedef int ws_row_handler(const ws_summary *summary, ws_row_list rows, const ws_options *options,
                           ws_error *error);

// The operands are DIR [FILTER...]. Without a filter, the rows are the headlines, or all rows of a
// short run.
[[nodiscard]] int ws_handle_selected_rows(const ws_options *options, ws_row_handler *handle_rows,
                                          ws_error *error);

#endif
