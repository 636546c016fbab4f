// A user can choose another library for each layer, so the baseline of an aggregate must be at
// least as fast as the sum of its terms' own baselines. Where those are several implementations,
// they form a mixed aggregate.
#ifndef WS_ANALYSIS_BEST_REFERENCES_H
#define WS_ANALYSIS_BEST_REFERENCES_H

#include "analysis/summary.h"

// Whether `rows` are of more than one implementation.
bool ws_has_mixed_implementations(ws_row_list rows);

// If the baselines of `tested_rows` are mixed, adds them as a group. Of two such groups with one
// name and scope, the larger is kept. `tested_rows` are of one implementation and scope.
void ws_add_best_references(ws_row_groups *groups, ws_row_list tested_rows);

// Returns the implementation name of mixed `rows`, such as "best-fp32-reference".
char *ws_format_best_reference_name(ws_row_list rows);

// Returns the `note` of a mixed aggregate, which says how many terms each implementation has.
char *ws_format_best_reference_note(ws_row_list terms);

#endif
