#include "exchange/csv_header.h"

#include "base/alloc.h"
#include "exchange/csv.h"

#include <ctype.h>
#include <stdlib.h>

static constexpr int MAX_SEARCHED_LINES = 100;

#define TIME_TITLES "time_ns, time_us, time_ms or time_s"

static const char *const column_titles[WS_CSV_COLUMN_KIND_COUNT] = {
    [WS_CSV_NAME_COLUMN] = "name",         [WS_CSV_ROUND_COLUMN] = "round",
    [WS_CSV_TIME_COLUMN] = "time",         [WS_CSV_LIBRARY_COLUMN] = "library",
    [WS_CSV_STATUS_COLUMN] = "status",     [WS_CSV_ERROR_COLUMN] = "error",
    [WS_CSV_FLOPS_COLUMN] = "flops",       [WS_CSV_BYTES_COLUMN] = "bytes",
    [WS_CSV_ACCURACY_COLUMN] = "accuracy",
};

// The three spellings of the micro sign are UTF-8, the Greek letter mu, and Latin-1.
static const struct {
    const char *symbol;
    double ns;
} units[] = {{"ns", 1},      {"us", 1e3}, {"\u00b5s", 1e3}, {"\u03bcs", 1e3},
             {"\xb5s", 1e3}, {"ms", 1e6}, {"s", 1e9}};

// Removes the punctuation around a word. '?' and bytes above 127 stay: they may be what a change
// of encoding left of a prefix.
static char *trim_punctuation(char *text) {
    static constexpr char punctuation[] = " \t\r\n_-.,:;/\\|#*'\"()[]{}<>";
    text += strspn(text, punctuation);
    for (size_t length = strlen(text); length && strchr(punctuation, text[length - 1]); length--)
        text[length - 1] = '\0';
    return text;
}

// `suffix` follows "time" in a title, and ends in `symbol`. Returns 0 if that is no unit.
static double get_unit_ns(const char *suffix, const char *symbol) {
    // "times" is a plural. In "time__s" and "Time ( s)", a separator may have replaced a prefix.
    bool is_ambiguous =
        symbol == suffix || (symbol > suffix + 1 && !strchr("([{", symbol[-1]) &&
                             (!isspace((unsigned char)symbol[-1]) || strchr("([{", symbol[-2])));
    if (is_ambiguous && strcasecmp(symbol, "s") == 0)
        return 0;
    for (size_t i = 0; i < WS_ARRAY_LENGTH(units); i++)
        if (strcasecmp(symbol, units[i].symbol) == 0)
            return units[i].ns;
    return 0;
}

typedef struct {
    ws_csv_header *header;
    ws_error unknown_unit; // about the first title that is "time" and something other than a unit
} title_reader;

// Returns the kind of the column, or WS_CSV_COLUMN_KIND_COUNT.
static int classify_column(title_reader *reader, const char *title) {
    char *copy = ws_format_string("%s", title), *word = trim_punctuation(copy);
    int kind = 0;
    while (kind < WS_CSV_COLUMN_KIND_COUNT &&
           (kind == WS_CSV_TIME_COLUMN || strcasecmp(word, column_titles[kind]) != 0))
        kind++;
    if (strncasecmp(word, "time", strlen("time")) == 0) {
        char *suffix = word + strlen("time"), *symbol = trim_punctuation(suffix);
        double unit_ns = get_unit_ns(suffix, symbol);
        if (unit_ns > 0) {
            kind = WS_CSV_TIME_COLUMN;
            reader->header->unit_ns = unit_ns;
        } else if (*suffix && !isalpha((unsigned char)*suffix) && !*reader->unknown_unit.text) {
            ws_set_error(&reader->unknown_unit,
                         "the column '%.60s' has an unknown unit; rename it " TIME_TITLES, title);
        }
    }
    free(copy);
    return kind;
}

