// Chooses the number of samples in a repetition. It depends on `call_ns`, the check's estimate of
// one call, and never on the samples, so there is no optional stopping.
#ifndef WS_WORKER_SAMPLE_COUNTS_H
#define WS_WORKER_SAMPLE_COUNTS_H

#include "device/backend.h"

static constexpr int WS_MAX_SAMPLES = 20;
static constexpr int WS_MAX_BATCHES = WS_MAX_BATCH_CALLS / WS_STREAM_COUNT;
static constexpr int WS_MIN_BATCHES = 2;

// Returns the sample count for the scopes that time one call per sample.
int ws_choose_sample_count(ws_scope scope, double call_ns);

// Scopes batch and streams time `count` batches, of call_step, 2 * call_step, ... calls.
typedef struct {
    int count, call_step;
} ws_batch_plan;

// Each call of a batch has separate result buffers, of `result_bytes` in total. Batches are
// shortened so that those fit in L2 if possible, and otherwise to limit memory use.
ws_batch_plan ws_choose_batches(ws_scope scope, double call_ns, double result_bytes,
                                double l2_bytes);

#endif
