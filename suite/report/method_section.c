// The last sections of the report: the method, and the machine and software.
#include "base/alloc.h"
#include "base/json.h"
#include "base/number_format.h"
#include "base/strings.h"
#include "report/sections.h"

#include <stdlib.h>

const char *ws_get_scope_description(ws_scope scope) {
    static const char *const descriptions[] = {
        "one call, with inputs on the device and L2 cold",
        "back-to-back calls, warm; the slope of time on the number of calls",
        "back-to-back calls that rotate over 16 streams; the slope of time on the number of calls",
        "from inputs on the device until the result is in host memory",
        "from pinned host inputs to pinned host results",
        "from inputs in malloc memory to results in malloc memory",
        "an implementation that runs on the CPU",
        "not stated by the program that measured the times",
        "back-to-back calls, after the rate and the SM clock have settled",
    };
    return descriptions[__builtin_ctz(scope)];
}

static void add_labelled_row(ws_document_table *table, const char *label, char *value) {
    ws_add_table_row(table);
    ws_set_table_cell(table, 0, ws_format_string("%s", label));
    ws_set_table_cell(table, 1, value);
}

static void add_scope_table(ws_document *document, const ws_summary *summary) {
    static const ws_column_header headers[] = {{"Scope", WS_COLUMN_TEXT, false},
                                               {"What is timed", WS_COLUMN_WRAPPED, false},
                                               {"Clock", WS_COLUMN_TEXT, false},
                                               {}};
    unsigned scopes = 0;
    for (size_t i = 0; i < summary->measurement_count; i++)
        scopes |= summary->rows[i].measurement->scope;
    ws_document_table *table = ws_add_table(document, headers);
    for (unsigned scope = 1; scope <= WS_LAST_SCOPE; scope *= 2)
        if (scopes & scope) {
            add_labelled_row(table, ws_get_scope_name(scope),
                             ws_format_string("%s", ws_get_scope_description(scope)));
            if (!summary->run_data->is_imported)
                ws_set_table_cell(table, 2,
                                  ws_format_string("%s", scope & WS_DEVICE_TIMED_SCOPES
                                                             ? "CUDA events"
                                                             : "host"));
        }
}

// Returns the sentence, with a leading space, on whether timed calls were verified; or "" if
// nothing was timed or the rows differ. Runs of version 0.3.0 have no "verified_outputs".
static const char *describe_verification(const ws_summary *summary) {
    size_t timed_count = 0, verified_count = 0;
    unsigned scopes = 0;
    for (size_t i = 0; i < summary->measurement_count; i++)
        if (summary->rows[i].status == WS_STATUS_OK) {
            if (summary->rows[i].measurement->has_no_oracle)
                return "";
            timed_count++;
            scopes |= summary->rows[i].measurement->scope;
            verified_count += json_is_array(summary->rows[i].measurement->verified_outputs);
        }
    if (verified_count == 0)
        return timed_count ? " Outputs were checked only before timing." : "";
    if (verified_count == timed_count && scopes & WS_SUSTAINED)
        return " Timed calls were also verified, outside the timed region: some of them in scope "
               "sustained, and all of them in any other.";
    return verified_count == timed_count
               ? " The output of every timed call was also verified, outside the timed region."
               : "";
}

// Returns the sentences on what the outputs were compared with, as a new string.
static char *describe_oracles(const ws_summary *summary) {
    bool has_fp64_oracle = false, has_reference_oracle = false, has_unchecked_row = false;
    for (size_t i = 0; i < summary->measurement_count; i++) {
        const ws_measurement *measurement = summary->rows[i].measurement;
        if (measurement->has_no_oracle)
            has_unchecked_row = true;
        else if (*measurement->reference_oracle)
            has_reference_oracle = true;
        else
            has_fp64_oracle |= measurement->status == WS_STATUS_OK;
    }
    if (has_unchecked_row && !has_fp64_oracle && !has_reference_oracle)
        return ws_format_string("No output was checked.");
    const char *fp64_oracle = "an oracle, which computes the expected output in FP64";
    const char *reference_oracle = "its case's reference implementation, which is assumed correct";
    bool has_both = has_fp64_oracle && has_reference_oracle;
    return ws_format_string(
        "Each implementation%s was first checked on random inputs against %s%s%s. No time is "
        "reported for a wrong output.",
        has_unchecked_row ? " that is not flagged unchecked" : "",
        has_reference_oracle ? reference_oracle : fp64_oracle, has_both ? ", or " : "",
        has_both ? fp64_oracle : "");
}

