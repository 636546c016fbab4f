// The statistics of a run, with one row per measurement. It is the source of every report and
// chart.
#ifndef WS_ANALYSIS_SUMMARY_H
#define WS_ANALYSIS_SUMMARY_H

#include "analysis/call_profile.h"
#include "analysis/case_metadata.h"
#include "analysis/row_list.h"
#include "results/run_data.h"
#include "stats/stats.h"

typedef struct {
    const ws_summary_row *reference;
    ws_estimate ratio;    // the reference's time over this row's
    size_t pair_count;    // the number of rounds that both have
    ws_verdict verdict;   // set only for speed-ups over the baseline and over the CPU
    bool is_by_rank_test; // the interval alone was inconclusive
} ws_speedup;

// A row's rank among the timed variants of its implementation, in one problem and scope.
typedef struct {
    const ws_summary_row *best; // the one with the shortest mean time; nullptr without a rank
    size_t variant_count;
    size_t
        candidate_count; // also counts other implementations' variants, which a report may choose
    bool is_slower;      // than `best`; otherwise it is tied with it
    // Set in `best`: ws_compute_median_margin of itself and the variants tied with it.
    double mean_margin, speedup_margin;
} ws_variant_rank;

// Anomalies of a measurement. flags.c has their names and descriptions.
typedef enum : unsigned {
    WS_FLAG_DRIFT = 1,
    WS_FLAG_TWO_MODES = 2,
    WS_FLAG_OUTLIERS = 4,
    WS_FLAG_LOW_CLOCK = 8,
    WS_FLAG_BUSY_GPU = 16,
    WS_FLAG_NEAR_FLOOR = 32,
    WS_FLAG_UNHELD = 64,
    WS_FLAG_FEW_ROUNDS = 128,
    WS_FLAG_THROTTLED = 256,
    WS_FLAG_FRESH_INPUTS = 512,
    WS_FLAG_CONSTANT_INPUTS = 1024,
    WS_FLAG_IMPRECISE = 1 << 20,
    WS_FLAG_UNCHECKED = 2048,
    WS_FLAG_UNSETTLED = 4096,
    WS_FLAG_HOST_BOUND = 1 << 16,
} ws_flag;

// The kind of a ceiling. WS_LIMIT_OTHER is PCIe or the empty kernel.
typedef enum {
    WS_LIMIT_OTHER,
    WS_LIMIT_MEMORY,
    WS_LIMIT_FP32,
    WS_LIMIT_TENSOR,
    WS_LIMIT_KIND_COUNT,
} ws_limit_kind;

// A value is 0 if it is unknown.
typedef struct {
    ws_series series; // each round's joules per call
    ws_estimate call_j, power_w;
    ws_estimate ratio;         // of call_j to the baseline's
    unsigned throttle_reasons; // WS_THROTTLE_* flags, of any round
} ws_energy;

// A run with at most this many rows is shown in full, not only its headline rows.
static constexpr int WS_MAX_SHORT_RUN_ROWS = 40;

struct ws_summary_row {
    const ws_measurement *measurement;
    ws_status status; // the measurement's; WS_STATUS_SKIPPED if the run stopped before timing it
    const char *reason;
    bool is_headline; // of a headline problem or, if its case timed none, of the last one timed
    // Gets detail charts: it matches a filter or, without filters, is a headline row.
    bool is_selected;

    const ws_case_metadata *metadata; // of its case
    const char *label;                // the name of its problem or of the aggregate; may be nullptr
    char *other_params;               // with a label: the parameters that the label does not fix
    const char *aggregate_name;       // the `sum` of its label, or nullptr
    const ws_shape *shape;            // its row in the shape file, or nullptr
    const ws_summary_row *aggregate;  // the largest aggregate that includes it, or nullptr
    ws_row_list terms;                // of an aggregate: the measurements that it sums
    bool is_mixed; // an aggregate of the best references, whose terms other aggregates also have
    // Of an aggregate of shapes: identifies its terms and their weights, since two files can have
    // one name. Otherwise 0.
    uint64_t terms_hash;

    // The remaining fields are set only if the status is WS_STATUS_OK.
    size_t round_count;
    double *round_ns;   // each repetition's mean, or its slope in scopes batch and streams
    double *samples_ns; // every sample's time per call, in round order
    size_t sample_count;
    ws_estimate mean_ns;
    ws_series series; // owns round_ns and samples_ns
    ws_series_statistics statistics;
    unsigned flags;
    double sm_clock_mhz;              // the mean over the rounds; 0 if unknown
    double phases_ns[WS_PHASE_COUNT]; // means over the rounds, or zeros
    ws_energy energy;                 // only in scope sustained
    ws_call_profile profile;

