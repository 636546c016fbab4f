#include "analysis/speedups.h"

#include "analysis/row_jobs.h"
#include "base/alloc.h"

#include <stdlib.h>
#include <string.h>

bool ws_is_as_accurate(const ws_summary_row *other, const ws_summary_row *row) {
    return ws_is_as_strict(other->measurement->accuracy, row->measurement->accuracy);
}

static const ws_summary_row *choose_faster(const ws_summary_row *fastest,
                                           const ws_summary_row *candidate) {
    return !fastest || candidate->mean_ns.value < fastest->mean_ns.value ? candidate : fastest;
}

static bool is_named_baseline(const ws_summary *summary, const ws_summary_row *row) {
    return summary->baseline && strcmp(summary->baseline, row->measurement->implementation) == 0;
}

// `candidates` are the rows of the same problem that can be a reference.
static void choose_references(const ws_summary *summary, ws_summary_row *row,
                              const ws_summary_row *const *candidates, size_t candidate_count) {
    ws_scope scope = row->measurement->scope;
    const ws_summary_row *baseline = nullptr;
    for (size_t i = 0; i < candidate_count; i++) {
        const ws_summary_row *candidate = candidates[i];
        ws_scope candidate_scope = candidate->measurement->scope;
        bool is_default_baseline =
            candidate->measurement->is_reference && ws_is_as_accurate(candidate, row);
        if (candidate_scope == scope &&
            (summary->baseline ? is_named_baseline(summary, candidate) : is_default_baseline))
            baseline = choose_faster(baseline, candidate);
        if (scope == WS_PAGEABLE && candidate_scope == WS_HOST && ws_is_as_accurate(candidate, row))
            row->host_speedup.reference = choose_faster(row->host_speedup.reference, candidate);
    }
    row->is_baseline = baseline == row;
    row->speedup.reference = row->is_baseline ? nullptr : baseline;
    for (size_t i = 0; i < candidate_count; i++) {
        const ws_summary_row *candidate = candidates[i];
        if (candidate != row && candidate != baseline && candidate->measurement->is_reference &&
            candidate->measurement->scope == scope) {
            row->other_speedups = ws_grow_array(row->other_speedups, row->other_speedup_count,
                                                sizeof *row->other_speedups);
            row->other_speedups[row->other_speedup_count++] = (ws_speedup){.reference = candidate};
        }
    }
}

static void choose_problem_references(ws_summary *summary, ws_row_span problem) {
    const ws_summary_row **candidates =
        ws_allocate_array((size_t)(problem.end - problem.first), sizeof(ws_summary_row *));
    size_t candidate_count = 0;
    for (const ws_summary_row *row = problem.first; row < problem.end; row++)
        if (row->status == WS_STATUS_OK &&
            (row->measurement->is_reference || is_named_baseline(summary, row) ||
             row->measurement->scope == WS_HOST))
            candidates[candidate_count++] = row;
    for (ws_summary_row *row = ws_get_mutable_row(summary, problem.first); row < problem.end; row++)
        if (row->status == WS_STATUS_OK) {
            choose_references(summary, row, candidates, candidate_count);
            summary->hypothesis_count += !!row->speedup.reference + !!row->host_speedup.reference;
        }
    free(candidates);
}

// If no round has both times above 0, there is no ratio and the reference is removed.
static void estimate_speedup(const ws_summary *summary, const ws_summary_row *row,
                             ws_speedup *speedup, bool needs_verdict, gsl_rng *rng) {
    const ws_summary_row *reference = speedup->reference;
    if (!reference)
        return;
    ws_seed_bootstrap(rng, summary->run_data->seed, row->measurement->name,
                      reference->measurement->name);
    ws_ratio ratio = ws_estimate_paired_ratio(&reference->series, &row->series, rng);
    *speedup = (ws_speedup){ratio.pair_count ? reference : nullptr, ratio.estimate,
                            ratio.pair_count, WS_VERDICT_INCONCLUSIVE, false};
    if (needs_verdict && ratio.pair_count) {
        ws_shift shift =
            ws_test_paired_shift(&reference->series, &row->series, WS_DEFAULT_THRESHOLD);
        speedup->verdict =
            ws_decide_verdict(ratio, shift, summary->hypothesis_count, WS_DEFAULT_THRESHOLD);
        speedup->is_by_rank_test =
            speedup->verdict !=
            ws_classify_speedup(ratio, summary->hypothesis_count, WS_DEFAULT_THRESHOLD);
    }
}

static void estimate_row_speedups(ws_summary *summary, ws_summary_row *row, gsl_rng *rng) {
    const ws_summary_row *baseline = row->speedup.reference;
    estimate_speedup(summary, row, &row->speedup, true, rng);
    row->baseline_without_ratio = row->speedup.reference ? nullptr : baseline;
    estimate_speedup(summary, row, &row->host_speedup, true, rng);
    size_t kept_count = 0;
    for (size_t i = 0; i < row->other_speedup_count; i++) {
        estimate_speedup(summary, row, &row->other_speedups[i], false, rng);
        if (row->other_speedups[i].reference)
            row->other_speedups[kept_count++] = row->other_speedups[i];
    }
    row->other_speedup_count = kept_count;
}

void ws_choose_references(ws_summary *summary, ws_row_span rows) {
    for (ws_row_span problem; ws_take_next_problem(&rows, &problem);)
        choose_problem_references(summary, problem);
}

void ws_compute_speedups(ws_summary *summary) {
    ws_row_span all_rows = {summary->rows, ws_get_aggregate_rows(summary).end};
    if (!summary->skips_intervals)
        ws_process_timed_rows(summary, all_rows, estimate_row_speedups);
}
