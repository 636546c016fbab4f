#include "worker/inputs.h"

#include "plan/distributions.h"

#include <stdlib.h>
#include <sys/random.h>

uint64_t ws_draw_fresh_data_set() {
    uint64_t random_bits;
    if (getentropy(&random_bits, sizeof random_bits) != 0)
        abort();
    return WS_FIRST_FRESH_DATA_SET + random_bits / 2;
}

// Calls buffer.fill for `element_count` values, and copies them to `destination` on the device.
static void call_fill_function(ws_fixture *fixture, ws_buffer buffer, int64_t element_count,
                               void *destination, uint64_t seed) {
    buffer.count = element_count;
    void *values = ws_reserve_host_scratch(fixture->pool, ws_get_buffer_bytes(&buffer));
    if (!values) {
        ws_stop_fixture(fixture, WS_STATUS_SKIPPED, "out of host memory to fill '%s'", buffer.name);
        return;
    }
    buffer.fill(fixture->problem.params, values, seed);
    fixture->backend->copy_memory(destination, values, ws_get_buffer_bytes(&buffer));
}

static uint64_t get_data_set_seed(const ws_fixture *fixture, uint64_t data_set) {
    return ws_random(fixture->seed, data_set - WS_TIMED_DATA_SET);
}

static bool has_selectable_distribution(const ws_buffer *buffer) {
    return ws_is_argument_buffer(buffer) && !ws_is_integer_type(buffer->type) && !buffer->fill &&
           buffer->low == buffer->high;
}

static ws_distribution select_distribution(ws_fixture *fixture, int index) {
    const ws_problem *problem = &fixture->problem;
    const char *text = problem->inputs ? problem->inputs : fixture->input_distributions;
    if (!text || !*text || !has_selectable_distribution(&problem->buffers[index]))
        return WS_DISTRIBUTION_UNIFORM;
    ws_distribution_list distributions;
    ws_error error;
    if (!ws_parse_distributions(text, &distributions, &error)) {
        ws_stop_fixture(fixture, WS_STATUS_FAILED, "inputs '%s': %s", text, error.text);
        return WS_DISTRIBUTION_UNIFORM;
    }
    int earlier_count = 0;
    for (int i = 0; i < index; i++)
        earlier_count += has_selectable_distribution(&problem->buffers[i]);
    return distributions.items[earlier_count];
}

bool ws_has_wide_range_inputs(ws_fixture *fixture) {
    for (int i = 0; i < fixture->buffer_count; i++)
        if (select_distribution(fixture, i) >= WS_DISTRIBUTION_SOFTMAX)
            return true;
    return false;
}

static void generate_buffer(ws_fixture *fixture, int index, uint64_t data_set) {
    const ws_buffer *buffer = &fixture->problem.buffers[index];
    if (fixture->input_source) {
        fixture->backend->copy_memory(fixture->initial_buffers[index],
                                      fixture->input_source->initial_buffers[index],
                                      ws_get_buffer_bytes(buffer));
        return;
    }
    uint64_t sequence = buffer->role == WS_PATTERN ? WS_MAX_BUFFERS : (uint64_t)index;
    uint64_t seed = ws_random(get_data_set_seed(fixture, data_set), sequence);
    if (buffer->fill && !buffer->levels) {
        call_fill_function(fixture, *buffer, buffer->count, fixture->initial_buffers[index], seed);
        return;
    }
    ws_fill_request request = {.type = buffer->type,
                               .values = fixture->initial_buffers[index],
                               .count = buffer->count,
                               .low = buffer->low,
                               .high = buffer->high,
                               .seed = seed,
                               .distribution = select_distribution(fixture, index),
                               .row_length = buffer->row_length > 0
                                                 ? buffer->row_length
                                                 : (int64_t)ceil(sqrt((double)buffer->count))};
    if (request.low == request.high) {
        ws_type_traits traits = ws_get_type_traits(buffer->type);
        request.high = ws_is_integer_type(buffer->type) ? fmin(1000, traits.max_value) : 1;
        bool is_unsigned = buffer->type == WS_U8 || buffer->type == WS_U16;
        request.low = is_unsigned ? 0 : buffer->type == WS_I8 ? INT8_MIN : -request.high;
    }
    if (buffer->fill) {
        call_fill_function(fixture, *buffer, buffer->levels, fixture->level_buffers[index], ~seed);
        request.levels = fixture->level_buffers[index];
        request.level_count = buffer->levels;
    }
    fixture->backend->fill_buffer(&request);
}

static void copy_buffers(ws_fixture *fixture, ws_role role, void *const *destinations,
                         void *const *sources) {
    for (int i = 0; i < fixture->buffer_count; i++)
        if (fixture->problem.buffers[i].role == role && fixture->host_buffers[i])
            fixture->backend->copy_memory(destinations[i], sources[i],
                                          ws_get_buffer_bytes(&fixture->problem.buffers[i]));
}

void ws_load_patterns(ws_fixture *fixture) {
    for (int i = 0; i < fixture->buffer_count; i++)
        if (fixture->problem.buffers[i].role == WS_PATTERN)
            generate_buffer(fixture, i, WS_TIMED_DATA_SET);
    copy_buffers(fixture, WS_PATTERN, fixture->host_buffers, fixture->initial_buffers);
}

static bool is_written_by_generator(const ws_fixture *fixture, int index) {
    const ws_problem *problem = &fixture->problem;
    return problem->generate && !fixture->input_source &&
           ws_is_argument_buffer(&problem->buffers[index]) &&
           (!problem->generated_buffer_mask || problem->generated_buffer_mask >> index & 1);
}

