#include "plan/case_metadata.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/strings.h"
#include "plan/params.h"
#include "plan/points.h"
#include "plan/registry.h"

#include <stdlib.h>

// Appends each point of `settings` in the format of a measurement's name, for string comparison.
static bool append_formatted_points(const ws_case *definition, const char *settings,
                                    size_t max_points, json_t *array, ws_error *error) {
    ws_sweep_point_list points;
    bool ok = ws_expand_settings(definition, settings ? settings : "", &points, error);
    if (ok && (points.count > max_points || !points.items[0].param_mask))
        ok = ws_set_error(error, "'%s' must give at least one value and at most %zu to a parameter",
                          settings ? settings : "", max_points);
    for (size_t i = 0; ok && i < points.count; i++) {
        if (ws_get_default_mask(definition, &points.items[i])) // names omit it, so none would match
            ok = ws_set_error(error, "'%s' may not give a parameter its default value", settings);
        char *text = ws_format_sweep_point(definition, &points.items[i]);
        json_array_append_new(array, ws_create_json_string(text));
        free(text);
    }
    free(points.items);
    return ok;
}

// Adds {name, settings} to the array `key` of `metadata`, and returns it; nullptr after an error.
static json_t *add_entry(const ws_case *definition, json_t *metadata, const char *key,
                         const char *name, const char *settings, ws_error *error) {
    json_t *formatted = json_array(), *entry = nullptr;
    if (json_array_size(json_object_get(metadata, key)) == WS_MAX_LABELS) {
        ws_set_error(error, "`%s` may have at most %d entries", key, WS_MAX_LABELS);
    } else if (append_formatted_points(definition, settings, 1, formatted, error)) {
        entry = json_pack("{so sO}", "name", ws_create_json_string(name), "settings",
                          json_array_get(formatted, 0));
        if (!json_object_get(metadata, key))
            json_object_set_new(metadata, key, json_array());
        json_array_append_new(json_object_get(metadata, key), entry);
    } else {
        ws_set_error(error, "in `%s`, %s: %s", key, name, error->text);
    }
    json_decref(formatted);
    return entry;
}

static bool add_labels(const ws_case *definition, json_t *metadata, ws_error *error) {
    for (const ws_label *label = definition->labels; label && label->name; label++) {
        json_t *entry =
            add_entry(definition, metadata, "labels", label->name, label->settings, error);
        if (!entry)
            return false;
        json_object_set_new(entry, "sum", ws_create_json_string(label->sum));
    }
    return true;
}

static bool add_stages(const ws_case *definition, json_t *metadata, ws_error *error) {
    if (!definition->parts)
        return true;
    json_t *parts = json_array();
    json_object_set_new(metadata, "parts", parts);
    return append_formatted_points(definition, definition->parts, WS_MAX_PARTS, parts, error) ||
           ws_set_error(error, "in `parts`: %s", error->text);
}

static bool add_history(const ws_case *definition, json_t *metadata, ws_error *error) {
    for (const ws_past_result *past_result = definition->history; past_result && past_result->name;
         past_result++) {
        json_t *entry = add_entry(definition, metadata, "history", past_result->name,
                                  past_result->settings, error);
        if (!entry)
            return false;
        json_t *times = json_array();
        json_object_set_new(entry, "times_ms", times);
        size_t stage_count = json_array_size(json_object_get(metadata, "parts"));
        for (size_t i = 0; i <= stage_count; i++) {
            bool is_unknown = i < stage_count && past_result->times_ms[i] == 0;
            if (!is_unknown &&
                !(past_result->times_ms[i] > 1e-9 && past_result->times_ms[i] < 1e15))
                return ws_set_error(error,
                                    "in `history`, %s: times_ms needs a time for each entry of "
                                    "`parts` (0 if unknown) and for the total",
                                    past_result->name);
            json_array_append_new(times, json_real(past_result->times_ms[i]));
        }
        json_object_set_new(metadata, "history_source",
                            ws_create_json_string(definition->history_source));
    }
    return true;
}

// Adds the settings that the names of measurements omit.
static void add_defaults(const ws_case *definition, json_t *metadata) {
    char *text = ws_format_string("%s", "");
    for (int i = 0; i < ws_count_params(definition->params); i++) {
        const ws_param *param = &definition->params[i];
        int64_t value;
        if (ws_find_default_source(definition->params, i) >= 0)
            ws_append_string(&text, ",", "%s=%s", param->name, param->default_value);
        if (!param->default_value ||
            !ws_parse_param_value(param, param->default_value, &value, &(ws_error){""}))
            continue;
        char *formatted_value = ws_format_param_value(param, value);
        ws_append_string(&text, ",", "%s=%s", param->name, formatted_value);
        free(formatted_value);
    }
    if (*text)
        json_object_set_new(metadata, "defaults", ws_create_json_string(text));
    free(text);
}

static json_t *serialize_case(const ws_case *definition, ws_error *error) {
    json_t *metadata = json_pack("{so so}", "summary", ws_create_json_string(definition->summary),
                                 "item", ws_create_json_string(definition->item));
    add_defaults(definition, metadata);
    if (add_labels(definition, metadata, error) && add_stages(definition, metadata, error) &&
        add_history(definition, metadata, error))
        return metadata;
    json_decref(metadata);
    return nullptr;
}

bool ws_validate_case_metadata(const ws_case *definition, ws_error *error) {
    json_t *metadata = serialize_case(definition, error);
    bool ok = metadata;
    json_decref(metadata);
    return ok;
}

// The rows replace the case's own labels and aggregates, and the history that belongs to those.
static void add_shapes(const ws_case *definition, const ws_selection *selection, json_t *metadata) {
    ws_shape_list list;
    if (ws_expand_shapes(definition, selection->shapes, selection->settings,
                         selection->setting_count, &list, &(ws_error){""}))
        json_object_set(metadata, "shapes", list.metadata);
    json_object_del(metadata, "labels");
    json_object_del(metadata, "history");
    json_object_del(metadata, "history_source");
    if (!list.has_stages)
        json_object_del(metadata, "parts");
    ws_free_shape_list(&list);
}

json_t *ws_serialize_case_metadata(const json_t *plan, const ws_selection *selection) {
    json_t *cases = json_object();
    for (size_t i = 0; i < json_array_size(plan); i++) {
        const ws_case *definition =
            ws_find_case(ws_get_json_string(json_array_get(plan, i), "case"));
        if (json_object_get(cases, definition->name))
            continue;
        json_t *metadata = serialize_case(definition, &(ws_error){""});
        if (selection->shapes)
            add_shapes(definition, selection, metadata);
        json_object_set_new(cases, definition->name, metadata);
    }
    return cases;
}
