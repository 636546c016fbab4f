// Transfers pageable memory through pinned staging buffers, in chunks. One core's memcpy is several
// times slower than PCIe, so several threads stage chunks concurrently. Each thread is
// double-buffered: the GPU processes one chunk while the thread copies the next.
#ifndef CASES_KERNELS_TRANSFER_STAGING_H
#define CASES_KERNELS_TRANSFER_STAGING_H

#include "cases/kernels/common/context.h"
#include "cases/kernels/transfer/schedule.h"

// Elements [first, first + count) of each staged buffer, in pinned memory aligned to 256 bytes.
typedef struct {
    int64_t first, count;
    void *buffers[WS_MAX_TRANSFER_BUFFERS];
    cudaStream_t stream;
} ws_staging_chunk;

typedef struct {
    int64_t element_count; // in every staged buffer
    size_t element_bytes;
    uint64_t input_mask, output_mask; // bit i is set to stage host buffer i in that direction
    bool is_single_chunk;             // `enqueue` needs all the elements in one chunk
    // Enqueues a chunk's work on chunk->stream. Several threads call it concurrently.
    void (*enqueue)(const void *user_data, const ws_staging_chunk *chunk);
    const void *user_data;
} ws_staging_config;

typedef struct ws_staging_plan ws_staging_plan;

// Allocates the pinned memory and starts the threads. Returns nullptr after reporting the failure.
WS_EXTERN_C ws_staging_plan *ws_staging_create_plan(ws_kernel_context context,
                                                    ws_staging_config config);

// Starts after the work on context.stream. Returns when the GPU has finished every chunk and the
// outputs are in `host_buffers`.
WS_EXTERN_C void ws_staging_run(ws_kernel_context context, ws_staging_plan *plan,
                                void *const *host_buffers);

// Accepts nullptr.
WS_EXTERN_C void ws_staging_destroy_plan(ws_staging_plan *plan);

#endif
