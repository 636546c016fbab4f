#include "plan/plan.h"

#include "base/alloc.h"
#include "base/json.h"
#include "plan/axis_settings.h"
#include "plan/case_metadata.h"
#include "plan/entries.h"
#include "plan/filters.h"
#include "plan/problem.h"
#include "plan/registry.h"
#include "plan/shape_columns.h"
#include "plan/source_record.h"
#include "plan/supports.h"
#include "plan/variants.h"
#include "results/run_data.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const ws_selection *selection;
    json_t *plan;
    bool *filter_used, *setting_used;
    bool has_unsupported_problem;
    ws_error *error;
    const ws_dynamic_planner *dynamic_planner;
    ws_variant_list variants;   // of the current case or instance
    const ws_problem *instance; // set by ws_plan_instance
    ws_shape_case_search shape_search;
} planner;

// Returns the case of a named list if that case is selected. Otherwise the list serves any case
// that fits it, such as a user's.
static const char *get_named_list_case(const ws_selection *selection) {
    const char *name = selection->shapes ? selection->shapes->case_name : nullptr;
    const ws_case *definition = name ? ws_find_case(name) : nullptr;
    return definition && ws_is_case_selected(selection, definition) ? name : nullptr;
}

// Takes over the reference to `entry`.
static bool append_entry(planner *self, json_t *entry) {
    json_array_append_new(self->plan, entry);
    return json_array_size(self->plan) <= WS_MAX_MEASUREMENTS ||
           ws_set_error(self->error, "a run can have at most %d measurements", WS_MAX_MEASUREMENTS);
}

static bool add_measurement(planner *self, const ws_case *definition, const ws_sweep_point *point,
                            const char *params, const ws_variant *variant, ws_scope scope,
                            const char *name) {
    const ws_implementation *implementation = variant->implementation;
    if (!ws_is_point_supported(definition, implementation, point)) {
        self->has_unsupported_problem = true;
        return true;
    }
    ws_problem problem = self->instance ? *self->instance : (ws_problem){};
    if (!(self->instance ||
          ws_describe_problem(definition, implementation, point, &problem, self->error)) ||
        !ws_validate_reference_oracle(&problem, &self->variants, self->error) ||
        !ws_validate_reference_support(definition, &problem, &self->variants, point, self->error))
        return ws_set_error(self->error, "%s: %s", params, self->error->text);
    json_t *entry =
        ws_create_plan_entry(&(ws_plan_entry_spec){.name = name,
                                                   .params = params,
                                                   .definition = definition,
                                                   .problem = &problem,
                                                   .variants = &self->variants,
                                                   .variant = variant,
                                                   .scope = scope,
                                                   .is_headline = point->marks & WS_HEADLINE,
                                                   .has_budget = !self->selection->scopes});
    return entry ? append_entry(self, entry)
                 : ws_set_error(self->error, "the name %s is not UTF-8", name);
}

// A sustained row takes seconds, so the problems of --set do not inherit it as an extra scope.
static unsigned get_selected_scopes(const planner *self, const ws_sweep_point *point) {
    if (self->selection->scopes)
        return self->selection->scopes;
    bool omits_sustained = self->selection->setting_count && point->scopes != WS_SUSTAINED;
    return omits_sustained ? point->scopes & ~(unsigned)WS_SUSTAINED : point->scopes;
}

static bool is_measurement_selected(planner *self, const ws_case *definition,
                                    const ws_sweep_point *point, const char *implementation_name,
                                    ws_scope scope, const char *name) {
    if (!self->selection->scopes && !(point->unrestricted_scopes & scope) &&
        ws_find_name_index(point->allowed_implementations, implementation_name) < 0)
        return false;
    return ws_is_name_selected(self->selection, definition->name, name, self->filter_used) &&
           (scope == WS_HOST || !self->selection->is_host_only);
}

static bool add_problem(planner *self, const ws_case *definition, const ws_sweep_point *point) {
    unsigned scopes = get_selected_scopes(self, point);
    char *params = ws_format_sweep_point(definition, point);
    bool ok = true;
    for (unsigned scope = 1; scope <= WS_LAST_SCOPE; scope *= 2)
        for (size_t i = 0; ok && scopes & scope && i < self->variants.count; i++) {
            const ws_variant *variant = &self->variants.items[i];
            if (variant->implementation->on_host != (scope == WS_HOST))
                continue;
            char *name = ws_format_string("%s/%s/%s/%s", definition->name, params, variant->name,
                                          ws_get_scope_name(scope));
            if (is_measurement_selected(self, definition, point, variant->implementation->name,
                                        scope, name))
                ok = add_measurement(self, definition, point, params, variant, scope, name);
            free(name);
        }
    free(params);
    return ok;
}

