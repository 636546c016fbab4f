// The state of one measurement in a worker: its buffers, input data and implementation state.
#ifndef WS_WORKER_FIXTURE_H
#define WS_WORKER_FIXTURE_H

#include "base/names.h"
#include "plan/problem.h"
#include "plan/variants.h"
#include "worker/memory_pool.h"
#include "worker/sample_counts.h"

typedef struct ws_fixture ws_fixture;

typedef struct {
    ws_call call; // first member, so that the public functions can cast a ws_call * to this type
    ws_fixture *fixture;
} ws_stream_context;

struct ws_fixture {
    // Set by the caller before ws_open_fixture.
    const char *name;
    const ws_case *definition;
    const ws_implementation *implementation;
    ws_scope scope;
    ws_problem problem;
    const ws_variant *variant;       // optional: that of `implementation`
    const ws_variant_list *variants; // of the problem; needed if it has a reference oracle
    const ws_fixture *input_source;  // if set, the inputs are copies of this fixture's
    uint64_t seed;
    const char *input_distributions; // the value of --inputs; nullptr means uniform
    ws_memory_pool *pool;
    // The previous repetition had the same buffers at the same addresses, so the WS_PATTERN buffers
    // are loaded. If so, `host_inputs_digest` is that repetition's.
    bool has_loaded_patterns;
    uint64_t host_inputs_digest; // of the arguments in host memory; 0 if unknown

    char choices[WS_MAX_CHOICES]; // ws_call.choices: from the check, or empty

    ws_status status; // the first failure, or WS_STATUS_OK
    ws_error reason;
    char long_reason[WS_MAX_MESSAGE + 1]; // set if `reason` is too short for the message

    const ws_backend *backend;
    int buffer_count;
    // Call c of a batch runs on streams[c % stream_count] with device_buffers[c]. The calls share
    // their input buffers and have separate result buffers, so that every call can be verified.
    int stream_count, initialized_stream_count, copy_count;
    ws_stream_context streams[WS_STREAM_COUNT];
    void *device_buffers[WS_MAX_BATCH_CALLS][WS_MAX_BUFFERS];
    void *bindings[WS_MAX_BATCH_CALLS]; // ws_call.binding, for the calls that `bind` has seen
    int binding_count;
    void *host_buffers[WS_MAX_BUFFERS]; // nullptr unless the scope uses a host copy
    // On the device: the values before a call, for the oracle.
    void *initial_buffers[WS_MAX_BUFFERS];
    void *level_buffers[WS_MAX_BUFFERS]; // on the device: lookup tables of buffers with `levels`

    uint64_t data_set;                      // the last one loaded; WS_KEEP_INPUTS if none
    uint64_t input_digests[WS_MAX_BUFFERS]; // of each argument and pattern, as loaded
    uint64_t inputs_digest;                 // the combination of input_digests
    uint64_t evidence_digest;               // of the WS_EVIDENCE buffers that `explain` last wrote
    bool has_stale_device_inputs;           // only the host copy of the inputs is valid

    ws_fixture *reference; // holds the reference oracle's results during a comparison

    double workspace_bytes, set_up_ns;
    double verify_ns;    // spent on poisoning, fingerprinting and comparing results
    bool has_arithmetic; // set-up called ws_set_arithmetic
    ws_arithmetic_unit arithmetic_unit;
    double executed_flops;
};

// Allocates the buffers and calls `set_up`. `kernel_variant` is the ws_call.path that `set_up`
// wrote during the check, or empty.
[[nodiscard]] bool ws_open_fixture(ws_fixture *fixture, const char *kernel_variant);
void ws_close_fixture(ws_fixture *fixture);

// Allocates and binds result buffers for batches of up to `call_count` calls. Returns false if the
// fixture has stopped, for example for lack of memory.
bool ws_reserve_batch(ws_fixture *fixture, int call_count);

// Stops the fixture with WS_STATUS_SKIPPED, and returns nullptr, if out of memory.
void *ws_allocate_buffer(ws_fixture *fixture, ws_memory_kind kind, const ws_buffer *buffer);

// Returns a call on stream `stream_index` that has no buffers or implementation state.
ws_stream_context ws_create_stream_context(ws_fixture *fixture, int stream_index);

// Returns call number `index` of a batch, with its buffers and binding set.
ws_call *ws_get_call(ws_fixture *fixture, int index);

static inline ws_fixture *ws_get_fixture(const ws_call *call) {
    return ((const ws_stream_context *)call)->fixture;
}

static inline const char *ws_get_reason(const ws_fixture *fixture) {
    return *fixture->long_reason ? fixture->long_reason : fixture->reason.text;
}

// Sets the fixture's status and reason, unless it has already stopped. Returns false.
bool ws_stop_fixture(ws_fixture *fixture, ws_status status, const char *format, ...)
    WS_PRINTF(3, 4);

// Waits for stream 0. Returns whether the status is still WS_STATUS_OK.
bool ws_synchronize_stream(ws_fixture *fixture);

// Waits for every stream. Returns whether the status is still WS_STATUS_OK.
bool ws_synchronize_device(ws_fixture *fixture);

// Whether the results have no oracle, or only the implementation itself.
static inline bool ws_is_unchecked(const ws_fixture *fixture) {
    if (!fixture->problem.reference_oracle)
        return !fixture->definition->oracle;
    return fixture->variants->count == 1 ||
           ws_sum_buffer_bytes(&fixture->problem, ws_is_result_buffer) == 0;
}

// Whether the implementation has a `prepare`, and the case does not set prepare_reads_inputs.
static inline bool ws_has_undeclared_prepare(const ws_fixture *fixture) {
    return fixture->implementation->prepare && !fixture->definition->prepare_reads_inputs;
}

// Whether the implementation's `run_to_host` replaces the harness's transfers.
static inline bool ws_has_custom_transfers(const ws_fixture *fixture) {
    return fixture->implementation->to_host_scopes & fixture->scope;
}

// Whether the scope's results end in host memory.
static inline bool ws_has_host_results(const ws_fixture *fixture) {
    return fixture->scope & WS_HOST_TIMED_SCOPES;
}

// Whether the scope's arguments start in host memory.
static inline bool ws_has_host_arguments(const ws_fixture *fixture) {
    return fixture->scope & (WS_UPLOAD_SCOPES | WS_HOST);
}

#endif
