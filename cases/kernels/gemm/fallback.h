// Runs a general problem on a kernel that lacks some of its features. Operands that the kernel
// cannot read are copied to the workspace, a batch becomes a loop, and a result that the kernel
// cannot write goes through the workspace.
#ifndef CASES_KERNELS_GEMM_FALLBACK_H
#define CASES_KERNELS_GEMM_FALLBACK_H

#include "cases/kernels/gemm/problem.h"

typedef struct {
    ws_gemm_problem outer; // the caller's problem
    // The kernel's problem, which is `outer` if it has every required feature. `is_unaligned`
    // concerns only the matrices for which it has a STRIDED feature; the others are aligned.
    ws_gemm_problem inner;
    int64_t call_count; // of the kernel: the batch count if it lacks WS_GEMM_FEATURE_BATCH
    // The size of the copies, a multiple of 256. Each is written once and read once.
    size_t workspace_bytes;
    // By ws_gemm_matrix: the size of its copy, or 0 if the kernel uses the caller's matrix.
    size_t copy_bytes[3];
} ws_gemm_fallback;

// `features` are the kernel's WS_GEMM_FEATURE flags.
WS_EXTERN_C ws_gemm_fallback ws_gemm_plan_fallback(const ws_gemm_problem *problem,
                                                   unsigned features);

// Enqueues the kernel for ws_gemm_fallback.inner. `workspace` follows the fallback's own part.
typedef void ws_gemm_enqueue_function(const void *plan, const float *a, const float *b, float *c,
                                      void *workspace, cudaStream_t stream);

// `workspace` is aligned to 256 bytes, and has fallback->workspace_bytes plus the kernel's.
WS_EXTERN_C void ws_gemm_enqueue_with_fallback(const ws_gemm_fallback *fallback,
                                               ws_gemm_enqueue_function *enqueue, const void *plan,
                                               const float *a, const float *b, float *c,
                                               void *workspace, cudaStream_t stream);

#endif