static bool read_titles(void *context, ws_csv_row row, ws_error *error) {
    title_reader *reader = context;
    ws_csv_header *header = reader->header;
    header->column_count = row.cell_count;
    json_array_clear(header->titles);
    bool ok = true;
    for (size_t i = 0; i < row.cell_count; i++) {
        json_array_append_new(header->titles, json_string_nocheck(row.cells[i]));
        int kind = classify_column(reader, row.cells[i]);
        if (kind == WS_CSV_COLUMN_KIND_COUNT)
            continue;
        if (header->columns[kind])
            ok = ws_set_error(error, "columns %zu and %zu both contain the %s; keep one",
                              header->columns[kind], i + 1, column_titles[kind]);
        header->columns[kind] = i + 1;
    }
    return ok;
}

// A quoted title may contain line breaks, so the row continues until its quotes are balanced.
static size_t get_row_length(const char *text, size_t *line_count) {
    size_t length = 0;
    bool is_quoted = false;
    for (*line_count = 0; *line_count == 0 || (is_quoted && *line_count < MAX_SEARCHED_LINES);
         ++*line_count)
        for (size_t end = length + ws_get_line_length(text + length); length < end; length++)
            is_quoted ^= text[length] == '"';
    return length;
}

bool ws_scan_header_candidates(const char *text,
                               bool (*is_header)(void *context, const ws_header_candidate *),
                               void *context) {
    for (size_t line = 1; *text && line <= MAX_SEARCHED_LINES; line++) {
        ws_header_candidate candidate = {.text = text, .line = line};
        candidate.length = get_row_length(text, &candidate.line_count);
        for (const char *delimiter = ",;\t"; *delimiter; delimiter++) {
            candidate.delimiter = *delimiter;
            if (is_header(context, &candidate))
                return true;
        }
        text += ws_get_line_length(text); // the quote may have been a stray one
    }
    return false;
}

typedef struct {
    ws_csv_header *header;
    size_t line; // of the header or of the closest candidate
    const char *missing_title;
    bool is_valid_csv; // a line above the header need not be
    ws_error parse_error, unknown_unit;
} header_search;

static bool test_header(void *context, const ws_header_candidate *candidate) {
    header_search *self = context;
    ws_csv_header *header = self->header;
    *header = (ws_csv_header){.delimiter = candidate->delimiter,
                              .line_count = candidate->line_count,
                              .titles = header->titles,
                              .body = candidate->text + candidate->length};
    title_reader reader = {.header = header};
    self->is_valid_csv =
        ws_parse_csv(candidate->text, candidate->length, candidate->delimiter,
                     &(size_t){candidate->line}, read_titles, &reader, &self->parse_error);
    bool has_name = header->columns[WS_CSV_NAME_COLUMN],
         has_time = header->columns[WS_CSV_TIME_COLUMN];
    if (has_name && has_time) {
        self->line = candidate->line;
        return true;
    }
    if (has_name && *reader.unknown_unit.text && !*self->unknown_unit.text) {
        self->line = candidate->line;
        self->unknown_unit = reader.unknown_unit;
        self->missing_title = TIME_TITLES;
    }
    if (!self->missing_title && (has_name || has_time)) {
        self->line = candidate->line;
        self->missing_title = has_name ? TIME_TITLES : "name";
    }
    return false;
}

bool ws_find_csv_header(const char *text, ws_csv_header *header, size_t *line, ws_error *error) {
    header->titles = json_array();
    header_search search = {.header = header};
    bool is_found = ws_scan_header_candidates(text, test_header, &search);
    *line = search.line;
    if (is_found)
        return search.is_valid_csv || ws_set_error(error, "%s", search.parse_error.text);
    if (*search.unknown_unit.text)
        return ws_set_error(error, "%s", search.unknown_unit.text);
    if (search.missing_title)
        return ws_set_error(error, "the header has no column %s", search.missing_title);
    return ws_set_error(error,
                        "none of the first %d lines is a header such as name,round,time_us, "
                        "with commas, semicolons or tabs between its titles",
                        MAX_SEARCHED_LINES);
}
