// Lists of a summary's rows, with filtering and grouping.
#ifndef WS_ANALYSIS_ROW_LIST_H
#define WS_ANALYSIS_ROW_LIST_H

#include <jansson.h>

typedef struct ws_summary_row ws_summary_row;

typedef struct {
    const ws_summary_row **items;
    size_t count;
} ws_row_list;

// `rows` must have been zero-initialized. The caller frees `items`.
void ws_append_row(ws_row_list *rows, const ws_summary_row *row);

// Returns a new list of the rows for which `predicate(row, context)` is true.
typedef bool ws_row_predicate(const ws_summary_row *row, const void *context);
ws_row_list ws_filter_rows(ws_row_list rows, ws_row_predicate *predicate, const void *context);

bool ws_is_timed_row(const ws_summary_row *row, const void *unused);
bool ws_is_headline_row(const ws_summary_row *row, const void *unused); // and timed
bool ws_is_non_reference_row(const ws_summary_row *row, const void *unused);
bool ws_is_timed_in_scopes(const ws_summary_row *row, const void *scopes); // const unsigned *

typedef enum { WS_SAME_CASE, WS_SAME_PROBLEM, WS_SAME_SCOPE } ws_group_level;

bool ws_is_same_group(const ws_summary_row *left, const ws_summary_row *right,
                      ws_group_level level);

// Advances `group`, which is initially zero, to the next range of consecutive rows that are equal
// at `level`. Returns false at the end.
bool ws_get_next_group(ws_row_list rows, ws_group_level level, ws_row_list *group);

// Rows grouped by key, in the order of each key's first use. Zero-initialize it.
typedef struct {
    ws_row_list *items;
    size_t count;
    json_t *index_by_key;
} ws_row_groups;

// Takes ownership of `key`.
void ws_add_to_row_group(ws_row_groups *groups, char *key, const ws_summary_row *row);
ws_row_groups ws_group_by_implementation(ws_row_list rows);
void ws_free_row_groups(ws_row_groups *groups);

#endif
