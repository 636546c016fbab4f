#include "docs/publish/rows.h"

#include "base/alloc.h"
#include "base/number_format.h"
#include "base/strings.h"

#include <stdlib.h>
#include <string.h>

bool ws_is_published_implementation(const ws_summary_row *row) {
    return strcmp(row->measurement->implementation, WS_PUBLISHED_IMPLEMENTATION) == 0;
}

bool ws_is_published_comparison(const ws_summary_row *row, const void *scopes) {
    return ws_is_published_implementation(row) && row->speedup.reference && !row->terms.count &&
           ws_is_timed_in_scopes(row, scopes);
}

static int compare_by_speedup(const void *left, const void *right) {
    const ws_summary_row *a = *(const ws_summary_row *const *)left,
                         *b = *(const ws_summary_row *const *)right;
    double difference = a->speedup.ratio.value - b->speedup.ratio.value;
    return difference != 0 ? (difference > 0) - (difference < 0) : (a > b) - (a < b);
}

ws_row_list ws_sort_by_speedup(ws_row_list rows) {
    if (rows.count)
        qsort(rows.items, rows.count, sizeof(ws_summary_row *), compare_by_speedup);
    return rows;
}

char *ws_format_speedup_and_problem(const ws_summary_row *row,
                                    char *(*format_problem)(const ws_summary_row *)) {
    char *text = ws_format_ratio(row->speedup.ratio), *problem = format_problem(row);
    ws_append_string(&text, " ", "at %s", problem);
    free(problem);
    return text;
}

// Inserts non-breaking characters. A README's column is narrow, and a browser would otherwise break
// a line inside a time or an interval.
static void prevent_line_breaks(ws_document_table *table) {
    static const char *const replacements[][2] = {
        {" µs", "\u00a0µs"}, {" ms", "\u00a0ms"}, {"–", "–\u2060"}};
    for (ws_table_row *row = table->rows; row < table->rows + table->row_count; row++)
        for (size_t c = 0; c < table->column_count; c++)
            for (size_t i = 0;
                 table->columns[c].kind == WS_COLUMN_NUMERIC && i < WS_ARRAY_LENGTH(replacements);
                 i++) {
                char *text = row->cells[c].text,
                     *match = text ? strstr(text, replacements[i][0]) : nullptr;
                if (!match)
                    continue;
                row->cells[c].text =
                    ws_format_string("%.*s%s%s", (int)(match - text), text, replacements[i][1],
                                     match + strlen(replacements[i][0]));
                free(text);
            }
}

// {generated title, published title} of the built-in cases, in the manual's order. Other rows
// follow with their generated titles, so a changed headline size is never published under its old
// title.
static const char *const titles[][2] = {
    {"dot, n=20000000", "dot, 20 million"},
    {"black-scholes, n=20000000", "black-scholes, 20 million"},
    {"nbody, n=32768", "nbody, 32,768 bodies"},
    {"gemm, m=n=k=4096", "gemm, 4,096³"},
    {"sparse-gemm, m=n=k=2048, block=32, density=10", "sparse-gemm, 2,048³, 10% dense"},
    {"quantized-gemm, m=n=k=4096", "quantized-gemm, 4,096³"},
    {"im2col, 3×227², 11×11/4, batch=128", "im2col, 128 images of 227²"},
    {"conv, AlexNet (sum of 15), batch=128", "conv, AlexNet's layers"},
    {"conv, OverFeat (sum of 15), batch=128", "conv, OverFeat's layers"},
    {"convnet, AlexNet, pass=total, batch=128, weights=resident",
     "convnet, all of AlexNet, weights resident"},
    {"convnet, OverFeat, pass=total, batch=128, weights=resident",
     "convnet, all of OverFeat, weights resident"},
};

// Returns the row's index in `titles`, or the array's length if it has no entry.
static size_t find_title_index(const ws_table_row *row) {
    size_t index = 0;
    while (index < WS_ARRAY_LENGTH(titles) &&
           strcmp(ws_get_cell_text(row, 0), titles[index][0]) != 0)
        index++;
    return index;
}

static int compare_by_title(const void *left, const void *right) {
    int difference = (int)find_title_index(left) - (int)find_title_index(right);
    for (size_t column = 0; column < 2 && !difference; column++)
        difference = strcmp(ws_get_cell_text(left, column), ws_get_cell_text(right, column));
    return difference;
}

void ws_apply_published_titles(ws_document_table *table) {
    if (table->row_count)
        qsort(table->rows, table->row_count, sizeof *table->rows, compare_by_title);
    for (ws_table_row *row = table->rows; row < table->rows + table->row_count; row++) {
        size_t index = find_title_index(row);
        if (index < WS_ARRAY_LENGTH(titles)) {
            free(row->cells[0].text);
            row->cells[0].text = ws_format_string("%s", titles[index][1]);
        }
    }
    prevent_line_breaks(table);
}
