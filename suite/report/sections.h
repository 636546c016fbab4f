// The sections of a report, in document order.
#ifndef WS_REPORT_SECTIONS_H
#define WS_REPORT_SECTIONS_H

#include "report/charts/charts.h"
#include "report/document.h"

typedef struct {
    const ws_summary *summary;
    ws_chart_list charts;
    bool has_chart_error;
    bool is_abridged; // only headline problems get details
    const char *samples_digest;
} ws_report_input;

// Adds the title, the notices, and the tables of headline, slower and untimed measurements.
void ws_add_overview(ws_document *document, const ws_report_input *input);
void ws_add_case_section(ws_document *document, const ws_report_input *input,
                         ws_row_list case_rows);
void ws_add_method_section(ws_document *document, const ws_summary *summary);
void ws_add_provenance(ws_document *document, const ws_report_input *input);

// Whether the table of every headline row could push the overview chart off the first screen.
bool ws_needs_headline_table(const ws_summary *summary);

// The overview chart goes beside a table of the best implementations, or else above the results.
// Returns the other charts.
ws_chart_list ws_add_first_screen(ws_document *document, const ws_report_input *input,
                                  bool has_headline_table);

// Subsections, which docs/publish also uses.
void ws_add_notices(ws_document *document, const ws_summary *summary);
void ws_add_precision_notice(ws_document *document, const ws_summary *summary);

// Adds one row per headline problem, for the implementation that ws_find_headline_row selects. It
// has the speed-ups in the run's first scope, and in sustained, roundtrip and pageable if `scopes`
// includes them.
typedef enum : unsigned {
    WS_HEADLINE_SPEEDUPS = 1,
    WS_HEADLINE_LIMITS = 2, // the fraction of the ceiling, the error, and the TF32 alternative
} ws_headline_content;
void ws_add_headline_table(ws_document *document, const ws_summary *summary,
                           const char *implementation, unsigned scopes, unsigned content);

// Adds a caption, and a table of `rows` with its footnotes.
void ws_add_paper_table(ws_document *document, const ws_summary *summary, ws_row_list rows);

// Adds a table for each aggregate of the case `case_name`, or of every case if that is nullptr.
// Without `all_scopes`, adds only each aggregate's first scope.
void ws_add_breakdowns(ws_document *document, const ws_summary *summary, const char *case_name,
                       bool all_scopes);

// Adds a table of the rows of the case's shape file, if it has one.
void ws_add_shape_table(ws_document *document, ws_row_list case_rows);

// Names each implementation that has times for some rows of a shape file, and no total.
void ws_add_missing_total_notices(ws_document *document, const ws_summary *summary);

// Adds the time, power and energy of those of `rows` that are in scope sustained, if there are any.
void ws_add_sustained_table(ws_document *document, const ws_summary *summary, ws_row_list rows);

// Adds the short report for the terminal.
void ws_add_terminal_summary(ws_document *document, const ws_summary *summary, bool is_filtered);

// Adds the charts whose `case_name` and `params` match (see ws_chart). Returns their count.
size_t ws_add_charts(ws_document *document, const ws_chart_list *charts, const char *case_name,
                     const char *params);

char *ws_format_run_title(const ws_run_data *run_data); // in a new string

const char *ws_get_scope_description(ws_scope scope);

// Returns a new string such as "cuBLAS 13.0.0, GSL 2.7.1", or nullptr if run.json lists no library.
char *ws_format_library_versions(const json_t *manifest, bool has_build_options);

// Returns the timed headline row that represents `problem`, or nullptr. In order, it prefers:
// `implementation`, if not nullptr; a row that is not a reference; the earliest scope; a class
// other than tf32; an implementation's best variant; the shortest time.
const ws_summary_row *ws_find_headline_row(ws_row_list problem, const char *implementation);

// Returns the fastest other row of class tf32 in the scope of `headline`, or nullptr.
const ws_summary_row *ws_find_tf32_row(ws_row_list problem, const ws_summary_row *headline);

// Returns a citable paragraph in a new string, or nullptr if `problem` has no timed headline row.
char *ws_format_quotation(const ws_summary *summary, ws_row_list problem);

// A callback for ws_write_file that writes citation.bib. `input` points to a ws_report_input.
void ws_write_citation(FILE *file, const void *input);

#endif
