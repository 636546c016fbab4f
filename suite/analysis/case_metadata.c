#include "analysis/case_metadata.h"

#include "analysis/params.h"
#include "base/alloc.h"
#include "base/json.h"
#include "plan/shapes.h"
#include "results/fields.h"

#include <stdlib.h>

static bool read_list_length(const json_t *case_object, const char *key, size_t max_length,
                             size_t *length, ws_error *error) {
    const json_t *list = json_object_get(case_object, key);
    *length = json_array_size(list);
    return !list || (json_is_array(list) && *length <= max_length) ||
           ws_set_error(error, "\"%s\" must be a list of at most %zu entries", key, max_length);
}

static bool read_labels(const json_t *case_object, ws_case_metadata *metadata, ws_error *error) {
    if (!read_list_length(case_object, "labels", WS_MAX_LABELS, &metadata->label_count, error))
        return false;
    metadata->labels = ws_allocate_array(metadata->label_count, sizeof *metadata->labels);
    for (size_t i = 0; i < metadata->label_count; i++) {
        ws_label *label = &metadata->labels[i];
        const ws_field fields[] = {{"name", &label->name, WS_FIELD_STRING, true},
                                   {"settings", &label->settings, WS_FIELD_STRING, true},
                                   {"sum", &label->sum, WS_FIELD_STRING, false},
                                   {}};
        if (!ws_read_fields(json_array_get(json_object_get(case_object, "labels"), i), fields,
                            error))
            return ws_set_error(error, "in \"labels\": %s", error->text);
    }
    return true;
}

static bool read_stages(const json_t *case_object, ws_case_metadata *metadata, ws_error *error) {
    if (!read_list_length(case_object, "parts", WS_MAX_PARTS, &metadata->stage_count, error))
        return false;
    for (size_t i = 0; i < metadata->stage_count; i++) {
        metadata->stages[i] =
            json_string_value(json_array_get(json_object_get(case_object, "parts"), i));
        if (!metadata->stages[i])
            return ws_set_error(error, "\"parts\" must be a list of strings");
    }
    return true;
}

static bool read_history(const json_t *case_object, ws_case_metadata *metadata, ws_error *error) {
    if (!read_list_length(case_object, "history", WS_MAX_LABELS, &metadata->history_count, error))
        return false;
    metadata->history = ws_allocate_array(metadata->history_count, sizeof *metadata->history);
    for (size_t i = 0; i < metadata->history_count; i++) {
        const json_t *entry = json_array_get(json_object_get(case_object, "history"), i);
        ws_past_result *past_result = &metadata->history[i];
        const ws_field fields[] = {{"name", &past_result->name, WS_FIELD_STRING, true},
                                   {"settings", &past_result->settings, WS_FIELD_STRING, true},
                                   {}};
        if (!ws_read_fields(entry, fields, error) ||
            !ws_read_quantities(entry, "times_ms", past_result->times_ms, metadata->stage_count + 1,
                                error))
            return ws_set_error(error, "in \"history\": %s", error->text);
    }
    return true;
}

static bool read_shapes(const json_t *case_object, ws_case_metadata *metadata, ws_error *error) {
    const json_t *list = json_object_get(case_object, "shapes");
    const ws_field list_fields[] = {
        {"name", &metadata->shape_list_name, WS_FIELD_STRING, true},
        {"shared_params", &metadata->shared_params, WS_FIELD_STRING, false},
        {}};
    if (!list)
        return true;
    bool ok = ws_read_fields(list, list_fields, error) &&
              read_list_length(list, "rows", WS_MAX_SHAPES, &metadata->shape_count, error);
    metadata->shapes = ws_allocate_array(ok ? metadata->shape_count : 0, sizeof(ws_shape));
    metadata->shape_entries = json_object();
    for (size_t i = 0; ok && i < metadata->shape_count; i++) {
        const json_t *row = json_array_get(json_object_get(list, "rows"), i);
        ws_shape *shape = &metadata->shapes[i];
        const ws_field fields[] = {{"label", &shape->label, WS_FIELD_STRING, false},
                                   {"count", &shape->count, WS_FIELD_QUANTITY, true},
                                   {}};
        ok = ws_read_fields(row, fields, error) &&
             ((shape->count >= 1 && shape->count <= 1e15) ||
              ws_set_error(error, "\"count\" must be from 1 to 1e15"));
        const json_t *problems = json_object_get(row, "problems");
        for (size_t p = 0; p < json_array_size(problems); p++)
            json_object_set_new(metadata->shape_entries,
                                json_string_value(json_array_get(problems, p)),
                                json_pack("[IO?]", (json_int_t)i,
                                          json_array_get(json_object_get(list, "totals"), p)));
    }
    return ok || ws_set_error(error, "in \"shapes\": %s", error->text);
}

bool ws_read_case_metadata(const json_t *manifest, const char *case_name,
                           ws_case_metadata *metadata, ws_error *error) {
    const json_t *case_object = json_object_get(json_object_get(manifest, "cases"), case_name);
    *metadata =
        (ws_case_metadata){.history_source = ws_get_json_string(case_object, "history_source"),
                           .defaults = ws_get_json_string(case_object, "defaults")};
    return (read_labels(case_object, metadata, error) &&
            read_stages(case_object, metadata, error) &&
            read_history(case_object, metadata, error) &&
            read_shapes(case_object, metadata, error)) ||
           ws_set_error(error, "run.json: in case \"%s\": %s", case_name, error->text);
}

void ws_free_case_metadata(ws_case_metadata *metadata) {
    free(metadata->labels);
    free(metadata->history);
    free(metadata->shapes);
    json_decref(metadata->shape_entries);
}

const ws_label *ws_find_label(const ws_case_metadata *metadata, const char *params) {
    for (size_t i = 0; i < metadata->label_count; i++)
        if (ws_matches_settings(params, metadata->labels[i].settings))
            return &metadata->labels[i];
    return nullptr;
}

const ws_shape *ws_find_shape(const ws_case_metadata *metadata, const char *params) {
    const json_t *entry = json_object_get(metadata->shape_entries, params);
    return entry ? &metadata->shapes[json_integer_value(json_array_get(entry, 0))] : nullptr;
}

char *ws_format_total_settings(const ws_case_metadata *metadata, const char *params) {
    const char *settings =
        json_string_value(json_array_get(json_object_get(metadata->shape_entries, params), 1));
    return settings ? ws_format_string("%s", settings)
                    : ws_select_params(params, metadata->shared_params);
}
