// The interface through which a worker allocates, generates and compares data: on the GPU or,
// without one, on the host. The harness calls CUDA only through this function table.
#ifndef WS_DEVICE_BACKEND_H
#define WS_DEVICE_BACKEND_H

#include "base/error.h"
#include "device/elements.h"
#include "device/fingerprint.h"
#include "device/power_state.h"

#include <jansson.h>

static constexpr int WS_STREAM_COUNT = 16;
static constexpr int WS_MAX_BATCH_CALLS = 5 * WS_STREAM_COUNT;
static constexpr int WS_MAX_DIGEST_SLOTS = WS_MAX_BATCH_CALLS * WS_MAX_BUFFERS;

typedef enum { WS_DEVICE_MEMORY, WS_PINNED_MEMORY, WS_HOST_MEMORY } ws_memory_kind;

typedef struct {
    bool flush_l2;     // before the blocking kernel and the start event
    bool block_stream; // launch the blocking kernel, which spins until all work is enqueued
    int stream_count;
    void (*enqueue_before)(void *context); // optional untimed work, after the blocking kernel
    void (*enqueue_timed)(void *context);
    void (*enqueue_after)(void *context); // optional untimed work, right after the stop event
    void *context;
    // Releases the blocking kernel late, so that work that is not ordered after it starts first,
    // and measures ws_timing_result.pending_ns.
    bool test_ordering;
} ws_timing_request;

typedef struct {
    double elapsed_ns;
    // `enqueue_timed` waited for the GPU until the blocking kernel timed out, so `elapsed_ns` is
    // invalid.
    bool blocking_kernel_timed_out;
    double pending_ns; // how long the device stayed busy after the stop event
    double enqueue_ns; // the host's time in `enqueue_timed`; set by the worker
} ws_timing_result;

// Work is ordered on stream 0, and `synchronize_stream` reports any error in it.
typedef struct {
    void *(*allocate_memory)(ws_memory_kind kind, size_t bytes); // nullptr if out of memory
    void (*free_memory)(ws_memory_kind kind, void *memory);
    // Synchronous, between any two kinds of memory.
    void (*copy_memory)(void *destination, const void *source, size_t bytes);
    void (*enqueue_copy)(void *destination, const void *source, size_t bytes);
    void (*set_memory)(void *data, int byte, size_t bytes); // device or pinned memory
    bool (*synchronize_stream)(ws_error *error);
    void (*synchronize_device)(); // waits for every stream

    void (*fill_buffer)(const ws_fill_request *request);
    ws_error_stats (*compare_elements)(const ws_element_comparison *comparison);
    // Writes values[i] to expected[i], with no scale, for i in [0, element_count).
    void (*convert_elements)(ws_type type, const void *values, int64_t element_count,
                             ws_truth *expected);
    // Returns the index of the last NaN, or -1.
    int64_t (*find_nan)(ws_type type, const void *values, int64_t element_count);
    // Writes the digest of region r, in device or pinned memory, to slot first_slot + r.
    void (*enqueue_digests)(const ws_memory_region_list *regions, int first_slot);
    // Waits for slots [0, slot_count), copies them to `digests` and clears them.
    void (*read_digests)(uint64_t *digests, int slot_count);
    ws_sketch (*compute_sketch)(ws_type type, const void *values, int64_t element_count);
    // Returns false if `oracle` has no function for this backend.
    bool (*run_oracle)(const ws_oracle *oracle, ws_query query);

    // The remaining members are nullptr in the host backend.
    bool (*create_context)(ws_error *error); // must precede all other calls
    void (*attach_thread)();                 // selects the worker's device in the calling thread
    ws_stream (*get_stream)(int index);
    void (*invert_bits)(void *data, size_t bytes);
    size_t (*get_l2_bytes)();
    bool (*has_memory_checker)();   // the process runs under compute-sanitizer
    void (*restore_cache_policy)(); // undoes an implementation's L2 settings
    ws_timing_result (*measure_time)(const ws_timing_request *request);
    void (*set_profiler_range)(const char *name); // pushes an NVTX range; nullptr pops one
    // Adds the device's state after a repetition in `scope` to `line`, a line of samples.jsonl.
    void (*record_state)(ws_scope scope, json_t *line);
    // May run on another thread. Without `includes_clock`, it reads only the energy counter.
    ws_power_state (*read_power_state)(bool includes_clock);
    json_t *(*query_device)(); // returns run.json's "gpu", with "uuid" instead of its digest
    json_t *(*measure_ceilings)(ws_error *error);
    // Returns the "uuid" of `device` and its "node_index" among all GPUs of the node, including
    // those that this process cannot see. It needs no context.
    json_t *(*identify_device)(int device);
} ws_backend;

static inline uint64_t ws_compute_digest(const ws_backend *backend, const void *data,
                                         size_t bytes) {
    ws_memory_region_list regions = {1, {{data, bytes}}};
    uint64_t digest = 0;
    backend->enqueue_digests(&regions, 0);
    backend->read_digests(&digest, 1);
    return digest;
}

WS_EXTERN const ws_backend ws_host_backend;
// The host backend fills, copies and digests a region of at least this size on several threads.
static constexpr size_t WS_MIN_PARALLEL_BYTES = 16 << 20;

typedef enum {
    WS_GPU_READY,
    WS_GPU_ABSENT,        // no GPU, driver or toolkit: the run continues on the CPU only
    WS_GPU_INVALID_INDEX, // GPUs exist, but the device index is out of range
    WS_GPU_FAULT,         // a driver is installed, and reports an error
} ws_gpu_status;

// Loads the driver and looks up the GPU with index `device`, without creating a context.
WS_EXTERN ws_gpu_status ws_find_gpu(int device, const ws_backend **backend, ws_error *error);

#endif
