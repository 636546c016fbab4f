// The interface between the dispatcher and the block-sparse kernels.
#ifndef CASES_SPARSE_GEMM_KERNEL_H
#define CASES_SPARSE_GEMM_KERNEL_H

#include "cases/kernels/gemm/kernel.h"
#include "cases/sparse-gemm/sparse-gemm.h"

// A pattern in the layout SPARSE_BLOCK_CSR.
typedef struct {
    const int32_t *offsets, *columns;
} ws_sparse_pattern;

typedef struct {
    ws_sparse_shape shape;
    ws_sparse_pattern host, device;
    int log_block_size;
    // In columns of A. The mean includes the out-of-bounds columns of the blocks at the edge.
    int64_t max_row_length;
    double mean_row_length;
    double flops, bytes; // of the nonzero blocks, with all of B and C
} ws_sparse_problem;

typedef struct {
    const float *a, *b;
    float *c;
    void *workspace;
} ws_sparse_operands;

// The functions are those of ws_gemm_kernel. `problem` stays valid as long as the plan.
typedef struct {
    void (*offer_candidates)(const ws_sparse_problem *problem, ws_candidate_list *list);
    bool (*create_plan)(ws_kernel_context context, const ws_sparse_problem *problem,
                        const ws_candidate *candidate, ws_gemm_kernel_plan *plan);
    void (*enqueue)(const void *state, ws_sparse_operands operands, cudaStream_t stream);
} ws_sparse_kernel;

WS_EXTERN const ws_sparse_kernel ws_sparse_simt_kernel, ws_sparse_small_n_kernel,
    ws_sparse_spmv_kernel, ws_sparse_split_tf32_kernel, ws_sparse_split_fp16_kernel;

// Returns a device copy of `values`, enqueued on context.stream, or nullptr after reporting a
// failure.
WS_EXTERN void *ws_sparse_upload(ws_kernel_context context, const void *values, size_t bytes);

#endif
