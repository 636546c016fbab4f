#include "report/columns.h"

#include "analysis/ceilings.h"
#include "analysis/flags.h"
#include "base/alloc.h"
#include "base/number_format.h"
#include "base/strings.h"
#include "report/titles.h"
#include "report/verdict_text.h"

#include <math.h>
#include <stdlib.h>

#define COLUMN WS_DEFINE_COLUMN

static char *copy_string(const char *text) {
    return ws_format_string("%s", text);
}

// ---- Identity and status ----

COLUMN(full_name, "Measurement", WS_COLUMN_TEXT) {
    return copy_string(row->measurement->name);
}

COLUMN(params, "Problem", WS_COLUMN_TEXT) {
    return ws_format_problem(row);
}

COLUMN(scope, "Scope", WS_COLUMN_TEXT) {
    return copy_string(ws_get_scope_name(row->measurement->scope));
}

COLUMN(implementation, "Implementation", WS_COLUMN_TEXT) {
    return ws_format_implementation(row);
}

COLUMN(implementation_link, "Implementation", WS_COLUMN_TEXT) {
    span->link = ws_format_row_anchor("#", summary, row);
    return ws_format_implementation(row);
}

COLUMN(implementation_anchor, "Implementation", WS_COLUMN_TEXT) {
    span->anchor = ws_format_row_anchor("", summary, row);
    return ws_format_implementation(row);
}

COLUMN(status, "Status", WS_COLUMN_TEXT) {
    span->style = row->status == WS_STATUS_SKIPPED ? WS_STYLE_MUTED : WS_STYLE_ERROR;
    return copy_string(ws_get_status_name(row->status));
}

COLUMN(reason, "Reason", WS_COLUMN_WRAPPED) {
    // A traceback ends with its cause. The lines between are in checks.jsonl and summary.csv.
    const char *text = row->reason;
    int first_length = (int)strcspn(text, "\n"), length = (int)strlen(text);
    while (length > first_length && text[length - 1] == '\n')
        length--;
    if (length == first_length)
        return ws_format_string("%.*s", length, text);
    const char *last_line = (const char *)memrchr(text, '\n', (size_t)length) + 1;
    return ws_format_string("%.*s %s%.*s", first_length, text,
                            last_line > text + first_length + 1 ? "[...] " : "",
                            (int)(text + length - last_line), last_line);
}

// ---- Times ----

COLUMN(mean_with_margin, "Mean time", WS_COLUMN_NUMERIC) {
    return ws_format_time_with_margin(row->mean_ns);
}

COLUMN(mean, "Mean", WS_COLUMN_NUMERIC) {
    return ws_format_time_interval(row->mean_ns);
}

COLUMN(median, "Median", WS_COLUMN_NUMERIC) {
    return ws_format_time_interval(row->statistics.spread.median);
}

COLUMN(deviation, "Standard deviation", WS_COLUMN_NUMERIC) {
    return ws_format_time_interval(row->statistics.spread.deviation);
}

COLUMN(mad, "MAD", WS_COLUMN_NUMERIC) {
    return ws_format_time_interval(row->statistics.spread.mad);
}

COLUMN(r_squared, "R² of the slope", WS_COLUMN_NUMERIC) {
    return row->series.fit.is_valid ? ws_format_string("%.4f", row->series.fit.r_squared) : nullptr;
}

COLUMN(throughput, "Throughput", WS_COLUMN_NUMERIC) {
    const ws_measurement *measurement = row->measurement;
    return ws_is_compute_bound(row) ||
                   (measurement->flops > 0 && ws_get_throughput_bytes(measurement) == 0)
               ? ws_format_si_quantity(ws_get_rate_per_second(row, measurement->flops), "FLOP/s")
               : ws_format_si_quantity(
                     ws_get_rate_per_second(row, ws_get_throughput_bytes(measurement)), "B/s");
}

COLUMN(item_rate, "Rate", WS_COLUMN_NUMERIC) {
    const char *item = ws_get_case_string(summary, row, "item");
    double per_second = ws_get_rate_per_second(row, row->measurement->items);
    if (!*item || per_second <= 0)
        return nullptr;
    char *text = ws_format_si_quantity(per_second, "");
    ws_append_string(&text, per_second < 999.5 ? "" : " ", "%s/s", item);
    return text;
}