void ws_add_method_section(ws_document *document, const ws_summary *summary) {
    static const char native_method[] =
        " Each round is a fresh process that runs every measurement in shuffled order, with the "
        "implementations of "
        "one problem back to back.";
    static const char imported_method[] =
        "Another program measured these times, and warpstat checked none of its outputs. The "
        "intervals are valid only if each round was a fresh process.";
    bool is_imported = summary->run_data->is_imported;
    char *oracles = is_imported ? ws_format_string("%s", "") : describe_oracles(summary);
    WS_ADD_TEXT(document, WS_BLOCK_SECTION, "Method")->anchor = ws_format_string("method");
    WS_ADD_TEXT(
        document, WS_BLOCK_PARAGRAPH,
        "%s%s%s No sample is dropped. A time is the mean of the per-round means. Its 95%% "
        "confidence "
        "interval is a studentised bootstrap over rounds. The interval is at least as wide as "
        "Student's t interval, the timer's resolution, and an allowance for machine states that no "
        "round sampled. It is widened if consecutive rounds are correlated. A speed-up is the "
        "geometric mean of the per-round ratios, so drift that affects both implementations "
        "cancels. Verdicts use its interval with a Bonferroni correction for the number of "
        "comparisons (%zu); the intervals shown are not corrected. The verdict is faster or slower "
        "if the corrected interval excludes 1 and the speed-up differs from 1 by more than %.0f%%. "
        "It is equivalent if that interval lies within %.0f%% of 1. Otherwise it is inconclusive, "
        "unless a rank test with the same correction finds such a difference in most rounds.",
        oracles, is_imported ? imported_method : native_method,
        is_imported ? "" : describe_verification(summary), summary->hypothesis_count,
        100 * WS_DEFAULT_THRESHOLD, 100 * WS_DEFAULT_THRESHOLD);
    free(oracles);
    WS_ADD_TEXT(
        document, WS_BLOCK_PARAGRAPH,
        "An interval describes this hardware, on this host, during this run. No method can detect "
        "drift that is slower than the run. Pairing cancels drift within a run, but not the "
        "differences between hosts: on two hosts with the same model of GPU, only 37-57%% of "
        "the speed-ups with transfers agreed within their intervals, against 91%% in scope "
        "kernel.");
    add_scope_table(document, summary);
    if (summary->aggregate_count)
        WS_ADD_TEXT(document, WS_BLOCK_FOOTNOTE,
                    "An aggregate, marked \"sum of N\", adds the times of N measurements within "
                    "each round, and is then analysed as one measurement. Its error is the largest "
                    "of their errors.");
    if (!is_imported)
        WS_ADD_TEXT(document, WS_BLOCK_FOOTNOTE,
                    "All per-call work is timed. One-time set-up (handles, plans, workspaces and "
                    "kernel loading) is not: it counts towards the first call.");
}

// One field of run.json: `key` in the object `section`, or at the top level if that is nullptr.
typedef struct {
    const char *section, *key;
    const char *prefix, *suffix;
    // If set, the value times `scale` is shown with an SI prefix and this unit.
    const char *unit;
    double scale;
} manifest_field;

// A table row. Fields that the run did not record are omitted.
typedef struct {
    const char *label;
    manifest_field fields[6];
} manifest_row;

#define TEXT_FIELD(section, key, prefix, suffix) {section, key, prefix, suffix, nullptr, 1}
#define QUANTITY_FIELD(section, key, scale, unit, suffix) {section, key, "", suffix, unit, scale}

