// The general GEMM problem: C = alpha A B + beta C, for each entry of a strided batch.
#ifndef CASES_KERNELS_GEMM_PROBLEM_H
#define CASES_KERNELS_GEMM_PROBLEM_H

#include "cases/kernels/gemm/shape.h"

enum { WS_GEMM_ALIGNMENT_BYTES = 16 };

// All matrices are row-major. m, n, k, batch_count and the leading dimensions are in
// [1, INT32_MAX], and alpha is not 0: the public API handles the degenerate problems.
typedef struct {
    ws_gemm_shape shape;
    ws_gemm_layout layout;
    int64_t batch_count;
    int64_t lda, ldb, ldc;                // floats between the rows of each matrix as it is stored
    int64_t stride_a, stride_b, stride_c; // floats between batch entries; 0 broadcasts A or B
    float alpha, beta;                    // if beta is 0, C is not read
    bool is_unaligned; // the pointers are aligned to a float, not to WS_GEMM_ALIGNMENT_BYTES
} ws_gemm_problem;

// What a kernel supports beyond one C = A B of packed, aligned matrices, as bit flags. fallback.h
// supplies the rest.
enum {
    WS_GEMM_FEATURE_TRANSPOSED_A = WS_GEMM_TRANSPOSED_A,
    WS_GEMM_FEATURE_TRANSPOSED_B = WS_GEMM_TRANSPOSED_B,
    WS_GEMM_FEATURE_BATCH = 4, // with any strides that keep every entry aligned
    // Any lda, ldb, stride_a and stride_b, and unaligned pointers to A and B.
    WS_GEMM_FEATURE_STRIDED_INPUTS = 8,
    WS_GEMM_FEATURE_STRIDED_OUTPUT = 16, // likewise for C
    WS_GEMM_FEATURE_SCALING = 32,        // any alpha and beta
    WS_GEMM_ALL_FEATURES = 63,
};

typedef enum { WS_GEMM_MATRIX_A, WS_GEMM_MATRIX_B, WS_GEMM_MATRIX_C } ws_gemm_matrix;

// The addressing of a batch of matrices, whatever their layout. Strides are in floats.
typedef struct {
    int64_t row_count, column_count;
    int64_t row_stride, column_stride, batch_stride;
} ws_matrix_view;

// Returns C = A B for a batch of packed, aligned matrices that follow each other in memory.
WS_HOST_DEVICE ws_gemm_problem ws_gemm_make_problem(ws_gemm_shape shape, ws_gemm_layout layout,
                                                    int64_t batch_count) {
    ws_gemm_problem problem = {.shape = shape,
                               .layout = layout,
                               .batch_count = batch_count,
                               .lda = layout & WS_GEMM_TRANSPOSED_A ? shape.m : shape.k,
                               .ldb = layout & WS_GEMM_TRANSPOSED_B ? shape.k : shape.n,
                               .ldc = shape.n,
                               .stride_a = shape.m * shape.k,
                               .stride_b = shape.k * shape.n,
                               .stride_c = shape.m * shape.n,
                               .alpha = 1};
    return problem;
}

// A is viewed as m x k, B as k x n, and C as m x n.
WS_HOST_DEVICE ws_matrix_view ws_gemm_get_view(const ws_gemm_problem *problem,
                                               ws_gemm_matrix matrix) {
    ws_gemm_shape shape = problem->shape;
    ws_matrix_view a = {shape.m, shape.k, problem->lda, 1, problem->stride_a},
                   b = {shape.k, shape.n, problem->ldb, 1, problem->stride_b},
                   c = {shape.m, shape.n, problem->ldc, 1, problem->stride_c};
    if (problem->layout & WS_GEMM_TRANSPOSED_A)
        a.row_stride = 1, a.column_stride = problem->lda;
    if (problem->layout & WS_GEMM_TRANSPOSED_B)
        b.row_stride = 1, b.column_stride = problem->ldb;
    return matrix == WS_GEMM_MATRIX_A ? a : matrix == WS_GEMM_MATRIX_B ? b : c;
}

WS_HOST_DEVICE int64_t ws_get_view_offset(const ws_matrix_view *view, int64_t entry, int64_t row,
                                          int64_t column) {
    return entry * view->batch_stride + row * view->row_stride + column * view->column_stride;
}

WS_HOST_DEVICE ws_matrix_view ws_transpose_view(ws_matrix_view view) {
    ws_matrix_view transposed = {view.column_count, view.row_count, view.column_stride,
                                 view.row_stride, view.batch_stride};
    return transposed;
}

// The view of `matrix` as it is stored, whose column_stride is 1.
WS_HOST_DEVICE ws_matrix_view ws_gemm_get_stored_view(const ws_gemm_problem *problem,
                                                      ws_gemm_matrix matrix) {
    ws_matrix_view view = ws_gemm_get_view(problem, matrix);
    bool is_transposed = (matrix == WS_GEMM_MATRIX_A && problem->layout & WS_GEMM_TRANSPOSED_A) ||
                         (matrix == WS_GEMM_MATRIX_B && problem->layout & WS_GEMM_TRANSPOSED_B);
    return is_transposed ? ws_transpose_view(view) : view;
}

// The floats from the first element of `matrix` to the last one of its last batch entry.
WS_HOST_DEVICE int64_t ws_gemm_get_span(const ws_gemm_problem *problem, ws_gemm_matrix matrix) {
    ws_matrix_view view = ws_gemm_get_view(problem, matrix);
    return ws_get_view_offset(&view, problem->batch_count - 1, view.row_count - 1,
                              view.column_count - 1) +
           1;
}

WS_HOST_DEVICE double ws_gemm_count_flops(const ws_gemm_problem *problem) {
    return (double)problem->batch_count * ws_gemm_flops(problem->shape);
}

// The epilogue's last step, for one element of C.
WS_HOST_DEVICE void ws_store_scaled(float *element, float product, float alpha, float beta) {
    *element = beta == 0 ? alpha * product : alpha * product + beta * *element;
}

// Whether every batch entry of `matrix`, or every stored row, is aligned to
// WS_GEMM_ALIGNMENT_BYTES.
WS_EXTERN_C bool ws_gemm_has_aligned_entries(const ws_gemm_problem *problem, ws_gemm_matrix matrix);
WS_EXTERN_C bool ws_gemm_has_aligned_rows(const ws_gemm_problem *problem, ws_gemm_matrix matrix);

// Returns the features that a kernel needs to run `problem` without fallback.h.
WS_EXTERN_C unsigned ws_gemm_get_required_features(const ws_gemm_problem *problem);

// Returns the simplest problem that accesses the same elements. A transposed vector becomes a plain
// one, and a batch that shares B becomes one taller GEMM if its rows are evenly spaced.
WS_EXTERN_C ws_gemm_problem ws_gemm_simplify_problem(ws_gemm_problem problem);

// Whether `matrix` needs WS_GEMM_FEATURE_STRIDED_INPUTS or WS_GEMM_FEATURE_STRIDED_OUTPUT.
WS_EXTERN_C bool ws_gemm_is_strided(const ws_gemm_problem *problem, ws_gemm_matrix matrix);

#endif
