// Decides where each of a case's parameters gets its values under --shapes.
#ifndef WS_PLAN_SHAPE_COLUMNS_H
#define WS_PLAN_SHAPE_COLUMNS_H

#include "plan/plan.h"

// Columns count from 1, and 0 means none.
typedef struct {
    size_t param_columns[WS_MAX_PARAMS]; // 0 also where a setting replaces the column
    size_t label_column, count_column;
    size_t matched_count; // the columns that are parameters
    char *settings;       // of the shared parameters, in the syntax of a sweep
    unsigned shared_mask; // a bit for each of those
    bool has_stages;      // `settings` includes ws_case.parts
} ws_shape_columns;

// A parameter takes the first of: `settings`, its column, the table's settings, its default, the
// case's stages, and the one value that every sweep gives it. Free columns->settings even after a
// failure.
[[nodiscard]] bool ws_bind_shape_columns(const ws_case *definition, const ws_shape_table *table,
                                         const char *const *settings, size_t setting_count,
                                         ws_shape_columns *columns, ws_error *error);

// Zero it before the first case, except for `case_name`.
typedef struct {
    const char *case_name; // if set, another case is accepted only if a filter spells its name
    bool has_case;
    ws_error mismatch; // why the rejected case with the most matching columns was rejected
    size_t max_matched_count;
} ws_shape_case_search;

// Whether the selection's shapes apply to the case: its parameters fit the columns, or a filter
// spells its name, so that a mismatch is an error.
bool ws_accept_shape_case(ws_shape_case_search *search, const ws_selection *selection,
                          const ws_case *definition);

#endif
