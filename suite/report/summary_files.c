// Both files are written from one JSON object per row. Every row has every field.
#include "report/summary_files.h"

#include "analysis/break_even.h"
#include "analysis/ceilings.h"
#include "analysis/flags.h"
#include "analysis/variants.h"
#include "base/alloc.h"
#include "report/record.h"
#include "results/throttle_reasons.h"

#include <stdlib.h>

#define SET_TIME_FIELDS(record, key, is_known, estimate)                                           \
    ws_set_estimate_fields(record, key "_ns", key "_low_ns", key "_high_ns", is_known, estimate)

#define SET_SPEEDUP_FIELDS(record, prefix, speedup)                                                \
    ws_set_text_field(record, prefix "reference", get_reference_name(speedup));                    \
    ws_set_estimate_fields(record, prefix "speedup", prefix "speedup_low", prefix "speedup_high",  \
                           (speedup)->reference, (speedup)->ratio)

static const char *get_reference_name(const ws_speedup *speedup) {
    return speedup->reference ? speedup->reference->measurement->implementation : nullptr;
}

static const char *get_verdict_name(const ws_speedup *speedup) {
    return speedup->reference ? ws_get_verdict_name(speedup->verdict) : nullptr;
}

static void set_main_fields(json_t *record, const ws_summary_row *row) {
    const ws_measurement *measurement = row->measurement;
    bool is_timed = row->status == WS_STATUS_OK;
    ws_set_text_field(record, "name", measurement->name);
    ws_set_text_field(record, "case", measurement->case_name);
    ws_set_text_field(record, "params", measurement->params);
    ws_set_text_field(record, "implementation", measurement->implementation);
    ws_set_text_field(record, "scope", ws_get_scope_name(measurement->scope));
    ws_set_text_field(record, "status", ws_get_status_name(row->status));
    ws_set_number_field(record, "rounds", true, (double)row->round_count);
    ws_set_estimate_fields(record, "mean_ns", "low_ns", "high_ns", is_timed, row->mean_ns);
    ws_set_number_field(record, "median_ns", is_timed, row->statistics.spread.median.value);
    SET_SPEEDUP_FIELDS(record, "", &row->speedup);
    ws_set_number_field(record, "error", measurement->relative_error >= 0,
                        measurement->relative_error);
    char *flags = ws_format_flag_names(row->flags);
    ws_set_text_field(record, "flags", flags);
    free(flags);
    ws_set_text_field(record, "verdict", get_verdict_name(&row->speedup));
    ws_set_text_field(record, "reason", row->reason);
}

static void set_statistics_fields(json_t *record, const ws_summary_row *row) {
    const ws_series_statistics *statistics = &row->statistics;
    const ws_outliers *outliers = &statistics->outliers;
    const ws_variance_components *variance = &statistics->variance;
    bool is_timed = row->status == WS_STATUS_OK;
    ws_set_number_field(record, "samples", true, (double)row->sample_count);
    SET_TIME_FIELDS(record, "median", is_timed, statistics->spread.median);
    SET_TIME_FIELDS(record, "sd", is_timed, statistics->spread.deviation);
    SET_TIME_FIELDS(record, "mad", is_timed, statistics->spread.mad);
    ws_set_number_field(record, "r_squared", row->series.fit.is_valid, row->series.fit.r_squared);
    ws_set_number_field(record, "outliers_low_severe", is_timed, (double)outliers->low_severe);
    ws_set_number_field(record, "outliers_low_mild", is_timed, (double)outliers->low_mild);
    ws_set_number_field(record, "outliers_high_mild", is_timed, (double)outliers->high_mild);
    ws_set_number_field(record, "outliers_high_severe", is_timed, (double)outliers->high_severe);
    ws_set_number_field(record, "outlier_variance_share", is_timed, outliers->variance_fraction);
    ws_set_number_field(record, "within_sd_ns", variance->is_valid, variance->within_sd);
    ws_set_number_field(record, "between_sd_ns", variance->is_valid, variance->between_sd);
    ws_set_number_field(record, "between_variance_share", variance->is_valid,
                        variance->between_fraction);
    ws_set_number_field(record, "drift", row->round_count > 2, statistics->drift.relative_change);
}

