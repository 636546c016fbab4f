#include "exchange/shape_file.h"

#include "base/alloc.h"
#include "exchange/csv.h"
#include "exchange/csv_header.h"
#include "exchange/decimal.h"
#include "exchange/summary_rows.h"
#include "exchange/text_file.h"
#include "exchange/timing_table.h"
#include "plan/params.h"
#include "plan/registry.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#define SETTING_PREFIX "# --set "

typedef struct {
    ws_shape_table *table;
    ws_header_candidate header;
    size_t known_count; // of the header's titles
    bool is_header_found;
    ws_decimal_notation notation;
    size_t line;
} shape_reader;

static bool is_known_title(const char *title) {
    const ws_registry *registry = ws_get_registry();
    for (size_t c = 0; c < registry->case_count; c++)
        for (int i = 0; i < ws_count_params(registry->cases[c]->params); i++)
            if (strcasecmp(title, registry->cases[c]->params[i].name) == 0)
                return true;
    return strcasecmp(title, WS_LABEL_TITLE) == 0 || strcasecmp(title, WS_COUNT_TITLE) == 0;
}

static bool copy_titles(void *titles, ws_csv_row row, [[maybe_unused]] ws_error *error) {
    for (size_t i = 0; i < row.cell_count; i++)
        json_array_append_new(titles, json_string_nocheck(row.cells[i]));
    return true;
}

// The header is the first row in which most titles are known. Without one, the row that has the
// most known titles is kept, so that the error names its unknown column.
static bool test_header(void *context, const ws_header_candidate *candidate) {
    shape_reader *self = context;
    json_t *titles = json_array();
    size_t known_count = 0, unknown_count = 0;
    bool is_csv = ws_parse_csv(candidate->text, candidate->length, candidate->delimiter,
                               &(size_t){}, copy_titles, titles, &(ws_error){""});
    for (size_t i = 0; is_csv && i < json_array_size(titles); i++) {
        const char *title = json_string_value(json_array_get(titles, i));
        *(is_known_title(title) ? &known_count : &unknown_count) += *title != '\0';
    }
    self->is_header_found = known_count > unknown_count;
    if (self->is_header_found || known_count > self->known_count) {
        self->header = *candidate;
        self->known_count = known_count;
        json_array_clear(self->table->titles);
        json_array_extend(self->table->titles, titles);
    }
    json_decref(titles);
    return self->is_header_found;
}

// A spreadsheet splits such a line at its commas, may quote it, and pads it with delimiters.
static void read_settings(const char *text, const char *end, json_t *settings) {
    for (; text < end; text += ws_get_line_length(text)) {
        const char *start = text + strspn(text, "\" ");
        if (strncmp(start, SETTING_PREFIX, strlen(SETTING_PREFIX)) != 0)
            continue;
        start += strlen(SETTING_PREFIX);
        size_t length = strcspn(start, "\r\n");
        while (length > 0 && strchr(",;\t\" ", start[length - 1]))
            length--;
        json_array_append_new(settings, json_stringn_nocheck(start, length));
    }
}

// Replaces a decimal comma by a point.
static bool normalize_number(shape_reader *self, char *cell, ws_error *error) {
    char *magnitude = cell + (*cell == '-'), *comma = strchr(cell, ',');
    ws_decimal_notation own_notation = {};
    if (!ws_parse_decimal(magnitude, self->line, &own_notation, &(double){}, &(ws_error){""}))
        return true; // text, or a form such as 2^20 that the parameter's own parser reads
    bool has_semicolons = self->header.delimiter == ';';
    if (own_notation.separator == (has_semicolons ? '.' : ',') && !own_notation.is_unambiguous &&
        !self->notation.is_unambiguous)
        return ws_set_error(error,
                            "the separator in '%.40s' may be decimal or separate thousands; write "
                            "whole numbers without one, and others with a leading 0 or an exponent",
                            cell);
    if (!ws_parse_decimal(magnitude, self->line, &self->notation, &(double){}, error))
        return false;
    if (comma)
        *comma = '.';
    return true;
}

static const char *get_title(const shape_reader *self, size_t index) {
    const char *title = json_string_value(json_array_get(self->table->titles, index));
    return title ? title : "";
}

// Only a first column may lack a title, as the index that pandas and R write does.
static bool read_cell(shape_reader *self, ws_csv_row row, size_t index, json_t *cells,
                      ws_error *error) {
    char *cell = row.cells[index];
    const char *title = get_title(self, index);
    if (*cell && index > 0 && !*title)
        return ws_set_error(error,
                            "the cell '%.40s' is in a column without a title; a label or a number "
                            "with '%c' in it needs quotes around it",
                            cell, self->header.delimiter);
    return ws_check_text_length(cell, "cell", error) &&
           (strcasecmp(title, WS_LABEL_TITLE) == 0 || normalize_number(self, cell, error)) &&
           (json_array_append_new(cells, json_string(cell)) == 0 ||
            ws_set_error(error, "the text is not UTF-8; " WS_SAVE_AS_UTF8));
}

