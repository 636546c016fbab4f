#include "plan/shape_columns.h"

#include "base/alloc.h"
#include "base/strings.h"
#include "plan/params.h"

#include <stdlib.h>
#include <string.h>

// Spreadsheets capitalise titles, so case matters only if the exact name exists.
static int find_param_by_title(const ws_case *definition, const char *title) {
    int index = ws_find_param(definition->params, title);
    for (int i = 0; index < 0 && i < ws_count_params(definition->params); i++)
        if (strcasecmp(definition->params[i].name, title) == 0)
            index = i;
    return index;
}

static bool report_unknown_column(const ws_case *definition, const char *title, ws_error *error) {
    ws_set_error(error, "the column '%.60s' is unknown; %s takes", title, definition->name);
    for (int i = 0; i < ws_count_params(definition->params); i++)
        ws_set_error(error, "%s %s,", error->text, definition->params[i].name);
    return ws_set_error(error, "%s " WS_LABEL_TITLE " and " WS_COUNT_TITLE, error->text);
}

static bool bind_titles(const ws_case *definition, const json_t *titles, ws_shape_columns *columns,
                        ws_error *error) {
    bool ok = true;
    for (size_t i = 0; i < json_array_size(titles); i++) {
        const char *title = json_string_value(json_array_get(titles, i));
        int index = find_param_by_title(definition, title);
        size_t *column = index >= 0                               ? &columns->param_columns[index]
                         : strcasecmp(title, WS_LABEL_TITLE) == 0 ? &columns->label_column
                         : strcasecmp(title, WS_COUNT_TITLE) == 0 ? &columns->count_column
                                                                  : nullptr;
        columns->matched_count += index >= 0;
        if (ok && *title && !column)
            ok = report_unknown_column(definition, title, error);
        if (ok && column && *column)
            ok = ws_set_error(error, "columns %zu and %zu both contain '%s'; keep one", *column,
                              i + 1, title);
        if (column)
            *column = i + 1;
    }
    return ok;
}

static unsigned get_bound_mask(const ws_shape_columns *columns) {
    unsigned bound_mask = columns->shared_mask;
    for (int i = 0; i < WS_MAX_PARAMS; i++)
        bound_mask |= columns->param_columns[i] ? 1U << i : 0;
    return bound_mask;
}

static void share_setting(const ws_case *definition, const char *setting,
                          ws_shape_columns *columns) {
    unsigned param_mask = ws_get_setting_mask(definition, setting);
    if (param_mask)
        ws_append_string(&columns->settings, " ", "%s", setting);
    columns->shared_mask |= param_mask;
    for (int i = 0; i < WS_MAX_PARAMS; i++)
        if (param_mask >> i & 1)
            columns->param_columns[i] = 0;
}

// Returns whether the setting applies, because nothing else gives its parameters a value.
static bool share_if_unbound(const ws_case *definition, const char *setting,
                             ws_shape_columns *columns) {
    bool is_unbound = !(ws_get_setting_mask(definition, setting) & get_bound_mask(columns));
    if (is_unbound)
        share_setting(definition, setting, columns);
    return is_unbound;
}

static bool share_constant_param(const ws_case *definition, int index, ws_shape_columns *columns,
                                 ws_error *error) {
    const ws_param *param = &definition->params[index];
    ws_sweep_point_list points;
    bool ok = ws_expand_sweeps(definition, &points, error);
    for (size_t i = 1; ok && i < points.count; i++)
        if (points.items[i].params[index] != points.items[0].params[index])
            ok = ws_set_error(error, "%s needs a column '%s'; add it, or pass --set %s=VALUE",
                              definition->name, param->name, param->name);
    if (ok) {
        char *value = ws_format_param_value(param, points.items[0].params[index]);
        char *setting = ws_format_string("%s=%s", param->name, value);
        share_setting(definition, setting, columns);
        free(setting);
        free(value);
    }
    free(points.items);
    return ok;
}

bool ws_bind_shape_columns(const ws_case *definition, const ws_shape_table *table,
                           const char *const *settings, size_t setting_count,
                           ws_shape_columns *columns, ws_error *error) {
    *columns = (ws_shape_columns){.settings = ws_format_string("%s", "")};
    bool ok = bind_titles(definition, table->titles, columns, error);
    for (size_t i = 0; i < setting_count; i++)
        share_setting(definition, settings[i], columns);
    for (size_t i = 0; ok && i < json_array_size(table->settings); i++) {
        const char *setting = json_string_value(json_array_get(table->settings, i));
        ok =
            ws_get_setting_mask(definition, setting) ||
            ws_set_error(error, "'# --set %.60s' above it is not NAME=V1,V2 with a parameter of %s",
                         setting, definition->name);
        share_if_unbound(definition, setting, columns);
    }
    columns->has_stages =
        definition->parts && share_if_unbound(definition, definition->parts, columns);
    for (int i = 0; ok && i < ws_count_params(definition->params); i++)
        if (!(get_bound_mask(columns) >> i & 1) && !definition->params[i].default_value)
            ok = share_constant_param(definition, i, columns, error);
    return ok || ws_locate_shape_error(table, table->header_line, error);
}

bool ws_accept_shape_case(ws_shape_case_search *search, const ws_selection *selection,
                          const ws_case *definition) {
    ws_shape_columns columns;
    ws_error mismatch = {""};
    bool is_accepted = ws_bind_shape_columns(definition, selection->shapes, selection->settings,
                                             selection->setting_count, &columns, &mismatch);
    free(columns.settings);
    is_accepted &= !search->case_name || strcmp(search->case_name, definition->name) == 0;
    size_t name_length = strlen(definition->name);
    for (size_t i = 0; i < selection->filter_count; i++)
        is_accepted |= strncmp(selection->filters[i], definition->name, name_length) == 0 &&
                       strchr("/", selection->filters[i][name_length]);
    search->has_case |= is_accepted;
    if (!is_accepted &&
        (!*search->mismatch.text || columns.matched_count > search->max_matched_count)) {
        search->mismatch = mismatch;
        search->max_matched_count = columns.matched_count;
    }
    return is_accepted;
}