static const manifest_row machine_rows[] = {
    {"GPU",
     {TEXT_FIELD("gpu", "name", "", ""),
      TEXT_FIELD("gpu", "compute_capability", "compute capability ", ""),
      TEXT_FIELD("gpu", "multiprocessors", "", " SMs"),
      QUANTITY_FIELD("gpu", "memory_bytes", 1, "B", " of memory"),
      QUANTITY_FIELD("gpu", "l2_bytes", 1, "B", " of L2")}},
    {"GPU settings",
     {TEXT_FIELD("gpu", "sm_clock_mhz", "peak SM clock ", " MHz"),
      TEXT_FIELD("gpu", "memory_clock_mhz", "memory clock ", " MHz"),
      TEXT_FIELD("gpu", "power_limit_w", "power limit ", " W"),
      TEXT_FIELD("gpu", "ecc", "ECC ", "")}},
    {"PCIe",
     {TEXT_FIELD("gpu", "pcie_generation", "generation ", ""),
      TEXT_FIELD("gpu", "pcie_width", "", " lanes")}},
    {"CPU", {TEXT_FIELD("cpu", "model", "", ""), TEXT_FIELD("cpu", "cores", "", " cores")}},
    {"CUDA",
     {TEXT_FIELD("gpu", "cuda_runtime", "runtime ", ""), TEXT_FIELD("gpu", "driver", "driver ", ""),
      TEXT_FIELD("gpu", "cuda_driver", "driver API ", "")}},
    {"warpstat",
     {TEXT_FIELD("program", "version", "", ""), TEXT_FIELD("program", "commit", "commit ", "")}},
    {"Host compiler",
     {TEXT_FIELD("program", "compiler", "", ""), TEXT_FIELD("program", "flags", "", "")}},
    {"CUDA host compiler", {TEXT_FIELD("program", "cuda_host_compiler", "", "")}},
    {"CUDA flags", {TEXT_FIELD("program", "cuda_flags", "", "")}},
    {"Source file",
     {TEXT_FIELD("source", "name", "", ""), TEXT_FIELD("source", "digest", "digest ", "")}},
    {"Source compiler",
     {TEXT_FIELD("source", "compiler", "", ""), TEXT_FIELD("source", "flags", "", "")}},
    {"Command", {TEXT_FIELD(nullptr, "command", "", "")}},
    {"Run",
     {TEXT_FIELD(nullptr, "date", "", ""), TEXT_FIELD(nullptr, "seed", "seed ", ""),
      TEXT_FIELD(nullptr, "rounds", "rounds planned ", ""),
      TEXT_FIELD(nullptr, "inputs", "", " inputs")}},
    {"Digest of the GPU's UUID", {TEXT_FIELD("gpu", "uuid_digest", "", "")}},
    {"Digest of the program", {TEXT_FIELD("program", "digest", "", "")}},
};

static const manifest_row ceiling_rows[] = {
    {"Device memory",
     {QUANTITY_FIELD("ceilings", "read_gb_s", 1e9, "B/s", " read"),
      QUANTITY_FIELD("ceilings", "write_gb_s", 1e9, "B/s", " write"),
      QUANTITY_FIELD("ceilings", "copy_gb_s", 1e9, "B/s", " copy")}},
    {"PCIe, pinned",
     {QUANTITY_FIELD("ceilings", "upload_gb_s", 1e9, "B/s", " upload"),
      QUANTITY_FIELD("ceilings", "download_gb_s", 1e9, "B/s", " download"),
      QUANTITY_FIELD("ceilings", "duplex_gb_s", 1e9, "B/s", " duplex")}},
    {"Arithmetic",
     {QUANTITY_FIELD("ceilings", "fp32_tflop_s", 1e12, "FLOP/s", " FP32"),
      QUANTITY_FIELD("ceilings", "fp16_tensor_tflop_s", 1e12, "FLOP/s", " FP16 tensor"),
      QUANTITY_FIELD("ceilings", "bf16_tensor_tflop_s", 1e12, "FLOP/s", " BF16 tensor"),
      QUANTITY_FIELD("ceilings", "fp8_tensor_tflop_s", 1e12, "FLOP/s", " FP8 tensor"),
      QUANTITY_FIELD("ceilings", "int8_tensor_top_s", 1e12, "OP/s", " INT8 tensor")}},
    {"Empty kernel", {TEXT_FIELD("ceilings", "empty_kernel_ns", "", " ns")}},
    {"Event resolution", {TEXT_FIELD("ceilings", "event_resolution_ns", "", " ns")}},
};

static char *format_field_value(const json_t *value, const manifest_field *field) {
    if (json_is_number(value) && field->unit)
        return ws_format_si_quantity(json_number_value(value) * field->scale, field->unit);
    if (json_is_integer(value))
        return ws_format_string("%lld", (long long)json_integer_value(value));
    if (json_is_real(value))
        return ws_format_string("%.5g", json_real_value(value));
    if (json_is_boolean(value))
        return ws_format_string("%s", json_is_true(value) ? "on" : "off");
    return ws_format_string("%s", json_is_string(value) ? json_string_value(value) : "");
}

