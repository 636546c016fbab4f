#include "plan/params.h"

#include "base/alloc.h"
#include "base/c_locale.h"
#include "base/names.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// A text value is encoded as its index in `texts`. `text_indices` maps it to that index.
static char **texts;
static json_t *text_indices;

static int64_t intern_text(const char *text) {
    if (!text_indices)
        text_indices = json_object();
    const json_t *known_index = json_object_get(text_indices, text);
    if (known_index)
        return json_integer_value(known_index);
    size_t index = json_object_size(text_indices);
    texts = ws_grow_array(texts, index, sizeof *texts);
    texts[index] = ws_format_string("%s", text);
    json_object_set_new_nocheck(text_indices, text, json_integer((json_int_t)index));
    return (int64_t)index;
}

const char *ws_decode_text(int64_t value) {
    return (uint64_t)value < json_object_size(text_indices) ? texts[value] : "";
}

int ws_count_params(const ws_param *params) {
    int count = 0;
    while (count < WS_MAX_PARAMS && params[count].name)
        count++;
    return count;
}

int ws_find_param(const ws_param *params, const char *name) {
    for (int i = 0; i < ws_count_params(params); i++)
        if (strcmp(params[i].name, name) == 0)
            return i;
    return -1;
}

static bool is_integer_param(const ws_param *param) {
    return !param->choices && param->kind == WS_PARAM_INTEGER;
}

int ws_find_default_source(const ws_param *params, int index) {
    const ws_param *param = &params[index];
    int source = param->default_value && is_integer_param(param)
                     ? ws_find_param(params, param->default_value)
                     : -1;
    return source >= 0 && source < index && is_integer_param(&params[source]) ? source : -1;
}

// Accepts "20", "2e7" and "2^20". Returns NaN for other text, or outside the range of a double.
static long double parse_number(const char *text) {
    locale_t previous_locale = ws_enter_c_locale();
    char *end;
    const char *last_number = text;
    long double number = strtold(text, &end);
    if (end > text && *end == '^') { // -2^2 is -4
        last_number = end + 1;
        number = copysignl(powl(fabsl(number), strtold(last_number, &end)), number);
    }
    ws_restore_locale(previous_locale);
    return end > last_number && !*end && isfinite((double)number) ? number : NAN;
}

static bool is_integer_in_range(long double number, int64_t min, int64_t max) {
    return number == floorl(number) && number >= min && number <= max;
}

static bool parse_choice(const ws_param *param, const char *text, int64_t *value, ws_error *error) {
    *value = ws_find_name_index(param->choices, text);
    if (*value >= 0)
        return true;
    ws_set_error(error, "%s cannot be '%s'; it is one of", param->name, text);
    for (const char *const *choice = param->choices; *choice; choice++)
        ws_set_error(error, "%s %s", error->text, *choice);
    return false;
}

static bool parse_integer(const ws_param *param, const char *text, int64_t *value,
                          ws_error *error) {
    bool is_bounded = param->least || param->most;
    int64_t min = is_bounded ? param->least : 1;
    int64_t max = param->most || param->least < 0 ? param->most : INT64_C(1) << 40;
    long double number = parse_number(text);
    if (is_integer_in_range(number, min, max)) {
        *value = (int64_t)number;
        return true;
    }
    if (min == INT64_MIN && max == INT64_MAX && isnan(number))
        return ws_set_error(error, "%s cannot be '%s'; it is an integer, such as 1000, 1e6 or 2^20",
                            param->name, text);
    if (min == INT64_MIN && max == INT64_MAX)
        return ws_set_error(error,
                            "%s cannot be '%s'; it is a 64-bit integer. To make it real, write a "
                            "value in its sweep with a decimal point, as in 1.0",
                            param->name, text);
    return ws_set_error(error,
                        "%s cannot be '%s'; it is a whole number from %" PRId64 " to %" PRId64,
                        param->name, text, min, max);
}

static bool parse_real(const ws_param *param, const char *text, int64_t *value, ws_error *error) {
    locale_t previous_locale = ws_enter_c_locale();
    // strtod avoids rounding twice, so that a formatted value reads back unchanged.
    double number = (double)parse_number(text);
    if (!isnan(number) && !strchr(text, '^'))
        number = strtod(text, nullptr);
    ws_restore_locale(previous_locale);
    if (isnan(number))
        return ws_set_error(error, "%s cannot be '%s'; it is a finite number", param->name, text);
    if ((param->least || param->most) &&
        (number < (double)param->least || number > (double)param->most))
        return ws_set_error(error, "%s cannot be '%s'; it is a number from %" PRId64 " to %" PRId64,
                            param->name, text, param->least, param->most);
    double magnitude = fabs(number);
    memcpy(value, &magnitude, sizeof *value);
    *value = number < 0 ? -*value : *value;
    return true;
}

