#include "worker/sample_counts.h"

#include "base/names.h"

#include <math.h>

// Time limits per repetition. For a long call, the variance between rounds far exceeds that between
// samples, so a few samples are enough.
static constexpr double DEVICE_TIME_LIMIT_NS = 4e6;
static constexpr double HOST_TIME_LIMIT_NS = 5e6;
static constexpr double BATCH_TIME_LIMIT_NS = 24e6;

static constexpr double SAMPLE_OVERHEAD_NS = 60e3; // the L2 flush and synchronization of one sample

// Returns budget / unit_cost, rounded down and clamped to [min_count, max_count].
static int count_within_budget(double budget, double unit_cost, int min_count, int max_count) {
    return (int)fmax(min_count, fmin(max_count, floor(budget / fmax(unit_cost, 1))));
}

int ws_choose_sample_count(ws_scope scope, double call_ns) {
    // Host times have rare spikes, so they need more samples.
    int target_count =
        scope & WS_DEVICE_TIMED_SCOPES
            ? count_within_budget(1e6, call_ns + SAMPLE_OVERHEAD_NS, 5, WS_MAX_SAMPLES)
            : count_within_budget(1.5e6, call_ns, 5, WS_MAX_SAMPLES);
    double time_limit_ns =
        scope & WS_DEVICE_TIMED_SCOPES ? DEVICE_TIME_LIMIT_NS : HOST_TIME_LIMIT_NS;
    return count_within_budget(time_limit_ns, call_ns, 1, target_count);
}

// Returns 1 + 2 + ... + batch_count, the total number of calls when call_step is 1.
static int count_total_calls(int batch_count) {
    return batch_count * (batch_count + 1) / 2;
}

ws_batch_plan ws_choose_batches(ws_scope scope, double call_ns, double result_bytes,
                                double l2_bytes) {
    constexpr double max_total_result_bytes = 1 << 30;
    ws_batch_plan batches = {WS_MAX_BATCHES, WS_STREAM_COUNT};
    if (scope == WS_BATCH) {
        int max_step_in_l2 =
            count_within_budget(l2_bytes / 4, result_bytes * batches.count, 1, WS_STREAM_COUNT);
        batches.call_step =
            count_within_budget(3e6, call_ns * count_total_calls(batches.count), 1, max_step_in_l2);
    }
    while (batches.count > WS_MIN_BATCHES &&
           (call_ns * batches.call_step * count_total_calls(batches.count) > BATCH_TIME_LIMIT_NS ||
            result_bytes * batches.call_step * batches.count > max_total_result_bytes))
        batches.count--;
    return batches;
}