// In scope host, ws_problem.generate writes host memory, from which the device copy is made.
static void call_generator(ws_fixture *fixture, uint64_t data_set) {
    void *const *buffers =
        fixture->scope == WS_HOST ? fixture->host_buffers : fixture->initial_buffers;
    ws_stream_context generator = ws_create_stream_context(fixture, 0);
    for (int i = 0; i < fixture->buffer_count; i++)
        if (is_written_by_generator(fixture, i))
            generator.call.buffers[i] = buffers[i];
    if (ws_synchronize_stream(fixture))
        fixture->problem.generate(&generator.call, get_data_set_seed(fixture, data_set));
    ws_synchronize_device(fixture);
    for (int i = 0; fixture->scope == WS_HOST && i < fixture->buffer_count; i++)
        if (is_written_by_generator(fixture, i))
            fixture->backend->copy_memory(fixture->initial_buffers[i], buffers[i],
                                          ws_get_buffer_bytes(&fixture->problem.buffers[i]));
}

void ws_generate_inputs(ws_fixture *fixture, uint64_t data_set) {
    bool needs_generator = false;
    for (int i = 0; i < fixture->buffer_count; i++)
        if (is_written_by_generator(fixture, i))
            needs_generator = true;
        else if (ws_is_argument_buffer(&fixture->problem.buffers[i]))
            generate_buffer(fixture, i, data_set);
    if (needs_generator)
        call_generator(fixture, data_set);
}

static bool is_read_by_calls(const ws_buffer *buffer) {
    return ws_is_argument_buffer(buffer) || buffer->role == WS_PATTERN;
}

// Stores the digest of buffers[i] in digests[i]. A buffer that calls do not read is treated as
// empty.
static void digest_inputs(const ws_fixture *fixture, const ws_backend *backend,
                          void *const *buffers, uint64_t digests[WS_MAX_BUFFERS]) {
    ws_memory_region_list regions = {.count = fixture->buffer_count};
    for (int i = 0; i < fixture->buffer_count; i++)
        if (is_read_by_calls(&fixture->problem.buffers[i]))
            regions.items[i] =
                (ws_memory_region){buffers[i], ws_get_buffer_bytes(&fixture->problem.buffers[i])};
    backend->enqueue_digests(&regions, 0);
    backend->read_digests(digests, regions.count);
}

void ws_load_inputs(ws_fixture *fixture, uint64_t data_set) {
    ws_generate_inputs(fixture, data_set);
    digest_inputs(fixture, fixture->backend, fixture->initial_buffers, fixture->input_digests);
    fixture->data_set = data_set;
    fixture->has_stale_device_inputs = false;
    fixture->inputs_digest = 0;
    for (int i = 0; i < fixture->buffer_count; i++)
        fixture->inputs_digest += ws_hash_word(fixture->input_digests[i], (size_t)i);
    // WS_INOUT buffers are not copied here: each sample restores them from initial_buffers.
    if (fixture->host_inputs_digest != fixture->inputs_digest)
        copy_buffers(fixture, WS_INPUT, fixture->host_buffers, fixture->initial_buffers);
    fixture->host_inputs_digest = fixture->inputs_digest;
}

void ws_restore_inout_buffers(ws_fixture *fixture, int call_count) {
    for (int i = 0; i < fixture->buffer_count; i++) {
        const ws_buffer *buffer = &fixture->problem.buffers[i];
        for (int call = 0; buffer->role == WS_INOUT && call < call_count; call++)
            fixture->backend->enqueue_copy(
                ws_has_host_arguments(fixture) && fixture->host_buffers[i]
                    ? fixture->host_buffers[i]
                    : fixture->device_buffers[call][i],
                fixture->initial_buffers[i], ws_get_buffer_bytes(buffer));
    }
}

void ws_restore_device_inputs(ws_fixture *fixture) {
    if (fixture->has_stale_device_inputs)
        copy_buffers(fixture, WS_INPUT, fixture->initial_buffers, fixture->host_buffers);
    fixture->has_stale_device_inputs = false;
}

bool ws_check_inputs_unchanged(ws_fixture *fixture) {
    fixture->has_stale_device_inputs |= ws_has_host_arguments(fixture);
    ws_restore_device_inputs(fixture);
    if (fixture->scope == WS_HOST)
        copy_buffers(fixture, WS_PATTERN, fixture->initial_buffers, fixture->host_buffers);
    uint64_t digests[WS_MAX_BUFFERS];
    digest_inputs(fixture, fixture->backend, fixture->initial_buffers, digests);
    for (int i = 0; i < fixture->buffer_count && ws_synchronize_stream(fixture); i++)
        if (digests[i] != fixture->input_digests[i])
            ws_stop_fixture(fixture, WS_STATUS_WRONG,
                            "the implementation changed the input '%s', which is not WS_INOUT",
                            fixture->problem.buffers[i].name);
    return fixture->status == WS_STATUS_OK;
}

void ws_prefetch_inputs(ws_fixture *fixture) {
    uint64_t unused_digests[WS_MAX_BUFFERS];
    if (fixture->scope == WS_HOST)
        digest_inputs(fixture, &ws_host_backend, fixture->host_buffers, unused_digests);
    else if (ws_sum_buffer_bytes(&fixture->problem, is_read_by_calls) <=
             (double)fixture->backend->get_l2_bytes())
        digest_inputs(fixture, fixture->backend, fixture->initial_buffers, unused_digests);
}
