// The kernel library's split-FP16 GEMM, for a high density. It also multiplies the zero blocks, but
// at twice the flop rate of split TF32, and with larger tiles.
#include "cases/kernels/gemm/split_fp16/launch.cuh"
#include "cases/sparse-gemm/kernel.h"

#include <string.h>

// The split-FP16 GEMM's reader for A. See split_fp16/accessors.cuh.
struct block_sparse_reader {
    const float *values;
    ws_block_pattern pattern;

    template <typename Value>
    __device__ Value load_value(int64_t row, int64_t column) const {
        int64_t index = pattern.find_element(row, column);
        return index < 0 ? Value{} : __ldg((const Value *)(values + index));
    }
    __device__ float load_float(int64_t row, int64_t column) const {
        return load_value<float>(row, column);
    }
    __device__ float4 load_float4(int64_t row, int64_t column) const {
        return load_value<float4>(row, column);
    }
    __device__ bool has_element(int64_t row, int64_t column) const {
        return pattern.find_element(row, column) >= 0;
    }
    ws_matrix_source get_source() const {
        return {.stored = {values}, .column_stride = 1, .pattern = pattern};
    }
};

struct split_fp16_plan {
    const ws_split_fp16_plan *gemm;
    block_sparse_reader a;
    int64_t n;
};

static const int32_t *upload_block_indices(ws_kernel_context context,
                                           const ws_sparse_problem *problem) {
    ws_sparse_shape shape = problem->shape;
    auto [offsets, columns] = problem->host;
    size_t bytes = shape.block_rows * shape.block_columns * sizeof(int32_t);
    auto *block_indices = (int32_t *)ws_allocate_host(context, bytes);
    if (!block_indices)
        return nullptr;
    memset(block_indices, -1, bytes);
    for (int64_t row = 0; row < shape.block_rows; row++)
        for (int32_t block = offsets[row]; block < offsets[row + 1]; block++)
            block_indices[row * shape.block_columns + columns[block]] = block;
    return (const int32_t *)ws_sparse_upload(context, block_indices, bytes);
}

static ws_gemm_problem get_dense_problem(ws_sparse_shape shape) {
    return ws_gemm_make_problem({shape.m, shape.n, shape.k}, WS_GEMM_PLAIN, 1);
}

// A is packed as a dense matrix. The packed A and B, with a 5% margin, must not exceed 1.5 times
// the problem's buffers plus 32 MB.
static void offer_candidates(const ws_sparse_problem *problem, ws_candidate_list *list) {
    ws_sparse_shape shape = problem->shape;
    ws_gemm_problem dense_problem = get_dense_problem(shape);
    if (sizeof(float) * 1.05 * (double)(shape.m + shape.n) * (double)shape.k <=
        1.5 * problem->bytes + 32e6)
        ws_split_fp16_offer_candidates(&dense_problem, WS_OPERANDS_GENERIC, list);
}

static bool create_plan(ws_kernel_context context, const ws_sparse_problem *problem,
                        const ws_candidate *candidate, ws_gemm_kernel_plan *kernel_plan) {
    ws_sparse_shape shape = problem->shape;
    ws_gemm_problem dense_problem = get_dense_problem(shape);
    auto *plan = (split_fp16_plan *)ws_allocate_host(context, sizeof(split_fp16_plan));
    if (!plan || !ws_split_fp16_create_plan(context, &dense_problem, candidate, kernel_plan))
        return false;
    *plan = {
        (const ws_split_fp16_plan *)kernel_plan->state,
        {nullptr,
         {upload_block_indices(context, problem), shape.block_columns, problem->log_block_size}},
        shape.n};
    kernel_plan->state = plan;
    return plan->a.pattern.block_indices;
}

static void enqueue_gemm(const void *state, ws_sparse_operands operands, cudaStream_t stream) {
    auto [gemm, a, n] = *(const split_fp16_plan *)state;
    a.values = operands.a;
    ws_split_fp16_enqueue(gemm, a, ws_dense_reader{operands.b, n}, operands.c, operands.workspace,
                          stream);
}

const ws_sparse_kernel ws_sparse_split_fp16_kernel = {offer_candidates, create_plan, enqueue_gemm};
