// The SGEMM plans of the public API: BLAS's conventions on top of the row-major GEMM dispatcher.
#include "cases/kernels/api/plan.cuh"
#include "cases/kernels/gemm/dispatch.h"
#include "cases/kernels/gemm/matrix_copy.h"
#include "cases/kernels/gemm/simt/simt.h"

#include <algorithm>
#include <inttypes.h>
#include <stdio.h>

constexpr double MAX_SPAN_FLOATS = 0x1p40;

// The arguments as the caller states them, so that messages name the caller's parameters.
struct sgemm_arguments {
    wsk_order order;
    bool transpose_a, transpose_b;
    int64_t m, n, k, batch_count;
    int64_t leading_dimensions[3], strides[3]; // by ws_gemm_matrix
    float alpha, beta;
};

static wsk_status validate_range(const char *name, int64_t value, int64_t min, int64_t max) {
    if (value >= min && value <= max)
        return WSK_SUCCESS;
    return ws_set_api_error(WSK_INVALID_ARGUMENT,
                            "%s is %" PRId64 ", and must be from %" PRId64 " to %" PRId64, name,
                            value, min, max);
}

// A line is a row in row-major order, and a column in column-major order.
static wsk_status validate_matrix(const sgemm_arguments &arguments, ws_gemm_matrix matrix,
                                  int64_t line_count, int64_t line_length, bool is_transposed) {
    static const char *const names[][3] = {
        {"A", "lda", "stride_a"}, {"B", "ldb", "stride_b"}, {"C", "ldc", "stride_c"}};
    auto [name, pitch_name, stride_name] = names[matrix];
    if (is_transposed != (arguments.order == WSK_COLUMN_MAJOR))
        std::swap(line_count, line_length);
    int64_t pitch = arguments.leading_dimensions[matrix], stride = arguments.strides[matrix],
            last_entry = arguments.batch_count - 1;
    if (validate_range(pitch_name, pitch, std::max<int64_t>(line_length, 1), INT32_MAX) ||
        validate_range(stride_name, stride, 0, (int64_t)MAX_SPAN_FLOATS))
        return WSK_INVALID_ARGUMENT;
    if (last_entry < 0 || line_count == 0 || line_length == 0)
        return WSK_SUCCESS;
    int64_t entry_span = (line_count - 1) * pitch + line_length;
    if ((double)last_entry * (double)stride + (double)entry_span > MAX_SPAN_FLOATS)
        return ws_set_api_error(WSK_INVALID_ARGUMENT, "%s spans more than 2^40 floats", name);
    bool is_interleaved = stride >= line_length && last_entry * stride + line_length <= pitch;
    if (matrix == WS_GEMM_MATRIX_C && last_entry > 0 && stride < entry_span && !is_interleaved)
        return ws_set_api_error(WSK_INVALID_ARGUMENT,
                                "stride_c is %" PRId64 ", and must be at least %" PRId64
                                ", unless the batch's entries lie side by side within ldc",
                                stride, entry_span);
    return WSK_SUCCESS;
}

static wsk_status validate_arguments(const sgemm_arguments &arguments) {
    if ((unsigned)arguments.order > WSK_COLUMN_MAJOR)
        return ws_set_api_error(WSK_INVALID_ARGUMENT, "order is %d, not a wsk_order",
                                (int)arguments.order);
    int64_t m = arguments.m, n = arguments.n, k = arguments.k;
    bool is_invalid = validate_range("m", m, 0, INT32_MAX) ||
                      validate_range("n", n, 0, INT32_MAX) ||
                      validate_range("k", k, 0, INT32_MAX) ||
                      validate_range("batch_count", arguments.batch_count, 0, INT32_MAX) ||
                      validate_matrix(arguments, WS_GEMM_MATRIX_A, m, k, arguments.transpose_a) ||
                      validate_matrix(arguments, WS_GEMM_MATRIX_B, k, n, arguments.transpose_b) ||
                      validate_matrix(arguments, WS_GEMM_MATRIX_C, m, n, false);
    return is_invalid ? WSK_INVALID_ARGUMENT : WSK_SUCCESS;
}

