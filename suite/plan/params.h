// Parameters and their values: parsing, formatting, and inference of their kinds from settings.
// `params` is an array of WS_MAX_PARAMS entries, terminated by one without a name unless it is
// full.
#ifndef WS_PLAN_PARAMS_H
#define WS_PLAN_PARAMS_H

#include "base/error.h"

int ws_count_params(const ws_param *params);

// Returns the index of the parameter `name`, or -1.
int ws_find_param(const ws_param *params, const char *name);

// Returns the index of the parameter that params[index].default_value names, or -1.
int ws_find_default_source(const ws_param *params, int index);

// Convert between text and the encoding in ws_problem.params. Encoded numbers sort by value, and
// encoded texts in the order of their first use in the process.
[[nodiscard]] bool ws_parse_param_value(const ws_param *param, const char *text, int64_t *value,
                                        ws_error *error);
char *ws_format_param_value(const ws_param *param, int64_t value); // the caller frees the result

// Declares the parameters that `settings` names: "m,n=1e4,2^27 factor=0.5 mode=fast,exact". One
// whose values are all 64-bit integers, written without a fraction like that of "1.0", is an
// integer of any sign; one whose values are all finite numbers is real; any other is text. The
// names stay valid until the process ends.
[[nodiscard]] bool ws_infer_params(const char *settings, ws_param params[WS_MAX_PARAMS],
                                   ws_error *error);

#endif
