// An FP32 operand whose layout a kernel reads at run time, so that one instantiation serves all
// four transposes.
#ifndef CASES_KERNELS_GEMM_STRIDED_OPERAND_H
#define CASES_KERNELS_GEMM_STRIDED_OPERAND_H

#include "cases/kernels/gemm/problem.h"

// The outer axis is m for A, and n for B.
typedef struct {
    const float *elements;
    int64_t batch_stride;
    unsigned pitch;
    int extent;      // along the outer axis
    bool is_k_major; // k is contiguous; otherwise the outer axis is
    bool is_aligned; // see ws_gemm_has_aligned_vectors
} ws_strided_operand;

// Whether every stored row of `matrix` is a whole number of aligned float4.
static inline bool ws_gemm_has_aligned_vectors(const ws_gemm_problem *problem,
                                               ws_gemm_matrix matrix) {
    return ws_gemm_has_aligned_rows(problem, matrix) &&
           ws_gemm_get_stored_view(problem, matrix).column_count % 4 == 0;
}

static inline ws_strided_operand ws_make_strided_operand(const ws_gemm_problem *problem,
                                                         ws_gemm_matrix matrix,
                                                         const void *elements) {
    ws_matrix_view view = ws_gemm_get_stored_view(problem, matrix);
    bool is_a = matrix == WS_GEMM_MATRIX_A;
    ws_strided_operand operand = {(const float *)elements,
                                  view.batch_stride,
                                  (unsigned)view.row_stride,
                                  (int)(is_a ? problem->shape.m : problem->shape.n),
                                  is_a ? !(problem->layout & WS_GEMM_TRANSPOSED_A)
                                       : (problem->layout & WS_GEMM_TRANSPOSED_B) != 0,
                                  ws_gemm_has_aligned_vectors(problem, matrix)};
    return operand;
}

#endif
