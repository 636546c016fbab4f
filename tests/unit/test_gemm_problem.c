// ws_gemm_simplify_problem keeps every address of a problem, and removes the features that it can.
#include "cases/kernels/gemm/problem.h"
#include "tests/support/test_context.h"

static int64_t draw_below(uint64_t *seed, int64_t limit) {
    *seed = ws_random(*seed, 0);
    return (int64_t)(*seed % (uint64_t)limit);
}

static ws_gemm_problem draw_problem(uint64_t seed) {
    ws_gemm_shape shape = {};
    shape.m = 1 + draw_below(&seed, 3);
    shape.n = 1 + draw_below(&seed, 3);
    shape.k = 1 + draw_below(&seed, 3);
    ws_gemm_layout layout = (ws_gemm_layout)draw_below(&seed, 4);
    ws_gemm_problem problem = ws_gemm_make_problem(shape, layout, 1 + draw_below(&seed, 3));
    int64_t *pitches[] = {&problem.lda, &problem.ldb, &problem.ldc},
            *strides[] = {&problem.stride_a, &problem.stride_b, &problem.stride_c};
    for (int matrix = WS_GEMM_MATRIX_A; matrix <= WS_GEMM_MATRIX_C; matrix++) {
        int64_t row_count = *strides[matrix] / *pitches[matrix];
        *pitches[matrix] += draw_below(&seed, 2);
        *strides[matrix] = row_count * *pitches[matrix] + draw_below(&seed, 3) / 2;
        if (matrix != WS_GEMM_MATRIX_C && draw_below(&seed, 2))
            *strides[matrix] = 0;
    }
    return problem;
}

// Hashes the addresses of A, B and C in each of the problem's terms, in any order of the terms.
static uint64_t hash_terms(const ws_gemm_problem *problem) {
    ws_matrix_view a = ws_gemm_get_view(problem, WS_GEMM_MATRIX_A),
                   b = ws_gemm_get_view(problem, WS_GEMM_MATRIX_B),
                   c = ws_gemm_get_view(problem, WS_GEMM_MATRIX_C);
    uint64_t hash = 0;
    for (int64_t entry = 0; entry < problem->batch_count; entry++)
        for (int64_t row = 0; row < problem->shape.m; row++)
            for (int64_t column = 0; column < problem->shape.n; column++)
                for (int64_t i = 0; i < problem->shape.k; i++)
                    hash += ws_random(ws_random((uint64_t)ws_get_view_offset(&a, entry, row, i),
                                                (uint64_t)ws_get_view_offset(&b, entry, i, column)),
                                      (uint64_t)ws_get_view_offset(&c, entry, row, column));
    return hash;
}

static void simplification_keeps_every_term([[maybe_unused]] void **state) {
    for (uint64_t seed = 0; seed < 20000; seed++) {
        ws_gemm_problem problem = draw_problem(seed), simple = ws_gemm_simplify_problem(problem);
        assert_int_equal(hash_terms(&simple), hash_terms(&problem));
        for (int matrix = WS_GEMM_MATRIX_A; matrix <= WS_GEMM_MATRIX_C; matrix++) {
            ws_matrix_view view = ws_gemm_get_stored_view(&simple, (ws_gemm_matrix)matrix);
            assert_true(view.row_stride >= view.column_count);
        }
    }
}

static void vectors_and_shared_weights_need_no_feature([[maybe_unused]] void **state) {
    ws_gemm_problem vectors =
                        ws_gemm_make_problem((ws_gemm_shape){1, 1, 9}, WS_GEMM_TRANSPOSED_BOTH, 1),
                    batch = ws_gemm_make_problem((ws_gemm_shape){3, 5, 7}, WS_GEMM_PLAIN, 11);
    batch.stride_b = 0;
    assert_int_equal(ws_gemm_get_required_features(&batch), WS_GEMM_FEATURE_BATCH |
                                                                WS_GEMM_FEATURE_STRIDED_INPUTS |
                                                                WS_GEMM_FEATURE_STRIDED_OUTPUT);
    vectors = ws_gemm_simplify_problem(vectors);
    batch = ws_gemm_simplify_problem(batch);
    assert_int_equal(ws_gemm_get_required_features(&vectors), 0);
    assert_int_equal(ws_gemm_get_required_features(&batch), 0);
    assert_int_equal(batch.shape.m, 33);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(simplification_keeps_every_term),
        cmocka_unit_test(vectors_and_shared_weights_need_no_feature),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
