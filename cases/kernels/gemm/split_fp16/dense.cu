// Launches the split-FP16 GEMM for dense FP32 matrices, with every WS_GEMM_FEATURE.
#include "cases/kernels/gemm/split_fp16/launch.cuh"

#include <utility>

static void offer_candidates(const ws_gemm_problem *problem, ws_candidate_list *list) {
    ws_split_fp16_offer_candidates(problem, WS_OPERANDS_DENSE, list);
}

struct dense_operand {
    ws_dense_reader stored;
    bool is_transposed;

    // Each layout instantiates its own pack kernel. One for all layouts spills, and is slower from
    // a cold instruction cache.
    template <typename Function>
    void call_with_reader(Function function) const {
        if (is_transposed)
            function(ws_transposed_reader{stored});
        else
            function(stored);
    }
};

static dense_operand make_operand(const ws_split_fp16_plan *plan, ws_gemm_matrix matrix,
                                  ws_gemm_operand operand) {
    const ws_gemm_problem *problem = &plan->problem;
    ws_matrix_view view = ws_gemm_get_stored_view(problem, matrix);
    bool is_transposed = problem->layout &
                         (matrix == WS_GEMM_MATRIX_A ? WS_GEMM_TRANSPOSED_A : WS_GEMM_TRANSPOSED_B);
    return {{(const float *)operand.elements, view.row_stride, view.batch_stride,
             !ws_gemm_has_aligned_entries(problem, matrix)},
            is_transposed != (plan->unpacked == WS_UNPACKED_B)};
}

static void enqueue_dense(const void *state, ws_gemm_operand a, ws_gemm_operand b, float *c,
                          void *workspace, cudaStream_t stream) {
    const auto *plan = (const ws_split_fp16_plan *)state;
    dense_operand left = make_operand(plan, WS_GEMM_MATRIX_A, a),
                  right = make_operand(plan, WS_GEMM_MATRIX_B, b);
    if (plan->unpacked == WS_UNPACKED_B) // C^T = B^T A^T
        std::swap(left, right);
    left.call_with_reader([&](auto left_reader) {
        right.call_with_reader([&](auto right_reader) {
            ws_split_fp16_enqueue(plan, left_reader, right_reader, c, workspace, stream,
                                  plan->unpacked ? ws_split_fp16_enqueue_unpacked_dense
                                                 : ws_split_fp16_enqueue_packed);
        });
    });
}

const ws_gemm_kernel ws_split_fp16_kernel = {WS_GEMM_ALL_FEATURES, offer_candidates,
                                             ws_split_fp16_create_plan, enqueue_dense};
