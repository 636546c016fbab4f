#include "reference/cudnn/search.cuh"

#include "reference/cudnn/algorithm.cuh"
#include "reference/cudnn/trial.cuh"

#include <math.h>
#include <set>
#include <utility>

// Indexed by ws_cudnn_profile. The check uses other data than the search, so the limits for a
// single layer include a margin. It is wider for the maximum error, which varies more between data
// sets than the L2 error. In a network the errors of many passes accumulate, so each pass is
// limited to between a tenth and a third of the network's tolerance.
static const struct {
    ws_cudnn_errors limits;
    bool allows_tensor_cores;
    ws_layout layout;
} profiles[WS_CUDNN_PROFILE_COUNT] = {
    {{0.95 * CONV_L2_TOLERANCE, 0.85 * WS_CUDNN_TOLERANCE_FACTOR * CONV_RMS_TOLERANCE},
     false,
     WS_NCHW},
    {{0.95 * 5e-3, 0.85 * 500 * CONV_RMS_TOLERANCE}, true, WS_NHWC},
    {{2e-5, 3e-4}, false, WS_NCHW},
    {{1.5e-3, 5e-2}, true, WS_NHWC},
};

// A heuristic lists dozens of tensor-core tile shapes, of which the fastest are among the first.
constexpr int MAX_TENSOR_CORE_CONFIGS = 14;
// Above this, the naive engine is timed only while some profile has no accurate configuration. On
// grouped layers it is always timed, because it is often the fastest there.
constexpr double MAX_NAIVE_FLOPS = 1e9;
// Every worker queries the source of the selected configuration again. So times are increased by
// this fraction for each step in ws_cudnn_config_source, to favour the cheaper sources.
constexpr float SOURCE_PENALTY = 0.005F;

typedef struct {
    ws_cudnn_engine_config config;
    float time_ms;
    double error_ratio; // max(1, error / limit)
} candidate_result;

struct search_state {
    ws_cudnn_graph *graph;
    ws_layout layout;
    ws_cudnn_trial trial;
    candidate_result best_results[WS_CUDNN_PROFILE_COUNT];
    std::set<std::pair<int, uint64_t>> evaluated_configs; // the engine, and the digest of its knobs
};

static bool is_engine_allowed(const search_state *search, ws_cudnn_notes notes, int profile) {
    return profiles[profile].layout == search->layout &&
           (profiles[profile].allows_tensor_cores || !notes.uses_tensor_cores);
}

// Returns the time above which an engine with `notes` cannot improve any profile.
static float get_cutoff_ms(const search_state *search, ws_cudnn_notes notes) {
    float cutoff_ms = 0;
    for (int profile = 0; profile < WS_CUDNN_PROFILE_COUNT; profile++) {
        const candidate_result *best = &search->best_results[profile];
        if (is_engine_allowed(search, notes, profile))
            cutoff_ms = fmaxf(cutoff_ms, best->error_ratio == 1 ? best->time_ms : INFINITY);
    }
    return cutoff_ms;
}

static void evaluate_config(search_state *search, ws_cudnn_engine_config config,
                            ws_cudnn_notes notes) {
    ws_cudnn_plan plan;
    float cutoff_ms = get_cutoff_ms(search, notes); // 0 if no profile allows the engine
    if (cutoff_ms == 0 || !ws_cudnn_build_plan(search->graph, config, &plan))
        return;
    float time_ms = ws_cudnn_time_plan_ms(&search->trial, &plan, cutoff_ms);
    if (isinf(time_ms))
        return;
    time_ms *= 1 + SOURCE_PENALTY * (float)config.source;
    ws_cudnn_errors errors = ws_cudnn_compute_errors(&search->trial);
    for (int profile = 0; profile < WS_CUDNN_PROFILE_COUNT; profile++) {
        candidate_result *best = &search->best_results[profile];
        ws_cudnn_errors limits = profiles[profile].limits;
        double error_ratio = fmax(1, fmax(errors.relative_l2 / limits.relative_l2,
                                          errors.max_over_rms / limits.max_over_rms));
        if (is_engine_allowed(search, notes, profile) &&
            (error_ratio < best->error_ratio || (error_ratio == 1 && time_ms < best->time_ms)))
            *best = {config, time_ms, error_ratio};
    }
}

static void evaluate_source(search_state *search, ws_cudnn_config_source source,
                            bool can_skip_naive) {
    int tensor_core_count = 0, config_count = ws_cudnn_count_engine_configs(search->graph, source);
    for (int i = 0; i < config_count; i++) {
        ws_cudnn_engine_config config = ws_cudnn_get_engine_config(search->graph, source, i);
        ws_cudnn_notes notes;
        if (!ws_cudnn_read_notes(search->graph, config.engine, &notes))
            continue;
        tensor_core_count += notes.uses_tensor_cores && source != WS_CUDNN_DEFAULTS;
        bool is_pruned = (notes.uses_tensor_cores && tensor_core_count > MAX_TENSOR_CORE_CONFIGS) ||
                         (notes.is_naive && can_skip_naive && !isinf(get_cutoff_ms(search, notes)));
        if (is_pruned)
            continue;
        // The sources overlap, and a configuration without knobs is the engine's default.
        uint64_t knob_digest = ws_cudnn_hash_knobs(search->graph, config);
        if (search->evaluated_configs.insert({config.engine, knob_digest}).second)
            evaluate_config(search, knob_digest ? config : ws_cudnn_engine_config{config.engine},
                            notes);
    }
}

bool ws_cudnn_find_fastest(ws_cudnn_graph *graph, ws_cudnn_problem problem,
                           ws_cudnn_engine_config best_configs[WS_CUDNN_PROFILE_COUNT]) {
    search_state search = {graph, problem.layout};
    for (candidate_result &best : search.best_results)
        best = {{}, INFINITY, INFINITY};
    // The heuristics miss the fastest engine for many layers. Mode A is first because a good early
    // candidate lets slow ones be dropped sooner.
    const ws_cudnn_config_source sources[] = {WS_CUDNN_MODE_A, WS_CUDNN_DEFAULTS, WS_CUDNN_MODE_B};
    bool can_skip_naive =
        ws_layer_flops(problem.layer) > MAX_NAIVE_FLOPS && ws_get_group_count(problem.layer) == 1;
    if (ws_cudnn_create_trial(&search.trial, graph->context, problem))
        for (ws_cudnn_config_source source : sources)
            evaluate_source(&search, source, can_skip_naive);
    ws_cudnn_destroy_trial(&search.trial);
    bool has_engine = true;
    for (int profile = 0; profile < WS_CUDNN_PROFILE_COUNT; profile++) {
        best_configs[profile] = search.best_results[profile].config;
        has_engine &= profiles[profile].layout != problem.layout ||
                      !isinf(search.best_results[profile].time_ms);
    }
    if (!has_engine)
        ws_report_unsupported(graph->context,
                              "cuDNN has no engine that runs this layer in the free device memory");
    return has_engine && !graph->has_failed;
}
