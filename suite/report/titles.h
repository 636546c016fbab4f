// The titles of problems and breakdowns in tables and charts.
#ifndef WS_REPORT_TITLES_H
#define WS_REPORT_TITLES_H

#include "analysis/summary.h"

// Returns a new string such as "AlexNet 2, batch=128" or "m=n=k=512".
char *ws_format_problem(const ws_summary_row *row);

// The same, without the parameters that `settings` names.
char *ws_format_problem_without(const ws_summary_row *row, const char *settings);

// Returns the parameters that follow the row's label or, without a label, all of them.
const char *ws_get_shown_params(const ws_summary_row *row);

// Returns the aggregate's name and other parameters in a new string: "AlexNet, batch=128".
char *ws_format_breakdown_title(const ws_breakdown *breakdown);

// Returns a kernel's name without its return type and parameters, in a new string.
char *ws_format_operation_name(const ws_operation *operation);

#endif
