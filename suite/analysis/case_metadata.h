// A case's metadata in run.json, which structures its results: labels, stages and history.
#ifndef WS_ANALYSIS_CASE_METADATA_H
#define WS_ANALYSIS_CASE_METADATA_H

#include "base/error.h"

#include <jansson.h>

// A distinct row of a shape file.
typedef struct {
    const char *label; // may be empty
    double count;      // its weight in the total
} ws_shape;

// Settings have the syntax of a measurement's name. No string is nullptr, and the manifest owns
// them all.
typedef struct {
    ws_label *labels;
    size_t label_count;
    const char *stages[WS_MAX_PARTS]; // one setting each
    size_t stage_count;
    ws_past_result *history;
    size_t history_count;
    const char *history_source;
    const char *defaults; // the settings that names omit
    // Of a run with --shapes, whose rows replace `labels`.
    const char *shape_list_name;
    const char *shared_params; // the names of the parameters that its totals do not sum over
    ws_shape *shapes;
    size_t shape_count;
    json_t *shape_entries; // by params: [index in `shapes`, settings of the total]
} ws_case_metadata;

// A case that run.json does not describe has empty metadata. Free `metadata` even after a failure.
[[nodiscard]] bool ws_read_case_metadata(const json_t *manifest, const char *case_name,
                                         ws_case_metadata *metadata, ws_error *error);
void ws_free_case_metadata(ws_case_metadata *metadata);

// Returns the first label whose settings match `params`, or nullptr.
const ws_label *ws_find_label(const ws_case_metadata *metadata, const char *params);

// Returns the row that gave the problem `params`, or nullptr.
const ws_shape *ws_find_shape(const ws_case_metadata *metadata, const char *params);

// Returns the settings of the total that has the shape's problem `params`.
char *ws_format_total_settings(const ws_case_metadata *metadata, const char *params);

#endif
