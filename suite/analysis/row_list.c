#include "analysis/row_list.h"

#include "analysis/summary.h"
#include "base/alloc.h"

#include <stdlib.h>
#include <string.h>

void ws_append_row(ws_row_list *rows, const ws_summary_row *row) {
    rows->items = ws_grow_array(rows->items, rows->count, sizeof(const ws_summary_row *));
    rows->items[rows->count++] = row;
}

ws_row_list ws_filter_rows(ws_row_list rows, ws_row_predicate *predicate, const void *context) {
    ws_row_list result = {};
    for (size_t i = 0; i < rows.count; i++)
        if (predicate(rows.items[i], context))
            ws_append_row(&result, rows.items[i]);
    return result;
}

bool ws_is_timed_row(const ws_summary_row *row, [[maybe_unused]] const void *unused) {
    return row->status == WS_STATUS_OK;
}

bool ws_is_headline_row(const ws_summary_row *row, const void *unused) {
    return ws_is_timed_row(row, unused) && row->is_headline;
}

bool ws_is_non_reference_row(const ws_summary_row *row, [[maybe_unused]] const void *unused) {
    return !row->measurement->is_reference;
}

bool ws_is_timed_in_scopes(const ws_summary_row *row, const void *scopes) {
    return row->status == WS_STATUS_OK && row->measurement->scope & *(const unsigned *)scopes;
}

bool ws_is_same_group(const ws_summary_row *left, const ws_summary_row *right,
                      ws_group_level level) {
    const ws_measurement *a = left->measurement, *b = right->measurement;
    return strcmp(a->case_name, b->case_name) == 0 &&
           (level < WS_SAME_PROBLEM ||
            (strcmp(a->params, b->params) == 0 && left->terms_hash == right->terms_hash)) &&
           (level < WS_SAME_SCOPE || a->scope == b->scope);
}

bool ws_get_next_group(ws_row_list rows, ws_group_level level, ws_row_list *group) {
    size_t first = group->items ? (size_t)(group->items - rows.items) + group->count : 0,
           end = first;
    if (first == rows.count)
        return false;
    while (end < rows.count && ws_is_same_group(rows.items[first], rows.items[end], level))
        end++;
    *group = (ws_row_list){rows.items + first, end - first};
    return true;
}

void ws_add_to_row_group(ws_row_groups *groups, char *key, const ws_summary_row *row) {
    groups->index_by_key = groups->index_by_key ? groups->index_by_key : json_object();
    const json_t *existing_index = json_object_get(groups->index_by_key, key);
    size_t index = existing_index ? (size_t)json_integer_value(existing_index) : groups->count;
    if (index >= groups->count) {
        json_object_set_new_nocheck(groups->index_by_key, key, json_integer((json_int_t)index));
        groups->items = ws_grow_array(groups->items, groups->count++, sizeof *groups->items);
        groups->items[index] = (ws_row_list){};
    }
    ws_append_row(&groups->items[index], row);
    free(key);
}

ws_row_groups ws_group_by_implementation(ws_row_list rows) {
    ws_row_groups groups = {};
    for (size_t i = 0; i < rows.count; i++)
        ws_add_to_row_group(&groups,
                            ws_format_string("%s", rows.items[i]->measurement->implementation),
                            rows.items[i]);
    return groups;
}

void ws_free_row_groups(ws_row_groups *groups) {
    for (size_t i = 0; i < groups->count; i++)
        free(groups->items[i].items);
    free(groups->items);
    json_decref(groups->index_by_key);
}
