// Parses the value of --inputs and ws_problem.inputs: distribution names, separated by commas.
#ifndef WS_PLAN_DISTRIBUTIONS_H
#define WS_PLAN_DISTRIBUTIONS_H

#include "base/error.h"
#include "plan/distribution_values.h"

// items[i] is for the i-th floating-point input whose distribution the case does not fix.
typedef struct {
    ws_distribution items[WS_MAX_BUFFERS];
} ws_distribution_list;

// The last name in `text` also applies to all later items.
bool ws_parse_distributions(const char *text, ws_distribution_list *list, ws_error *error);

#endif
