// Generates the summary files, reports and charts of a run directory. Needs no GPU or driver.
#ifndef WS_REPORT_REPORT_H
#define WS_REPORT_REPORT_H

#include "analysis/summary.h"

typedef struct {
    ws_summary_options summary;
    bool no_plots;
    bool main_charts_only; // omits the detail charts, and non-headline problems' details
} ws_report_options;

// Writes the files into the run directory `path`, and the headline results to standard output.
// Returns the exit status: 0 on success; 1 if a row is wrong or failed, or a file could not be
// written; 2 if the directory or an option is invalid; 3 if no row was timed. `error` may hold a
// message for the user with any status.
[[nodiscard]] int ws_generate_report(const char *path, const ws_report_options *options,
                                     ws_error *error);

#endif