// A repeated header, a comment, or a spreadsheet's total.
static bool is_skipped_row(const shape_reader *self, ws_csv_row row) {
    bool is_header = true;
    for (size_t i = 0; i < row.cell_count; i++)
        is_header &= strcmp(row.cells[i], get_title(self, i)) == 0;
    size_t first_index = 0;
    while (!*row.cells[first_index])
        first_index++;
    const char *cell = row.cells[first_index];
    bool is_total = ws_is_total_label(cell);
    if (is_total)
        fprintf(stderr, "warpstat: %s, line %zu: skipping a row of totals\n", self->table->source,
                self->line);
    return is_header || is_total || (cell[0] == '#' && row.cell_count == 1);
}

static bool read_row(void *context, ws_csv_row row, ws_error *error) {
    shape_reader *self = context;
    if (strncmp(row.cells[0], SETTING_PREFIX, strlen(SETTING_PREFIX)) == 0)
        return ws_set_error(error, "a line '" SETTING_PREFIX "...' must be above the header");
    if (is_skipped_row(self, row))
        return true;
    if (json_array_size(self->table->rows) == WS_MAX_SHAPES)
        return ws_set_error(error, "a shape file has at most %zu rows", WS_MAX_SHAPES);
    json_t *cells = json_array();
    json_array_append_new(self->table->rows,
                          json_pack("{sI so}", "line", (json_int_t)self->line, "cells", cells));
    for (size_t i = 0; i < row.cell_count; i++)
        if (!read_cell(self, row, i, cells, error))
            return false;
    return true;
}

static bool read_table(shape_reader *self, const char *text, size_t size, ws_error *error) {
    if (!ws_check_csv_support(error) || !ws_find_text_start(&text, size, error))
        return false;
    ws_scan_header_candidates(text, test_header, self);
    if (!self->known_count)
        return ws_set_error(error, "no line is a header with a parameter's name in each column; "
                                   "`warpstat list` shows the parameters");
    read_settings(text, self->header.text, self->table->settings);
    self->table->header_line = self->header.line;
    self->line = self->header.line + self->header.line_count;
    const char *body = self->header.text + self->header.length;
    if (!ws_parse_csv(body, strlen(body), self->header.delimiter, &self->line, read_row, self,
                      error))
        return false;
    self->line = self->header.line;
    return json_array_size(self->table->rows) || ws_set_error(error, "no rows follow the header");
}

// The name becomes part of a measurement's name, so it loses the separators of those.
static char *format_total_name(const char *source) {
    const char *file_name = basename(source), *extension = strrchr(file_name, '.');
    size_t length =
        extension && extension > file_name ? (size_t)(extension - file_name) : strlen(file_name);
    char *name = ws_format_string("%.*s", (int)length, file_name);
    for (char *character = name; *character; character++)
        if (strchr(",=", *character) || iscntrl((unsigned char)*character))
            *character = '_';
    return name;
}

ws_shape_table *ws_read_shape_table(const char *source, ws_error *error) {
    const ws_named_shapes *list = ws_find_shape_list(source);
    size_t size = list ? strlen(list->text) : 0;
    char *file_text = list ? nullptr : ws_load_file(source, source, &size, error);
    if (!list && !file_text) {
        if (!strpbrk(source, "./"))
            ws_set_error(error, "%s; the named lists are " WS_SHAPE_LIST_NAMES, error->text);
        return nullptr;
    }
    ws_shape_table *table = ws_allocate_array(1, sizeof *table);
    *table = (ws_shape_table){.source = ws_format_string("%s", source),
                              .name = format_total_name(source),
                              .case_name = list ? list->case_name : nullptr,
                              .settings = json_array(),
                              .titles = json_array(),
                              .rows = json_array()};
    shape_reader reader = {.table = table};
    bool ok = read_table(&reader, list ? list->text : file_text, size, error) ||
              ws_locate_file_error(source, reader.line, error);
    free(file_text);
    if (!ok)
        ws_free_shape_table(table);
    return ok ? table : nullptr;
}

void ws_free_shape_table(ws_shape_table *table) {
    if (!table)
        return;
    free(table->source);
    free(table->name);
    json_decref(table->settings);
    json_decref(table->titles);
    json_decref(table->rows);
    free(table);
}
