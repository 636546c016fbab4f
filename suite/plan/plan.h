// Turns the command line's selection into the list of measurements in run.json.
#ifndef WS_PLAN_PLAN_H
#define WS_PLAN_PLAN_H

#include "plan/shapes.h"

#include <jansson.h>

typedef struct {
    const char **filters, **settings;
    size_t filter_count, setting_count;
    unsigned scopes; // 0 for the scopes of the sweeps
    bool is_quick;
    bool is_host_only;        // there is no GPU
    const char *shape_source; // of --shapes, or nullptr
    ws_shape_table *shapes;   // its content, which replaces the sweeps
} ws_selection;

// Plans the problems of dynamic cases, whose code must not run in the parent process.
typedef struct {
    // Returns the worker's reply to a "plan" request (see worker/worker.h), with "has_gpu" added.
    // The reply stays owned by `context`. Returns nullptr if planning must stop.
    const json_t *(*request_plan)(void *context, const char *case_name, const char *params,
                                  unsigned scopes, ws_error *error);
    void *context;
} ws_dynamic_planner;

// Returns the measurements, ordered by case, problem, scope and implementation, or nullptr after an
// error. One that exceeds its implementation's `budget_flops` has "over_budget": true. A problem
// whose `instantiate` failed or skipped has one entry, for the implementation "*", with "status"
// and "reason".
[[nodiscard]] json_t *ws_create_plan(const ws_selection *selection,
                                     const ws_dynamic_planner *dynamic_planner, ws_error *error);

// Returns every measurement of `instance`, a problem of a dynamic case, in `scopes`.
[[nodiscard]] json_t *ws_plan_instance(const ws_case *definition, const ws_problem *instance,
                                       ws_sweep_point point, unsigned scopes, ws_error *error);

bool ws_has_gpu_measurements(const json_t *plan);

// Fails unless `baseline` is nullptr or names an implementation in `plan`.
[[nodiscard]] bool ws_validate_baseline(const json_t *plan, const char *baseline, ws_error *error);

#endif
