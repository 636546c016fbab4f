// An aggregate's times, flags and ceiling, from those of its terms.
#include "analysis/aggregates.h"
#include "analysis/ceilings.h"
#include "analysis/flags.h"
#include "analysis/row_jobs.h"
#include "base/alloc.h"

#include <stdlib.h>

// Sums the terms per round. A round that lacks a term is omitted.
static ws_series create_aggregate_series(const ws_summary *summary, ws_row_list terms) {
    size_t max_round = (size_t)summary->round_count, round_count = 0;
    double *sums_ns = ws_allocate_array(max_round + 1, sizeof *sums_ns);
    size_t *term_counts = ws_allocate_array(max_round + 1, sizeof *term_counts);
    ws_timer_info timer = terms.items[0]->series.timer;
    timer.resolution = 0;
    for (size_t i = 0; i < terms.count; i++) {
        const ws_series *term = &terms.items[i]->series;
        double weight = ws_get_term_weight(terms.items[i]);
        timer.resolution += weight * term->timer.resolution;
        for (size_t r = 0; r < term->round_count; r++) {
            sums_ns[term->round_numbers[r]] += weight * term->round_values[r];
            term_counts[term->round_numbers[r]]++;
        }
    }
    ws_round_samples *rounds = ws_allocate_array(max_round, sizeof *rounds);
    for (size_t round_number = 1; round_number <= max_round; round_number++)
        if (term_counts[round_number] == terms.count)
            rounds[round_count++] =
                (ws_round_samples){(int)round_number, 1, &sums_ns[round_number], nullptr};
    ws_series series = ws_create_series(rounds, round_count, timer);
    free(rounds);
    free(term_counts);
    free(sums_ns);
    return series;
}

// The ceiling is the sum of the terms' ceilings, named after the kind that contributes most.
static void compute_aggregate(ws_summary *summary, ws_summary_row *row, gsl_rng *rng) {
    ws_set_row_statistics(summary, row, create_aggregate_series(summary, row->terms), rng);
    if (!row->round_count) {
        row->status = WS_STATUS_SKIPPED;
        row->reason = "no round has every term of this aggregate";
        return;
    }
    double ceiling_ns_by_kind[WS_LIMIT_KIND_COUNT] = {};
    bool has_phases = true;
    row->flags = ws_get_series_flags(summary->run_data, row);
    for (size_t i = 0; i < row->terms.count; i++) {
        const ws_summary_row *term = row->terms.items[i];
        row->flags |=
            term->flags & (WS_FLAG_LOW_CLOCK | WS_FLAG_THROTTLED | WS_FLAG_BUSY_GPU |
                           WS_FLAG_UNHELD | WS_FLAG_FRESH_INPUTS | WS_FLAG_CONSTANT_INPUTS |
                           WS_FLAG_UNCHECKED | WS_FLAG_UNSETTLED);
        double weight = ws_get_term_weight(term);
        row->ceiling_ns += weight * term->ceiling_ns;
        ceiling_ns_by_kind[term->limit_kind] += weight * term->ceiling_ns;
        if (!row->ceiling_name ||
            ceiling_ns_by_kind[term->limit_kind] > ceiling_ns_by_kind[row->limit_kind]) {
            row->limit_kind = term->limit_kind;
            row->ceiling_name = term->ceiling_name;
        }
        has_phases &= term->phases_ns[WS_PHASE_KERNEL] > 0;
        for (int phase = 0; phase < WS_PHASE_COUNT; phase++)
            row->phases_ns[phase] =
                has_phases ? row->phases_ns[phase] + weight * term->phases_ns[phase] : 0;
    }
    // The fraction of an arithmetic rate would omit the terms whose flops are unknown.
    if (row->measurement->arithmetic_unit == WS_UNIT_UNKNOWN && ws_is_compute_bound(row)) {
        row->ceiling_name = nullptr;
        row->ceiling_ns = 0;
    }
}

void ws_compute_aggregates(ws_summary *summary) {
    ws_process_timed_rows(summary, ws_get_aggregate_rows(summary), compute_aggregate);
}