static ws_document_table *add_manifest_table(ws_document *document, const json_t *manifest,
                                             const char *title, const manifest_row *rows,
                                             size_t row_count) {
    const ws_column_header headers[] = {
        {title, WS_COLUMN_TEXT, false}, {"Value", WS_COLUMN_WRAPPED, false}, {}};
    ws_document_table *table = ws_add_table(document, headers);
    for (const manifest_row *row = rows; row < rows + row_count; row++) {
        char *text = nullptr;
        for (const manifest_field *field = row->fields; field->key; field++) {
            const json_t *section_object =
                field->section ? json_object_get(manifest, field->section) : manifest;
            char *value = format_field_value(json_object_get(section_object, field->key), field);
            if (*value)
                ws_append_string(&text, ", ", "%s%s%s", field->prefix, value, field->suffix);
            free(value);
        }
        if (text)
            add_labelled_row(table, row->label, text);
    }
    return table;
}

static void add_ceilings(ws_document *document, const ws_summary *summary) {
    // The rounds' PCIe probes may have raised the rates in run.json.
    json_t *ceilings = json_copy(json_object_get(summary->run_data->manifest, "ceilings"));
    const ws_ceilings *maxima = &summary->run_data->ceilings;
    json_object_update_existing_new(
        ceilings, json_pack("{sf sf sf}", "upload_gb_s", maxima->upload_gb_s, "download_gb_s",
                            maxima->download_gb_s, "duplex_gb_s", maxima->duplex_gb_s));
    json_t *manifest = json_pack("{so?}", "ceilings", ceilings);
    if (add_manifest_table(document, manifest, "Measured ceiling", ceiling_rows,
                           WS_ARRAY_LENGTH(ceiling_rows))
            ->row_count)
        WS_ADD_TEXT(
            document, WS_BLOCK_FOOTNOTE,
            "Each hardware limit implies a minimum time for a measurement, given the flops that it "
            "executes and the bytes that it must move. Its ceiling is the limit with the longest "
            "such time. The fraction of ceiling is that time divided by the measured time.");
    json_decref(manifest);
}

void ws_add_provenance(ws_document *document, const ws_report_input *input) {
    const json_t *manifest = input->summary->run_data->manifest;
    WS_ADD_TEXT(document, WS_BLOCK_SECTION, "Machine and software")->anchor =
        ws_format_string("machine");
    ws_document_table *table =
        add_manifest_table(document, manifest, "Item", machine_rows, WS_ARRAY_LENGTH(machine_rows));
    char *variables = nullptr;
    json_t *environment = json_object_get(manifest, "environment"), *value;
    const char *name;
    json_object_foreach(environment, name, value) {
        ws_append_string(&variables, " ", "%s=%s", name, ws_get_json_string(environment, name));
    }
    if (variables)
        add_labelled_row(table, "Environment", variables);
    char *resume_dates = nullptr;
    const json_t *dates = json_object_get(manifest, "resumed");
    for (size_t i = 0; i < json_array_size(dates); i++)
        if (json_is_string(json_array_get(dates, i)))
            ws_append_string(&resume_dates, ", ", "%s",
                             json_string_value(json_array_get(dates, i)));
    if (resume_dates)
        add_labelled_row(table, "Resumed", resume_dates);
    add_labelled_row(table, "Digest of samples.jsonl",
                     ws_format_string("%s", input->samples_digest));
    char *libraries = ws_format_library_versions(manifest, true);
    if (libraries)
        add_labelled_row(table, "Libraries", libraries);
    WS_ADD_TEXT(document, WS_BLOCK_FOOTNOTE,
                "Digests are SHA-256. citation.bib has a BibTeX entry for this run.");
    add_ceilings(document, input->summary);
}

char *ws_format_library_versions(const json_t *manifest, bool has_build_options) {
    char *text = nullptr;
    json_t *libraries = json_object_get(manifest, "libraries");
    for (void *iterator = json_object_iter(libraries); iterator;
         iterator = json_object_iter_next(libraries, iterator)) {
        const char *name = json_object_iter_key(iterator);
        const char *version =
            ws_get_json_string(libraries, name); // build options may follow a space
        ws_append_string(&text, ", ", "%s %.*s", name,
                         (int)strcspn(version, has_build_options ? "" : " "), version);
    }
    return text;
}
