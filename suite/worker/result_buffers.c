#include "worker/result_buffers.h"

// The GPU accesses pinned memory several times faster than one CPU core, and leaves the CPU's
// caches in the same state as a transfer. Below this size, the launch costs more than it saves.
constexpr double MIN_BYTES_FOR_GPU_ACCESS = 256 << 10;

// Returns the backend that poisons and digests the results in host memory.
static const ws_backend *select_backend_for_host_results(const ws_fixture *fixture) {
    bool is_pinned = fixture->scope == WS_DOWNLOAD || fixture->scope == WS_ROUNDTRIP;
    return is_pinned && ws_sum_buffer_bytes(&fixture->problem, ws_is_downloaded_buffer) >=
                            MIN_BYTES_FOR_GPU_ACCESS
               ? fixture->backend
               : &ws_host_backend;
}

static unsigned sample_index;

int ws_get_integer_poison() {
    return sample_index % 2 ? 0x5a : 0xff;
}

bool ws_is_integer_output(const ws_buffer *buffer) {
    return buffer->role == WS_OUTPUT && ws_is_integer_type(buffer->type);
}

void ws_poison_results(ws_fixture *fixture, int call_count) {
    sample_index++;
    bool is_uploading = fixture->scope & WS_UPLOAD_SCOPES;
    // Otherwise the harness's download copies the poisoned device buffer to the host.
    bool writes_to_host = fixture->scope == WS_HOST || ws_has_custom_transfers(fixture);
    for (int i = 0; i < fixture->buffer_count; i++) {
        const ws_buffer *buffer = &fixture->problem.buffers[i];
        size_t bytes = ws_get_buffer_bytes(buffer);
        // 0xff bytes form a NaN.
        int byte = ws_is_integer_type(buffer->type) ? ws_get_integer_poison() : 0xff;
        bool is_output = buffer->role == WS_OUTPUT;
        if (fixture->scope != WS_HOST &&
            (is_output || (is_uploading && ws_is_uploaded_buffer(buffer))))
            for (int call = call_count - 1; call >= 0; call--) // call 0 last, so it stays in L2
                fixture->backend->set_memory(fixture->device_buffers[call][i], byte, bytes);
        bool is_downloaded = buffer->role == WS_INOUT && fixture->scope == WS_DOWNLOAD;
        if (writes_to_host && fixture->host_buffers[i] && (is_output || is_downloaded))
            select_backend_for_host_results(fixture)->set_memory(fixture->host_buffers[i], byte,
                                                                 bytes);
    }
    fixture->has_stale_device_inputs |= is_uploading;
}

static ws_memory_region_list list_results(const ws_fixture *fixture, void *const *buffers) {
    ws_memory_region_list regions = {.count = fixture->buffer_count};
    for (int i = 0; i < fixture->buffer_count; i++)
        if (ws_is_result_buffer(&fixture->problem.buffers[i]) && buffers[i])
            regions.items[i] =
                (ws_memory_region){buffers[i], ws_get_buffer_bytes(&fixture->problem.buffers[i])};
    return regions;
}

// Starts with the last call, which is the most likely to be unfinished.
void ws_enqueue_result_digests(ws_fixture *fixture, int call_count) {
    for (int call = call_count - 1; call >= 0; call--) {
        ws_memory_region_list regions = list_results(fixture, fixture->device_buffers[call]);
        fixture->backend->enqueue_digests(&regions, call * fixture->buffer_count);
    }
}

void ws_read_result_digests(ws_fixture *fixture, int call_count, ws_result_digests *digests) {
    digests->call_count = call_count;
    fixture->backend->read_digests(digests->values, call_count * fixture->buffer_count);
}

// In a scope with host results, the resident ones have no host buffer.
static void digest_resident_results(ws_fixture *fixture, ws_result_digests *digests) {
    void *resident_buffers[WS_MAX_BUFFERS] = {};
    bool has_resident_results = false;
    for (int i = 0; i < fixture->buffer_count; i++)
        if (ws_is_result_buffer(&fixture->problem.buffers[i]) && !fixture->host_buffers[i]) {
            resident_buffers[i] = fixture->device_buffers[0][i];
            has_resident_results = true;
        }
    if (!has_resident_results)
        return;
    ws_memory_region_list regions = list_results(fixture, resident_buffers);
    uint64_t values[WS_MAX_BUFFERS];
    fixture->backend->enqueue_digests(&regions, 0);
    fixture->backend->read_digests(values, regions.count);
    for (int i = 0; i < fixture->buffer_count; i++)
        if (resident_buffers[i])
            digests->values[i] = values[i];
}

void ws_compute_result_digests(ws_fixture *fixture, int call_count, ws_result_digests *digests) {
    if (!ws_has_host_results(fixture)) {
        ws_enqueue_result_digests(fixture, call_count);
        ws_read_result_digests(fixture, call_count, digests);
        return;
    }
    const ws_backend *backend = select_backend_for_host_results(fixture);
    ws_memory_region_list regions = list_results(fixture, fixture->host_buffers);
    backend->enqueue_digests(&regions, 0);
    backend->read_digests(digests->values, regions.count);
    digests->call_count = 1;
    digest_resident_results(fixture, digests);
}

int64_t ws_find_nan_result(const ws_fixture *fixture, int call, int output, bool *is_poison) {
    const ws_buffer *buffer = &fixture->problem.buffers[output];
    const char *values = fixture->device_buffers[call][output];
    int64_t index = fixture->backend->find_nan(buffer->type, values, buffer->count);
    uint64_t bits = index < 0 ? 0 : UINT64_MAX;
    if (index >= 0) {
        size_t element_bytes = ws_get_buffer_bytes(buffer) / (size_t)buffer->count;
        fixture->backend->copy_memory(&bits, values + (size_t)index * element_bytes, element_bytes);
    }
    *is_poison = bits == UINT64_MAX;
    return index;
}

void ws_upload_results(ws_fixture *fixture) {
    for (int i = 0; ws_has_host_results(fixture) && i < fixture->buffer_count; i++)
        if (ws_is_result_buffer(&fixture->problem.buffers[i]) && fixture->host_buffers[i])
            fixture->backend->copy_memory(fixture->device_buffers[0][i], fixture->host_buffers[i],
                                          ws_get_buffer_bytes(&fixture->problem.buffers[i]));
}
