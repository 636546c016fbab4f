// Uploads a computation's inputs and downloads its outputs. If it is partitioned into tiles, as
// schedule.h describes, the copies overlap the computation and each other.
#ifndef CASES_KERNELS_TRANSFER_TRANSFER_H
#define CASES_KERNELS_TRANSFER_TRANSFER_H

#include "cases/kernels/common/context.h"
#include "cases/kernels/transfer/schedule.h"

typedef struct {
    void *const *host_buffers, *const *device_buffers;
    // Enqueues one tile on the context's stream. `buffers` are its device buffers, but on a
    // small problem pinned memory may replace the outputs.
    void (*compute)(void *user_data, void *const *buffers);
    void *user_data;
} ws_transfer_args;

typedef struct ws_transfer_plan ws_transfer_plan;

// If `is_pageable` is false, the host buffers must be pinned. Returns nullptr after reporting a
// failure.
WS_EXTERN_C ws_transfer_plan *ws_transfer_create_plan(ws_kernel_context context,
                                                      const ws_transfer_config *config,
                                                      bool is_pageable);

// The outputs are in the host buffers after this function has returned and context.stream is idle.
WS_EXTERN_C void ws_transfer_run(ws_kernel_context context, ws_transfer_plan *plan,
                                 ws_transfer_args args);

// Accepts nullptr.
WS_EXTERN_C void ws_transfer_destroy_plan(ws_transfer_plan *plan);

#endif
