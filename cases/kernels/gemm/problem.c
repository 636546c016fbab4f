#include "cases/kernels/gemm/problem.h"

constexpr int64_t ALIGNMENT_FLOATS = WS_GEMM_ALIGNMENT_BYTES / sizeof(float);

bool ws_gemm_has_aligned_entries(const ws_gemm_problem *problem, ws_gemm_matrix matrix) {
    int64_t stride = ws_gemm_get_view(problem, matrix).batch_stride;
    return !problem->is_unaligned && (problem->batch_count == 1 || stride % ALIGNMENT_FLOATS == 0);
}

bool ws_gemm_has_aligned_rows(const ws_gemm_problem *problem, ws_gemm_matrix matrix) {
    ws_matrix_view view = ws_gemm_get_stored_view(problem, matrix);
    return ws_gemm_has_aligned_entries(problem, matrix) && view.row_stride % ALIGNMENT_FLOATS == 0;
}

bool ws_gemm_is_strided(const ws_gemm_problem *problem, ws_gemm_matrix matrix) {
    ws_matrix_view view = ws_gemm_get_stored_view(problem, matrix);
    return !ws_gemm_has_aligned_entries(problem, matrix) || view.row_stride != view.column_count;
}

unsigned ws_gemm_get_required_features(const ws_gemm_problem *problem) {
    unsigned features = problem->layout;
    if (problem->batch_count > 1)
        features |= WS_GEMM_FEATURE_BATCH;
    if (ws_gemm_is_strided(problem, WS_GEMM_MATRIX_A) ||
        ws_gemm_is_strided(problem, WS_GEMM_MATRIX_B))
        features |= WS_GEMM_FEATURE_STRIDED_INPUTS;
    if (ws_gemm_is_strided(problem, WS_GEMM_MATRIX_C))
        features |= WS_GEMM_FEATURE_STRIDED_OUTPUT;
    if (problem->alpha != 1 || problem->beta != 0)
        features |= WS_GEMM_FEATURE_SCALING;
    return features;
}

// Returns the leading dimension of an operand, and clears its `transpose_flag` in `layout` if the
// plain layout addresses the same elements.
static int64_t simplify_matrix(ws_matrix_view view, unsigned transpose_flag, unsigned *layout) {
    if (view.column_count > 1 && view.column_stride > 1)
        return view.column_stride;
    *layout &= ~transpose_flag;
    return view.row_count > 1 ? view.row_stride : view.column_count;
}

ws_gemm_problem ws_gemm_simplify_problem(ws_gemm_problem problem) {
    unsigned layout = problem.layout;
    ws_matrix_view a = ws_gemm_get_view(&problem, WS_GEMM_MATRIX_A),
                   b = ws_gemm_get_view(&problem, WS_GEMM_MATRIX_B),
                   c = ws_gemm_get_view(&problem, WS_GEMM_MATRIX_C);
    problem.lda = simplify_matrix(a, WS_GEMM_TRANSPOSED_A, &layout);
    problem.ldb = simplify_matrix(b, WS_GEMM_TRANSPOSED_B, &layout);
    problem.ldc = simplify_matrix(c, 0, &layout);
    problem.layout = (ws_gemm_layout)layout;

    int64_t m = problem.shape.m;
    if (problem.stride_b == 0 && !(layout & WS_GEMM_TRANSPOSED_A) &&
        problem.stride_a == m * problem.lda && problem.stride_c == m * problem.ldc &&
        problem.batch_count * m <= INT32_MAX) {
        problem.shape.m *= problem.batch_count;
        problem.batch_count = 1;
    }
    if (problem.batch_count == 1) {
        ws_gemm_problem packed = ws_gemm_make_problem(problem.shape, problem.layout, 1);
        problem.stride_a = packed.stride_a;
        problem.stride_b = packed.stride_b;
        problem.stride_c = packed.stride_c;
    }
    return problem;
}
