// Aggregates: sums of measurements, such as a network's layers. Times are added per round, so an
// aggregate has an interval and paired speed-ups, like a measurement.
#ifndef WS_ANALYSIS_AGGREGATES_H
#define WS_ANALYSIS_AGGREGATES_H

#include "analysis/summary.h"

// Creates each aggregate whose terms are all in the plan, and the breakdowns. An aggregate of
// headline rows replaces them in the headline. The measurements must have their references.
void ws_create_aggregates(ws_summary *summary);

// Computes each aggregate's statistics. The measurements must have their statistics and flags.
void ws_compute_aggregates(ws_summary *summary);

void ws_free_aggregates(ws_summary *summary);

#endif
