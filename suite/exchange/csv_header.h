// Finds the header of a table and its delimiter and, for a table of times, the columns.
#ifndef WS_EXCHANGE_CSV_HEADER_H
#define WS_EXCHANGE_CSV_HEADER_H

#include "base/error.h"

#include <jansson.h>

// A row near the start of a file, split at one of the possible delimiters.
typedef struct {
    const char *text;
    size_t length, line, line_count;
    char delimiter;
} ws_header_candidate;

// Calls `is_header` on each candidate in turn. Returns true as soon as that does.
bool ws_scan_header_candidates(const char *text,
                               bool (*is_header)(void *context, const ws_header_candidate *),
                               void *context);

enum {
    WS_CSV_NAME_COLUMN,
    WS_CSV_ROUND_COLUMN,
    WS_CSV_TIME_COLUMN,
    WS_CSV_LIBRARY_COLUMN,
    WS_CSV_STATUS_COLUMN,
    WS_CSV_ERROR_COLUMN,
    WS_CSV_FLOPS_COLUMN,
    WS_CSV_BYTES_COLUMN,
    WS_CSV_ACCURACY_COLUMN,
    WS_CSV_COLUMN_KIND_COUNT
};

typedef struct {
    char delimiter;
    size_t column_count, line_count;
    size_t columns[WS_CSV_COLUMN_KIND_COUNT]; // from 1; 0 if there is none
    double unit_ns;
    json_t *titles;   // of every column, as written; they need not be UTF-8
    const char *body; // the text after it
} ws_csv_header;

// Sets *line to the line of the header or, after a failure, of the closest candidate; 0 if none.
// Release `titles` even after a failure.
[[nodiscard]] bool ws_find_csv_header(const char *text, ws_csv_header *header, size_t *line,
                                      ws_error *error);

#endif
