// Selects each row's references, and estimates its speed-ups over them.
#ifndef WS_ANALYSIS_SPEEDUPS_H
#define WS_ANALYSIS_SPEEDUPS_H

#include "analysis/summary.h"

// Whether the accuracy class of `other` is at least as strict as that of `row`.
bool ws_is_as_accurate(const ws_summary_row *other, const ws_summary_row *row);

// Sets the references of the speed-ups of `rows`, which must have their statistics.
void ws_choose_references(ws_summary *summary, ws_row_span rows);

// Sets every row's speed-ups and verdicts. All rows must have their references.
void ws_compute_speedups(ws_summary *summary);

#endif
