#include "worker/fixture.h"

#include "base/clock.h"
#include "worker/inputs.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_continuation_byte(char byte) {
    return (byte & 0xc0) == 0x80;
}

// A message over WS_MAX_MESSAGE loses its middle, since a traceback ends with the cause.
static void store_long_reason(ws_fixture *fixture, const char *text, size_t length) {
    size_t head_length = length, tail_offset = length;
    if (length > WS_MAX_MESSAGE) {
        head_length = WS_MAX_MESSAGE / 2 - 16;
        tail_offset = length - head_length;
    }
    while (head_length > 0 && is_continuation_byte(text[head_length]))
        head_length--;
    while (is_continuation_byte(text[tail_offset]))
        tail_offset++;
    snprintf(fixture->long_reason, sizeof fixture->long_reason, "%.*s%s%s", (int)head_length, text,
             head_length < length ? " [...] " : "", text + tail_offset);
}

static void set_status(ws_fixture *fixture, ws_status status, const char *format,
                       va_list arguments) {
    if (fixture->status != WS_STATUS_OK)
        return;
    fixture->status = status;
    char *text;
    int length = vasprintf(&text, format, arguments);
    if (length < 0)
        abort(); // out of memory, as in base/alloc.h
    ws_set_error(&fixture->reason, "%s", text);
    if ((size_t)length >= sizeof fixture->reason.text)
        store_long_reason(fixture, text, (size_t)length);
    free(text);
}

bool ws_stop_fixture(ws_fixture *fixture, ws_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    set_status(fixture, status, format, arguments);
    va_end(arguments);
    return false;
}

bool ws_synchronize_stream(ws_fixture *fixture) {
    ws_error error;
    if (!fixture->backend->synchronize_stream(&error))
        ws_stop_fixture(fixture, WS_STATUS_FAILED, "%s", error.text);
    return fixture->status == WS_STATUS_OK;
}

bool ws_synchronize_device(ws_fixture *fixture) {
    fixture->backend->synchronize_device();
    return ws_synchronize_stream(fixture);
}

// ---- The functions of warpstat.h that an implementation calls ----

void ws_fail(ws_call *call, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    set_status(ws_get_fixture(call), WS_STATUS_FAILED, format, arguments);
    va_end(arguments);
}

void ws_skip(ws_call *call, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    set_status(ws_get_fixture(call), WS_STATUS_SKIPPED, format, arguments);
    va_end(arguments);
}

void ws_set_arithmetic(ws_call *call, ws_arithmetic_unit unit, double executed_flops) {
    ws_fixture *fixture = ws_get_fixture(call);
    if (unit > WS_UNIT_TENSOR_INT8 || !(executed_flops >= 0 && executed_flops <= 1e60)) {
        ws_fail(call, "ws_set_arithmetic: invalid unit %d or executed_flops %g", (int)unit,
                executed_flops);
        return;
    }
    fixture->has_arithmetic = true;
    fixture->arithmetic_unit = unit;
    fixture->executed_flops = round(executed_flops);
}

static void *allocate_memory(ws_fixture *fixture, ws_memory_kind kind, size_t bytes,
                             const char *name, ws_status out_of_memory_status) {
    if (fixture->status != WS_STATUS_OK)
        return nullptr;
    if (fixture->backend == &ws_host_backend)
        kind = WS_HOST_MEMORY;
    ws_error error;
    void *memory = ws_allocate_from_pool(fixture->pool, kind, bytes, name, &error);
    if (!memory)
        ws_stop_fixture(fixture, out_of_memory_status, "%s", error.text);
    return memory;
}

static void *allocate_workspace(ws_call *call, ws_memory_kind kind, size_t bytes) {
    ws_fixture *fixture = ws_get_fixture(call);
    void *memory = allocate_memory(fixture, kind, bytes, "workspace", WS_STATUS_FAILED);
    if (memory && kind == WS_DEVICE_MEMORY) {
        fixture->workspace_bytes += (double)bytes / fixture->stream_count;
        fixture->backend->set_memory(memory, 0, bytes);
        ws_synchronize_stream(fixture); // set-up may use it on another stream
    } else if (memory) {
        memset(memory, 0, bytes);
    }
    return memory;
}

void *ws_device_memory(ws_call *call, size_t bytes) {
    return allocate_workspace(call, WS_DEVICE_MEMORY, bytes);
}

void *ws_pinned_memory(ws_call *call, size_t bytes) {
    return allocate_workspace(call, WS_PINNED_MEMORY, bytes);
}

