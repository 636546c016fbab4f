// Matches a selection's filters against cases, problems and measurement names. `filter_used` has an
// element per filter, which is set if that filter matches.
#ifndef WS_PLAN_FILTERS_H
#define WS_PLAN_FILTERS_H

#include "plan/plan.h"

// Whether a filter can match a measurement of the case. Without filters, default cases match.
bool ws_is_case_selected(const ws_selection *selection, const ws_case *definition);

// Whether a filter can match a measurement of the problem. `filter_used` may be nullptr.
bool ws_may_select_problem(const ws_selection *selection, const char *case_name, const char *params,
                           bool *filter_used);

bool ws_is_name_selected(const ws_selection *selection, const char *case_name, const char *name,
                         bool *filter_used);

#endif