// The excluded characters are the separators of settings and of measurement names.
static bool is_valid_text(const char *text) {
    for (const char *character = text; *character; character++)
        if ((unsigned char)*character <= ' ' || *character == 0x7f || strchr(",=/", *character))
            return false;
    return *text && strlen(text) < WS_MAX_TEXT;
}

bool ws_parse_param_value(const ws_param *param, const char *text, int64_t *value,
                          ws_error *error) {
    if (param->choices)
        return parse_choice(param, text, value, error);
    if (param->kind == WS_PARAM_REAL)
        return parse_real(param, text, value, error);
    if (param->kind != WS_PARAM_TEXT)
        return parse_integer(param, text, value, error);
    if (!is_valid_text(text))
        return ws_set_error(error,
                            "%s cannot be '%.300s'; it is text of 1 to %d bytes, without spaces, "
                            "control characters or any of \",=/\"",
                            param->name, text, WS_MAX_TEXT - 1);
    *value = intern_text(text);
    return true;
}

// Returns the first of 15, 16 and 17 significant digits that reads back as `number`.
static char *format_real(double number) {
    locale_t previous_locale = ws_enter_c_locale();
    char *text = nullptr;
    for (int digit_count = 15; !text || strtod(text, nullptr) != number; digit_count++) {
        free(text);
        text = ws_format_string("%.*g", digit_count, number);
    }
    ws_restore_locale(previous_locale);
    return text;
}

char *ws_format_param_value(const ws_param *param, int64_t value) {
    if (param->choices || param->kind == WS_PARAM_TEXT)
        return ws_format_string("%s",
                                param->choices ? param->choices[value] : ws_decode_text(value));
    return param->kind == WS_PARAM_REAL ? format_real(ws_decode_real(value))
                                        : ws_format_string("%" PRId64, value);
}

// Returns the most specific kind that holds each of the comma-separated `values`, which it splits.
static ws_param_kind infer_kind(char *values) {
    ws_param_kind kind = WS_PARAM_INTEGER;
    while (values) {
        const char *text = strsep(&values, ",");
        long double number = parse_number(text);
        if (isnan(number))
            return WS_PARAM_TEXT;
        if (!is_integer_in_range(number, INT64_MIN, INT64_MAX) ||
            (strchr(text, '.') && !strpbrk(text, "eE")))
            kind = WS_PARAM_REAL;
    }
    return kind;
}

static bool add_params(char *setting, ws_param *params, ws_error *error) {
    if (!strchr(setting, '='))
        return ws_set_error(error, "'%s' is not NAME=V1,V2; a setting has no spaces", setting);
    char *names = strsep(&setting, "=");
    ws_param param = {.kind = infer_kind(setting)};
    if (param.kind == WS_PARAM_INTEGER) {
        param.least = INT64_MIN;
        param.most = INT64_MAX;
    }
    while (names) {
        const char *name = strsep(&names, ",");
        if (!is_valid_text(name))
            return ws_set_error(error, "'%s' cannot be the name of a parameter", name);
        if (ws_find_param(params, name) >= 0)
            return ws_set_error(error, "parameter '%s' is set twice", name);
        if (ws_count_params(params) == WS_MAX_PARAMS)
            return ws_set_error(error, "there may be at most %d parameters", WS_MAX_PARAMS);
        param.name = ws_decode_text(intern_text(name));
        params[ws_count_params(params)] = param;
    }
    return true;
}

bool ws_infer_params(const char *settings, ws_param params[WS_MAX_PARAMS], ws_error *error) {
    memset(params, 0, WS_MAX_PARAMS * sizeof *params);
    char *text = ws_format_string("%s", settings), *save_pointer;
    bool ok = true;
    for (char *setting = strtok_r(text, " ", &save_pointer); ok && setting;
         setting = strtok_r(nullptr, " ", &save_pointer))
        ok = add_params(setting, params, error);
    free(text);
    return ok;
}
