#include "cases/kernels/gemm/fallback.h"

#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/gemm/matrix_copy.h"

constexpr int64_t WORKSPACE_ALIGNMENT_BYTES = 256;

// A broadcast operand is copied once.
static int64_t count_entries(const ws_gemm_problem *problem, ws_gemm_matrix matrix) {
    return ws_gemm_get_view(problem, matrix).batch_stride ? problem->batch_count : 1;
}

// Replaces `matrix` of the inner problem by a packed copy with aligned batch entries.
static void add_copy(ws_gemm_fallback *fallback, ws_gemm_matrix matrix) {
    ws_gemm_problem *inner = &fallback->inner,
                    packed = ws_gemm_make_problem(inner->shape, inner->layout, 1);
    int64_t entry_count = count_entries(&fallback->outer, matrix),
            entry_bytes = ws_round_up(ws_gemm_get_span(&packed, matrix) * (int64_t)sizeof(float),
                                      WS_GEMM_ALIGNMENT_BYTES),
            stride = entry_count > 1 ? entry_bytes / (int64_t)sizeof(float) : 0;
    if (matrix == WS_GEMM_MATRIX_A)
        inner->lda = packed.lda, inner->stride_a = stride;
    else if (matrix == WS_GEMM_MATRIX_B)
        inner->ldb = packed.ldb, inner->stride_b = stride;
    else
        inner->ldc = packed.ldc, inner->stride_c = stride, inner->alpha = 1, inner->beta = 0;
    fallback->copy_bytes[matrix] =
        (size_t)ws_round_up(entry_count * entry_bytes, WORKSPACE_ALIGNMENT_BYTES);
    fallback->workspace_bytes += fallback->copy_bytes[matrix];
}

static bool needs_copy(const ws_gemm_problem *problem, ws_gemm_matrix matrix, unsigned features) {
    static const unsigned own_features[] = {WS_GEMM_FEATURE_TRANSPOSED_A,
                                            WS_GEMM_FEATURE_TRANSPOSED_B, WS_GEMM_FEATURE_SCALING};
    unsigned strided_feature = matrix == WS_GEMM_MATRIX_C ? WS_GEMM_FEATURE_STRIDED_OUTPUT
                                                          : WS_GEMM_FEATURE_STRIDED_INPUTS;
    return (ws_gemm_get_required_features(problem) & own_features[matrix] & ~features) ||
           (ws_gemm_is_strided(problem, matrix) && !(features & strided_feature));
}

ws_gemm_fallback ws_gemm_plan_fallback(const ws_gemm_problem *problem, unsigned features) {
    ws_gemm_fallback fallback = {.outer = *problem, .inner = *problem, .call_count = 1};
    ws_gemm_problem *inner = &fallback.inner;
    inner->layout = (ws_gemm_layout)(problem->layout & features);
    bool is_loop = problem->batch_count > 1 && !(features & WS_GEMM_FEATURE_BATCH);
    inner->is_unaligned = false;
    for (int index = WS_GEMM_MATRIX_A; index <= WS_GEMM_MATRIX_C; index++) {
        ws_gemm_matrix matrix = (ws_gemm_matrix)index;
        if (needs_copy(problem, matrix, features))
            add_copy(&fallback, matrix);
        else
            inner->is_unaligned |=
                problem->is_unaligned || (is_loop && !ws_gemm_has_aligned_entries(problem, matrix));
    }
    if (is_loop) {
        fallback.call_count = problem->batch_count;
        inner->batch_count = 1;
    }
    return fallback;
}

static const float *copy_operand(const ws_gemm_fallback *fallback, ws_gemm_matrix matrix,
                                 const float *operand, float *copy, cudaStream_t stream) {
    if (!fallback->copy_bytes[matrix])
        return operand;
    ws_enqueue_matrix_copy({.source = operand,
                            .destination = copy,
                            .source_view = ws_gemm_get_view(&fallback->outer, matrix),
                            .destination_view = ws_gemm_get_view(&fallback->inner, matrix),
                            .batch_count = count_entries(&fallback->outer, matrix),
                            .alpha = 1},
                           stream);
    return copy;
}

void ws_gemm_enqueue_with_fallback(const ws_gemm_fallback *fallback,
                                   ws_gemm_enqueue_function *enqueue, const void *plan,
                                   const float *a, const float *b, float *c, void *workspace,
                                   cudaStream_t stream) {
    const ws_gemm_problem *outer = &fallback->outer, *inner = &fallback->inner;
    float *copies[3] = {};
    for (int matrix = WS_GEMM_MATRIX_A; matrix <= WS_GEMM_MATRIX_C; matrix++)
        if (fallback->copy_bytes[matrix]) {
            copies[matrix] = (float *)workspace;
            workspace = (char *)workspace + fallback->copy_bytes[matrix];
        }
    a = copy_operand(fallback, WS_GEMM_MATRIX_A, a, copies[WS_GEMM_MATRIX_A], stream);
    b = copy_operand(fallback, WS_GEMM_MATRIX_B, b, copies[WS_GEMM_MATRIX_B], stream);
    float *product = copies[WS_GEMM_MATRIX_C] ? copies[WS_GEMM_MATRIX_C] : c;
    for (int64_t entry = 0; entry < fallback->call_count; entry++)
        enqueue(plan, a + entry * inner->stride_a, b + entry * inner->stride_b,
                product + entry * inner->stride_c, workspace, stream);
    if (product != c)
        ws_enqueue_matrix_copy({.source = product,
                                .destination = c,
                                .source_view = ws_gemm_get_view(inner, WS_GEMM_MATRIX_C),
                                .destination_view = ws_gemm_get_view(outer, WS_GEMM_MATRIX_C),
                                .batch_count = outer->batch_count,
                                .alpha = outer->alpha,
                                .beta = outer->beta},
                               stream);
}
