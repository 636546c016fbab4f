// Performs a schedule's copies for pageable memory, through a ring of pinned buffers in each
// direction. A copy is divided into chunks, each one cudaMemcpyAsync, and a chunk into pieces that
// any thread may copy on the host. Only the controlling thread, whose pool index is 0, calls CUDA.
#ifndef CASES_KERNELS_TRANSFER_STAGED_COPY_H
#define CASES_KERNELS_TRANSFER_STAGED_COPY_H

#include "cases/kernels/common/context.h"
#include "cases/kernels/transfer/schedule.h"

typedef struct ws_staged_copier ws_staged_copier;

typedef struct {
    void *const *host_buffers, *const *device_buffers;
    cudaStream_t streams[2]; // indexed by WS_STEP_UPLOAD and WS_STEP_DOWNLOAD
} ws_copy_args;

// `schedule` must outlive the copier. Returns nullptr after reporting the failure.
WS_EXTERN_C ws_staged_copier *ws_staged_copier_create(ws_kernel_context context,
                                                      const ws_transfer_schedule *schedule);

// Starts a run. Call it before any of the following, while no thread uses the copier.
WS_EXTERN_C void ws_staged_copier_reset(ws_staged_copier *copier, ws_copy_args args);

// For the other threads: copies pieces until none is left to claim.
WS_EXTERN_C void ws_staged_copier_assist(ws_staged_copier *copier);

// Returns when the schedule's next upload has been enqueued on its stream.
WS_EXTERN_C void ws_staged_copier_upload(ws_staged_copier *copier);

// Lets the schedule's next download start after `event`, which must not be recorded again in this
// run. It is enqueued later if the ring is full.
WS_EXTERN_C void ws_staged_copier_download(ws_staged_copier *copier, cudaEvent_t event);

// Returns when every download has been enqueued and its pieces have been claimed.
WS_EXTERN_C void ws_staged_copier_finish(ws_staged_copier *copier);

// Accepts nullptr.
WS_EXTERN_C void ws_staged_copier_destroy(ws_staged_copier *copier);

#endif
