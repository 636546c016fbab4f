#include "analysis/summary.h"

#include "analysis/aggregates.h"
#include "analysis/ceilings.h"
#include "analysis/energy.h"
#include "analysis/flags.h"
#include "analysis/params.h"
#include "analysis/precision.h"
#include "analysis/row_jobs.h"
#include "analysis/speedups.h"
#include "analysis/variants.h"
#include "base/alloc.h"

#include <gsl/gsl_statistics_double.h>
#include <stdlib.h>
#include <string.h>

// The rounds of scope sustained share one warming of the GPU, and all sample the start of a load.
// At an H200's power cap, that second is 1.1% slower than ten seconds, and a step of the SM clock
// is 1%.
static constexpr double SUSTAINED_SHARED_ERROR = 0.015;

static bool take_rows(ws_row_span *remaining, ws_row_span *taken, ws_group_level level) {
    *taken = (ws_row_span){remaining->first, remaining->first};
    while (taken->end < remaining->end && ws_is_same_group(taken->first, taken->end, level))
        taken->end++;
    remaining->first = taken->end;
    return taken->first < taken->end;
}

bool ws_take_next_case(ws_row_span *remaining, ws_row_span *taken) {
    return take_rows(remaining, taken, WS_SAME_CASE);
}

bool ws_take_next_problem(ws_row_span *remaining, ws_row_span *taken) {
    return take_rows(remaining, taken, WS_SAME_PROBLEM);
}

int ws_get_planned_row_rounds(const ws_run_data *run_data, const ws_summary_row *row) {
    if (!row->terms.count)
        return ws_get_planned_round_count(run_data, row->measurement);
    int min_round_count = run_data->planned_round_count;
    for (size_t i = 0; i < row->terms.count; i++) {
        int round_count = ws_get_planned_round_count(run_data, row->terms.items[i]->measurement);
        min_round_count = round_count < min_round_count ? round_count : min_round_count;
    }
    return min_round_count;
}

static void init_row(ws_summary *summary, ws_summary_row *row, const ws_measurement *measurement) {
    *row = (ws_summary_row){
        .measurement = measurement, .status = measurement->status, .reason = measurement->reason};
    size_t repetition_count = measurement->repetition_count;
    if (repetition_count &&
        measurement->repetitions[repetition_count - 1].round > summary->round_count)
        summary->round_count = measurement->repetitions[repetition_count - 1].round;
    if (row->status != WS_STATUS_OK)
        return;
    summary->is_interrupted |=
        repetition_count < (size_t)ws_get_planned_round_count(summary->run_data, measurement);
    if (!repetition_count) {
        row->status = WS_STATUS_SKIPPED;
        row->reason = measurement->is_checked ? "the run stopped before timing it"
                                              : "the run stopped before checking it";
    }
}

static void label_row(ws_summary_row *row) {
    const ws_case_metadata *metadata = row->metadata;
    const char *params = row->measurement->params;
    const ws_label *label = ws_find_label(metadata, params);
    row->shape = ws_find_shape(metadata, params);
    if (row->shape) {
        row->label = *row->shape->label ? row->shape->label : nullptr;
        row->other_params = ws_format_total_settings(metadata, params);
        row->aggregate_name = metadata->shape_list_name;
    } else if (label) {
        row->label = label->name;
        row->other_params = ws_remove_params(params, label->settings);
        row->aggregate_name = *label->sum ? label->sum : nullptr;
    }
}

static bool label_rows(ws_summary *summary, ws_error *error) {
    summary->case_metadata =
        ws_allocate_array(summary->measurement_count, sizeof *summary->case_metadata);
    for (ws_row_span remaining = ws_get_measurement_rows(summary), case_rows;
         ws_take_next_case(&remaining, &case_rows);) {
        ws_case_metadata *metadata = &summary->case_metadata[summary->case_count++];
        if (!ws_read_case_metadata(summary->run_data->manifest,
                                   case_rows.first->measurement->case_name, metadata, error))
            return false;
        for (ws_summary_row *row = ws_get_mutable_row(summary, case_rows.first);
             row < case_rows.end; row++) {
            row->metadata = metadata;
            label_row(row);
        }
    }
    return true;
}

