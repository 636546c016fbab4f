#include "report/charts/labels.h"

#include "base/strings.h"
#include "plots/script.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static constexpr int MAX_SLUG_LENGTH = 56;

// U+FFFE and U+FFFF, which XML forbids.
static bool is_noncharacter(const char *cursor) {
    return strncmp(cursor, "\xef\xbf\xbe", 3) == 0 || strncmp(cursor, "\xef\xbf\xbf", 3) == 0;
}

json_t *ws_truncate_label(size_t max_length, char *original) {
    char *text = ws_escape_control_characters(original);
    free(original);
    size_t length = ws_count_code_points(text);
    size_t elision_start = length > max_length ? max_length / 2 : length;
    size_t elision_end = length > max_length ? length - (max_length - 1) / 2 : length;
    char *truncated = ws_allocate_array(strlen(text) + sizeof "…", 1), *end = truncated;
    const char *cursor = text;
    for (size_t i = 0; i < length; i++, cursor += ws_get_utf8_length(cursor)) {
        if (i == elision_start)
            end = stpcpy(end, "…");
        else if (i < elision_start || i >= elision_end)
            end = is_noncharacter(cursor) ? stpcpy(end, "?")
                                          : mempcpy(end, cursor, ws_get_utf8_length(cursor));
    }
    json_t *label = json_string_nocheck(truncated);
    free(truncated);
    free(text);
    return label;
}

// Appends `text` in lower case, with each run of non-alphanumeric characters as one '-'. A stem
// never starts with '-', which gnuplot would parse as an option.
static void append_slug(char **stem, const char *text) {
    char slug[MAX_SLUG_LENGTH + 2] = "";
    size_t length = 0;
    for (bool needs_separator = false; *text && length < MAX_SLUG_LENGTH; text++) {
        bool is_alphanumeric = strchr(WS_ALPHANUMERIC, *text);
        if (is_alphanumeric && needs_separator && length)
            slug[length++] = '-';
        if (is_alphanumeric)
            slug[length++] = (char)tolower(*text);
        needs_separator = !is_alphanumeric;
    }
    if (length)
        ws_append_string(stem, "-", "%s", slug);
}

char *ws_create_file_stem(const char *case_name, const char *kind, const char *detail) {
    char *stem = nullptr;
    append_slug(&stem, case_name ? case_name : "");
    ws_append_string(&stem, "-", "%s", kind);
    append_slug(&stem, detail ? detail : "");
    return stem;
}
