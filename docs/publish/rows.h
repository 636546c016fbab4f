// Selects, orders and names the rows of the published figures.
#ifndef WS_DOCS_PUBLISH_ROWS_H
#define WS_DOCS_PUBLISH_ROWS_H

#include "analysis/summary.h"
#include "report/document.h"

#define WS_PUBLISHED_IMPLEMENTATION "tuned"

bool ws_is_published_implementation(const ws_summary_row *row);

// A ws_row_predicate; `scopes` points to an unsigned. It rejects aggregates, whose terms it
// accepts.
bool ws_is_published_comparison(const ws_summary_row *row, const void *scopes);

// Sorts `rows` in place, lowest first, and returns them.
ws_row_list ws_sort_by_speedup(ws_row_list rows);

// Returns a new string such as "0.95× (0.94–0.96) at m=1, n=k=8192".
char *ws_format_speedup_and_problem(const ws_summary_row *row,
                                    char *(*format_problem)(const ws_summary_row *));

// Orders and renames the rows of a table whose first column is ws_format_case_and_problem.
void ws_apply_published_titles(ws_document_table *table);

#endif
