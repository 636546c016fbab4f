// The entries of "measurements" in run.json.
#ifndef WS_PLAN_ENTRIES_H
#define WS_PLAN_ENTRIES_H

#include "plan/variants.h"

#include <jansson.h>

typedef struct {
    const char *name, *params;
    const ws_case *definition;
    const ws_problem *problem;
    const ws_variant_list *variants; // all of the problem's
    const ws_variant *variant;
    ws_scope scope;
    bool is_headline;
    bool has_budget; // the implementation's budget_flops applies
} ws_plan_entry_spec;

// Returns nullptr if a name is not UTF-8.
json_t *ws_create_plan_entry(const ws_plan_entry_spec *spec);

// If no entry from `first_index` on is a headline, makes the last problem the headline.
void ws_ensure_headline(json_t *plan, size_t first_index);

#endif
