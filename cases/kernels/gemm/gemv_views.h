// A GEMM with one short side, as the GEMV kernels see it: Y = alpha X W^T + beta Y, where X has the
// few rows. X and W both have k columns.
#ifndef CASES_KERNELS_GEMM_GEMV_VIEWS_H
#define CASES_KERNELS_GEMM_GEMV_VIEWS_H

#include "cases/kernels/gemm/problem.h"

typedef struct {
    ws_matrix_view x, w, y;
    float alpha, beta;
    bool swaps_operands; // X is B^T, W is A and Y is C^T, which suits a small n
} ws_gemv_views;

static inline ws_gemv_views ws_make_gemv_views(const ws_gemm_problem *problem,
                                               bool swaps_operands) {
    ws_matrix_view a = ws_gemm_get_view(problem, WS_GEMM_MATRIX_A),
                   b = ws_transpose_view(ws_gemm_get_view(problem, WS_GEMM_MATRIX_B)),
                   c = ws_gemm_get_view(problem, WS_GEMM_MATRIX_C);
    ws_gemv_views views = {
        swaps_operands ? b : a, swaps_operands ? a : b, swaps_operands ? ws_transpose_view(c) : c,
        problem->alpha,         problem->beta,          swaps_operands};
    return views;
}

#endif
