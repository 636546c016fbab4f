#include "plan/supports.h"

#include "base/alloc.h"
#include "plan/params.h"

#include <stdlib.h>

// Sets the bit in *supported_mask of each parameter whose value in `point` the `entry` admits.
static bool match_entry(const ws_case *definition, const char *entry, const ws_sweep_point *point,
                        unsigned *supported_mask, ws_error *error) {
    int index = ws_find_param(definition->params, entry);
    if (index >= 0) {
        *supported_mask |= 1U << index;
        return true;
    }
    ws_sweep_point_list admitted;
    bool ok = ws_expand_settings(definition, entry, &admitted, error);
    for (size_t i = 0; ok && i < admitted.count; i++)
        for (int param = 0; param < WS_MAX_PARAMS; param++)
            if (admitted.items[i].params[param] == point->params[param])
                *supported_mask |= admitted.items[i].param_mask & 1U << param;
    free(admitted.items);
    return ok;
}

static bool match_entries(const ws_case *definition, const char *supports,
                          const ws_sweep_point *point, unsigned *supported_mask, ws_error *error) {
    char *text = ws_format_string("%s", supports ? supports : ""), *save_pointer;
    bool ok = true;
    for (char *entry = strtok_r(text, " ", &save_pointer); ok && entry;
         entry = strtok_r(nullptr, " ", &save_pointer))
        ok = match_entry(definition, entry, point, supported_mask, error);
    free(text);
    return ok;
}

bool ws_validate_supports(const ws_case *definition, const ws_implementation *implementation,
                          ws_error *error) {
    return match_entries(definition, implementation->supports, &(ws_sweep_point){}, &(unsigned){},
                         error) ||
           ws_set_error(error, "implementation '%s' of case '%s': in `supports`: %s",
                        implementation->name, definition->name, error->text);
}

bool ws_is_point_supported(const ws_case *definition, const ws_implementation *implementation,
                           const ws_sweep_point *point) {
    unsigned required_mask = 0, supported_mask = ws_get_default_mask(definition, point);
    for (int i = 0; i < ws_count_params(definition->params); i++)
        if (definition->params[i].default_value && !definition->params[i].affects_only_inputs)
            required_mask |= 1U << i;
    if (definition->instantiate || !(required_mask & ~supported_mask))
        return true;
    ws_error ignored_error; // ws_validate_supports reports it
    match_entries(definition, implementation->supports, point, &supported_mask, &ignored_error);
    return !(required_mask & ~supported_mask);
}

bool ws_validate_reference_support(const ws_case *definition, const ws_problem *problem,
                                   const ws_variant_list *variants, const ws_sweep_point *point,
                                   ws_error *error) {
    for (size_t i = 0; problem->reference_oracle && i < variants->count; i++)
        if (ws_is_reference_oracle(problem, &variants->items[i]) &&
            !ws_is_point_supported(definition, variants->items[i].implementation, point))
            return ws_set_error(error,
                                "the reference '%s' does not list these values in `supports`",
                                problem->reference_oracle);
    return true;
}
