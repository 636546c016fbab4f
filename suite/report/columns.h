// Column definitions for the tables that have one row per measurement.
#ifndef WS_REPORT_COLUMNS_H
#define WS_REPORT_COLUMNS_H

#include "analysis/summary.h"
#include "report/document.h"
#include "report/row_text.h"

typedef struct {
    ws_column_header header;
    // Returns the cell's text in a new string, or nullptr. May set the link, anchor or style of
    // `span`.
    char *(*format_cell)(const ws_summary *summary, const ws_summary_row *row, ws_text_span *span);
} ws_row_column;

// Defines the column `name`. The function body that follows formats its cell for `row`.
#define WS_DEFINE_COLUMN(name, title, kind)                                                        \
    static char *format_##name##_cell(const ws_summary *, const ws_summary_row *, ws_text_span *); \
    static const ws_row_column name = {{title, kind, false}, format_##name##_cell};                \
    static char *format_##name##_cell([[maybe_unused]] const ws_summary *summary,                  \
                                      const ws_summary_row *row,                                   \
                                      [[maybe_unused]] ws_text_span *span)

// For the tables that other files define.
extern const ws_row_column *const ws_implementation_column, *const ws_mean_column;
extern const ws_row_column *const ws_speedup_column, *const ws_sm_clock_column,
                                                         *const ws_scope_column;

// A table that has one of these columns is followed by the column's footnotes.
extern const ws_row_column *const ws_flags_column, *const ws_ceiling_column;
extern const ws_row_column *const ws_verdict_column, *const ws_host_verdict_column;

// Each list ends in nullptr.
extern const ws_row_column *const ws_headline_columns[];
extern const ws_row_column *const ws_sweep_columns[];
extern const ws_row_column *const ws_host_columns[];
extern const ws_row_column *const ws_extra_columns[];
extern const ws_row_column *const ws_untimed_columns[];
extern const ws_row_column *const ws_time_columns[];
extern const ws_row_column *const ws_variation_columns[];
extern const ws_row_column *const ws_check_columns[];
extern const ws_row_column *const ws_comparison_columns[];

#endif
