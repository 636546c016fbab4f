// Text for citing a run: a paragraph for each headline problem, and the BibTeX entry.
#include "analysis/ceilings.h"
#include "analysis/flags.h"
#include "analysis/variants.h"
#include "base/alloc.h"
#include "base/json.h"
#include "base/number_format.h"
#include "base/strings.h"
#include "report/sections.h"
#include "report/titles.h"
#include "report/variant_section.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

// `previous` is the row quoted before `row`, or nullptr. Their baseline is named only once.
static void append_speedup(char **text, const ws_summary_row *row, const ws_summary_row *previous) {
    const char *baseline = row->speedup.reference->measurement->implementation;
    if (!previous)
        ws_append_string(text, ". ", "Its speed-up over %s was", baseline);
    else if (strcmp(baseline, previous->speedup.reference->measurement->implementation) != 0)
        ws_append_string(text, "; ", "over %s it was", baseline);
    else
        ws_append_string(text, "", ",");
    char *ratio = ws_format_ratio(ws_get_selected_speedup(row));
    ws_append_string(text, " ", "%s in scope %s", ratio,
                     ws_get_scope_name(row->measurement->scope));
    if (previous && row->measurement->scope == WS_SUSTAINED &&
        row->round_count != previous->round_count)
        ws_append_string(text, " ", "over %zu rounds", row->speedup.pair_count);
    // A quotation is copied without footnotes, so it names the rank test in words.
    if (row->speedup.is_by_rank_test)
        ws_append_string(text, " ", "(%s by a rank test)",
                         ws_get_verdict_name(row->speedup.verdict));
    else if (row->speedup.verdict != WS_VERDICT_FASTER)
        ws_append_string(text, " ", "(%s)", ws_get_verdict_name(row->speedup.verdict));
    free(ratio);
}

static char *format_opening_sentence(const ws_run_data *run_data, const ws_summary_row *headline) {
    const ws_measurement *measurement = headline->measurement;
    char *time = ws_format_time_interval(ws_get_selected_mean(headline)),
         *problem = ws_format_problem(headline);
    char *text = ws_format_string("%s", run_data->is_quick ? "Rough, not for citing:" : "");
    if (ws_has_machine_info(run_data))
        ws_append_string(&text, " ", "On %s,",
                         ws_get_hardware_name(run_data, measurement->scope == WS_HOST));
    if (measurement->scope == WS_UNSTATED)
        ws_append_string(&text, " ", "%s took %s", measurement->implementation, time);
    else
        ws_append_string(&text, " ", "%s ran %s%s%s in %s in scope %s", measurement->implementation,
                         measurement->case_name, *problem ? " at " : "", problem, time,
                         ws_get_scope_name(measurement->scope));
    if (ws_get_custom_inputs(run_data))
        ws_append_string(&text, ", ", "with %s inputs", ws_get_custom_inputs(run_data));
    free(problem);
    free(time);
    return text;
}

// Pairing cancels drift within a run, but not the differences between hosts: between two H100
// hosts, only 37-57% of the speed-ups with transfers agreed within their intervals.
static void append_host_caveat(char **text, const ws_run_data *run_data, unsigned scopes) {
    char *names = nullptr;
    for (unsigned scope = 1; scope <= WS_PAGEABLE; scope *= 2)
        if (scopes & WS_HOST_TIMED_SCOPES & scope)
            ws_append_string(&names, ", ", "%s", ws_get_scope_name(scope));
    if (!names)
        return;
    ws_append_string(text, " ", "The results with transfers (%s) hold for this host only", names);
    if (ws_has_machine_info(run_data))
        ws_append_string(text, " ", "(%s)", ws_get_hardware_name(run_data, true));
    ws_append_string(text, "",
                     ": on another host with the same GPU they can lie far outside these ranges.");
    free(names);
}

// Says how the row computes, and how accurately. The arithmetic unit is named only if the
// implementation declares tensor cores: otherwise it is an assumption of the ceiling.
static void append_method(char **text, const ws_summary *summary, const ws_summary_row *row) {
    const ws_measurement *measurement = row->measurement;
    char *error = ws_format_relative_error(measurement->relative_error), *facts = nullptr;
    if (measurement->uses_tensor_cores && measurement->arithmetic_unit != WS_UNIT_UNKNOWN)
        ws_append_string(&facts, "", "used %s",
                         ws_is_tensor_unit(measurement->arithmetic_unit) ? "tensor cores"
                                                                         : "FP32 CUDA cores");
    const char *oracle =
        (row->terms.count ? row->terms.items[0]->measurement : measurement)->reference_oracle;
    if (row->flags & WS_FLAG_UNCHECKED) {
        ws_append_string(&facts, " and ", "was not checked");
    } else if (summary->run_data->is_imported) {
        if (error)
            ws_append_string(&facts, " and ", "had a stated error of %s", error);
    } else if (strcmp(oracle, measurement->implementation) == 0) {
        ws_append_string(&facts, " and ", "gave the expected values");
    } else if (error) {
        ws_append_string(&facts, " and ",
                         "had a relative L2 error of %s%s against %s (accuracy class %s)",
                         row->terms.count ? "at most " : "", error, *oracle ? oracle : "the oracle",
                         ws_get_accuracy_name(measurement->accuracy));
    }
    if (facts)
        ws_append_string(text, " ", "%s %s.", measurement->implementation, facts);
    size_t note_length = strlen(measurement->note);
    if (note_length)
        ws_append_string(text, " ", "Note on %s: %s%s", measurement->implementation,
                         measurement->note, measurement->note[note_length - 1] == '.' ? "" : ".");
    free(facts);
    free(error);
}

