#include "worker/repetition.h"

#include "base/clock.h"
#include "base/json.h"
#include "worker/input_reuse.h"
#include "worker/sustained.h"

#include <gsl/gsl_statistics_double.h>
#include <string.h>

// Each sample on new values costs a run of the oracle.
constexpr int MAX_FRESH_SAMPLES = 5;
// With more samples than this, a host-timed call takes at most 0.25 ms.
constexpr int SHORT_CALL_SAMPLE_THRESHOLD = 5;

typedef struct {
    ws_fixture *fixture;
    ws_sampler sampler;
    int round;
    bool needs_fresh_inputs; // every sample has new input values
    int sample_count;
    double first_sample_ns; // the time of the first call on the timed values
    double call_counts[WS_MAX_SAMPLES], times_ns[WS_MAX_SAMPLES];
    // The host's time per call in the first samples that were timed on the device.
    double enqueue_ns[WS_MAX_SAMPLES];
    size_t enqueue_count;
} repetition;

static void plan_samples(repetition *self, double call_ns) {
    ws_fixture *fixture = self->fixture;
    ws_batch_plan batches = {ws_choose_sample_count(fixture->scope, call_ns), 0};
    if (fixture->scope & WS_BATCHED_SCOPES) {
        batches = ws_choose_batches(fixture->scope, call_ns,
                                    ws_sum_buffer_bytes(&fixture->problem, ws_is_result_buffer),
                                    (double)fixture->backend->get_l2_bytes());
        ws_reserve_batch(fixture, batches.count * batches.call_step);
    }
    self->sample_count = batches.count;
    for (int i = 0; i < batches.count; i++)
        self->call_counts[i] = batches.call_step ? (i + 1) * batches.call_step : 1;
}

// The calls after the first are still slow if they are short, or if host pages and threads are
// still cold.
static int count_extra_warm_ups(ws_scope scope, double call_ns) {
    if (call_ns < 100e3)
        return 3;
    if (scope & WS_DEVICE_TIMED_SCOPES)
        return 0;
    return call_ns < 2e6 ? 2 : scope == WS_PAGEABLE && call_ns < 8e6;
}

// The first call may load or compile code, which would wait for the blocking kernel, so it runs
// without one. A CPU call of over 50 ms has negligible start-up cost, and gets no warm-up.
static void run_warm_ups(ws_fixture *fixture, double call_ns, bool block_stream) {
    if (fixture->scope == WS_HOST && call_ns > 50e6) {
        if (ws_has_undeclared_prepare(fixture)) // `prepare` must not read the timed values
            ws_load_inputs(fixture, WS_WARM_UP_DATA_SET);
        return;
    }
    ws_run_warm_up(fixture, false);
    int extra_count = count_extra_warm_ups(fixture->scope, call_ns);
    for (int i = 0; i < extra_count && fixture->status == WS_STATUS_OK; i++)
        if (!ws_run_warm_up(fixture, block_stream))
            return;
}

// Returns the elapsed time.
static double take_verified_sample(repetition *self, ws_sample_options options) {
    if (self->needs_fresh_inputs)
        options.data_set = ws_draw_fresh_data_set();
    ws_timing_result timing = ws_run_sample(&self->sampler, options);
    if (timing.enqueue_ns > 0 && self->enqueue_count < WS_MAX_SAMPLES)
        self->enqueue_ns[self->enqueue_count++] = timing.enqueue_ns / options.call_count;
    ws_verify_last_sample(&self->sampler);
    return timing.elapsed_ns;
}

// Returns false if the blocking kernel timed out. Later samples then include host delay, and are
// not comparable with earlier ones.
static bool try_collect_samples(repetition *self) {
    bool included_host_delay = self->sampler.includes_host_delay;
    if (self->needs_fresh_inputs && self->sample_count > MAX_FRESH_SAMPLES)
        self->sample_count = MAX_FRESH_SAMPLES;
    // Loading inputs leaves the host's caches cold, which slows a short call. In that case the
    // first call is only a warm-up.
    bool has_extra_call =
        ws_has_host_results(self->fixture) && self->sample_count > SHORT_CALL_SAMPLE_THRESHOLD;
    self->first_sample_ns = self->times_ns[0] = take_verified_sample(
        self, (ws_sample_options){(int)self->call_counts[0], .data_set = WS_TIMED_DATA_SET});
    for (int i = !has_extra_call; i < self->sample_count && self->fixture->status == WS_STATUS_OK;
         i++)
        self->times_ns[i] = take_verified_sample(
            self, (ws_sample_options){.call_count = (int)self->call_counts[i]});
    return self->sampler.includes_host_delay == included_host_delay;
}

static void collect_samples(repetition *self) {
    if (!try_collect_samples(self))
        try_collect_samples(self);
}