static void order_rows(ws_summary *summary) {
    ws_row_span aggregates = ws_get_aggregate_rows(summary);
    for (const ws_summary_row *row = summary->rows;
         row < summary->rows + summary->measurement_count; row++) {
        while (aggregates.first < aggregates.end && aggregates.first->metadata == row->metadata)
            ws_append_row(&summary->ordered_rows, aggregates.first++);
        ws_append_row(&summary->ordered_rows, row);
    }
}

static void mark_headlines(ws_summary *summary, ws_row_span case_rows) {
    bool has_timed_headline = false;
    ws_row_span last_timed_problem = {case_rows.first, case_rows.first};
    for (ws_row_span problem; ws_take_next_problem(&case_rows, &problem);)
        for (const ws_summary_row *row = problem.first; row < problem.end; row++) {
            ws_get_mutable_row(summary, row)->is_headline = row->measurement->is_headline;
            if (row->status == WS_STATUS_OK) {
                has_timed_headline |= row->is_headline;
                last_timed_problem = problem;
            }
        }
    size_t marked_count = 0;
    for (const ws_summary_row *row = last_timed_problem.first;
         !has_timed_headline && row < last_timed_problem.end && marked_count < WS_MAX_HEADLINES;
         row++) {
        ws_get_mutable_row(summary, row)->is_headline = true;
        marked_count += row->status == WS_STATUS_OK;
    }
}

static bool select_rows(ws_summary *summary, const ws_summary_options *options, ws_error *error) {
    for (size_t i = 0; i < summary->ordered_rows.count; i++)
        summary->rows[i].is_selected = !options->filter_count && summary->rows[i].is_headline;
    for (size_t f = 0; f < options->filter_count; f++) {
        bool matched = false;
        for (size_t i = 0; i < summary->ordered_rows.count; i++) {
            const ws_measurement *measurement = summary->rows[i].measurement;
            if (ws_matches_filter(options->filters[f], measurement->case_name, measurement->name))
                matched = summary->rows[i].is_selected = true;
        }
        if (!matched)
            return ws_set_error(error,
                                "no measurement in this run matches \"%s\"; a filter is a case "
                                "name or a glob over case/params/implementation/scope",
                                options->filters[f]);
    }
    return true;
}

static bool choose_baseline(ws_summary *summary, const char *name, ws_error *error) {
    // The recorded baseline applies even if the plan lacks that implementation; the rows then
    // report its absence.
    const char *recorded = summary->run_data->baseline;
    summary->baseline = name ? name : *recorded ? recorded : nullptr;
    bool found = !name;
    for (size_t i = 0; !found && i < summary->measurement_count; i++)
        found = strcmp(summary->rows[i].measurement->implementation, name) == 0;
    return found || ws_set_error(error,
                                 "this run has no implementation \"%s\" to use as the baseline; "
                                 "its run.json lists the implementations",
                                 name);
}

static ws_series create_measurement_series(const ws_run_data *run_data,
                                           const ws_measurement *measurement) {
    ws_round_samples *rounds = ws_allocate_array(measurement->repetition_count, sizeof *rounds);
    for (size_t r = 0; r < measurement->repetition_count; r++) {
        const ws_repetition *repetition = &measurement->repetitions[r];
        rounds[r] = (ws_round_samples){repetition->round, repetition->sample_count,
                                       repetition->times_ns, repetition->call_counts};
    }
    bool is_host_timed = measurement->scope & WS_HOST_TIMED_SCOPES;
    ws_timer_info timer = {
        // Times with an unstated scope may be from the host's clock.
        .resolution =
            is_host_timed ? run_data->clock_resolution_ns : run_data->ceilings.event_resolution_ns,
        .is_host_clock = is_host_timed || measurement->scope == WS_UNSTATED,
    };
    if (measurement->scope == WS_SUSTAINED) // a sample is a block's mean, in whole nanoseconds
        timer = (ws_timer_info){.resolution = 1, .shared_error = SUSTAINED_SHARED_ERROR};
    ws_series series = ws_create_series(rounds, measurement->repetition_count, timer);
    free(rounds);
    return series;
}