// A column-major C is the row-major C^T = op(B)^T op(A)^T, so A and B change roles.
static ws_gemm_problem get_row_major_problem(sgemm_arguments arguments) {
    auto &[lda, ldb, ldc] = arguments.leading_dimensions;
    auto &[stride_a, stride_b, stride_c] = arguments.strides;
    if (arguments.order == WSK_COLUMN_MAJOR) {
        std::swap(arguments.transpose_a, arguments.transpose_b);
        std::swap(arguments.m, arguments.n);
        std::swap(lda, ldb);
        std::swap(stride_a, stride_b);
    }
    auto layout = (ws_gemm_layout)((arguments.transpose_a ? WS_GEMM_TRANSPOSED_A : 0) |
                                   (arguments.transpose_b ? WS_GEMM_TRANSPOSED_B : 0));
    return {{arguments.m, arguments.n, arguments.k},
            layout,
            arguments.batch_count,
            lda,
            ldb,
            ldc,
            stride_a,
            stride_b,
            stride_c,
            arguments.alpha,
            arguments.beta};
}

// C = beta C, which is all that remains if alpha or k is 0.
static void initialize_scaling(wsk_plan &plan, const ws_gemm_problem &problem) {
    snprintf(plan.variant, sizeof plan.variant, "scaling of C");
    plan.result_alignment_bytes = sizeof(float);
    plan.enqueue = [problem](ws_kernel_context context, const ws_plan_arguments &arguments) {
        ws_matrix_view view = ws_gemm_get_view(&problem, WS_GEMM_MATRIX_C);
        ws_enqueue_matrix_copy(
            {nullptr, arguments.result, view, view, problem.batch_count, 0, problem.beta},
            context.stream);
    };
}

static void initialize_product(ws_kernel_context context, wsk_plan &plan, ws_gemm_problem problem,
                               bool swaps_operands) {
    problem.is_unaligned = plan.options.expects_unaligned_pointers;
    const ws_gemm_plan *gemm_plan = ws_gemm_create_plan(context, &problem);
    if (!gemm_plan)
        return;
    plan.workspace_bytes = ws_gemm_get_workspace_bytes(gemm_plan);
    plan.arithmetic = ws_gemm_get_arithmetic(gemm_plan);
    plan.has_uncoalesced_stores = ws_gemm_has_uncoalesced_stores(gemm_plan);
    plan.operand_alignment_bytes = plan.result_alignment_bytes = sizeof(float);
    plan.enqueue = [=](ws_kernel_context call_context, const ws_plan_arguments &arguments) {
        auto [a, b, c, workspace] = arguments;
        if (swaps_operands)
            std::swap(a, b);
        if (problem.is_unaligned ||
            ((uintptr_t)a | (uintptr_t)b | (uintptr_t)c) % WS_GEMM_ALIGNMENT_BYTES == 0)
            ws_gemm_enqueue(gemm_plan, a, b, c, workspace, call_context.stream);
        else
            ws_simt_enqueue_unaligned(&problem, a, b, c, call_context.stream);
    };
}

wsk_status wsk_create_batched_sgemm_plan(wsk_plan **plan, const wsk_options *options,
                                         wsk_order order, bool transpose_a, bool transpose_b,
                                         int64_t m, int64_t n, int64_t k, float alpha, int64_t lda,
                                         int64_t stride_a, int64_t ldb, int64_t stride_b,
                                         float beta, int64_t ldc, int64_t stride_c,
                                         int64_t batch_count) {
    sgemm_arguments arguments = {order,
                                 transpose_a,
                                 transpose_b,
                                 m,
                                 n,
                                 k,
                                 batch_count,
                                 {lda, ldb, ldc},
                                 {stride_a, stride_b, stride_c},
                                 alpha,
                                 beta};
    if (ws_validate_plan_arguments(plan, options) || validate_arguments(arguments))
        return WSK_INVALID_ARGUMENT;
    ws_gemm_problem problem = get_row_major_problem(arguments);
    bool has_product = k > 0 && alpha != 0;
    return ws_create_api_plan(plan, options, [&](ws_kernel_context context, wsk_plan &self) {
        if (m == 0 || n == 0 || batch_count == 0 || (!has_product && beta == 1))
            snprintf(self.variant, sizeof self.variant, "no operation");
        else if (!has_product)
            initialize_scaling(self, problem);
        else
            initialize_product(context, self, ws_gemm_simplify_problem(problem),
                               order == WSK_COLUMN_MAJOR);
    });
}

wsk_status wsk_create_sgemm_plan(wsk_plan **plan, const wsk_options *options, wsk_order order,
                                 bool transpose_a, bool transpose_b, int64_t m, int64_t n,
                                 int64_t k, float alpha, int64_t lda, int64_t ldb, float beta,
                                 int64_t ldc) {
    return wsk_create_batched_sgemm_plan(plan, options, order, transpose_a, transpose_b, m, n, k,
                                         alpha, lda, 0, ldb, 0, beta, ldc, 0, 1);
}