// Only the first call had new values. A small excess in its time is often noise, so it triggers the
// test in only a quarter of the rounds. Batches differ in length, so the first cannot be compared
// with the others.
static bool should_test_input_reuse(const repetition *self) {
    ws_scope scope = self->fixture->scope;
    bool is_thorough_round = self->round % 4 == 1;
    if (self->needs_fresh_inputs || self->sample_count < 2 || self->fixture->status != WS_STATUS_OK)
        return false;
    if (scope & WS_BATCHED_SCOPES)
        return is_thorough_round;
    double repeated_ns[WS_MAX_SAMPLES];
    size_t repeated_count = (size_t)self->sample_count - 1;
    memcpy(repeated_ns, self->times_ns + 1, repeated_count * sizeof *repeated_ns);
    // A cache may admit its key only after several calls, so the last samples count too.
    double last_ns = fmax(self->times_ns[repeated_count], self->times_ns[repeated_count - 1]);
    double typical_ns = fmin(gsl_stats_median(repeated_ns, 1, repeated_count), last_ns);
    return ws_suggests_input_reuse(scope, self->first_sample_ns,
                                   is_thorough_round ? typical_ns : 2 * typical_ns);
}

// Retakes the samples on new inputs if repeated inputs are faster. The verified sample on
// WS_WARM_UP_DATA_SET changes the inputs once more, which detects a replayed result.
static void test_input_reuse(repetition *self) {
    ws_fixture *fixture = self->fixture;
    double verify_ns = fixture->verify_ns, start_ns = ws_get_time_ns();
    bool has_gain = ws_detect_input_reuse(&self->sampler);
    if (fixture->status == WS_STATUS_OK)
        take_verified_sample(self, (ws_sample_options){.call_count = fixture->stream_count,
                                                       .data_set = WS_WARM_UP_DATA_SET});
    fixture->verify_ns = verify_ns + ws_get_time_ns() - start_ns;
    self->needs_fresh_inputs = has_gain;
    if (has_gain && fixture->status == WS_STATUS_OK)
        collect_samples(self);
}

static json_t *format_integers(const double *values, int count) {
    json_t *array = json_array();
    for (int i = 0; i < count; i++)
        json_array_append_new(array, json_integer(llround(values[i])));
    return array;
}

// Phase times need an extra call and have no confidence interval, so they are measured in a quarter
// of the rounds.
static void record_phases(repetition *self, json_t *line) {
    const ws_fixture *fixture = self->fixture;
    if (self->round % 4 != 1 || !(fixture->scope & WS_DOWNLOAD_SCOPES) ||
        ws_has_custom_transfers(fixture) || fixture->status != WS_STATUS_OK)
        return;
    double phases_ns[WS_PHASE_COUNT] = {};
    take_verified_sample(self, (ws_sample_options){.call_count = 1, .phases_ns = phases_ns});
    if (fixture->scope == WS_DOWNLOAD)
        phases_ns[WS_PHASE_UPLOAD] = 0;
    json_object_set_new(line, "phases_ns", format_integers(phases_ns, WS_PHASE_COUNT));
}

void ws_run_repetition(ws_fixture *fixture, ws_expected_cache *expected_cache,
                       const json_t *request, json_t *line) {
    repetition self = {.fixture = fixture,
                       .round = (int)ws_get_json_number(request, "round"),
                       .needs_fresh_inputs = ws_get_json_bool(request, "fresh_inputs")};
    ws_init_sampler(&self.sampler, fixture, expected_cache,
                    json_object_get(request, "verified_outputs"));
    self.sampler.includes_host_delay = ws_get_json_bool(request, "unheld");
    if (fixture->scope == WS_SUSTAINED) {
        ws_run_sustained_load(&self.sampler, request, line);
        ws_trim_expected_cache(expected_cache, fixture->backend);
        return;
    }
    double call_ns = ws_get_json_number(request, "call_ns");
    plan_samples(&self, call_ns);
    if (fixture->status != WS_STATUS_OK)
        return;
    run_warm_ups(fixture, call_ns, !self.sampler.includes_host_delay);
    collect_samples(&self);
    if (fixture->scope != WS_HOST)
        fixture->backend->record_state(fixture->scope, line);
    if (should_test_input_reuse(&self))
        test_input_reuse(&self);
    record_phases(&self, line);
    ws_trim_expected_cache(expected_cache, fixture->backend);
    if (fixture->status != WS_STATUS_OK)
        return;

    json_object_set_new(line, "times_ns", format_integers(self.times_ns, self.sample_count));
    if (fixture->scope & WS_BATCHED_SCOPES)
        json_object_set_new(line, "calls", format_integers(self.call_counts, self.sample_count));
    if (self.enqueue_count)
        json_object_set_new(
            line, "enqueue_ns",
            json_integer(llround(gsl_stats_median(self.enqueue_ns, 1, self.enqueue_count))));
    if (self.sampler.includes_host_delay)
        json_object_set_new(line, "unheld", json_true());
    if (self.needs_fresh_inputs)
        json_object_set_new(line, "fresh_inputs", json_true());
}
