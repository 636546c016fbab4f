// Random operands and a timer, for the searches for a library's fastest algorithm.
#ifndef REFERENCE_AUTOTUNE_CUH
#define REFERENCE_AUTOTUNE_CUH

#include "warpstat.h"

#include <functional>

// Allocates device memory that is not reported as workspace; release it with cudaFree. Returns
// nullptr, and leaves no CUDA error, if `bytes` do not fit.
void *ws_try_allocate(size_t bytes);

// Enqueues a kernel that fills `values` with `count` elements, uniform in [-1, 1].
void ws_fill_uniform(void *values, int64_t count, uint64_t seed, ws_stream stream,
                     ws_type type = WS_F32);

// Times calls as scope WS_KERNEL does: with a cold L2, and without the host's launch time.
struct ws_autotune_timer {
    ws_stream stream;
    cudaEvent_t start, stop;
    uint4 *l2_flush_buffer; // nullptr if it does not fit, in which case calls are timed warm
    size_t l2_flush_bytes;
};

ws_autotune_timer ws_create_autotune_timer(ws_stream stream);
void ws_destroy_autotune_timer(const ws_autotune_timer &timer);

// Returns the minimum time of up to five calls of a candidate. `enqueue` puts one call on the
// timer's stream, and returns whether it succeeded. Returns INFINITY if a call fails, or as soon as
// the candidate is clearly slower than `best_ms`.
float ws_time_candidate_ms(const ws_autotune_timer &timer, float best_ms,
                           const std::function<bool()> &enqueue);

#endif