void *ws_host_memory(ws_call *call, size_t bytes) {
    return allocate_workspace(call, WS_HOST_MEMORY, bytes);
}

// ---- Buffers ----

void *ws_allocate_buffer(ws_fixture *fixture, ws_memory_kind kind, const ws_buffer *buffer) {
    return allocate_memory(fixture, kind, ws_get_buffer_bytes(buffer), buffer->name,
                           WS_STATUS_SKIPPED);
}

static void allocate_on_device(ws_fixture *fixture, int index) {
    const ws_buffer *buffer = &fixture->problem.buffers[index];
    fixture->device_buffers[0][index] = ws_allocate_buffer(fixture, WS_DEVICE_MEMORY, buffer);
    fixture->initial_buffers[index] = buffer->role == WS_INOUT
                                          ? ws_allocate_buffer(fixture, WS_DEVICE_MEMORY, buffer)
                                          : fixture->device_buffers[0][index];
    if (buffer->fill && buffer->levels)
        fixture->level_buffers[index] =
            allocate_memory(fixture, WS_DEVICE_MEMORY, (size_t)buffer->levels * sizeof(double),
                            buffer->name, WS_STATUS_SKIPPED);
}

static void allocate_result_copies(ws_fixture *fixture, int call_count) {
    for (; fixture->copy_count < call_count && fixture->status == WS_STATUS_OK;
         fixture->copy_count++)
        for (int i = 0; i < fixture->buffer_count; i++) {
            const ws_buffer *buffer = &fixture->problem.buffers[i];
            fixture->device_buffers[fixture->copy_count][i] =
                ws_is_result_buffer(buffer) ? ws_allocate_buffer(fixture, WS_DEVICE_MEMORY, buffer)
                                            : fixture->device_buffers[0][i];
        }
}

static void allocate_on_host(ws_fixture *fixture, int index) {
    const ws_buffer *buffer = &fixture->problem.buffers[index];
    bool is_needed = buffer->role == WS_PATTERN || fixture->scope == WS_HOST ||
                     (ws_is_uploaded_buffer(buffer) && ws_has_host_arguments(fixture)) ||
                     (ws_is_downloaded_buffer(buffer) && fixture->scope & WS_DOWNLOAD_SCOPES);
    bool is_pinned = fixture->scope == WS_DOWNLOAD || fixture->scope == WS_ROUNDTRIP;
    if (fixture->backend == &ws_host_backend)
        fixture->host_buffers[index] = fixture->device_buffers[0][index];
    else if (is_needed)
        fixture->host_buffers[index] =
            ws_allocate_buffer(fixture, is_pinned ? WS_PINNED_MEMORY : WS_HOST_MEMORY, buffer);
}

// ---- Calls ----

ws_stream_context ws_create_stream_context(ws_fixture *fixture, int stream_index) {
    ws_call call = {
        .params = fixture->problem.params, .scope = fixture->scope, .problem = &fixture->problem};
    if (fixture->scope != WS_HOST)
        call.stream = fixture->backend->get_stream(stream_index);
    return (ws_stream_context){call, fixture};
}

ws_call *ws_get_call(ws_fixture *fixture, int index) {
    ws_call *call = &fixture->streams[index % fixture->stream_count].call;
    size_t table_bytes = (size_t)fixture->buffer_count * sizeof(void *);
    memcpy(call->buffers,
           fixture->scope == WS_HOST ? fixture->host_buffers : fixture->device_buffers[index],
           table_bytes);
    memcpy(call->host, fixture->host_buffers, table_bytes);
    // Without result buffers, all calls on a stream share the binding of its first call.
    call->binding =
        fixture->bindings[index < fixture->binding_count ? index : index % fixture->stream_count];
    return call;
}

