#include "plan/filters.h"

#include "base/alloc.h"
#include "base/names.h"
#include "plan/registry.h"
#include "plan/source_record.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

// Whether the text of `filter` before its first wildcard can match a measurement of this case. The
// settings are not validated against a case that cannot match.
static bool may_match_case(const char *filter, const char *case_name) {
    size_t literal_length = strcspn(filter, "*?[\\"), name_length = strlen(case_name);
    if (strncmp(filter, case_name, literal_length < name_length ? literal_length : name_length) !=
        0)
        return false;
    if (literal_length > name_length)
        return filter[name_length] == '/';
    return literal_length == name_length || filter[literal_length] != '\0';
}

bool ws_is_case_selected(const ws_selection *selection, const ws_case *definition) {
    bool is_selected = selection->filter_count == 0 && ws_is_default_case(definition);
    for (size_t i = 0; i < selection->filter_count; i++)
        is_selected |= may_match_case(selection->filters[i], definition->name);
    return is_selected;
}

// Whether `filter` can match a name that starts with `problem_name` ("CASE/PARAMS") and a slash.
// Such a name has three slashes, so in a filter with three, no wildcard spans one.
static bool may_match_problem(const char *filter, const char *case_name, const char *problem_name) {
    const char *slashes[3] = {strchr(filter, '/')};
    for (size_t i = 1; i < WS_ARRAY_LENGTH(slashes) && slashes[i - 1]; i++)
        slashes[i] = strchr(slashes[i - 1] + 1, '/');
    if (!slashes[2])
        return strcmp(filter, case_name) == 0 || may_match_case(filter, problem_name);
    char *pattern = ws_format_string("%.*s", (int)(slashes[1] - filter), filter);
    bool is_match = strcmp(pattern, problem_name) == 0 || fnmatch(pattern, problem_name, 0) == 0;
    free(pattern);
    return is_match;
}

bool ws_may_select_problem(const ws_selection *selection, const char *case_name, const char *params,
                           bool *filter_used) {
    char *problem_name = ws_format_string("%s/%s", case_name, params);
    bool may_select = selection->filter_count == 0;
    for (size_t i = 0; i < selection->filter_count; i++) {
        bool may_match = may_match_problem(selection->filters[i], case_name, problem_name);
        may_select |= may_match;
        if (filter_used)
            filter_used[i] |= may_match;
    }
    free(problem_name);
    return may_select;
}

bool ws_is_name_selected(const ws_selection *selection, const char *case_name, const char *name,
                         bool *filter_used) {
    bool is_selected = selection->filter_count == 0;
    for (size_t i = 0; i < selection->filter_count; i++)
        if (ws_matches_filter(selection->filters[i], case_name, name))
            is_selected = filter_used[i] = true;
    return is_selected;
}
