#include "report/report.h"

#include "base/alloc.h"
#include "base/c_locale.h"
#include "base/files.h"
#include "report/sections.h"
#include "report/summary_files.h"
#include "results/run_writer.h"

#include <stdlib.h>

static bool compute_samples_digest(const char *path, char digest[WS_SHA256_TEXT_SIZE],
                                   ws_error *error) {
    size_t size;
    char *samples = ws_read_canonical_log(path, "samples.jsonl", WS_ALL_LINES, &size, error);
    bool ok = samples && ws_compute_sha256(samples, size, digest, error);
    free(samples);
    return ok;
}

static bool write_reports(const char *path, const ws_report_input *input, ws_error *error) {
    ws_document document = {};
    ws_add_overview(&document, input);
    for (ws_row_list case_rows = {};
         ws_get_next_group(input->summary->ordered_rows, WS_SAME_CASE, &case_rows);)
        ws_add_case_section(&document, input, case_rows);
    ws_add_method_section(&document, input->summary);
    ws_add_provenance(&document, input);
    ws_remove_dangling_links(&document);
    bool ok = ws_write_file(path, "report.md", ws_render_markdown, &document, error) &&
              ws_write_file(path, "report.html", ws_render_html, &document, error) &&
              ws_write_file(path, "citation.bib", ws_write_citation, input, error);
    ws_free_document(&document);
    return ok;
}

// If a chart cannot be drawn, sets `error` and writes the reports without it. That also sets
// `charts_failed`, unless the cause is that gnuplot, which is optional, is not installed.
static bool write_files(const char *path, const ws_summary *summary,
                        const ws_report_options *options, bool *charts_failed, ws_error *error) {
    char digest[WS_SHA256_TEXT_SIZE];
    if (!ws_write_file(path, "summary.csv", ws_write_summary_csv, summary, error) ||
        !ws_write_file(path, "summary.json", ws_write_summary_json, summary, error) ||
        !compute_samples_digest(path, digest, error))
        return false;
    ws_report_input input = {
        .summary = summary, .is_abridged = options->main_charts_only, .samples_digest = digest};
    input.has_chart_error =
        !options->no_plots &&
        !ws_draw_run_charts(path, summary, options->main_charts_only, &input.charts, error);
    *charts_failed = input.has_chart_error && !input.charts.is_gnuplot_missing;
    bool ok = write_reports(path, &input, error);
    ws_free_chart_list(&input.charts);
    return ok;
}

static bool print_terminal_summary(const char *path, const ws_summary *summary, bool is_filtered,
                                   bool has_report_file, ws_error *error) {
    ws_document document = {};
    ws_add_terminal_summary(&document, summary, is_filtered);
    if (has_report_file)
        WS_ADD_TEXT(&document, WS_BLOCK_PARAGRAPH, "Report: %s/report.html", path);
    ws_render_terminal(stdout, &document);
    ws_free_document(&document);
    return fflush(stdout) == 0 || ws_set_system_error(error, "cannot write to standard output");
}

static int report_summary(const char *path, const ws_summary *summary,
                          const ws_report_options *options, ws_error *error) {
    // The results are printed even if the directory is not writable.
    bool charts_failed = false;
    bool ok = write_files(path, summary, options, &charts_failed, error);
    ok = print_terminal_summary(path, summary, options->summary.filter_count > 0, ok, error) &&
         ok && !charts_failed;
    bool has_timed_row = false;
    for (size_t i = 0; i < summary->measurement_count; i++) {
        ok = ok && summary->rows[i].status != WS_STATUS_WRONG &&
             summary->rows[i].status != WS_STATUS_FAILED;
        has_timed_row |= summary->rows[i].status == WS_STATUS_OK;
    }
    if (!ok || has_timed_row)
        return ok ? WS_EXIT_SUCCESS : WS_EXIT_FAILURE;
    ws_set_error(error, "nothing was timed: %s",
                 summary->is_interrupted ? "the run has no samples"
                                         : "every measurement was skipped");
    return WS_EXIT_UNDECIDED;
}

int ws_generate_report(const char *path, const ws_report_options *options, ws_error *error) {
    locale_t caller_locale = ws_enter_c_locale();
    *error = (ws_error){};
    ws_run_data run_data;
    ws_summary summary = {};
    int status = WS_EXIT_BAD_USAGE;
    if (ws_read_run_data(path, &run_data, error) &&
        ws_build_summary(&run_data, &options->summary, &summary, error))
        status = report_summary(path, &summary, options, error);
    ws_free_summary(&summary);
    ws_free_run_data(&run_data);
    ws_restore_locale(caller_locale);
    return status;
}
