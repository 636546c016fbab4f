// GEMM at FP32 accuracy, on any GPU. The tuner selects the fastest kernel for the problem.
#ifndef CASES_KERNELS_GEMM_DISPATCH_H
#define CASES_KERNELS_GEMM_DISPATCH_H

#include "cases/kernels/gemm/kernel.h"

typedef struct ws_gemm_plan ws_gemm_plan;

// The kernels among which a plan selects.
typedef struct {
    const char *name; // distinguishes its choices in the tuner's cache
    bool is_quantized;
    const ws_gemm_kernel *const *kernels; // ends with nullptr
} ws_gemm_kernel_set;

// Every kernel for FP32 operands.
WS_EXTERN_C const ws_gemm_kernel_set ws_dense_gemm_kernels;

// Selects a kernel and writes context.variant. Returns nullptr after reporting a failure. A problem
// with quantized operands must require no WS_GEMM_FEATURE.
WS_EXTERN_C ws_gemm_plan *ws_gemm_create_plan_from_set(ws_kernel_context context,
                                                       const ws_gemm_problem *problem,
                                                       const ws_gemm_kernel_set *set);

static inline ws_gemm_plan *ws_gemm_create_plan(ws_kernel_context context,
                                                const ws_gemm_problem *problem) {
    return ws_gemm_create_plan_from_set(context, problem, &ws_dense_gemm_kernels);
}

// The workspace needs no initialization, so plans on the same stream can share one.
WS_EXTERN_C size_t ws_gemm_get_workspace_bytes(const ws_gemm_plan *plan);

WS_EXTERN_C ws_arithmetic ws_gemm_get_arithmetic(const ws_gemm_plan *plan);

// Whether some stores to C cover less than a whole, aligned 128-byte cache line.
WS_EXTERN_C bool ws_gemm_has_uncoalesced_stores(const ws_gemm_plan *plan);

// Enqueues the problem. The matrices are aligned as the problem states, and `workspace` to 256
// bytes. Use a plan on one stream at a time.
WS_EXTERN_C void ws_gemm_enqueue_operands(const ws_gemm_plan *plan, ws_gemm_operand a,
                                          ws_gemm_operand b, float *c, void *workspace,
                                          cudaStream_t stream);

// ws_gemm_enqueue_operands for FP32 operands.
WS_EXTERN_C void ws_gemm_enqueue(const ws_gemm_plan *plan, const float *a, const float *b, float *c,
                                 void *workspace, cudaStream_t stream);

#endif
