#include "report/titles.h"

#include "analysis/params.h"
#include "base/alloc.h"
#include "base/strings.h"

#include <stdlib.h>
#include <string.h>

static char *format_label(const char *label, const char *params) {
    char *text = ws_format_string("%s", label), *settings = ws_format_params(params);
    if (*settings)
        ws_append_string(&text, ", ", "%s", settings);
    free(settings);
    return text;
}

const char *ws_get_shown_params(const ws_summary_row *row) {
    return row->label ? row->other_params : row->measurement->params;
}

char *ws_format_problem_without(const ws_summary_row *row, const char *settings) {
    double call_count = 0;
    for (size_t i = 0; i < row->terms.count; i++)
        call_count += ws_get_term_weight(row->terms.items[i]);
    char *label = ws_format_string("%s", row->label ? row->label : "");
    if (row->terms.count)
        ws_append_string(&label, " ", "(sum of %.0f)", call_count);
    char *params = *settings ? ws_remove_params(ws_get_shown_params(row), settings) : nullptr;
    char *text = format_label(label, params ? params : ws_get_shown_params(row));
    free(params);
    free(label);
    return text;
}

char *ws_format_problem(const ws_summary_row *row) {
    return ws_format_problem_without(row, "");
}

char *ws_format_breakdown_title(const ws_breakdown *breakdown) {
    return format_label(breakdown->name, breakdown->other_params);
}

// Returns the length of `name` without its last parenthesized group, if it ends with one.
static size_t find_parameter_list(const char *name) {
    size_t length = strlen(name);
    for (size_t end = length, depth = 0; end > 1; end--) {
        depth += name[end - 1] == ')';
        if (!depth)
            break;
        if (name[end - 1] == '(' && --depth == 0)
            return end - 1;
    }
    return length;
}

char *ws_format_operation_name(const ws_operation *operation) {
    constexpr size_t MAX_LENGTH = 160;
    const char *name = operation->name;
    if (strncmp(name, "void ", strlen("void ")) == 0)
        name += strlen("void ");
    size_t length = find_parameter_list(name),
           kept_length = length < MAX_LENGTH ? length : MAX_LENGTH;
    while (kept_length > 0 && (name[kept_length] & 0xc0) == 0x80) // inside a UTF-8 character
        kept_length--;
    return ws_format_string("%.*s%s", (int)kept_length, name, kept_length < length ? "…" : "");
}
