#include "analysis/best_references.h"

#include "analysis/speedups.h"
#include "base/alloc.h"
#include "base/strings.h"

#include <stdlib.h>
#include <string.h>

bool ws_has_mixed_implementations(ws_row_list rows) {
    for (size_t i = 1; i < rows.count; i++)
        if (strcmp(rows.items[i]->measurement->implementation,
                   rows.items[0]->measurement->implementation) != 0)
            return true;
    return false;
}

void ws_add_best_references(ws_row_groups *groups, ws_row_list tested_rows) {
    ws_row_list baselines = {};
    for (size_t i = 0; i < tested_rows.count; i++) {
        const ws_summary_row *row = tested_rows.items[i];
        if (!row->measurement->is_reference && row->speedup.reference)
            ws_append_row(&baselines, row->speedup.reference);
    }
    if (ws_has_mixed_implementations(baselines)) {
        char *key = ws_format_best_reference_name(baselines);
        ws_append_string(&key, "/", "%d", baselines.items[0]->measurement->scope);
        const json_t *index = json_object_get(groups->index_by_key, key);
        if (!index)
            ws_add_to_row_group(groups, ws_format_string("%s", key), baselines.items[0]);
        ws_row_list *group =
            &groups->items[index ? (size_t)json_integer_value(index) : groups->count - 1];
        if (baselines.count > group->count) {
            ws_row_list smaller_group = *group;
            *group = baselines;
            baselines = smaller_group;
        }
        free(key);
    }
    free(baselines.items);
}

char *ws_format_best_reference_name(ws_row_list rows) {
    const ws_summary_row *least_accurate = rows.items[0];
    for (size_t i = 1; i < rows.count; i++)
        if (!ws_is_as_accurate(rows.items[i], least_accurate))
            least_accurate = rows.items[i];
    return ws_format_string("best-%s-reference",
                            ws_get_accuracy_name(least_accurate->measurement->accuracy));
}

char *ws_format_best_reference_note(ws_row_list terms) {
    ws_row_groups groups = ws_group_by_implementation(terms);
    char *note = ws_format_string("the fastest reference of each problem");
    for (size_t i = 0; i < groups.count; i++)
        ws_append_string(&note, i ? ", " : ": ", "%s for %zu",
                         groups.items[i].items[0]->measurement->implementation,
                         groups.items[i].count);
    ws_free_row_groups(&groups);
    return note;
}
