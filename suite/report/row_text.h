// A row's names, anchors and ceiling as text, for tables and charts.
#ifndef WS_REPORT_ROW_TEXT_H
#define WS_REPORT_ROW_TEXT_H

#include "analysis/summary.h"

// Return `prefix` and the HTML anchor of the row's details, or of its case, in a new string.
char *ws_format_row_anchor(const char *prefix, const ws_summary *summary,
                           const ws_summary_row *row);
char *ws_format_case_anchor(const char *prefix, const ws_summary *summary,
                            const ws_summary_row *row);

// Each returns a new string.
char *ws_format_case_and_problem(const ws_summary_row *row); // gemm, m=n=k=512
char *ws_format_implementation(const ws_summary_row *row);   // cublas-tf32 (tf32 class)
char *ws_format_ceiling(const ws_summary_row *row); // 91% memory read; nullptr without a ceiling

// Returns a new string with the distinct implementations of `rows`, or nullptr if there are no
// rows.
char *ws_format_implementation_names(ws_row_list rows, const char *separator);

// Returns the field `key` of the row's case in run.json, such as "summary", or "" if it is absent.
const char *ws_get_case_string(const ws_summary *summary, const ws_summary_row *row,
                               const char *key);

#endif