char *ws_format_quotation(const ws_summary *summary, ws_row_list problem) {
    const ws_summary_row *headline = ws_find_headline_row(problem, nullptr);
    if (!headline)
        return nullptr;
    char *text = format_opening_sentence(summary->run_data, headline);
    // Every scope is quoted, so that the paragraph cannot report only the most favourable one.
    const ws_summary_row *previous = nullptr;
    ws_row_groups baselines = {};
    unsigned flags = headline->flags, scopes = headline->measurement->scope;
    for (size_t i = 0; i < problem.count; i++) {
        const ws_summary_row *row = problem.items[i];
        if (row->speedup.reference &&
            strcmp(row->measurement->implementation, headline->measurement->implementation) == 0) {
            append_speedup(&text, row, previous);
            ws_add_to_row_group(
                &baselines,
                ws_format_string("%s", row->speedup.reference->measurement->implementation),
                row->speedup.reference);
            flags |= row->flags | row->speedup.reference->flags;
            scopes |= row->measurement->scope;
            previous = row;
        }
    }
    if (headline->mean_ns.has_interval)
        ws_append_string(
            &text, ". ", "Ranges are 95%% confidence intervals over %zu %s on one machine.",
            headline->round_count, summary->run_data->is_imported ? "rounds" : "fresh processes");
    else
        ws_append_string(&text, ". ", "There is too little data for a confidence interval.");
    append_method(&text, summary, headline);
    for (size_t i = 0; i < baselines.count; i++)
        append_method(&text, summary, baselines.items[i].items[0]);
    ws_free_row_groups(&baselines);
    ws_append_variant_selection(&text, summary, headline);
    append_host_caveat(&text, summary->run_data, scopes);
    char *names = ws_format_flag_names(flags);
    if (flags)
        ws_append_string(&text, " ", "Flagged: %s.", names);
    free(names);
    return text;
}

static void append_field(char **note, const char *label, const char *value) {
    if (*value)
        ws_append_string(note, ", ", "%s %s", label, value);
}

static char *format_citation_note(const ws_report_input *input) {
    const ws_run_data *run_data = input->summary->run_data;
    const json_t *gpu = json_object_get(run_data->manifest, "gpu");
    char *note = nullptr;
    if (run_data->is_quick)
        ws_append_string(&note, ", ", "Quick run with rough intervals, not for citing");
    if (input->summary->is_interrupted)
        ws_append_string(&note, ", ", "Interrupted run");
    append_field(&note, "GPU", ws_get_json_string(gpu, "name"));
    append_field(&note, "CPU",
                 ws_get_json_string(json_object_get(run_data->manifest, "cpu"), "model"));
    append_field(&note, "driver", ws_get_json_string(gpu, "driver"));
    append_field(&note, "CUDA", ws_get_json_string(gpu, "cuda_runtime"));
    char *libraries = ws_format_library_versions(run_data->manifest, false);
    if (libraries)
        ws_append_string(&note, ", ", "%s", libraries);
    free(libraries);
    append_field(&note, "commit",
                 ws_get_json_string(json_object_get(run_data->manifest, "program"), "commit"));
    append_field(&note, ws_has_machine_info(run_data) ? "measured" : "imported",
                 ws_get_json_string(run_data->manifest, "date"));
    append_field(&note, "SHA-256 of samples.jsonl", input->samples_digest);
    return note;
}

void ws_write_citation(FILE *file, const void *input) {
    const ws_report_input *report_input = input;
    const ws_run_data *run_data = report_input->summary->run_data;
    const char *date = ws_get_json_string(run_data->manifest, "date");
    fprintf(file,
            "@misc{warpstat-%.8s,\n  key = {warpstat},\n  author = {{The warpstat project}},\n  "
            "title = {{",
            report_input->samples_digest);
    char *title = ws_format_run_title(run_data);
    ws_write_tex_text(file, title);
    free(title);
    fprintf(file, "}},\n  howpublished = {%s with warpstat ",
            run_data->is_imported ? "Analysed" : "Measured");
    ws_write_tex_text(
        file, ws_get_json_string(json_object_get(run_data->manifest, "program"), "version"));
    fprintf(file, "},\n  year = {%.*s},\n", (int)strspn(date, "0123456789"), date);
    struct tm parsed_date = {};
    if (strptime(date, "%Y-%m", &parsed_date))
        fprintf(file, "  month = %.3s,\n",
                &"janfebmaraprmayjunjulaugsepoctnovdec"[3 * (size_t)parsed_date.tm_mon]);
    fputs("  note = {", file);
    char *note = format_citation_note(report_input);
    ws_write_tex_text(file, note);
    free(note);
    fputs("}\n}\n", file);
}
