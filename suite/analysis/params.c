#include "analysis/params.h"

#include "base/alloc.h"

#include <string.h>

static size_t get_setting_length(const char *setting) {
    return strcspn(setting, ",");
}

static size_t get_name_length(const char *setting) {
    return strcspn(setting, "=,");
}

static const char *get_next_setting(const char *setting) {
    const char *end = setting + get_setting_length(setting);
    return end + (*end == ',');
}

// Whether `list` contains `setting`. `get_length` gives the length of the prefix to compare: the
// name or the whole setting.
static bool contains_setting(const char *list, const char *setting,
                             size_t (*get_length)(const char *)) {
    size_t length = get_length(setting);
    for (const char *candidate = list; *candidate; candidate = get_next_setting(candidate))
        if (get_length(candidate) == length && strncmp(candidate, setting, length) == 0)
            return true;
    return false;
}

bool ws_matches_settings(const char *params, const char *settings) {
    for (const char *setting = settings; *setting; setting = get_next_setting(setting))
        if (!contains_setting(params, setting, get_setting_length))
            return false;
    return true;
}

static char *filter_params(const char *params, const char *settings,
                           size_t (*get_length)(const char *), bool keep_matches) {
    char *result = ws_allocate_array(strlen(params) + 1, 1), *end = result;
    for (const char *setting = params; *setting; setting = get_next_setting(setting))
        if (contains_setting(settings, setting, get_length) == keep_matches)
            end =
                mempcpy(stpcpy(end, end > result ? "," : ""), setting, get_setting_length(setting));
    return result;
}

char *ws_select_params(const char *params, const char *settings) {
    return filter_params(params, settings, get_name_length, true);
}

char *ws_remove_params(const char *params, const char *settings) {
    return filter_params(params, settings, get_name_length, false);
}

char *ws_intersect_params(const char *params, const char *settings) {
    return filter_params(params, settings, get_setting_length, true);
}

static bool have_same_value(const char *a, const char *b) {
    a += get_name_length(a);
    b += get_name_length(b);
    return get_setting_length(a) == get_setting_length(b) &&
           strncmp(a, b, get_setting_length(a)) == 0;
}

char *ws_format_params(const char *params) {
    for (const char *setting = params; *setting; setting = get_next_setting(setting))
        if (!get_name_length(setting) || setting[get_name_length(setting)] != '=')
            return ws_format_string("%s", params);
    char *text = ws_allocate_array(2 * strlen(params) + 1, 1), *end = text;
    for (const char *setting = params; *setting; setting = get_next_setting(setting))
        if (have_same_value(setting, get_next_setting(setting)))
            end = mempcpy(end, setting, get_name_length(setting) + 1);
        else
            end = stpcpy(mempcpy(end, setting, get_setting_length(setting)),
                         *get_next_setting(setting) ? ", " : "");
    return text;
}

const char *ws_get_setting_value(const char *setting) {
    const char *equals_sign = strchr(setting, '=');
    return equals_sign ? equals_sign + 1 : setting;
}
