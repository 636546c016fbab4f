#include "cases/kernels/transfer/staging.h"

#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/transfer/thread_pool.h"

#include <string.h>

enum { STAGES = 2, ALIGNMENT = 256 };
// The size of a chunk, summed over its buffers.
enum { MIN_CHUNK_BYTES = 256 << 10, MAX_CHUNK_BYTES = 1 << 20 };

typedef struct {
    ws_staging_chunk chunk; // chunk.count is 0 while the stage is empty
    cudaEvent_t completion_event;
} pipeline_stage;

typedef struct {
    cudaStream_t stream;
    pipeline_stage stages[STAGES];
    cudaError_t error; // saved for the calling thread, because CUDA's last error is thread-local
} staging_thread;

struct ws_staging_plan {
    ws_staging_config config;
    int64_t chunk_elements; // the last chunk may have fewer
    int device, thread_count;
    ws_thread_pool *pool;
    staging_thread threads[WS_MAX_COPY_THREADS];
    void *const *host_buffers;
    int64_t next_element; // atomic: the start of the next unclaimed chunk
};

static void copy_host_chunk(const ws_staging_plan *plan, const ws_staging_chunk *chunk,
                            bool is_input) {
    size_t element_bytes = plan->config.element_bytes;
    uint64_t buffer_mask = is_input ? plan->config.input_mask : plan->config.output_mask;
    for (int i = 0; i < WS_MAX_TRANSFER_BUFFERS; i++) {
        if (!(buffer_mask >> i & 1))
            continue;
        char *pageable = (char *)plan->host_buffers[i] + chunk->first * element_bytes;
        if (is_input)
            ws_copy_streaming(chunk->buffers[i], pageable, chunk->count * element_bytes,
                              WS_COPY_PREFETCH_BYTES);
        else
            memcpy(pageable, chunk->buffers[i], chunk->count * element_bytes);
    }
}

// Waits for the stage's chunk, if it has one, and copies its outputs to pageable memory.
static void drain_stage(const ws_staging_plan *plan, pipeline_stage *stage) {
    if (stage->chunk.count && cudaEventSynchronize(stage->completion_event) == cudaSuccess)
        copy_host_chunk(plan, &stage->chunk, false);
    stage->chunk.count = 0;
}

// Claims the next chunk, copies its inputs and enqueues its work. Returns false if no chunk
// remains.
static bool fill_stage(ws_staging_plan *plan, pipeline_stage *stage) {
    ws_staging_chunk *chunk = &stage->chunk;
    chunk->first = __atomic_fetch_add(&plan->next_element, plan->chunk_elements, __ATOMIC_RELAXED);
    if (chunk->first >= plan->config.element_count)
        return false;
    chunk->count = min(plan->chunk_elements, plan->config.element_count - chunk->first);
    copy_host_chunk(plan, chunk, true);
    ws_fence_streaming_copies();
    plan->config.enqueue(plan->config.user_data, chunk);
    cudaEventRecord(stage->completion_event, chunk->stream);
    return true;
}

static void process_chunks(void *user_data, int thread_index) {
    ws_staging_plan *plan = (ws_staging_plan *)user_data;
    staging_thread *thread = &plan->threads[thread_index];
    cudaSetDevice(plan->device);
    for (int index = 0, idle_stages = 0; idle_stages < STAGES; index = (index + 1) % STAGES) {
        drain_stage(plan, &thread->stages[index]);
        idle_stages += !fill_stage(plan, &thread->stages[index]);
    }
    thread->error = cudaPeekAtLastError();
}

void ws_staging_run(ws_kernel_context context, ws_staging_plan *plan, void *const *host_buffers) {
    // The threads' streams are not ordered after context.stream, so wait for its earlier work.
    cudaStreamSynchronize(context.stream);
    plan->host_buffers = host_buffers;
    plan->next_element = 0;
    ws_thread_pool_run(plan->pool, process_chunks, plan);
    for (int i = 0; i < plan->thread_count; i++)
        if (plan->threads[i].error != cudaSuccess)
            return ws_report_failure(context, "staging pageable memory failed: %s",
                                     cudaGetErrorString(plan->threads[i].error));
}

// Sets chunk_elements and thread_count. A chunk is large enough to amortize a launch, and small
// enough that every thread gets several.
static void choose_chunk_size(ws_staging_plan *plan) {
    int64_t max_threads = ws_get_max_copy_threads();
    const ws_staging_config *config = &plan->config;
    int64_t element_count = config->element_count;
    int64_t bytes_per_element =
        config->element_bytes * __builtin_popcountll(config->input_mask | config->output_mask);
    int64_t target_elements = element_count / (2 * STAGES * max_threads);
    target_elements = min(max(target_elements, MIN_CHUNK_BYTES / bytes_per_element),
                          MAX_CHUNK_BYTES / bytes_per_element);
    plan->chunk_elements = config->is_single_chunk
                               ? element_count
                               : min(element_count, ws_round_up(target_elements, ALIGNMENT));
    plan->thread_count = (int)min(max_threads, (element_count - 1) / plan->chunk_elements + 1);
}

static bool create_thread_resources(ws_staging_plan *plan, ws_kernel_context context) {
    uint64_t buffer_mask = plan->config.input_mask | plan->config.output_mask;
    size_t stride = ws_round_up(plan->chunk_elements * plan->config.element_bytes, ALIGNMENT);
    int stage_count = plan->chunk_elements == plan->config.element_count ? 1 : STAGES;
    char *pinned = (char *)ws_allocate_pinned(context, stride * __builtin_popcountll(buffer_mask) *
                                                           stage_count * plan->thread_count);
    if (!pinned)
        return false;
    for (staging_thread *thread = plan->threads; thread < plan->threads + plan->thread_count;
         thread++) {
        cudaStreamCreateWithFlags(&thread->stream, cudaStreamNonBlocking);
        for (pipeline_stage *stage = thread->stages; stage < thread->stages + stage_count;
             stage++) {
            cudaEventCreateWithFlags(&stage->completion_event, cudaEventDisableTiming);
            stage->chunk.stream = thread->stream;
            for (int i = 0; i < WS_MAX_TRANSFER_BUFFERS; i++) {
                stage->chunk.buffers[i] = buffer_mask >> i & 1 ? pinned : nullptr;
                pinned += buffer_mask >> i & 1 ? stride : 0;
            }
        }
    }
    return true;
}

ws_staging_plan *ws_staging_create_plan(ws_kernel_context context, ws_staging_config config) {
    ws_staging_plan *plan = (ws_staging_plan *)ws_allocate_host(context, sizeof *plan);
    if (!plan)
        return nullptr;
    plan->config = config;
    cudaGetDevice(&plan->device);
    choose_chunk_size(plan);
    if (!create_thread_resources(plan, context))
        return nullptr;
    plan->pool = ws_thread_pool_create(context, plan->thread_count);
    if (plan->pool)
        return plan;
    ws_staging_destroy_plan(plan);
    return nullptr;
}

void ws_staging_destroy_plan(ws_staging_plan *plan) {
    if (!plan)
        return;
    ws_thread_pool_destroy(plan->pool);
    for (staging_thread *thread = plan->threads; thread < plan->threads + plan->thread_count;
         thread++) {
        for (pipeline_stage *stage = thread->stages; stage < thread->stages + STAGES; stage++)
            if (stage->completion_event)
                cudaEventDestroy(stage->completion_event);
        if (thread->stream)
            cudaStreamDestroy(thread->stream);
    }
}