static void set_context_fields(json_t *record, const ws_summary_row *row) {
    const ws_measurement *measurement = row->measurement;
    ws_set_positive_field(record, "items_per_s", ws_get_rate_per_second(row, measurement->items));
    ws_set_positive_field(record, "flops_per_s", ws_get_rate_per_second(row, measurement->flops));
    ws_set_positive_field(record, "bytes_per_s",
                          ws_get_rate_per_second(row, ws_get_throughput_bytes(measurement)));
    ws_set_text_field(record, "ceiling", row->ceiling_name);
    ws_set_positive_field(record, "ceiling_share", ws_get_ceiling_fraction(row));
    bool has_phases = row->phases_ns[WS_PHASE_KERNEL] > 0;
    ws_set_number_field(record, "upload_ns", has_phases, row->phases_ns[WS_PHASE_UPLOAD]);
    ws_set_number_field(record, "kernel_ns", has_phases, row->phases_ns[WS_PHASE_KERNEL]);
    ws_set_number_field(record, "download_ns", has_phases, row->phases_ns[WS_PHASE_DOWNLOAD]);
    SET_SPEEDUP_FIELDS(record, "host_", &row->host_speedup);
    ws_set_text_field(record, "host_verdict", get_verdict_name(&row->host_speedup));
    ws_set_positive_field(record, "sm_clock_mhz", row->sm_clock_mhz);
    ws_set_positive_field(record, "first_call_ns", measurement->first_call_ns);
    ws_set_number_field(record, "workspace_bytes", measurement->is_checked,
                        measurement->workspace_bytes);
    ws_set_text_field(record, "accuracy", ws_get_accuracy_name(measurement->accuracy));
    ws_set_text_field(record, "form", measurement->layout);
    ws_set_text_field(record, "path", measurement->kernel_variant);
    json_object_set_new(record, "is_reference", json_boolean(measurement->is_reference));
    json_object_set_new(record, "is_baseline", json_boolean(row->is_baseline));
    json_object_set_new(record, "headline", json_boolean(row->is_headline));
}

// Sets the fields of the row's aggregate. Aggregates have no rows of their own in summary.csv,
// whose readers expect one row per measurement.
static void set_aggregate_fields(json_t *record, const ws_summary_row *row) {
    static const ws_summary_row empty_row = {.status = WS_STATUS_SKIPPED};
    const ws_summary_row *aggregate = row->aggregate ? row->aggregate : &empty_row;
    ws_set_text_field(record, "label", row->label);
    ws_set_text_field(record, "sum", row->aggregate ? aggregate->measurement->name : nullptr);
    ws_set_estimate_fields(record, "sum_mean_ns", "sum_low_ns", "sum_high_ns",
                           aggregate->status == WS_STATUS_OK, aggregate->mean_ns);
    SET_SPEEDUP_FIELDS(record, "sum_", &aggregate->speedup);
}

static void set_energy_fields(json_t *record, const ws_energy *energy) {
    ws_set_estimate_fields(record, "energy_j", "energy_low_j", "energy_high_j",
                           energy->call_j.value > 0, energy->call_j);
    ws_set_estimate_fields(record, "power_w", "power_low_w", "power_high_w",
                           energy->power_w.value > 0, energy->power_w);
    ws_set_estimate_fields(record, "energy_ratio", "energy_ratio_low", "energy_ratio_high",
                           energy->ratio.value > 0, energy->ratio);
    char *throttle_reasons = ws_format_throttle_reasons(energy->throttle_reasons);
    ws_set_text_field(record, "throttle_reasons", throttle_reasons);
    free(throttle_reasons);
}

static void set_variant_fields(json_t *record, const ws_summary_row *row) {
    const ws_summary_row *baseline = row->speedup.reference;
    ws_estimate speedup = ws_get_selected_speedup(row);
    bool is_known =
        baseline && speedup.has_interval && (row->variant.best || baseline->variant.best);
    ws_set_text_field(record, "variant_of", row->measurement->variant_of);
    ws_set_text_field(record, "variant_rank", ws_get_variant_rank_name(row));
    ws_set_number_field(record, "selected_speedup_low", is_known, speedup.low);
    ws_set_number_field(record, "selected_speedup_high", is_known, speedup.high);
}

// Each of the run's counters is a field under its metric's name.
static void set_call_fields(json_t *record, const ws_summary *summary, const ws_summary_row *row) {
    const ws_call_profile *profile = &row->profile;
    const ws_operation *kernel = profile->main_kernel;
    ws_set_number_field(record, "kernel_count", profile->trace, profile->kernel_count);
    SET_TIME_FIELDS(record, "active", profile->trace, profile->active_ns);
    ws_set_positive_field(record, "enqueue_ns", profile->enqueue_ns);
    ws_set_positive_field(record, "registers", kernel ? kernel->registers : 0);
    ws_set_positive_field(record, "occupancy", kernel ? kernel->occupancy : 0);
    json_t *names = summary->run_data->metric_names;
    for (void *entry = json_object_iter(names); entry;
         entry = json_object_iter_next(names, entry)) {
        const json_t *value = json_object_get(profile->counters, json_object_iter_key(entry));
        ws_set_number_field(record, json_object_iter_key(entry), value, json_number_value(value));
    }
}