// Runs `bind` for the sets of buffers that it has not seen. The timed values are not loaded yet, so
// it cannot compute their results.
static bool bind_new_calls(ws_fixture *fixture) {
    bool has_results = ws_sum_buffer_bytes(&fixture->problem, ws_is_result_buffer) > 0;
    int call_count = has_results ? fixture->copy_count : fixture->stream_count;
    if (fixture->status != WS_STATUS_OK || !fixture->implementation->bind ||
        fixture->binding_count == call_count)
        return fixture->status == WS_STATUS_OK;
    if (fixture->data_set != WS_WARM_UP_DATA_SET)
        ws_load_inputs(fixture, WS_WARM_UP_DATA_SET);
    ws_restore_inout_buffers(fixture, call_count);
    while (ws_synchronize_device(fixture) && fixture->binding_count < call_count) {
        int index = fixture->binding_count++;
        double start_ns = ws_get_time_ns(), workspace_bytes = fixture->workspace_bytes;
        ws_call *call = ws_get_call(fixture, index);
        fixture->implementation->bind(call);
        fixture->bindings[index] = call->binding;
        if (index == 0)
            fixture->set_up_ns += ws_get_time_ns() - start_ns;
        if (index >= fixture->stream_count) // the reported workspace is that of one call
            fixture->workspace_bytes = workspace_bytes;
    }
    if (fixture->status == WS_STATUS_OK && !ws_check_inputs_unchanged(fixture) &&
        fixture->status == WS_STATUS_WRONG)
        ws_set_error(&fixture->reason,
                     "%s (before its first call; give the buffer a range or a `fill` instead)",
                     fixture->reason.text);
    return fixture->status == WS_STATUS_OK;
}

bool ws_reserve_batch(ws_fixture *fixture, int call_count) {
    allocate_result_copies(fixture, call_count);
    return bind_new_calls(fixture);
}

// ---- Opening and closing ----

static void set_up_next_stream(ws_fixture *fixture, const char *kernel_variant) {
    int index = fixture->initialized_stream_count++;
    ws_stream_context *stream_context = &fixture->streams[index];
    *stream_context = ws_create_stream_context(fixture, index);
    stream_context->call.choices = fixture->choices;
    stream_context->call.user_data = fixture->implementation->user_data;
    for (int i = 0; i < fixture->buffer_count; i++)
        if (fixture->problem.buffers[i].role == WS_PATTERN)
            stream_context->call.host[i] = fixture->host_buffers[i];
    snprintf(stream_context->call.path, sizeof stream_context->call.path, "%s", kernel_variant);
    if (fixture->implementation->set_up)
        fixture->implementation->set_up(&stream_context->call);
}

bool ws_open_fixture(ws_fixture *fixture, const char *kernel_variant) {
    fixture->backend = fixture->pool->backend;
    fixture->buffer_count = ws_count_buffers(&fixture->problem);
    fixture->stream_count = fixture->scope == WS_STREAMS ? WS_STREAM_COUNT : 1;
    fixture->copy_count = 1;
    if (fixture->implementation->collect && fixture->scope & WS_DOWNLOAD_SCOPES)
        return ws_stop_fixture(fixture, WS_STATUS_SKIPPED,
                               "it returns results in its own memory, which scope %s cannot time",
                               ws_get_scope_name(fixture->scope));

    for (int i = 0; i < fixture->buffer_count; i++)
        allocate_on_device(fixture, i);
    for (int i = 0; i < fixture->buffer_count; i++)
        allocate_on_host(fixture, i);
    if (fixture->scope & WS_BATCHED_SCOPES)
        allocate_result_copies(fixture, WS_MIN_BATCHES * fixture->stream_count);
    if (fixture->status == WS_STATUS_OK && !fixture->has_loaded_patterns)
        ws_load_patterns(fixture);
    if (!ws_synchronize_stream(fixture))
        return false;

    // The previous implementation's workspace must not limit the memory for an algorithm search.
    if (!fixture->pool->shares_slabs)
        ws_free_idle_slabs(fixture->pool);
    double start_ns = ws_get_time_ns();
    set_up_next_stream(fixture, kernel_variant);
    ws_synchronize_stream(fixture);
    fixture->set_up_ns = ws_get_time_ns() - start_ns;
    while (fixture->status == WS_STATUS_OK &&
           fixture->initialized_stream_count < fixture->stream_count)
        set_up_next_stream(fixture, fixture->streams[0].call.path);
    return ws_synchronize_stream(fixture) && bind_new_calls(fixture);
}

void ws_close_fixture(ws_fixture *fixture) {
    for (int i = 0; fixture->implementation->unbind && i < fixture->binding_count; i++)
        fixture->implementation->unbind(ws_get_call(fixture, i));
    for (int i = 0; fixture->implementation->tear_down && i < fixture->initialized_stream_count;
         i++)
        fixture->implementation->tear_down(&fixture->streams[i].call);
    ws_synchronize_device(fixture);
    if (fixture->backend->restore_cache_policy && !fixture->input_source) // that one is still open
        fixture->backend->restore_cache_policy();
    ws_reset_pool(fixture->pool);
}
