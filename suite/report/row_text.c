#include "report/row_text.h"

#include "analysis/ceilings.h"
#include "base/alloc.h"
#include "base/json.h"
#include "base/strings.h"
#include "report/titles.h"

#include <stdlib.h>

char *ws_format_row_anchor(const char *prefix, const ws_summary *summary,
                           const ws_summary_row *row) {
    return ws_format_string("%srow-%td", prefix, row - summary->rows);
}

char *ws_format_case_anchor(const char *prefix, const ws_summary *summary,
                            const ws_summary_row *row) {
    return ws_format_string("%scase-%td", prefix, row->metadata - summary->case_metadata);
}

char *ws_format_case_and_problem(const ws_summary_row *row) {
    char *text = ws_format_string("%s", row->measurement->case_name),
         *problem = ws_format_problem(row);
    if (*problem)
        ws_append_string(&text, ", ", "%s", problem);
    free(problem);
    return text;
}

char *ws_format_implementation(const ws_summary_row *row) {
    const ws_measurement *measurement = row->measurement;
    return ws_format_string("%s%s", measurement->implementation,
                            measurement->accuracy == WS_TF32 ? " (tf32 class)" : "");
}

char *ws_format_implementation_names(ws_row_list rows, const char *separator) {
    ws_row_groups groups = ws_group_by_implementation(rows);
    char *names = nullptr;
    for (size_t i = 0; i < groups.count; i++)
        ws_append_string(&names, separator, "%s",
                         groups.items[i].items[0]->measurement->implementation);
    ws_free_row_groups(&groups);
    return names;
}

char *ws_format_ceiling(const ws_summary_row *row) {
    double percent = 100 * ws_get_ceiling_fraction(row);
    if (percent > 100) // by no more than the ceiling's own measurement error
        return ws_format_string("≈100%% %s", row->ceiling_name);
    return percent > 0 ? ws_format_string("%.*f%% %s", percent < 9.95, percent, row->ceiling_name)
                       : nullptr;
}

const char *ws_get_case_string(const ws_summary *summary, const ws_summary_row *row,
                               const char *key) {
    const json_t *cases = json_object_get(summary->run_data->manifest, "cases");
    return ws_get_json_string(json_object_get(cases, row->measurement->case_name), key);
}