// Adds the entry that stands for the unknown implementations of a problem that has no instance.
static bool add_placeholder(planner *self, const ws_case *definition, const char *params,
                            unsigned scopes, const json_t *reply) {
    bool is_on_host = scopes & WS_HOST && !ws_get_json_bool(reply, "has_gpu");
    ws_scope scope = is_on_host ? WS_HOST : (ws_scope)(scopes & -scopes);
    ws_may_select_problem(self->selection, definition->name, params, self->filter_used);
    if (scope != WS_HOST && self->selection->is_host_only)
        return true;
    const char *scope_name = ws_get_scope_name(scope);
    return append_entry(self,
                        json_pack("{so ss ss ss ss sO sO}", "name",
                                  json_sprintf("%s/%s/*/%s", definition->name, params, scope_name),
                                  "case", definition->name, "params", params, "implementation", "*",
                                  "scope", scope_name, "status", json_object_get(reply, "status"),
                                  "reason", json_object_get(reply, "reason")));
}

// `planned` is an entry from ws_plan_instance, which knows neither the sweep nor the selection.
static bool add_if_selected(planner *self, const ws_case *definition, const ws_sweep_point *point,
                            const json_t *planned) {
    const char *key = json_object_get(planned, "variant_of") ? "variant_of" : "implementation";
    ws_scope scope;
    if (!ws_parse_scope(ws_get_json_string(planned, "scope"), &scope) ||
        !is_measurement_selected(self, definition, point, ws_get_json_string(planned, key), scope,
                                 ws_get_json_string(planned, "name")))
        return true;
    json_t *entry = json_deep_copy(planned);
    json_object_set_new(entry, "headline", json_boolean(point->marks & WS_HEADLINE));
    if (self->selection->scopes)
        json_object_del(entry, "over_budget");
    return append_entry(self, entry);
}

static bool add_dynamic_problem(planner *self, const ws_case *definition,
                                const ws_sweep_point *point) {
    unsigned scopes = get_selected_scopes(self, point);
    char *params = ws_format_sweep_point(definition, point);
    bool ok = true;
    if (scopes && ws_may_select_problem(self->selection, definition->name, params, nullptr)) {
        const json_t *reply = self->dynamic_planner->request_plan(
            self->dynamic_planner->context, definition->name, params, scopes, self->error);
        const json_t *entries = json_object_get(reply, "measurements");
        ok = reply && (entries || add_placeholder(self, definition, params, scopes, reply));
        for (size_t i = 0; ok && i < json_array_size(entries); i++)
            ok = add_if_selected(self, definition, point, json_array_get(entries, i));
    }
    free(params);
    return ok;
}

static bool add_point(planner *self, const ws_case *definition, const ws_sweep_point *point) {
    return (definition->instantiate ? add_dynamic_problem : add_problem)(self, definition, point);
}

static bool add_sweeps(planner *self, const ws_case *definition) {
    const ws_selection *selection = self->selection;
    ws_sweep_point_list points;
    bool ok = ws_expand_sweeps(definition, &points, self->error) &&
              ws_apply_settings(definition, selection->settings, selection->setting_count, &points,
                                self->error);
    bool is_quick_sweep = false;
    for (size_t i = 0; ok && i < points.count; i++)
        is_quick_sweep |= selection->is_quick && points.items[i].marks & WS_QUICK;
    for (ws_sweep_point *point = points.items; ok && point < points.items + points.count; point++) {
        if (is_quick_sweep)
            point->scopes &= point->quick_scopes | WS_KERNEL;
        if (!is_quick_sweep || point->marks & WS_QUICK)
            ok = add_point(self, definition, point);
    }
    free(points.items);
    return ok;
}

// A row that no implementation supports would otherwise vanish from the plan.
static bool add_shape(planner *self, const ws_case *definition, const ws_sweep_point *point,
                      size_t line) {
    const ws_shape_table *table = self->selection->shapes;
    bool is_supported = self->variants.count == 0;
    for (size_t i = 0; i < self->variants.count; i++)
        is_supported |=
            ws_is_point_supported(definition, self->variants.items[i].implementation, point);
    size_t first_index = json_array_size(self->plan);
    if (!(is_supported ? add_point(self, definition, point)
                       : ws_set_error(self->error, "no implementation supports these values")))
        return ws_locate_shape_error(table, line, self->error);
    json_t *placeholder = json_array_get(self->plan, first_index);
    if (json_object_get(placeholder, "reason"))
        json_object_set_new(placeholder, "reason",
                            json_sprintf("line %zu of the shapes: %s", line,
                                         ws_get_json_string(placeholder, "reason")));
    return true;
}

static bool add_shapes(planner *self, const ws_case *definition) {
    const ws_selection *selection = self->selection;
    ws_shape_list list;
    bool ok = ws_expand_shapes(definition, selection->shapes, selection->settings,
                               selection->setting_count, &list, self->error);
    for (size_t i = 0; ok && i < list.points.count; i++)
        ok = add_shape(self, definition, &list.points.items[i], list.lines[i]);
    ws_free_shape_list(&list);
    return ok;
}

