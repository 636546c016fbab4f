#include "worker/sample.h"

#include "base/clock.h"

static void run_prepare(ws_fixture *fixture) {
    if (fixture->definition->prepare_reads_inputs)
        ws_restore_device_inputs(fixture);
    ws_synchronize_stream(fixture);
    for (int stream_index = 0;
         stream_index < fixture->stream_count && fixture->status == WS_STATUS_OK; stream_index++)
        fixture->implementation->prepare(ws_get_call(fixture, stream_index));
    ws_synchronize_device(fixture);
}

// Resets the arguments and the implementation to their state at the start of a sample.
static void reset_arguments(ws_fixture *fixture, ws_sample_options options) {
    // `prepare` must not run before any inputs are loaded.
    bool prepares_first = ws_has_undeclared_prepare(fixture) && fixture->data_set != WS_KEEP_INPUTS;
    if (prepares_first && !options.continues_batch && !options.rotation_count)
        run_prepare(fixture);
    if (options.data_set != WS_KEEP_INPUTS)
        ws_load_inputs(fixture, options.data_set);
    if (!options.keeps_results)
        ws_restore_inout_buffers(fixture, options.call_count);
    if (fixture->implementation->prepare && !prepares_first && !options.rotation_count)
        run_prepare(fixture);
}

typedef struct {
    ws_fixture *fixture;
    ws_sample_options options;
    bool digest_at_stop;
    bool replace_uploaded_inputs; // with WS_WARM_UP_DATA_SET, on the device
    double enqueue_ns;
} batch_context;

// The outer NVTX range is for a profiler's filter, and the inner one names the measurement in its
// report.
static void push_profiler_ranges(const batch_context *self) {
    if (self->options.is_profiled && self->fixture->backend->set_profiler_range) {
        self->fixture->backend->set_profiler_range("warpstat");
        self->fixture->backend->set_profiler_range(self->fixture->name);
    }
    if (self->options.observer)
        self->options.observer->begin_calls(self->options.observer);
}

static void pop_profiler_ranges(const batch_context *self) {
    if (self->options.observer)
        self->options.observer->end_calls(self->options.observer);
    for (int i = 0;
         self->options.is_profiled && self->fixture->backend->set_profiler_range && i < 2; i++)
        self->fixture->backend->set_profiler_range(nullptr);
}

static void invert_arguments(const batch_context *self) {
    const ws_fixture *fixture = self->fixture;
    for (int i = 0; i < fixture->buffer_count; i++) {
        const ws_buffer *buffer = &fixture->problem.buffers[i];
        int copy_count = buffer->role == WS_INOUT ? self->options.call_count : 1;
        for (int copy = 0; ws_is_argument_buffer(buffer) && copy < copy_count; copy++)
            fixture->backend->invert_bits(fixture->device_buffers[copy][i],
                                          ws_get_buffer_bytes(buffer));
    }
}

// Restores the inverted inputs. Work that started before the stream reached this point has read
// invalid values, and anything that it wrote is poisoned again.
static void enqueue_ordering_test(void *context) {
    const batch_context *self = context;
    invert_arguments(self);
    ws_poison_results(self->fixture, self->options.call_count);
}

static void enqueue_rotation(const batch_context *self) {
    for (int i = 0; i < self->options.call_count && self->fixture->status == WS_STATUS_OK; i++)
        self->fixture->implementation->run(ws_get_call(self->fixture, i));
}

// Every call is collected on stream 0, where the digests follow.
static void collect_results(const batch_context *self) {
    ws_fixture *fixture = self->fixture;
    for (int i = self->options.call_count - 1;
         fixture->implementation->collect && i >= 0 && fixture->status == WS_STATUS_OK; i--) {
        ws_call *call = ws_get_call(fixture, i);
        ws_stream stream = call->stream;
        call->stream = fixture->streams[0].call.stream;
        fixture->implementation->collect(call);
        call->stream = stream;
    }
}

