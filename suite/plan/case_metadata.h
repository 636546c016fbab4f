// The object "cases" in run.json. Reports read it, since they have no access to the case
// descriptors.
#ifndef WS_PLAN_CASE_METADATA_H
#define WS_PLAN_CASE_METADATA_H

#include "plan/plan.h"

// Checks the case's `labels`, `parts` and `history` against its parameters.
[[nodiscard]] bool ws_validate_case_metadata(const ws_case *definition, ws_error *error);

// Serialises the cases of `plan`, which ws_create_plan has already validated.
json_t *ws_serialize_case_metadata(const json_t *plan, const ws_selection *selection);

#endif
