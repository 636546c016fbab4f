// The figures that describe the runs, and those of the other machines and of the named lists.
#include "base/alloc.h"
#include "base/json.h"
#include "base/number_format.h"
#include "base/strings.h"
#include "docs/publish/figures.h"
#include "docs/publish/rows.h"
#include "report/row_text.h"
#include "report/sections.h"
#include "report/titles.h"

#include <gsl/gsl_statistics_double.h>
#include <stdlib.h>
#include <string.h>

static constexpr int SHORT_KERNEL_NS = 20000;

// Each has two columns, after those of the case and the scope.
static constexpr size_t MAX_MACHINES = (WS_MAX_COLUMNS - 2) / 2;

static void add_precision(ws_document *document, const ws_summary *summary) {
    double *margins = ws_allocate_array(summary->measurement_count, sizeof *margins);
    size_t margin_count = 0, timed_count = 0, flagged_count = 0;
    for (const ws_summary_row *row = summary->rows;
         row < summary->rows + summary->measurement_count; row++) {
        timed_count += row->status == WS_STATUS_OK;
        flagged_count += row->flags != 0;
        if (row->measurement->scope == WS_KERNEL && row->mean_ns.value > SHORT_KERNEL_NS)
            margins[margin_count++] =
                (row->mean_ns.high - row->mean_ns.low) / 2 / row->mean_ns.value;
    }
    char *text = ws_format_string(
        "Of %zu measurements, %zu passed their check and were timed in %d "
        "rounds, and %zu are flagged.",
        summary->measurement_count, timed_count, summary->round_count, flagged_count);
    ws_row_list sustained_rows =
        ws_filter_rows(summary->ordered_rows, ws_is_timed_in_scopes, &(unsigned){WS_SUSTAINED});
    if (sustained_rows.count)
        ws_append_string(&text, " ", "Scope sustained has %zu rounds.",
                         sustained_rows.items[0]->round_count);
    free(sustained_rows.items);
    if (margin_count)
        ws_append_string(&text, " ",
                         "Above %d µs, the median half-width of a kernel's interval is %.2f%%.",
                         SHORT_KERNEL_NS / 1000, 100 * gsl_stats_median(margins, 1, margin_count));
    ws_add_block(document, WS_BLOCK_PARAGRAPH, text);
    free(margins);
}

static void add_run_description(ws_document *document, const ws_summary *summary) {
    const json_t *manifest = summary->run_data->manifest, *gpu = json_object_get(manifest, "gpu");
    char *libraries = ws_format_library_versions(manifest, false);
    WS_ADD_TEXT(document, WS_BLOCK_PARAGRAPH,
                "Measured with warpstat %s on %.10s, on %s with %.0f cores of %s: driver %s, CUDA "
                "%s, %s. The command was \"%s\".",
                ws_get_json_string(json_object_get(manifest, "program"), "version"),
                ws_get_json_string(manifest, "date"),
                ws_get_hardware_name(summary->run_data, false),
                ws_get_json_number(json_object_get(manifest, "cpu"), "cores"),
                ws_get_hardware_name(summary->run_data, true), ws_get_json_string(gpu, "driver"),
                ws_get_json_string(gpu, "cuda_runtime"), libraries ? libraries : "no libraries",
                ws_get_json_string(manifest, "command"));
    free(libraries);
    add_precision(document, summary);
}

void ws_add_run_figure(ws_document *document, ws_published_runs runs) {
    add_run_description(document, &runs.items[0].summary);
}

static const char *get_commit(const ws_published_run *run) {
    return ws_get_json_string(json_object_get(run->run_data.manifest, "program"), "commit");
}

// Adds the notices of `run`, each after its name, and one if its code is not that of `main_run`.
static void add_named_notices(ws_document *document, const ws_published_run *run,
                              const ws_published_run *main_run) {
    size_t first_index = document->block_count;
    ws_add_notices(document, &run->summary);
    if (strcmp(get_commit(run), get_commit(main_run)) != 0)
        WS_ADD_TEXT(document, WS_BLOCK_NOTICE, "It measures commit %s, and %s measures %s.",
                    get_commit(run), main_run->name, get_commit(main_run));
    for (size_t i = first_index; i < document->block_count; i++) {
        char *text = document->blocks[i].span.text;
        document->blocks[i].span.text = ws_format_string("%s: %s", run->name, text);
        free(text);
    }
}

static bool is_named_list(const ws_published_run *run) {
    return run->summary.case_count && run->summary.case_metadata[0].shape_count;
}

static const ws_summary_row *find_timed_row(const ws_summary *summary, const char *name) {
    for (const ws_summary_row *row = summary->rows; row < ws_get_aggregate_rows(summary).end; row++)
        if (row->status == WS_STATUS_OK && strcmp(row->measurement->name, name) == 0)
            return row;
    return nullptr;
}

static bool is_compared_between_machines(const ws_summary_row *row) {
    return ws_is_published_implementation(row) && ws_is_headline_row(row, nullptr) &&
           row->measurement->scope & (WS_KERNEL | WS_SUSTAINED);
}