COLUMN(extras, "Other metrics", WS_COLUMN_WRAPPED) {
    char *text = nullptr;
    for (size_t i = 0; i < row->measurement->extra_count; i++) {
        double value = ws_get_extra_value(row, i);
        char *value_text =
            value >= 1000 ? ws_format_si_quantity(value, "") : ws_format_string("%.3g", value);
        ws_append_string(&text, "; ", "%s: %s", row->measurement->extras[i].name, value_text);
        free(value_text);
    }
    return text;
}

COLUMN(ceiling, "Fraction of ceiling", WS_COLUMN_TEXT) {
    return ws_format_ceiling(row);
}

COLUMN(phases, "Upload + kernel + download", WS_COLUMN_NUMERIC) {
    char *text = nullptr;
    for (int phase = 0; row->phases_ns[WS_PHASE_KERNEL] > 0 && phase < WS_PHASE_COUNT; phase++) {
        char *time = ws_format_time(row->phases_ns[phase]);
        ws_append_string(&text, " + ", "%s", time);
        free(time);
    }
    return text;
}

// ---- Comparisons ----

static char *format_name_and_time(const ws_summary_row *row) {
    char *time = ws_format_time(row->mean_ns.value);
    char *text = ws_format_implementation(row);
    ws_append_string(&text, ", ", "%s", time);
    free(time);
    return text;
}

static char *format_styled_verdict(const ws_speedup *speedup, ws_text_span *span) {
    ws_verdict verdict = speedup->verdict;
    span->style = verdict == WS_VERDICT_FASTER   ? WS_STYLE_SUCCESS
                  : verdict == WS_VERDICT_SLOWER ? WS_STYLE_ERROR
                                                 : WS_STYLE_MUTED;
    return speedup->reference
               ? ws_format_verdict(ws_get_verdict_name(verdict), speedup->is_by_rank_test)
               : nullptr;
}

COLUMN(baseline, "Baseline", WS_COLUMN_TEXT) {
    if (row->speedup.reference)
        return format_name_and_time(row->speedup.reference);
    span->style = WS_STYLE_MUTED;
    if (row->is_baseline)
        return copy_string("is the baseline");
    const ws_summary_row *baseline_row = row->baseline_without_ratio;
    if (baseline_row)
        return ws_format_string("%s: %s", baseline_row->measurement->implementation,
                                row->mean_ns.value > 0 && baseline_row->mean_ns.value > 0
                                    ? "no round has both times"
                                    : "a zero time has no ratio");
    return summary->baseline ? ws_format_string("no %s here", summary->baseline)
                             : copy_string("none");
}

COLUMN(speedup, "Speed-up", WS_COLUMN_NUMERIC) {
    return row->speedup.reference ? ws_format_ratio(row->speedup.ratio) : nullptr;
}

COLUMN(verdict, "Verdict", WS_COLUMN_TEXT) {
    char *text = format_styled_verdict(&row->speedup, span);
    // A reference that is slower than another is not highlighted.
    if (row->measurement->is_reference)
        span->style = WS_STYLE_MUTED;
    return text;
}

COLUMN(other_speedups, "Over other references", WS_COLUMN_WRAPPED) {
    char *text = nullptr;
    for (size_t i = 0; i < row->other_speedup_count; i++) {
        char *ratio = ws_format_ratio(row->other_speedups[i].ratio);
        char *name = ws_format_implementation(row->other_speedups[i].reference);
        ws_append_string(&text, "; ", "%s %s", name, ratio);
        free(name);
        free(ratio);
    }
    return text;
}

COLUMN(host_reference, "Fastest on the CPU", WS_COLUMN_TEXT) {
    return format_name_and_time(row->host_speedup.reference);
}

COLUMN(host_speedup, "Speed-up", WS_COLUMN_NUMERIC) {
    return ws_format_ratio(row->host_speedup.ratio);
}

COLUMN(host_verdict, "Verdict", WS_COLUMN_TEXT) {
    return format_styled_verdict(&row->host_speedup, span);
}

// ---- Variation ----

COLUMN(flags, "Flags", WS_COLUMN_TEXT) {
    span->style = WS_STYLE_WARNING;
    return ws_format_flag_names(row->flags);
}

COLUMN(samples, "Samples in rounds", WS_COLUMN_NUMERIC) {
    return ws_format_string("%zu in %zu", row->sample_count, row->round_count);
}

COLUMN(outliers, "Outliers: low | high", WS_COLUMN_NUMERIC) {
    const ws_outliers *counts = &row->statistics.outliers;
    return ws_format_string("%zu, %zu | %zu, %zu", counts->low_severe, counts->low_mild,
                            counts->high_mild, counts->high_severe);
}

