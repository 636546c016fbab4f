// The interface of a GEMM kernel that the dispatcher can select.
#ifndef CASES_KERNELS_GEMM_KERNEL_H
#define CASES_KERNELS_GEMM_KERNEL_H

#include "cases/kernels/common/arithmetic.h"
#include "cases/kernels/gemm/operand.h"
#include "cases/kernels/gemm/problem.h"
#include "cases/kernels/tuning/candidates.h"

// On entry to create_plan, it describes FP32 arithmetic with coalesced stores and no workspace.
typedef struct {
    void *state; // private to the kernel
    size_t workspace_bytes;
    ws_arithmetic arithmetic;
    bool has_uncoalesced_stores; // even if the rows of C are aligned
} ws_gemm_kernel_plan;

// A problem that a kernel receives needs only its `features`. A kernel takes either FP32 operands
// or quantized ones.
typedef struct {
    unsigned features; // WS_GEMM_FEATURE flags
    // Offers each configuration that can run `problem`. The dispatcher sets ws_candidate.kernel.
    void (*offer_candidates)(const ws_gemm_problem *problem, ws_candidate_list *list);
    // Writes context.variant. Returns false after reporting a failure.
    bool (*create_plan)(ws_kernel_context context, const ws_gemm_problem *problem,
                        const ws_candidate *candidate, ws_gemm_kernel_plan *plan);
    void (*enqueue)(const void *state, ws_gemm_operand a, ws_gemm_operand b, float *c,
                    void *workspace, cudaStream_t stream);
} ws_gemm_kernel;

// For FP32 operands. docs/kernels/gemm.md lists the shapes that each suits.
WS_EXTERN_C const ws_gemm_kernel ws_split_tf32_kernel, ws_general_simt_kernel, ws_skinny_kernel,
    ws_fp64_mma_kernel, ws_gemv_kernel, ws_transposed_gemv_kernel, ws_outer_product_kernel;
// For FP32 or quantized operands.
WS_EXTERN_C const ws_gemm_kernel ws_untiled_kernel, ws_small_k_kernel;

// For k-loops that sum in FP32: a running sum of L terms has an error of about 1.8e-8 sqrt(L). An
// accumulator takes at most this many terms, or sums of one k-tile, which keeps it under 2.5e-7.
enum { WS_MAX_ACCUMULATED_TERMS = 128 };

// The bytes of A, B and C of one batch entry, for inputs of `element_bytes` each.
static inline double ws_gemm_count_bytes(ws_gemm_shape shape, double element_bytes) {
    return element_bytes * (double)(shape.m + shape.n) * (double)shape.k +
           sizeof(float) * (double)shape.m * (double)shape.n;
}

#endif
