#include "plan/shapes.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/strings.h"
#include "plan/params.h"
#include "plan/shape_columns.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

static const ws_param count_param = {WS_COUNT_TITLE, .least = 1, .most = 1000000000};

typedef struct {
    const ws_case *definition;
    ws_shape_columns columns;
    ws_sweep_point_list combinations; // of the shared parameters
    size_t max_shape_count;           // the distance between two combinations in list->points
    ws_shape_list *list;
    json_t *shapes;                    // the distinct rows, as in run.json
    json_t *shapes_by_key, *label_set; // the key is the names of a row's problems
} shape_expander;

bool ws_locate_shape_error(const ws_shape_table *table, size_t line, ws_error *error) {
    return ws_set_error(error, "%s, line %zu: %s", table->source, line, error->text);
}

static const char *get_cell(const json_t *row, size_t column) {
    const char *cell =
        column ? json_string_value(json_array_get(json_object_get(row, "cells"), column - 1))
               : nullptr;
    return cell ? cell : "";
}

static bool parse_cell(const ws_param *param, const char *cell, int64_t *value, ws_error *error) {
    if (!param->choices && param->kind == WS_PARAM_INTEGER &&
        fnmatch("[1-9]?([0-9])?([0-9]).[0-9][0-9][0-9]", cell, FNM_EXTMATCH) == 0)
        return ws_set_error(error,
                            "the separator in %s = %s may be decimal or separate thousands; write "
                            "the number without one",
                            param->name, cell);
    return ws_parse_param_value(param, cell, value, error);
}

static void append_setting(char **text, const ws_param *param, int64_t value) {
    char *formatted_value = ws_format_param_value(param, value);
    ws_append_string(text, ",", "%s=%s", param->name, formatted_value);
    free(formatted_value);
}

// Appends the settings of the row's own cells. An empty cell leaves the default.
static bool format_row(const shape_expander *self, const json_t *row, char **text,
                       ws_error *error) {
    for (int i = 0; i < WS_MAX_PARAMS; i++) {
        const ws_param *param = &self->definition->params[i];
        const char *cell = get_cell(row, self->columns.param_columns[i]);
        if (!self->columns.param_columns[i] || (!*cell && param->default_value))
            continue;
        int64_t value = 0;
        if (!(*cell ? parse_cell(param, cell, &value, error)
                    : ws_set_error(error, "%s is missing", param->name)))
            return false;
        append_setting(text, param, value);
    }
    return true;
}

// Stores the row's point for each combination as the next shape's, and appends their names.
static bool create_points(shape_expander *self, const char *row_settings, size_t line,
                          json_t *problems, ws_error *error) {
    bool ok = true;
    for (size_t c = 0; ok && c < self->combinations.count; c++) {
        char *text = ws_format_string("%s", row_settings);
        for (int i = 0; i < WS_MAX_PARAMS; i++)
            if (self->columns.shared_mask >> i & 1)
                append_setting(&text, &self->definition->params[i],
                               self->combinations.items[c].params[i]);
        size_t index = c * self->max_shape_count + json_array_size(self->shapes);
        ws_sweep_point *point = &self->list->points.items[index];
        self->list->lines[index] = line;
        ok = ws_parse_sweep_point(self->definition, text, point, error);
        free(text);
        char *params = ws_format_sweep_point(self->definition, point);
        json_array_append_new(problems, ws_create_json_string(params));
        free(params);
    }
    return ok;
}

// A repeated row adds its count to the first. A repeated label gets its line, to stay distinct.
static void add_shape(shape_expander *self, json_t *problems, const char *label, int64_t count,
                      size_t line) {
    char *key = json_dumps(problems, JSON_COMPACT);
    json_t *shape = json_object_get(self->shapes_by_key, key);
    if (!shape) {
        bool is_repeated_label = *label && json_object_get(self->label_set, label);
        json_object_set_new(self->label_set, label, json_null());
        shape = json_pack("{so si sO}", "label",
                          is_repeated_label ? json_sprintf("%s (line %zu)", label, line)
                                            : json_string(label),
                          "count", 0, "problems", problems);
        json_array_append(self->shapes, shape);
        json_object_set_new(self->shapes_by_key, key, shape);
    }
    json_t *total_count = json_object_get(shape, "count");
    json_integer_set(total_count, json_integer_value(total_count) + count);
    free(key);
}

static bool add_row(shape_expander *self, const json_t *row, size_t line, ws_error *error) {
    char *row_settings = ws_format_string("%s", "");
    json_t *problems = json_array();
    const char *count_cell = get_cell(row, self->columns.count_column);
    int64_t count = 1;
    bool ok = format_row(self, row, &row_settings, error) &&
              (!*count_cell || parse_cell(&count_param, count_cell, &count, error)) &&
              create_points(self, row_settings, line, problems, error);
    if (ok)
        add_shape(self, problems, get_cell(row, self->columns.label_column), count, line);
    json_decref(problems);
    free(row_settings);
    return ok;
}

