// Points in a case's parameter space, and the settings ("m,n=512,1024") that generate them.
#ifndef WS_PLAN_POINTS_H
#define WS_PLAN_POINTS_H

#include "base/error.h"

// Per case. It exceeds WS_MAX_MEASUREMENTS because filters may select few of the problems.
static constexpr size_t WS_MAX_PROBLEMS = 1000000;

typedef struct {
    int64_t params[WS_MAX_PARAMS];
    unsigned param_mask;     // a bit for each parameter that has a value
    unsigned inherited_mask; // those that follow the parameter that their `default_value` names
    unsigned scopes, marks;
    // Every implementation runs in `unrestricted_scopes`, and only `allowed_implementations` in the
    // others.
    unsigned unrestricted_scopes;
    const char *const *allowed_implementations;
    unsigned quick_scopes; // those of its sweeps that are marked WS_QUICK
} ws_sweep_point;

// Sorted by parameter values, without duplicates. Free `items`.
typedef struct {
    ws_sweep_point *items;
    size_t count;
} ws_sweep_point_list;

// Computes the union of the case's sweeps.
[[nodiscard]] bool ws_expand_sweeps(const ws_case *definition, ws_sweep_point_list *points,
                                    ws_error *error);

// Computes the Cartesian product of `settings`, which have the syntax of a sweep but may omit
// parameters.
[[nodiscard]] bool ws_expand_settings(const ws_case *definition, const char *settings,
                                      ws_sweep_point_list *points, ws_error *error);

// Returns a bit for each parameter left of the '=', or 0 if the case lacks one of them.
unsigned ws_get_setting_mask(const ws_case *definition, const char *setting);

// Whether the case has every parameter that the setting names.
bool ws_has_setting_params(const ws_case *definition, const char *setting);

// Replaces `points` by their product with those of `settings` that apply to the case. Only a point
// that was a headline before is one afterwards.
[[nodiscard]] bool ws_apply_settings(const ws_case *definition, const char *const *settings,
                                     size_t setting_count, ws_sweep_point_list *points,
                                     ws_error *error);

// Returns a bit for each parameter of `point` that has its default value.
unsigned ws_get_default_mask(const ws_case *definition, const ws_sweep_point *point);

// Convert to and from the format in a measurement's name, which omits defaults: "m=512,n=512".
char *ws_format_sweep_point(const ws_case *definition, const ws_sweep_point *point);
[[nodiscard]] bool ws_parse_sweep_point(const ws_case *definition, const char *text,
                                        ws_sweep_point *point, ws_error *error);

#endif