static void add_machine_table(ws_document *document, const ws_published_run *const *machines,
                              size_t machine_count) {
    ws_column_header headers[WS_MAX_COLUMNS + 1] = {{"Case", WS_COLUMN_TEXT, false},
                                                    {"Scope", WS_COLUMN_TEXT, false}};
    for (size_t i = 0; i < 2 * machine_count; i++)
        headers[2 + i] =
            (ws_column_header){ws_format_string("%s, %s", i < machine_count ? "Time" : "Speed-up",
                                                machines[i % machine_count]->name),
                               WS_COLUMN_NUMERIC, false};
    ws_document_table *table = ws_add_table(document, headers);
    for (size_t i = 0; i < 2 * machine_count; i++)
        free((char *)headers[2 + i].title);
    ws_row_list rows = machines[0]->summary.ordered_rows;
    for (size_t r = 0; r < rows.count; r++) {
        const ws_measurement *measurement = rows.items[r]->measurement;
        if (!is_compared_between_machines(rows.items[r]))
            continue;
        char *cells[] = {ws_format_case_and_problem(rows.items[r]),
                         ws_format_string("%s", ws_get_scope_name(measurement->scope))};
        ws_add_table_cells(table, cells, WS_ARRAY_LENGTH(cells));
        for (size_t i = 0; i < machine_count; i++) {
            const ws_summary_row *row = find_timed_row(&machines[i]->summary, measurement->name);
            if (row)
                ws_set_table_cell(table, 2 + i, ws_format_time(row->mean_ns.value));
            if (row && row->speedup.reference)
                ws_set_table_cell(table, 2 + machine_count + i,
                                  ws_format_ratio(row->speedup.ratio));
        }
    }
    ws_apply_published_titles(table);
}

void ws_add_machines_figure(ws_document *document, ws_published_runs runs) {
    const ws_published_run *machines[MAX_MACHINES] = {runs.items};
    size_t machine_count = 1;
    for (size_t i = 1; i < runs.count && machine_count < MAX_MACHINES; i++)
        if (!is_named_list(&runs.items[i]))
            machines[machine_count++] = &runs.items[i];
    if (machine_count > 1)
        add_machine_table(document, machines, machine_count);
    for (size_t i = 1; i < machine_count; i++) {
        WS_ADD_TEXT(document, WS_BLOCK_SUBSECTION, "The run %s", machines[i]->name);
        add_named_notices(document, machines[i], runs.items);
        add_run_description(document, &machines[i]->summary);
        ws_add_slowdown_summary(document, &machines[i]->summary);
    }
}

static bool is_eligible_reference(const ws_summary_row *row, const void *context) {
    const ws_measurement *measurement = row->measurement, *total = context;
    return ws_is_timed_row(row, nullptr) && !row->is_mixed && measurement->is_reference &&
           measurement->scope == total->scope &&
           ws_is_as_strict(measurement->accuracy, total->accuracy);
}

// Returns a new string with the references that could be the baseline of a term of `total`.
static char *format_reference_names(const ws_summary *summary, const ws_summary_row *total) {
    ws_row_list rows =
        ws_filter_rows(summary->ordered_rows, is_eligible_reference, total->measurement);
    char *names = ws_format_implementation_names(rows, ", ");
    free(rows.items);
    return names;
}

static void add_list_rows(ws_document_table *table, const ws_summary *summary) {
    for (ws_row_span aggregates = ws_get_aggregate_rows(summary); aggregates.first < aggregates.end;
         aggregates.first++) {
        const ws_summary_row *total = aggregates.first;
        if (total->aggregate || total->measurement->scope != WS_KERNEL ||
            !total->speedup.reference || !ws_is_published_implementation(total))
            continue;
        ws_row_list terms = ws_sort_by_speedup(
            ws_filter_rows(total->terms, ws_is_published_comparison, &(unsigned){WS_KERNEL}));
        char *cells[] = {ws_format_string("%s%s%s", total->label, *total->other_params ? ", " : "",
                                          total->other_params),
                         format_reference_names(summary, total),
                         ws_format_time(total->mean_ns.value),
                         ws_format_ratio(total->speedup.ratio),
                         terms.count ? ws_format_ratio(terms.items[0]->speedup.ratio) : nullptr,
                         ws_format_string("%zu", total->round_count),
                         ws_format_string("%s", ws_get_hardware_name(summary->run_data, false))};
        ws_add_table_cells(table, cells, WS_ARRAY_LENGTH(cells));
        free(terms.items);
    }
}

void ws_add_lists_figure(ws_document *document, ws_published_runs runs) {
    static const ws_column_header headers[] = {{"List", WS_COLUMN_TEXT, false},
                                               {"References", WS_COLUMN_TEXT, false},
                                               {"Time", WS_COLUMN_NUMERIC, false},
                                               {"Speed-up", WS_COLUMN_NUMERIC, false},
                                               {"Lowest of any row", WS_COLUMN_NUMERIC, false},
                                               {"Rounds", WS_COLUMN_NUMERIC, false},
                                               {"GPU", WS_COLUMN_TEXT, false},
                                               {}};
    ws_document_table *table = ws_add_table(document, headers);
    for (const ws_published_run *run = runs.items; run < runs.items + runs.count; run++)
        if (is_named_list(run)) {
            add_list_rows(table, &run->summary);
            add_named_notices(document, run, runs.items);
        }
}