    ws_speedup speedup; // over the baseline; no reference if there is none, or this row is it
    ws_speedup *other_speedups; // over every other reference of the same problem and scope
    size_t other_speedup_count;
    bool is_baseline;
    const ws_summary_row *baseline_without_ratio; // the baseline, if no round has two times above 0
    ws_speedup host_speedup; // in scope pageable: over the fastest CPU implementation as accurate
    ws_variant_rank variant;

    const char *ceiling_name; // the name of the limit that bounds it, or nullptr
    double ceiling_ns;        // the time that the call would take at that ceiling
    ws_limit_kind limit_kind;
    bool exceeds_limit; // it is faster than `limit_kind` allows, and therefore has no ceiling
};

// One implementation's times in a breakdown. Each is an aggregate, or a measurement if there is
// only one term, or nullptr if the plan lacks a term.
typedef struct {
    const ws_summary_row *stages[WS_MAX_PARTS], *total;
    const ws_summary_row *end_to_end;     // at the value of the stage parameter that is not a stage
    const ws_summary_row *representative; // `total` or, without it, the first stage present
} ws_breakdown_entry;

// One aggregate in one scope, by implementation and stage.
typedef struct {
    const char *name;    // of the aggregate
    char *other_params;  // the parameters that it does not sum over
    bool is_first_scope; // this is the aggregate's first breakdown
    ws_breakdown_entry *entries;
    size_t entry_count;
    ws_row_list rows; // the measurements in the entries
} ws_breakdown;

typedef struct {
    const ws_run_data *run_data;
    // One row per measurement, in the order of `run_data`, followed by the aggregates.
    ws_summary_row *rows;
    size_t measurement_count, aggregate_count;
    ws_row_list ordered_rows; // all rows, by case, with each case's aggregates first
    ws_breakdown *breakdowns;
    size_t breakdown_count;
    ws_case_metadata *case_metadata; // one for each case
    size_t case_count;
    const char *baseline;    // the implementation that was named as the baseline, or nullptr
    size_t hypothesis_count; // the number of verdicts, for the multiple-testing correction
    int round_count;         // the last round that has a repetition
    bool skips_intervals;    // as in ws_summary_options
    bool is_interrupted;     // some measurement has not failed, and still lacks rounds
} ws_summary;

typedef struct {
    const char *const *filters;
    size_t filter_count;
    const char *baseline; // nullptr for the baseline that the run recorded
    // Computes the series, means, references and device flags, but nothing that needs a bootstrap.
    bool skips_intervals;
} ws_summary_options;

// Fails on a filter that matches nothing, or on a baseline that the run lacks. `options` may be
// nullptr. `summary` points into `run_data` and `options`. Free it even after a failure.
[[nodiscard]] bool ws_build_summary(const ws_run_data *run_data, const ws_summary_options *options,
                                    ws_summary *summary, ws_error *error);

void ws_free_summary(ws_summary *summary);

// The rows [first, end).
typedef struct {
    const ws_summary_row *first, *end;
} ws_row_span;

static inline ws_row_span ws_get_measurement_rows(const ws_summary *summary) {
    return (ws_row_span){summary->rows, summary->rows + summary->measurement_count};
}

static inline ws_row_span ws_get_aggregate_rows(const ws_summary *summary) {
    const ws_summary_row *first = summary->rows + summary->measurement_count;
    return (ws_row_span){first, first + summary->aggregate_count};
}

// Each moves the first case, or the first problem, from `remaining` to `taken`. They return false
// if `remaining` is empty.
bool ws_take_next_case(ws_row_span *remaining, ws_row_span *taken);
bool ws_take_next_problem(ws_row_span *remaining, ws_row_span *taken);

// The number of times that an aggregate counts the measurement.
static inline double ws_get_term_weight(const ws_summary_row *term) {
    return term->shape ? term->shape->count : 1;
}

// An aggregate has the rounds that are planned for all of its terms.
int ws_get_planned_row_rounds(const ws_run_data *run_data, const ws_summary_row *row);

// Whether the report lists and draws the row's kernels and copies.
static inline bool ws_shows_operations(const ws_summary *summary, const ws_summary_row *row) {
    return row->profile.trace &&
           (row->is_selected || summary->measurement_count <= WS_MAX_SHORT_RUN_ROWS);
}

// For the functions that build a summary.
static inline ws_summary_row *ws_get_mutable_row(ws_summary *summary, const ws_summary_row *row) {
    return summary->rows + (row - summary->rows);
}

// Takes ownership of `series`, and computes the row's statistics from it.
void ws_set_row_statistics(const ws_summary *summary, ws_summary_row *row, ws_series series,
                           gsl_rng *rng);

#endif
