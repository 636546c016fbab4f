// --shapes: turns the rows of a table into a case's problems.
#ifndef WS_PLAN_SHAPES_H
#define WS_PLAN_SHAPES_H

#include "plan/points.h"

#include <jansson.h>

static constexpr size_t WS_MAX_SHAPES = 10000;

#define WS_LABEL_TITLE "label"
#define WS_COUNT_TITLE "count"

// A shape file as text, before any case interprets it.
typedef struct {
    char *source;          // the file or named list, for messages
    char *name;            // of the total
    const char *case_name; // of a named list; nullptr for a file
    json_t *settings;      // of its lines "# --set NAME=V1,V2"
    json_t *titles;        // one for each column; "" for a column that is ignored
    size_t header_line;
    json_t *rows; // each {"line": N, "cells": [...]}
} ws_shape_table;

// Each row is a problem for every combination of the shared parameters: those that --set, the
// table's settings or the case's stages give.
typedef struct {
    ws_sweep_point_list points; // not sorted: by combination, then in the order of the rows
    size_t *lines;              // of each point's row
    json_t *metadata;           // "shapes" in run.json
    bool has_stages;            // the points cover ws_case.parts
} ws_shape_list;

// Free `list` even after a failure.
[[nodiscard]] bool ws_expand_shapes(const ws_case *definition, const ws_shape_table *table,
                                    const char *const *settings, size_t setting_count,
                                    ws_shape_list *list, ws_error *error);
void ws_free_shape_list(ws_shape_list *list);

// Prefixes the message in `error` with the table's source and `line`. Returns false.
bool ws_locate_shape_error(const ws_shape_table *table, size_t line, ws_error *error);

#endif
