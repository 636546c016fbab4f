// Distinguishes rows such as "Total" and "Mean", which summarise other rows, from samples. The name
// alone cannot decide, since a kernel may be called sum or max, so a first pass counts each name's
// rows.
#ifndef WS_EXCHANGE_SUMMARY_ROWS_H
#define WS_EXCHANGE_SUMMARY_ROWS_H

#include "exchange/csv.h"
#include "exchange/csv_header.h"

// Whether `text` is a capitalised label such as "Total", which no count of rows needs to confirm.
bool ws_is_total_label(const char *text);

// `text` holds the rows after the header. Returns an object whose keys are the names of summary
// rows. Malformed CSV ends the pass, and is left for the caller's own pass to report.
json_t *ws_find_summary_names(const ws_csv_header *header, const char *text, size_t size);

// Returns the cell that marks `row` as a summary, or nullptr if it is a sample. With
// `has_leading_index`, a label in the first column also marks one.
const char *ws_get_summary_label(const ws_csv_header *header, const json_t *summary_names,
                                 bool has_leading_index, ws_csv_row row);

#endif