static bool add_case(planner *self, const ws_case *definition) {
    const ws_selection *selection = self->selection;
    if (selection->shapes && !ws_accept_shape_case(&self->shape_search, selection, definition))
        return true;
    size_t first_index = json_array_size(self->plan);
    bool ok = ws_list_variants(definition, nullptr, &self->variants, self->error) &&
              ws_validate_case_metadata(definition, self->error) &&
              (selection->shapes ? add_shapes : add_sweeps)(self, definition);
    for (size_t i = 0; i < selection->setting_count; i++)
        self->setting_used[i] |= ws_has_setting_params(definition, selection->settings[i]);
    ws_free_variants(&self->variants);
    ws_ensure_headline(self->plan, first_index);
    return ok || ws_set_error(self->error, "%s: %s", definition->name, self->error->text);
}

static bool check_selection_matched(const planner *self) {
    const ws_selection *selection = self->selection;
    if (!self->shape_search.has_case && *self->shape_search.mismatch.text)
        return ws_set_error(self->error, "%s", self->shape_search.mismatch.text);
    for (size_t i = 0; i < selection->filter_count; i++)
        if (!self->filter_used[i])
            return ws_set_error(self->error,
                                "no measurement matches '%s'; `warpstat list` shows the names, "
                                "and --set and --scope add other sizes and scopes",
                                selection->filters[i]);
    for (size_t i = 0; i < selection->setting_count; i++)
        if (!self->setting_used[i])
            return ws_set_error(self->error,
                                "--set %s: expected NAME=V1,V2 with a parameter of a selected "
                                "case, or a tuning axis; `warpstat list` shows the parameters",
                                selection->settings[i]);
    if (json_array_size(self->plan) == 0 && self->has_unsupported_problem)
        return ws_set_error(
            self->error,
            "no selected implementation lists these parameter values in its `supports`");
    return json_array_size(self->plan) > 0 ||
           ws_set_error(self->error, "none of the selected measurements can run on this machine");
}

json_t *ws_create_plan(const ws_selection *selection, const ws_dynamic_planner *dynamic_planner,
                       ws_error *error) {
    const ws_registry *registry = ws_get_registry();
    planner self = {.selection = selection,
                    .plan = json_array(),
                    .filter_used = ws_allocate_array(selection->filter_count, sizeof(bool)),
                    .setting_used = ws_allocate_array(selection->setting_count, sizeof(bool)),
                    .error = error,
                    .dynamic_planner = dynamic_planner};
    bool ok = ws_validate_registry(error) && ws_validate_source_cases(error) &&
              (selection->shapes || !selection->shape_source ||
               ws_set_error(error, "cannot read the shapes in %s", selection->shape_source));
    self.shape_search.case_name = get_named_list_case(selection);
    for (size_t i = 0; ok && i < registry->case_count; i++)
        if (ws_is_case_selected(selection, registry->cases[i]))
            ok = add_case(&self, registry->cases[i]);
    for (size_t i = 0; ok && i < selection->setting_count; i++)
        ok = ws_select_variants(self.plan, selection->settings[i], &self.setting_used[i], error);
    ok = ok && check_selection_matched(&self);
    free(self.filter_used);
    free(self.setting_used);
    if (!ok)
        json_decref(self.plan);
    return ok ? self.plan : nullptr;
}

json_t *ws_plan_instance(const ws_case *definition, const ws_problem *instance,
                         ws_sweep_point point, unsigned scopes, ws_error *error) {
    planner self = {
        .selection = &(ws_selection){}, .plan = json_array(), .error = error, .instance = instance};
    point.scopes = point.unrestricted_scopes = scopes;
    bool ok = ws_list_variants(definition, instance, &self.variants, error) &&
              add_problem(&self, definition, &point);
    ws_free_variants(&self.variants);
    if (!ok)
        json_decref(self.plan);
    return ok ? self.plan : nullptr;
}

bool ws_has_gpu_measurements(const json_t *plan) {
    for (size_t i = 0; i < json_array_size(plan); i++)
        if (strcmp(ws_get_json_string(json_array_get(plan, i), "scope"),
                   ws_get_scope_name(WS_HOST)) != 0)
            return true;
    return false;
}

bool ws_validate_baseline(const json_t *plan, const char *baseline, ws_error *error) {
    for (size_t i = 0; baseline && i < json_array_size(plan); i++)
        if (strcmp(ws_get_json_string(json_array_get(plan, i), "implementation"), baseline) == 0)
            return true;
    return !baseline ||
           ws_set_error(error, "--baseline %s: no selected implementation has that name", baseline);
}