static json_t *create_record(const ws_summary *summary, const ws_summary_row *row) {
    json_t *record = json_object();
    set_main_fields(record, row);
    set_statistics_fields(record, row);
    set_context_fields(record, row);
    json_object_set_new(record, "rough", json_boolean(summary->run_data->is_quick));
    set_aggregate_fields(record, row);
    set_energy_fields(record, &row->energy);
    set_variant_fields(record, row);
    ws_set_positive_field(record, "count", row->shape ? row->shape->count : 0);
    set_call_fields(record, summary, row);
    return record;
}

void ws_write_summary_csv(FILE *file, const void *summary) {
    const ws_measurement empty_measurement = {.scope = WS_KERNEL};
    ws_write_csv_line(
        file, create_record(summary, &(ws_summary_row){.measurement = &empty_measurement}), true);
    ws_row_span rows = ws_get_measurement_rows(summary);
    for (const ws_summary_row *row = rows.first; row < rows.end; row++)
        ws_write_csv_line(file, create_record(summary, row), false);
}

static json_t *create_other_speedups(const ws_summary_row *row) {
    json_t *others = json_array();
    for (size_t i = 0; i < row->other_speedup_count; i++) {
        json_t *other = json_object();
        SET_SPEEDUP_FIELDS(other, "", &row->other_speedups[i]);
        json_array_append_new(others, other);
    }
    return others;
}

static json_t *create_extras(const ws_summary_row *row) {
    json_t *extras = json_object();
    for (size_t i = 0; i < row->measurement->extra_count; i++)
        ws_set_number_field(extras, row->measurement->extras[i].name, row->status == WS_STATUS_OK,
                            ws_get_extra_value(row, i));
    return extras;
}

static json_t *create_break_evens(const ws_summary *summary) {
    json_t *break_evens = json_array();
    for (ws_row_list case_rows = {};
         ws_get_next_group(summary->ordered_rows, WS_SAME_CASE, &case_rows);) {
        ws_break_even *points;
        size_t point_count = ws_list_break_evens(case_rows, &points);
        for (size_t i = 0; i < point_count; i++) {
            const ws_summary_row *last_cpu_faster_row = points[i].last_cpu_faster_row,
                                 *first_gpu_faster_row = points[i].first_gpu_faster_row;
            json_array_append_new(
                break_evens,
                json_pack("{ss ss ss? ss?}", "case", case_rows.items[0]->measurement->case_name,
                          "implementation", points[i].implementation, "behind_at",
                          last_cpu_faster_row ? last_cpu_faster_row->measurement->params : nullptr,
                          "ahead_from",
                          first_gpu_faster_row ? first_gpu_faster_row->measurement->params
                                               : nullptr));
        }
        free(points);
    }
    return break_evens;
}

static json_t *create_term_names(const ws_summary_row *row) {
    json_t *names = json_array();
    for (size_t i = 0; i < row->terms.count; i++)
        json_array_append_new(names, json_string(row->terms.items[i]->measurement->name));
    return names;
}

// Writes one row per line, so that the whole array is never in memory.
static void write_rows(FILE *file, const ws_summary *summary, const char *key, ws_row_span rows) {
    fprintf(file, ",\n\"%s\": [", key);
    for (const ws_summary_row *row = rows.first; row < rows.end; row++) {
        json_t *record = create_record(summary, row);
        json_object_set_new(record, "others", create_other_speedups(row));
        json_object_set_new(record, "extras", create_extras(row));
        if (row->terms.count)
            json_object_set_new(record, "terms", create_term_names(row));
        fputs(row > rows.first ? ",\n" : "\n", file);
        ws_write_json(file, record);
        json_decref(record);
    }
    fputs("\n]", file);
}

void ws_write_summary_json(FILE *file, const void *summary) {
    const ws_summary *run = summary;
    json_t *header_fields =
        json_pack("{si sb sb ss? sI sf so}", "format", WS_FORMAT_VERSION, "quick",
                  run->run_data->is_quick, "interrupted", run->is_interrupted, "baseline",
                  run->baseline, "compared", (json_int_t)run->hypothesis_count, "threshold",
                  WS_DEFAULT_THRESHOLD, "break_even", create_break_evens(run));
    fputs("{", file);
    json_dumpf(header_fields, file, JSON_EMBED | JSON_REAL_PRECISION(WS_RECORD_DIGITS));
    json_decref(header_fields);
    write_rows(file, run, "measurements", ws_get_measurement_rows(run));
    write_rows(file, run, "sums", ws_get_aggregate_rows(run));
    fputs("}\n", file);
}
