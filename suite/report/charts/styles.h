// Assigns each implementation one colour and marker for the whole run.
#ifndef WS_REPORT_CHARTS_STYLES_H
#define WS_REPORT_CHARTS_STYLES_H

#include "report/charts/metrics.h"

static constexpr int WS_COLOR_COUNT = 12; // the length of the palette in start.gp

// Returns an object from each implementation's name to a unique style number, from 1, which
// start.gp decodes. A colour or a marker repeats within a case only if that is unavoidable.
json_t *ws_assign_styles(ws_row_list rows);

// The same for one chart of at most WS_COLOR_COUNT implementations, which may be of several cases.
json_t *ws_assign_sequential_styles(ws_row_list rows);

#endif
