// The contents of a run directory, in memory. docs/format.md describes the files.
#ifndef WS_RESULTS_RUN_DATA_H
#define WS_RESULTS_RUN_DATA_H

#include "base/error.h"
#include "base/names.h"
#include "results/traces.h"

#include <jansson.h>

static constexpr int WS_FORMAT_VERSION = 1;
static constexpr int WS_MAX_ROUNDS = 10000;
static constexpr int WS_MAX_MEASUREMENTS = 100000;

// The maximum number of headline rows if no case selects them. Each gets detail charts.
static constexpr int WS_MAX_HEADLINES = 100;

enum { WS_PHASE_UPLOAD, WS_PHASE_KERNEL, WS_PHASE_DOWNLOAD, WS_PHASE_COUNT };

// One line of samples.jsonl: one measurement's samples in one round.
typedef struct {
    int round; // from 1
    size_t sample_count;
    double *times_ns;
    double *call_counts; // calls per sample in scopes batch and streams; otherwise nullptr
    double phases_ns[WS_PHASE_COUNT]; // zeros unless the harness ran the transfers serially
    double sm_clock_mhz;              // just after the samples; 0 if unknown
    bool is_gpu_busy;                 // another program was using the GPU, or had a context on it
    bool is_throttled;                // NVML reported a clock throttle reason
    bool includes_host_delay;         // the stream could not be blocked during enqueueing
    double enqueue_ns;                // the host's time per call; 0 if unknown
    unsigned throttle_reasons;        // WS_THROTTLE_* flags
    // Only in scope sustained, where a sample is a block's time per call.
    double power_w;    // the mean during the samples; 0 if unknown
    bool is_unsettled; // the rate or the clock was still changing
} ws_repetition;

// Strings are never nullptr: an absent one is empty.
typedef struct {
    // From the plan in run.json.
    const char *name, *case_name, *params, *implementation, *layout, *note;
    const char *variant_of;       // the implementation whose tuning axes gave this one
    const char *reference_oracle; // the implementation that gives the expected values, if any
    ws_scope scope;
    ws_accuracy accuracy;
    bool has_stated_accuracy; // in an imported run: the table gave the class
    bool is_reference, is_headline, uses_tensor_cores;
    double flops, items, read_bytes, written_bytes;
    double upload_bytes, download_bytes; // host-device transfers in this scope
    ws_extra extras[WS_MAX_EXTRAS];
    size_t extra_count;
    int planned_round_count; // 0 unless --precision set it; see ws_get_planned_round_count

    // From checks.jsonl. A repetition that is wrong or failed overrides the status.
    bool is_checked;
    bool has_constant_inputs; // the case generates the same input values for every seed
    bool has_no_oracle;       // `unchecked`: its results were compared with nothing
    ws_status status;
    char *reason, *kernel_variant;
    double relative_error; // relative L2 error against the oracle; negative if there is none
    double first_call_ns, workspace_bytes;
    double call_ns;  // estimated time of one call, which determines the sample count
    double check_ns; // duration of the check, which determines the timeout of a repetition
    bool includes_host_delay;
    // As set-up reported them; otherwise from the plan.
    ws_arithmetic_unit arithmetic_unit;
    double executed_flops;
    json_t *verified_outputs; // output fingerprints that each round must match, or nullptr
    json_t *choices;          // ws_call.choices after the check, or nullptr
    bool needs_fresh_inputs;  // it is faster on repeated inputs, so every sample gets new ones

    ws_trace traces[WS_PASS_COUNT]; // from traces.jsonl

    ws_repetition *repetitions; // in ascending order of round
    size_t repetition_count;
} ws_measurement;

// Zeros if the run had no GPU. The PCIe rates are the maxima over run.json and samples.jsonl.
typedef struct {
    double read_gb_s, write_gb_s, copy_gb_s;
    double l2_bytes; // the traffic that need not reach DRAM; 0 in runs of 0.3.0 and earlier
    double upload_gb_s, download_gb_s, duplex_gb_s; // pinned; duplex is both directions' sum
    double fp32_tflop_s, fp16_tensor_tflop_s;
    double bf16_tensor_tflop_s, fp8_tensor_tflop_s, int8_tensor_top_s; // 0 if not measured
    double empty_kernel_ns;
    double event_resolution_ns;
} ws_ceilings;

// run.json's "precision". Zeros if the run has none.
typedef struct {
    double margin;                // the target for each side of an interval, as a fraction
    int min_round_count;          // the rounds that every measurement gets
    double max_time_s, elapsed_s; // of the rounds after those
    bool is_finished;             // no more rounds will be planned
} ws_precision_plan;

typedef struct {
    json_t *manifest; // run.json, which owns the constant strings here
    uint64_t seed;
    int planned_round_count; // as planned; an interrupted run has fewer
    ws_precision_plan precision;
    bool is_quick;
    bool is_imported;    // by `import` or `external`: nothing was checked, and it cannot be resumed
    int worker_count;    // the run's own processes with a context on the GPU during a round
    size_t resume_count; // the number of times that --resume continued the run
    const char *baseline; // the implementation that the run's --baseline named, or empty
    ws_ceilings ceilings;
    double sm_clock_mhz;                         // the GPU's nominal peak; 0 without a GPU
    double clock_resolution_ns;                  // of the host's clock
    double max_pinned_bytes, max_pageable_bytes; // the host memory that one check used
    ws_measurement *measurements; // in the plan's order: by case, problem, scope, implementation
    size_t measurement_count;
    json_t *index_by_name;               // maps a measurement's name to its index
    bool has_truncated_line;             // an interruption truncated the last line of a log
    char *trace_failures[WS_PASS_COUNT]; // why a pass could not run or finish; otherwise nullptr
    json_t *metric_names; // its keys are the counters that some measurement has; nullptr if none
} ws_run_data;

static inline bool ws_is_precision_pending(const ws_run_data *run_data) {
    return run_data->precision.margin > 0 && !run_data->precision.is_finished;
}

// Reads and validates the run directory at `path`. Free the result even after a failure.
[[nodiscard]] bool ws_read_run_data(const char *path, ws_run_data *run_data, ws_error *error);

// Initialises `run_data` from the content of run.json, and keeps a reference to `manifest`.
[[nodiscard]] bool ws_init_run_data(json_t *manifest, ws_run_data *run_data, ws_error *error);

// Each validates one line of its log and adds it to `run_data`.
[[nodiscard]] bool ws_add_check_line(ws_run_data *run_data, const json_t *line, ws_error *error);
[[nodiscard]] bool ws_add_trace_line(ws_run_data *run_data, const json_t *line, ws_error *error);
[[nodiscard]] bool ws_add_repetition_line(ws_run_data *run_data, const json_t *line,
                                          ws_error *error);

void ws_free_run_data(ws_run_data *run_data);

// A repetition in scope sustained takes over a second, so that scope has a fifth of the run's
// rounds, but at least four if the run has that many.
int ws_get_planned_round_count(const ws_run_data *run_data, const ws_measurement *measurement);

// Returns the GPU's name, or the CPU's if `on_host` or if the run had no GPU.
const char *ws_get_hardware_name(const ws_run_data *run_data, bool on_host);

bool ws_has_machine_info(const ws_run_data *run_data); // false for an imported table

// Returns the run's value of --inputs, or nullptr for the default, "uniform".
const char *ws_get_custom_inputs(const ws_run_data *run_data);

#endif