void ws_set_row_statistics(const ws_summary *summary, ws_summary_row *row, ws_series series,
                           gsl_rng *rng) {
    row->series = series;
    ws_seed_bootstrap(rng, summary->run_data->seed, row->measurement->name, "");
    if (summary->skips_intervals)
        row->statistics.mean.value = gsl_stats_mean(series.round_values, 1, series.round_count);
    else
        row->statistics = ws_compute_statistics(&row->series, rng);
    row->round_count = row->series.round_count;
    row->round_ns = row->series.round_values;
    row->samples_ns = row->series.samples;
    row->sample_count = row->series.sample_count;
    row->mean_ns = row->statistics.mean;
}

static void summarize_measurement(ws_summary *summary, ws_summary_row *row, gsl_rng *rng) {
    const ws_measurement *measurement = row->measurement;
    ws_set_row_statistics(summary, row, create_measurement_series(summary->run_data, measurement),
                          rng);
    double rounds_with_phases = 0, rounds_with_clock = 0;
    for (size_t r = 0; r < measurement->repetition_count; r++) {
        const ws_repetition *repetition = &measurement->repetitions[r];
        for (int phase = 0; phase < WS_PHASE_COUNT; phase++)
            row->phases_ns[phase] += repetition->phases_ns[phase];
        rounds_with_phases += repetition->phases_ns[WS_PHASE_KERNEL] > 0;
        row->sm_clock_mhz += repetition->sm_clock_mhz;
        rounds_with_clock += repetition->sm_clock_mhz > 0;
    }
    for (int phase = 0; rounds_with_phases > 0 && phase < WS_PHASE_COUNT; phase++)
        row->phases_ns[phase] /= rounds_with_phases;
    row->sm_clock_mhz /= rounds_with_clock > 0 ? rounds_with_clock : 1;
    row->profile = ws_create_call_profile(measurement, &row->series, &row->statistics);
    ws_find_ceiling(&summary->run_data->ceilings, row);
}

bool ws_build_summary(const ws_run_data *run_data, const ws_summary_options *options,
                      ws_summary *summary, ws_error *error) {
    static const ws_summary_options defaults = {};
    options = options ? options : &defaults;
    *summary = (ws_summary){.run_data = run_data,
                            .measurement_count = run_data->measurement_count,
                            .skips_intervals = options->skips_intervals,
                            .is_interrupted = ws_is_precision_pending(run_data)};
    // A measurement is in at most two aggregates, its stage's and the total, and so is its baseline
    // as a best reference.
    summary->rows = ws_allocate_array(5 * run_data->measurement_count, sizeof *summary->rows);
    for (size_t i = 0; i < run_data->measurement_count; i++)
        init_row(summary, &summary->rows[i], &run_data->measurements[i]);
    if (!label_rows(summary, error))
        return false;
    for (ws_row_span remaining = ws_get_measurement_rows(summary), case_rows;
         ws_take_next_case(&remaining, &case_rows);)
        mark_headlines(summary, case_rows);
    if (!choose_baseline(summary, options->baseline, error))
        return false;
    ws_process_timed_rows(summary, ws_get_measurement_rows(summary), summarize_measurement);
    ws_choose_references(summary, ws_get_measurement_rows(summary));
    ws_create_aggregates(summary);
    order_rows(summary);
    if (!select_rows(summary, options, error))
        return false;
    ws_assign_flags(summary);
    ws_compute_aggregates(summary);
    ws_remove_exceeded_ceilings(summary);
    ws_choose_references(summary, ws_get_aggregate_rows(summary));
    ws_compute_speedups(summary);
    ws_flag_imprecise_rows(summary);
    ws_compute_energy(summary);
    if (!summary->skips_intervals)
        ws_rank_variants(summary);
    return true;
}

void ws_free_summary(ws_summary *summary) {
    ws_free_aggregates(summary);
    for (size_t i = 0; i < summary->measurement_count + summary->aggregate_count; i++) {
        ws_free_series(&summary->rows[i].series);
        ws_free_series(&summary->rows[i].energy.series);
        free(summary->rows[i].other_speedups);
        free(summary->rows[i].other_params);
    }
    for (size_t i = 0; i < summary->case_count; i++)
        ws_free_case_metadata(&summary->case_metadata[i]);
    free(summary->case_metadata);
    free(summary->ordered_rows.items);
    free(summary->rows);
    *summary = (ws_summary){};
}