// Returns those of kernel and host that the case's sweeps use, or else their first scope.
static unsigned choose_scopes(const ws_case *definition) {
    constexpr unsigned default_scopes = WS_KERNEL | WS_HOST;
    unsigned scopes = definition->sweeps[0].points ? 0 : default_scopes;
    for (int i = 0; i < WS_MAX_SWEEPS && definition->sweeps[i].points; i++)
        scopes |= definition->sweeps[i].scopes ? definition->sweeps[i].scopes : default_scopes;
    unsigned device_scopes = scopes & ~(unsigned)WS_HOST;
    return (scopes & WS_HOST) | (device_scopes & -device_scopes);
}

// Closes the gaps that repeated rows left, and gives each point its scopes.
static void finish_points(shape_expander *self) {
    ws_shape_list *list = self->list;
    unsigned scopes = choose_scopes(self->definition);
    for (size_t c = 0; c < self->combinations.count; c++)
        for (size_t i = 0; i < json_array_size(self->shapes); i++) {
            size_t index = c * self->max_shape_count + i;
            ws_sweep_point point = list->points.items[index];
            point.scopes = point.unrestricted_scopes = scopes;
            point.marks = WS_HEADLINE;
            list->lines[list->points.count] = list->lines[index];
            list->points.items[list->points.count++] = point;
        }
}

// A name omits a parameter that equals its source, as `width` does `size`, in only some of the
// rows. So the settings of a total keep it.
static json_t *format_total_settings(const shape_expander *self,
                                     const ws_sweep_point *combination) {
    const ws_param *params = self->definition->params;
    unsigned default_mask = ws_get_default_mask(self->definition, combination);
    char *text = nullptr;
    for (int i = 0; i < WS_MAX_PARAMS; i++)
        if (self->columns.shared_mask >> i & 1 &&
            (!(default_mask >> i & 1) || ws_find_default_source(params, i) >= 0))
            append_setting(&text, &params[i], combination->params[i]);
    json_t *settings = ws_create_json_string(text);
    free(text);
    return settings;
}

static json_t *create_metadata(const shape_expander *self, const char *name) {
    char *shared_params = nullptr;
    for (int i = 0; i < WS_MAX_PARAMS; i++)
        if (self->columns.shared_mask >> i & 1)
            ws_append_string(&shared_params, ",", "%s", self->definition->params[i].name);
    json_t *totals = json_array();
    for (size_t c = 0; c < self->combinations.count; c++)
        json_array_append_new(totals, format_total_settings(self, &self->combinations.items[c]));
    json_t *metadata =
        json_pack("{so so so sO}", "name", ws_create_json_string(name), "shared_params",
                  ws_create_json_string(shared_params), "totals", totals, "rows", self->shapes);
    free(shared_params);
    return metadata;
}

static bool add_rows(shape_expander *self, const ws_shape_table *table, ws_error *error) {
    size_t point_count = self->combinations.count * self->max_shape_count;
    if (point_count > WS_MAX_PROBLEMS)
        return ws_set_error(error, "%s and the settings give more than %zu problems", table->source,
                            WS_MAX_PROBLEMS);
    self->list->points.items = ws_allocate_array(point_count, sizeof(ws_sweep_point));
    self->list->lines = ws_allocate_array(point_count, sizeof(size_t));
    for (size_t i = 0; i < json_array_size(table->rows); i++) {
        const json_t *row = json_array_get(table->rows, i);
        size_t line = (size_t)ws_get_json_number(row, "line");
        if (!add_row(self, row, line, error))
            return ws_locate_shape_error(table, line, error);
    }
    finish_points(self);
    self->list->metadata = create_metadata(self, table->name);
    self->list->has_stages = self->columns.has_stages;
    return true;
}

bool ws_expand_shapes(const ws_case *definition, const ws_shape_table *table,
                      const char *const *settings, size_t setting_count, ws_shape_list *list,
                      ws_error *error) {
    *list = (ws_shape_list){};
    shape_expander self = {.definition = definition,
                           .max_shape_count = json_array_size(table->rows),
                           .list = list,
                           .shapes = json_array(),
                           .shapes_by_key = json_object(),
                           .label_set = json_object()};
    bool ok =
        ws_bind_shape_columns(definition, table, settings, setting_count, &self.columns, error) &&
        ws_expand_settings(definition, self.columns.settings, &self.combinations, error) &&
        add_rows(&self, table, error);
    free(self.combinations.items);
    free(self.columns.settings);
    json_decref(self.shapes);
    json_decref(self.shapes_by_key);
    json_decref(self.label_set);
    return ok;
}

void ws_free_shape_list(ws_shape_list *list) {
    free(list->points.items);
    free(list->lines);
    json_decref(list->metadata);
}
