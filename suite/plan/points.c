#include "plan/points.h"

#include "base/alloc.h"
#include "base/strings.h"
#include "plan/params.h"

#include <stdlib.h>
#include <string.h>

unsigned ws_get_setting_mask(const ws_case *definition, const char *setting) {
    unsigned param_mask = 0;
    for (const char *name = setting;; name++) {
        size_t length = strcspn(name, ",=");
        unsigned bit = 0;
        for (int i = 0; i < ws_count_params(definition->params); i++) {
            const char *candidate = definition->params[i].name;
            if (strlen(candidate) == length && strncmp(candidate, name, length) == 0)
                bit = 1U << i;
        }
        param_mask |= bit;
        name += length;
        if (!bit || *name != ',')
            return bit && *name == '=' ? param_mask : 0;
    }
}

bool ws_has_setting_params(const ws_case *definition, const char *setting) {
    return ws_get_setting_mask(definition, setting) != 0;
}

static int compare_points(const void *left, const void *right) {
    const ws_sweep_point *a = left, *b = right;
    for (int i = 0; i < WS_MAX_PARAMS; i++)
        if (a->params[i] != b->params[i])
            return a->params[i] < b->params[i] ? -1 : 1;
    return 0;
}

static void append_point(ws_sweep_point_list *points, ws_sweep_point point) {
    points->items = ws_grow_array(points->items, points->count, sizeof point);
    points->items[points->count++] = point;
}

static void sort_and_merge_points(ws_sweep_point_list *points) {
    if (points->count == 0)
        return;
    qsort(points->items, points->count, sizeof *points->items, compare_points);
    ws_sweep_point *last = points->items;
    for (size_t i = 1; i < points->count; i++) {
        if (compare_points(last, &points->items[i]) != 0)
            *++last = points->items[i];
        last->inherited_mask |= points->items[i].inherited_mask;
        last->scopes |= points->items[i].scopes;
        last->marks |= points->items[i].marks;
        last->unrestricted_scopes |= points->items[i].unrestricted_scopes;
        last->allowed_implementations = last->allowed_implementations
                                            ? last->allowed_implementations
                                            : points->items[i].allowed_implementations;
        last->quick_scopes |= points->items[i].quick_scopes;
    }
    points->count = (size_t)(last - points->items) + 1;
}

static void assign_params(const ws_case *definition, ws_sweep_point *point, unsigned param_mask,
                          const int64_t *values) {
    point->param_mask |= param_mask;
    point->inherited_mask &= ~param_mask;
    for (int i = 0; i < WS_MAX_PARAMS; i++)
        if (param_mask >> i & 1)
            point->params[i] = values[i];
        else if (point->inherited_mask >> i & 1)
            point->params[i] = point->params[ws_find_default_source(definition->params, i)];
}

// Appends a copy of every point of `source`, with the parameters in `param_mask` set to `text`.
static bool append_with_value(const ws_case *definition, unsigned param_mask, const char *text,
                              const ws_sweep_point_list *source, ws_sweep_point_list *destination,
                              ws_error *error) {
    int64_t values[WS_MAX_PARAMS] = {};
    for (int i = 0; i < WS_MAX_PARAMS; i++)
        if (param_mask >> i & 1 &&
            !ws_parse_param_value(&definition->params[i], text, &values[i], error))
            return false;
    if (destination->count + source->count > WS_MAX_PROBLEMS)
        return ws_set_error(error, "the settings give more than %zu problems before filtering",
                            WS_MAX_PROBLEMS);
    for (size_t index = 0; index < source->count; index++) {
        ws_sweep_point point = source->items[index];
        assign_params(definition, &point, param_mask, values);
        append_point(destination, point);
    }
    return true;
}

// Replaces each point by one for each of the setting's values.
static bool apply_setting(const ws_case *definition, const char *setting,
                          ws_sweep_point_list *points, ws_error *error) {
    unsigned param_mask = ws_get_setting_mask(definition, setting);
    if (!param_mask)
        return ws_set_error(error, "'%s' is not NAME=V1,V2 with its parameters", setting);
    char *values = ws_format_string("%s", strchr(setting, '=') + 1);
    ws_sweep_point_list expanded = {};
    bool ok = true;
    for (char *remaining = values; ok && remaining;)
        ok = append_with_value(definition, param_mask, strsep(&remaining, ","), points, &expanded,
                               error);
    free(values);
    free(points->items);
    sort_and_merge_points(&expanded);
    *points = expanded;
    return ok;
}

bool ws_apply_settings(const ws_case *definition, const char *const *settings, size_t setting_count,
                       ws_sweep_point_list *points, ws_error *error) {
    unsigned replaced_params = 0;
    for (size_t i = 0; i < setting_count; i++)
        replaced_params |= ws_get_setting_mask(definition, settings[i]);
    // Points that differ only in `replaced_params` are merged first, so that duplicates do not
    // count towards WS_MAX_PROBLEMS.
    ws_sweep_point_list defaults = *points;
    *points = (ws_sweep_point_list){};
    for (size_t i = 0; i < defaults.count; i++) {
        ws_sweep_point point = defaults.items[i];
        if (replaced_params && point.marks & WS_OMIT_WITH_SET)
            continue;
        point.marks &= ~(unsigned)WS_HEADLINE;
        assign_params(definition, &point, replaced_params, (int64_t[WS_MAX_PARAMS]){});
        append_point(points, point);
    }
    sort_and_merge_points(points);
    bool ok = true;
    for (size_t i = 0; ok && i < setting_count; i++)
        if (ws_has_setting_params(definition, settings[i]))
            ok = apply_setting(definition, settings[i], points, error);
    for (size_t i = 0; points->items && i < defaults.count; i++) {
        ws_sweep_point *match = bsearch(&defaults.items[i], points->items, points->count,
                                        sizeof *match, compare_points);
        if (match)
            match->marks |= defaults.items[i].marks & WS_HEADLINE;
    }
    free(defaults.items);
    return ok;
}

