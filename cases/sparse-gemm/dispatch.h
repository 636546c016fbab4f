// Selects the fastest of a set of kernels for a shape and pattern, with the tuner.
#ifndef CASES_SPARSE_GEMM_DISPATCH_H
#define CASES_SPARSE_GEMM_DISPATCH_H

#include "cases/sparse-gemm/kernel.h"

typedef struct {
    const char *name;                       // distinguishes its choices in the tuner's cache
    const ws_sparse_kernel *const *kernels; // ends with nullptr
} ws_sparse_kernel_set;

typedef struct {
    const ws_sparse_kernel *kernel;
    ws_gemm_kernel_plan kernel_plan;
    void *workspace;
} ws_sparse_plan;

// Call during set-up. Writes call->path. Returns nullptr after reporting a failure.
WS_EXTERN ws_sparse_plan *ws_sparse_create_plan(ws_call *call, const ws_sparse_kernel_set *set);

WS_EXTERN void ws_sparse_enqueue(const ws_sparse_plan *plan, const ws_call *call);

#endif
