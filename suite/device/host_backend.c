// The backend for a worker without a GPU. All memory is host memory, and all work is synchronous.
#include "device/backend.h"

#include "base/parallel.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Linux may overcommit, so malloc alone does not refuse more than the physical memory.
static void *allocate_memory([[maybe_unused]] ws_memory_kind kind, size_t bytes) {
    size_t physical_bytes = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    return bytes <= physical_bytes ? malloc(bytes) : nullptr;
}

static void free_memory([[maybe_unused]] ws_memory_kind kind, void *memory) {
    free(memory);
}

// A fill, copy or digest pass over a region. A region that exceeds a core's caches is split across
// threads.
typedef struct {
    ws_memory_region region;
    size_t chunk_bytes;
    int fill_byte;
    char *copy_destination;
    _Atomic uint64_t digest;
} region_pass;

static void run_pass(region_pass *pass, void (*process_chunk)(size_t index, void *pass)) {
    pass->chunk_bytes =
        pass->region.bytes < WS_MIN_PARALLEL_BYTES ? WS_MIN_PARALLEL_BYTES : 2 << 20;
    ws_run_parallel_jobs((pass->region.bytes + pass->chunk_bytes - 1) / pass->chunk_bytes,
                         process_chunk, pass);
}

// Chunks are numbered from the end of the region. Returns the offset of chunk `index`.
static size_t locate_chunk(const region_pass *pass, size_t index, size_t *bytes) {
    size_t offset = ((pass->region.bytes - 1) / pass->chunk_bytes - index) * pass->chunk_bytes;
    *bytes = index == 0 ? pass->region.bytes - offset : pass->chunk_bytes;
    return offset;
}

static void fill_chunk(size_t index, void *context) {
    const region_pass *pass = context;
    size_t bytes, offset = locate_chunk(pass, index, &bytes);
    memset((char *)pass->region.data + offset, pass->fill_byte, bytes);
}

static void set_memory(void *memory, int byte, size_t bytes) {
    run_pass(&(region_pass){.region = {memory, bytes}, .fill_byte = byte}, fill_chunk);
}

static void copy_chunk(size_t index, void *context) {
    const region_pass *pass = context;
    size_t bytes, offset = locate_chunk(pass, index, &bytes);
    memcpy(pass->copy_destination + offset, (const char *)pass->region.data + offset, bytes);
}

static void copy_memory(void *destination, const void *source, size_t bytes) {
    if (destination != source)
        run_pass(&(region_pass){.region = {source, bytes}, .copy_destination = destination},
                 copy_chunk);
}

static bool synchronize_stream([[maybe_unused]] ws_error *error) {
    return true;
}

// Smaller buffers are one job, which runs on the calling thread.
static constexpr int64_t FILL_JOB_ELEMENTS = 1 << 21;

static void fill_elements(size_t job_index, void *context) {
    const ws_fill_request request = *(const ws_fill_request *)context; // no store can alias a copy
    int64_t first_index = (int64_t)job_index * FILL_JOB_ELEMENTS;
    for (int64_t index = first_index;
         index < request.count && index < first_index + FILL_JOB_ELEMENTS; index++)
        ws_fill_element(&request, index);
}

static void fill_buffer(const ws_fill_request *request) {
    size_t job_count = (size_t)((request->count + FILL_JOB_ELEMENTS - 1) / FILL_JOB_ELEMENTS);
    ws_run_parallel_jobs(job_count, fill_elements, (void *)request);
}

static ws_error_stats compare_elements(const ws_element_comparison *comparison) {
    ws_error_stats stats = {};
    for (int64_t index = 0; index < comparison->count; index++)
        ws_compare_element(comparison, index, &stats);
    return stats;
}

static void convert_elements(ws_type type, const void *values, int64_t element_count,
                             ws_truth *expected) {
    for (int64_t index = 0; index < element_count; index++)
        expected[index] = (ws_truth){ws_get_element_value(type, values, index), 0};
}

static int64_t find_nan(ws_type type, const void *values, int64_t element_count) {
    int64_t index = element_count - 1;
    while (index >= 0 && !isnan(ws_get_element_value(type, values, index)))
        index--;
    return index;
}

static uint64_t digest_slots[WS_MAX_DIGEST_SLOTS];

// Reads backwards: the last word is the least likely to have been written by unfinished work.
static void digest_chunk(size_t index, void *context) {
    region_pass *pass = context;
    const uint64_t *words = pass->region.data;
    size_t bytes, offset = locate_chunk(pass, index, &bytes);
    uint64_t digest = 0;
    for (size_t word = (offset + bytes) / sizeof *words; word-- > offset / sizeof *words;)
        digest += ws_hash_word(words[word], word);
    pass->digest += digest;
}

static void compute_digests(const ws_memory_region_list *regions, int first_slot) {
    for (int r = regions->count - 1; r >= 0; r--) {
        region_pass pass = {.region = regions->items[r], .digest = ws_hash_tail(regions->items[r])};
        run_pass(&pass, digest_chunk);
        digest_slots[first_slot + r] = pass.digest;
    }
}

static void read_digests(uint64_t *digests, int slot_count) {
    memcpy(digests, digest_slots, (size_t)slot_count * sizeof *digests);
}

static ws_sketch compute_sketch(ws_type type, const void *values, int64_t element_count) {
    ws_sketch sketch = {};
    for (int64_t index = 0; index < element_count; index++)
        sketch.buckets[index % WS_SKETCH_BUCKET_COUNT] += ws_weight_element(type, values, index);
    return sketch;
}

static void synchronize_device() {} // host work is synchronous

static bool run_oracle(const ws_oracle *oracle, ws_query query) {
    oracle->on_host(&query);
    return true;
}

const ws_backend ws_host_backend = {
    .allocate_memory = allocate_memory,
    .free_memory = free_memory,
    .copy_memory = copy_memory,
    .enqueue_copy = copy_memory,
    .set_memory = set_memory,
    .synchronize_stream = synchronize_stream,
    .synchronize_device = synchronize_device,
    .fill_buffer = fill_buffer,
    .compare_elements = compare_elements,
    .convert_elements = convert_elements,
    .find_nan = find_nan,
    .enqueue_digests = compute_digests,
    .read_digests = read_digests,
    .compute_sketch = compute_sketch,
    .run_oracle = run_oracle,
};