static void enqueue_calls(void *context) {
    batch_context *self = context;
    push_profiler_ranges(self);
    for (int rotation = 1; rotation < self->options.rotation_count; rotation++)
        enqueue_rotation(self);
    if (self->options.resets_last_rotation) {
        collect_results(self); // overwrites the results in the implementation's own memory
        ws_restore_inout_buffers(self->fixture, self->options.call_count);
        ws_poison_results(self->fixture, self->options.call_count);
    }
    double start_ns = ws_get_time_ns();
    enqueue_rotation(self);
    self->enqueue_ns = ws_get_time_ns() - start_ns;
    pop_profiler_ranges(self);
}

static void enqueue_after_stop(void *context) {
    const batch_context *self = context;
    collect_results(self);
    if (self->digest_at_stop)
        ws_enqueue_result_digests(self->fixture, self->options.call_count);
}

static ws_timing_result time_on_device(batch_context *self) {
    ws_fixture *fixture = self->fixture;
    if (self->options.test_ordering) {
        invert_arguments(self);
        ws_synchronize_stream(fixture);
    }
    return fixture->backend->measure_time(&(ws_timing_request){
        .flush_l2 = fixture->scope == WS_KERNEL || self->options.flush_l2,
        .block_stream = self->options.block_stream,
        .stream_count = fixture->stream_count,
        .enqueue_before = self->options.test_ordering ? enqueue_ordering_test : nullptr,
        .enqueue_timed = enqueue_calls,
        .enqueue_after = self->options.test_ordering ? nullptr : enqueue_after_stop,
        .context = self,
        .test_ordering = self->options.test_ordering,
    });
}

static void enqueue_phase(ws_fixture *fixture, ws_call *call, int phase) {
    if (phase == WS_PHASE_KERNEL)
        fixture->implementation->run(call);
    for (int i = 0; i < fixture->buffer_count; i++) {
        const ws_buffer *buffer = &fixture->problem.buffers[i];
        if (phase == WS_PHASE_UPLOAD && fixture->scope != WS_DOWNLOAD &&
            ws_is_uploaded_buffer(buffer))
            fixture->backend->enqueue_copy(fixture->device_buffers[0][i], fixture->host_buffers[i],
                                           ws_get_buffer_bytes(buffer));
        if (phase == WS_PHASE_DOWNLOAD && ws_is_downloaded_buffer(buffer))
            fixture->backend->enqueue_copy(fixture->host_buffers[i], fixture->device_buffers[0][i],
                                           ws_get_buffer_bytes(buffer));
    }
}

static void run_with_transfers(const batch_context *self, ws_call *call) {
    ws_fixture *fixture = self->fixture;
    double *phases_ns = self->options.phases_ns;
    if (ws_has_custom_transfers(fixture))
        fixture->implementation->run_to_host(call);
    for (int phase = 0; !ws_has_custom_transfers(fixture) && phase < WS_PHASE_COUNT; phase++) {
        if (phase == WS_PHASE_KERNEL && self->replace_uploaded_inputs)
            ws_generate_inputs(fixture, WS_WARM_UP_DATA_SET);
        double start_ns = phases_ns ? ws_get_time_ns() : 0;
        enqueue_phase(fixture, call, phase);
        if (phases_ns && ws_synchronize_stream(fixture))
            phases_ns[phase] = ws_get_time_ns() - start_ns;
    }
    ws_synchronize_stream(fixture);
}

static ws_timing_result time_on_host(const batch_context *self) {
    ws_fixture *fixture = self->fixture;
    ws_call *call = ws_get_call(fixture, 0);
    push_profiler_ranges(self);
    double start_ns = ws_get_time_ns();
    if (fixture->scope == WS_HOST)
        fixture->implementation->run(call);
    else
        run_with_transfers(self, call);
    ws_timing_result timing = {.elapsed_ns = ws_get_time_ns() - start_ns};
    pop_profiler_ranges(self);
    if (self->options.test_ordering && fixture->scope != WS_HOST)
        timing.pending_ns =
            fixture->backend
                ->measure_time(&(ws_timing_request){.block_stream = true, .test_ordering = true})
                .pending_ns;
    return timing;
}

