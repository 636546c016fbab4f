// Generates a measurement's input values. A data set is an ID that seeds all of them.
#ifndef WS_WORKER_INPUTS_H
#define WS_WORKER_INPUTS_H

#include "worker/fixture.h"

// The check compares the results for WS_TIMED_DATA_SET and WS_WARM_UP_DATA_SET with the oracle. A
// repetition warms up on the latter and times the former, so its first sample has values that are
// new to the implementation. WS_KEEP_INPUTS leaves the loaded values unchanged.
enum { WS_KEEP_INPUTS, WS_TIMED_DATA_SET, WS_WARM_UP_DATA_SET, WS_FIRST_FRESH_DATA_SET };

// Returns a random data set ID, so that not even a cache on disk can hold its results.
uint64_t ws_draw_fresh_data_set();

void ws_load_patterns(ws_fixture *fixture);

// Overwrites the arguments on the device only, without updating the fixture's digests.
void ws_generate_inputs(ws_fixture *fixture, uint64_t data_set);

// Generates the arguments, copies them to the host if the scope requires it, and records their
// digests.
void ws_load_inputs(ws_fixture *fixture, uint64_t data_set);

// Whether the distribution of some input spans many binades.
bool ws_has_wide_range_inputs(ws_fixture *fixture);

// Reverts the in-place updates of earlier calls, so that every sample does the same work.
void ws_restore_inout_buffers(ws_fixture *fixture, int call_count);

// Copies the inputs back to the device if a sample in an uploading scope has poisoned them there.
void ws_restore_device_inputs(ws_fixture *fixture);

// Stops the fixture with WS_STATUS_WRONG if the digest of an input or pattern buffer has changed.
bool ws_check_inputs_unchanged(ws_fixture *fixture);

// Reads the inputs into L2 if they fit or, in scope host, into the CPU's caches.
void ws_prefetch_inputs(ws_fixture *fixture);

#endif
