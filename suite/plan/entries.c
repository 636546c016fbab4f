#include "plan/entries.h"

#include "base/json.h"
#include "base/names.h"
#include "plan/precision.h"
#include "plan/problem.h"

#include <string.h>

static json_t *describe_work(const ws_problem *problem, ws_scope scope) {
    double upload_bytes =
        scope & WS_UPLOAD_SCOPES ? ws_sum_buffer_bytes(problem, ws_is_uploaded_buffer) : 0;
    double download_bytes =
        scope & WS_DOWNLOAD_SCOPES ? ws_sum_buffer_bytes(problem, ws_is_downloaded_buffer) : 0;
    return json_pack("{sf sf sf sf sf sf}", "flops", problem->flops, "items", problem->items,
                     "read_bytes", problem->read_bytes, "written_bytes", problem->written_bytes,
                     "upload_bytes", upload_bytes, "download_bytes", download_bytes);
}

static void add_extras(json_t *entry, const ws_problem *problem) {
    for (int i = 0; i < WS_MAX_EXTRAS && problem->extras[i].name; i++) {
        const ws_extra *extra = &problem->extras[i];
        if (i == 0)
            json_object_set_new(entry, "extras", json_array());
        json_array_append_new(json_object_get(entry, "extras"),
                              json_pack("{so sf sb}", "name", ws_create_json_string(extra->name),
                                        "value", extra->value, "per_second", extra->per_second));
    }
}

json_t *ws_create_plan_entry(const ws_plan_entry_spec *spec) {
    const ws_case *definition = spec->definition;
    const ws_problem *problem = spec->problem;
    const ws_implementation *implementation = spec->variant->implementation;
    json_t *entry = json_pack(
        "{ss ss ss ss ss so so ss sb sb sb}", "name", spec->name, "case", definition->name,
        "params", spec->params, "implementation", spec->variant->name, "scope",
        ws_get_scope_name(spec->scope), "form",
        ws_create_json_string(definition->forms ? definition->forms[problem->form] : ""), "note",
        ws_create_json_string(implementation->note), "accuracy",
        ws_get_accuracy_name(ws_resolve_accuracy(problem, spec->variants, implementation)),
        "reference", implementation->reference, "headline", spec->is_headline, "tensor_cores",
        implementation->tensor_cores);
    if (!entry)
        return nullptr;
    json_object_update_new(entry, describe_work(problem, spec->scope));
    add_extras(entry, problem);
    if (ws_get_operand_unit(problem) != WS_UNIT_FP32)
        json_object_set_new(entry, "arithmetic_unit",
                            json_string(ws_get_unit_name(ws_get_operand_unit(problem))));
    if (spec->has_budget && implementation->budget_flops > 0 &&
        problem->flops > implementation->budget_flops)
        json_object_set_new(entry, "over_budget", json_true());
    if (problem->reference_oracle)
        json_object_set_new(entry, "reference_oracle",
                            ws_create_json_string(problem->reference_oracle));
    if (spec->variant->axes[0].name)
        json_object_set_new(entry, "variant_of", json_string(implementation->name));
    return entry;
}

void ws_ensure_headline(json_t *plan, size_t first_index) {
    const char *last_params = nullptr;
    for (size_t i = first_index; i < json_array_size(plan); i++) {
        const json_t *entry = json_array_get(plan, i);
        if (ws_get_json_bool(entry, "over_budget") || json_object_get(entry, "status"))
            continue;
        if (ws_get_json_bool(entry, "headline"))
            return;
        last_params = ws_get_json_string(entry, "params");
    }
    for (size_t i = first_index; last_params && i < json_array_size(plan); i++) {
        json_t *entry = json_array_get(plan, i);
        bool is_headline = strcmp(ws_get_json_string(entry, "params"), last_params) == 0;
        json_object_set_new(entry, "headline", json_boolean(is_headline));
    }
}