static bool apply_setting_list(const ws_case *definition, const char *settings,
                               const char *separator, ws_sweep_point_list *points,
                               ws_error *error) {
    char *text = ws_format_string("%s", settings), *save_pointer;
    bool ok = true;
    for (char *setting = strtok_r(text, separator, &save_pointer); ok && setting;
         setting = strtok_r(nullptr, separator, &save_pointer))
        ok = apply_setting(definition, setting, points, error);
    free(text);
    return ok;
}

bool ws_expand_settings(const ws_case *definition, const char *settings,
                        ws_sweep_point_list *points, ws_error *error) {
    *points = (ws_sweep_point_list){};
    append_point(points, (ws_sweep_point){});
    return apply_setting_list(definition, settings, " ", points, error);
}

// Gives `point` the value of each parameter that has a default, and no others.
static bool assign_defaults(const ws_case *definition, ws_sweep_point *point, ws_error *error) {
    for (int i = 0; i < ws_count_params(definition->params); i++) {
        const ws_param *param = &definition->params[i];
        if (!param->default_value)
            continue;
        int source = ws_find_default_source(definition->params, i);
        if (source >= 0) {
            point->params[i] = point->params[source];
            point->inherited_mask |= 1U << i;
        } else if (!ws_parse_param_value(param, param->default_value, &point->params[i], error)) {
            return ws_set_error(error, "in `default_value`: %s", error->text);
        }
        point->param_mask |= 1U << i;
    }
    return true;
}

// Appends the Cartesian product of sweep->points, which must set every parameter without a default.
static bool append_sweep(const ws_case *definition, const ws_sweep *sweep, const char *separator,
                         ws_sweep_point_list *all_points, ws_error *error) {
    ws_sweep_point_list points = {};
    unsigned scopes = sweep->scopes ? sweep->scopes : WS_KERNEL | WS_HOST;
    append_point(&points, (ws_sweep_point){.scopes = scopes,
                                           .marks = sweep->marks,
                                           .unrestricted_scopes = sweep->only ? 0 : scopes,
                                           .allowed_implementations = sweep->only,
                                           .quick_scopes = sweep->marks & WS_QUICK ? scopes : 0});
    bool ok = assign_defaults(definition, points.items, error) &&
              apply_setting_list(definition, sweep->points, separator, &points, error);
    for (size_t i = 0; ok && i < points.count; i++) {
        if (points.items[i].param_mask != (1U << ws_count_params(definition->params)) - 1)
            ok = ws_set_error(error, "'%s' leaves a parameter without a value", sweep->points);
        append_point(all_points, points.items[i]);
    }
    free(points.items);
    return ok;
}

bool ws_expand_sweeps(const ws_case *definition, ws_sweep_point_list *points, ws_error *error) {
    *points = (ws_sweep_point_list){};
    bool ok = true;
    for (int i = 0; ok && i < WS_MAX_SWEEPS && definition->sweeps[i].points; i++)
        ok = append_sweep(definition, &definition->sweeps[i], " ", points, error);
    if (ok && points->count == 0) // a case without parameters needs no sweep
        ok = append_sweep(definition, &(ws_sweep){.points = ""}, " ", points, error);
    sort_and_merge_points(points);
    return ok;
}

bool ws_parse_sweep_point(const ws_case *definition, const char *text, ws_sweep_point *point,
                          ws_error *error) {
    ws_sweep_point_list points = {};
    bool ok = append_sweep(definition, &(ws_sweep){.points = text}, ",", &points, error);
    if (ok && points.items)
        *point = points.items[0];
    free(points.items);
    return ok;
}

unsigned ws_get_default_mask(const ws_case *definition, const ws_sweep_point *point) {
    ws_sweep_point defaults = {};
    ws_error ignored_error; // ws_expand_sweeps reports it
    assign_defaults(definition, &defaults, &ignored_error);
    unsigned default_mask = defaults.param_mask & point->param_mask;
    for (int i = 0; i < WS_MAX_PARAMS; i++) {
        int64_t default_value = defaults.inherited_mask >> i & 1
                                    ? point->params[ws_find_default_source(definition->params, i)]
                                    : defaults.params[i];
        if (point->params[i] != default_value)
            default_mask &= ~(1U << i);
    }
    return default_mask;
}

char *ws_format_sweep_point(const ws_case *definition, const ws_sweep_point *point) {
    char *text = ws_format_string("%s", "");
    unsigned named_mask = point->param_mask & ~ws_get_default_mask(definition, point);
    for (int i = 0; i < WS_MAX_PARAMS; i++) {
        if (!(named_mask >> i & 1))
            continue;
        char *value = ws_format_param_value(&definition->params[i], point->params[i]);
        ws_append_string(&text, ",", "%s=%s", definition->params[i].name, value);
        free(value);
    }
    return text;
}