COLUMN(outlier_variance, "Variance from outliers", WS_COLUMN_NUMERIC) {
    return ws_format_string("%.0f%%", 100 * row->statistics.outliers.variance_fraction);
}

COLUMN(within_sd, "SD within a process", WS_COLUMN_NUMERIC) {
    return row->statistics.variance.is_valid ? ws_format_time(row->statistics.variance.within_sd)
                                             : nullptr;
}

COLUMN(between_sd, "SD between processes", WS_COLUMN_NUMERIC) {
    const ws_variance_components *variance = &row->statistics.variance;
    if (!variance->is_valid)
        return nullptr;
    char *text = ws_format_time(variance->between_sd);
    ws_append_string(&text, " ", "(%.0f%%)", 100 * variance->between_fraction);
    return text;
}

COLUMN(drift, "Drift", WS_COLUMN_NUMERIC) {
    double percent = round(1000 * row->statistics.drift.relative_change) / 10 + 0.0; // never -0
    return row->round_count > 2 ? ws_format_string("%+.1f%%", percent) : nullptr;
}

COLUMN(sm_clock, "SM clock", WS_COLUMN_NUMERIC) {
    return row->sm_clock_mhz > 0 ? ws_format_string("%.0f MHz", row->sm_clock_mhz) : nullptr;
}

// ---- Results of the check ----

COLUMN(l2_error, "Error", WS_COLUMN_NUMERIC) {
    return ws_format_relative_error(row->measurement->relative_error);
}

COLUMN(first_call, "First call", WS_COLUMN_NUMERIC) {
    double first_call_ns = row->measurement->first_call_ns;
    return first_call_ns > 0 ? ws_format_time(first_call_ns) : nullptr;
}

COLUMN(workspace, "Workspace", WS_COLUMN_NUMERIC) {
    return ws_format_si_quantity(row->measurement->workspace_bytes, "B");
}

COLUMN(layout, "Layout", WS_COLUMN_TEXT) {
    return copy_string(row->measurement->layout);
}

COLUMN(kernel_variant, "Kernel variant", WS_COLUMN_WRAPPED) {
    return copy_string(row->measurement->kernel_variant);
}

const ws_row_column *const ws_implementation_column = &implementation_link;
const ws_row_column *const ws_mean_column = &mean_with_margin, *const ws_scope_column = &scope;
const ws_row_column *const ws_speedup_column = &speedup, *const ws_sm_clock_column = &sm_clock;
const ws_row_column *const ws_flags_column = &flags, *const ws_ceiling_column = &ceiling;
const ws_row_column *const ws_verdict_column = &verdict, *const ws_host_verdict_column =
                                                             &host_verdict;

const ws_row_column *const ws_headline_columns[] = {&scope,
                                                    &implementation_link,
                                                    &mean_with_margin,
                                                    &speedup,
                                                    &verdict,
                                                    &baseline,
                                                    &ceiling,
                                                    &flags,
                                                    nullptr};
const ws_row_column *const ws_sweep_columns[] = {&params,
                                                 &implementation_link,
                                                 &mean_with_margin,
                                                 &throughput,
                                                 &speedup,
                                                 &verdict,
                                                 &baseline,
                                                 &ceiling,
                                                 &flags,
                                                 nullptr};
const ws_row_column *const ws_host_columns[] = {&params,
                                                &implementation_link,
                                                &mean_with_margin,
                                                &host_speedup,
                                                &host_verdict,
                                                &host_reference,
                                                &flags,
                                                nullptr};
const ws_row_column *const ws_extra_columns[] = {&params, &implementation, &throughput, &extras,
                                                 nullptr};
const ws_row_column *const ws_untimed_columns[] = {&full_name, &status, &l2_error, &reason,
                                                   nullptr};
const ws_row_column *const ws_time_columns[] = {
    &scope, &implementation_anchor, &mean, &median, &deviation, &mad, &r_squared, nullptr};
const ws_row_column *const ws_comparison_columns[] = {
    &scope,   &implementation, &item_rate,      &throughput, &speedup,
    &verdict, &baseline,       &other_speedups, &extras,     nullptr};
const ws_row_column *const ws_variation_columns[] = {
    &scope, &implementation, &samples, &outliers, &outlier_variance, &within_sd, &between_sd,
    &drift, &sm_clock,       &flags,   nullptr};
const ws_row_column *const ws_check_columns[] = {&scope,      &implementation, &l2_error,
                                                 &first_call, &workspace,      &phases,
                                                 &layout,     &kernel_variant, nullptr};
