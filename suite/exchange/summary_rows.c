#include "exchange/summary_rows.h"

#include "base/alloc.h"
#include "exchange/timing_table.h"

#include <ctype.h>
#include <stdlib.h>

typedef enum { NO_STATISTIC, STATISTIC, AVERAGE, TOTAL } label_kind;

static const struct {
    const char *label;
    label_kind kind;
} labels[] = {
    {"total", TOTAL},        {"totals", TOTAL},      {"grand total", TOTAL}, {"subtotal", TOTAL},
    {"total time", TOTAL},   {"overall", TOTAL},     {"mean", AVERAGE},      {"average", AVERAGE},
    {"avg", AVERAGE},        {"geomean", AVERAGE},   {"sum", STATISTIC},     {"median", STATISTIC},
    {"min", STATISTIC},      {"minimum", STATISTIC}, {"max", STATISTIC},     {"maximum", STATISTIC},
    {"std", STATISTIC},      {"stdev", STATISTIC},   {"stddev", STATISTIC},  {"std dev", STATISTIC},
    {"variance", STATISTIC}, {"cv", STATISTIC},      {"count", STATISTIC},   {"summary", STATISTIC},
};

// A colon, a full stop or a remark in parentheses may follow the label.
static label_kind classify_label(const char *text) {
    for (size_t i = 0; isalpha((unsigned char)*text) && i < WS_ARRAY_LENGTH(labels); i++) {
        size_t length = strlen(labels[i].label);
        if (strncasecmp(text, labels[i].label, length) == 0 &&
            (!text[length + strspn(text + length, ":.")] || strncmp(text + length, " (", 2) == 0))
            return labels[i].kind;
    }
    return NO_STATISTIC;
}

bool ws_is_total_label(const char *text) {
    return classify_label(text) == TOTAL && isupper((unsigned char)*text);
}

typedef struct {
    size_t name_column;
    json_t *row_counts;           // by name
    json_t *consecutive_names;    // the names of two adjacent rows, as keys
    const json_t *previous_count; // the entry of `row_counts` for the last row
} row_counter;

static bool count_row(void *context, ws_csv_row row, [[maybe_unused]] ws_error *error) {
    row_counter *counter = context;
    const char *name = ws_get_csv_cell(row, counter->name_column);
    json_t *entry = json_object_get(counter->row_counts, name);
    if (!entry) {
        entry = json_integer(0);
        json_object_set_new_nocheck(counter->row_counts, name, entry);
    }
    json_integer_set(entry, json_integer_value(entry) + 1);
    if (entry == counter->previous_count)
        json_object_set_new_nocheck(counter->consecutive_names, name, json_null());
    counter->previous_count = entry;
    return json_object_size(counter->row_counts) <= WS_MAX_SERIES + WS_MAX_SUMMARY_LABELS;
}

// "gemm Total" and "gemm_mean" are labels too, if "gemm" is a name.
static label_kind classify_name(const json_t *row_counts, const char *name) {
    size_t start = strlen(name);
    while (start > 0 && !strchr(" _", name[start - 1]))
        start--;
    char *prefix = ws_format_string("%.*s", start ? (int)start - 1 : 0, name);
    bool is_derived = start > 1 && json_object_get(row_counts, prefix);
    free(prefix);
    label_kind kind = classify_label(name);
    return kind == NO_STATISTIC && is_derived && classify_label(name + start) != NO_STATISTIC
               ? STATISTIC
               : kind;
}

// Returns 0 if every name is a label.
static double get_mean_rows_per_series(json_t *row_counts) {
    double row_count = 0, series_count = 0;
    const char *name;
    json_t *entry;
    json_object_foreach(row_counts, name, entry) {
        if (*name && classify_name(row_counts, name) == NO_STATISTIC) {
            row_count += json_number_value(entry);
            series_count++;
        }
    }
    return series_count > 0 ? row_count / series_count : 0;
}

// A label is a summary if it has too few rows to be a series like the others. One that is
// capitalised as in a spreadsheet needs less evidence.
static bool is_summary_name(label_kind kind, bool is_capitalised, double row_count,
                            double series_rows) {
    return (kind != NO_STATISTIC && 2 * row_count <= series_rows) ||
           (kind == TOTAL && is_capitalised) ||
           (kind == AVERAGE && is_capitalised && (row_count == 1 || row_count != series_rows));
}

json_t *ws_find_summary_names(const ws_csv_header *header, const char *text, size_t size) {
    row_counter counter = {header->columns[WS_CSV_NAME_COLUMN], json_object(), json_object(),
                           nullptr};
    (void)ws_parse_csv(text, size, header->delimiter, &(size_t){}, count_row, &counter,
                       &(ws_error){""});
    double series_rows = get_mean_rows_per_series(counter.row_counts);
    json_t *summary_names = json_object(), *entry;
    const char *name;
    json_object_foreach(counter.row_counts, name, entry) {
        if (series_rows > 0 && !json_object_get(counter.consecutive_names, name) &&
            is_summary_name(classify_name(counter.row_counts, name), isupper((unsigned char)*name),
                            json_number_value(entry), series_rows))
            json_object_set_new_nocheck(summary_names, name, json_null());
    }
    json_decref(counter.row_counts);
    json_decref(counter.consecutive_names);
    return summary_names;
}

const char *ws_get_summary_label(const ws_csv_header *header, const json_t *summary_names,
                                 bool has_leading_index, ws_csv_row row) {
    size_t name_column = header->columns[WS_CSV_NAME_COLUMN];
    const char *name = ws_get_csv_cell(row, name_column);
    size_t round_column = header->columns[WS_CSV_ROUND_COLUMN];
    if (json_object_get(summary_names, name) ||
        (round_column && !*ws_get_csv_cell(row, round_column) &&
         classify_label(name) != NO_STATISTIC))
        return name;
    // The label may stand in the round's column, or in a first column such as an index.
    const char *round = ws_get_csv_cell(row, round_column);
    if (classify_label(round) != NO_STATISTIC)
        return round;
    bool may_be_label = name_column != 1 && (has_leading_index || !*name);
    return may_be_label && classify_label(row.cells[0]) != NO_STATISTIC ? row.cells[0] : nullptr;
}