static ws_timing_result time_batch(batch_context *self) {
    if (!ws_synchronize_device(self->fixture))
        return (ws_timing_result){};
    bool is_host_timed = ws_has_host_results(self->fixture);
    ws_timing_result timing = is_host_timed ? time_on_host(self) : time_on_device(self);
    if (is_host_timed || self->options.test_ordering)
        collect_results(self);
    return timing;
}

ws_timing_result ws_take_sample(ws_fixture *fixture, ws_sample_options options,
                                ws_result_digests *digests) {
    reset_arguments(fixture, options);
    double start_ns = ws_get_time_ns();
    if (!options.keeps_results)
        ws_poison_results(fixture, options.call_count);
    if (fixture->scope & (WS_BATCHED_SCOPES | WS_DOWNLOAD) ||
        (fixture->scope == WS_HOST && options.data_set != WS_KEEP_INPUTS))
        ws_prefetch_inputs(fixture);
    // A digest between the stop event and the end of all work would count as pending work.
    batch_context context = {fixture, options,
                             .digest_at_stop =
                                 !ws_has_host_results(fixture) && !options.test_ordering};
    ws_synchronize_stream(fixture);
    fixture->verify_ns += ws_get_time_ns() - start_ns;

    ws_timing_result timing = time_batch(&context);
    timing.enqueue_ns = context.enqueue_ns;

    start_ns = ws_get_time_ns();
    if (context.digest_at_stop)
        ws_read_result_digests(fixture, options.call_count, digests);
    else
        ws_compute_result_digests(fixture, options.call_count, digests);
    ws_synchronize_device(fixture);
    fixture->verify_ns += ws_get_time_ns() - start_ns;
    return timing;
}

static bool is_resident_argument(const ws_buffer *buffer) {
    return ws_is_argument_buffer(buffer) && buffer->is_resident;
}

// If the harness uploads all the inputs, the warm-up values replace them on the device after the
// upload. This avoids loading host memory twice, and the implementation still never reads the timed
// values.
bool ws_run_warm_up(ws_fixture *fixture, bool block_stream) {
    bool replace_uploaded_inputs =
        fixture->scope & WS_UPLOAD_SCOPES && !ws_has_custom_transfers(fixture) &&
        !fixture->definition->prepare_reads_inputs &&
        ws_sum_buffer_bytes(&fixture->problem, is_resident_argument) == 0;
    uint64_t data_set = replace_uploaded_inputs ? WS_TIMED_DATA_SET : WS_WARM_UP_DATA_SET;
    batch_context context = {
        fixture,
        {.call_count = fixture->stream_count,
         .block_stream = block_stream,
         .data_set = fixture->data_set == data_set ? WS_KEEP_INPUTS : data_set},
        .replace_uploaded_inputs = replace_uploaded_inputs};
    reset_arguments(fixture, context.options);
    bool timed_out = time_batch(&context).blocking_kernel_timed_out;
    ws_synchronize_device(fixture);
    return !timed_out;
}

void ws_collect_evidence(ws_fixture *fixture) {
    if (!fixture->implementation->explain)
        return;
    fixture->implementation->explain(ws_get_call(fixture, 0));
    ws_synchronize_device(fixture);
    fixture->evidence_digest = 0;
    for (int i = 0; i < fixture->buffer_count; i++) {
        size_t bytes = ws_get_buffer_bytes(&fixture->problem.buffers[i]);
        if (fixture->problem.buffers[i].role != WS_EVIDENCE)
            continue;
        if (fixture->scope == WS_HOST)
            fixture->backend->copy_memory(fixture->device_buffers[0][i], fixture->host_buffers[i],
                                          bytes);
        fixture->evidence_digest += ws_hash_word(
            ws_compute_digest(fixture->backend, fixture->device_buffers[0][i], bytes), (size_t)i);
    }
}
