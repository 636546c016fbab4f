#include "cases/sparse-gemm/dispatch.h"

#include "cases/adapter/context.h"
#include "cases/kernels/tuning/tuner.h"
#include "cases/sparse-gemm/pattern.h"

#include <stdio.h>

struct sparse_arguments {
    ws_sparse_problem problem;
    const ws_sparse_kernel_set *set;
};

void *ws_sparse_upload(ws_kernel_context context, const void *values, size_t bytes) {
    void *copy = ws_allocate_device(context, bytes);
    if (copy && bytes)
        cudaMemcpyAsync(copy, values, bytes, cudaMemcpyHostToDevice, context.stream);
    return copy;
}

// The call's own device buffers are not available during set-up, so the pattern is uploaded again.
static bool describe_problem(ws_call *call, ws_sparse_problem *problem) {
    ws_kernel_context context = ws_make_kernel_context(call);
    ws_sparse_shape shape = ws_sparse_shape_of(call->params);
    ws_sparse_pattern host = {(const int32_t *)call->host[SPARSE_OFFSETS],
                              (const int32_t *)call->host[SPARSE_COLUMNS]};
    double total_row_length = (double)(shape.kept * shape.block);
    *problem = {.shape = shape,
                .host = host,
                .device = {(const int32_t *)ws_sparse_upload(
                               context, host.offsets, sizeof(int32_t) * (shape.block_rows + 1)),
                           (const int32_t *)ws_sparse_upload(context, host.columns,
                                                             sizeof(int32_t) * shape.kept)},
                .log_block_size = __builtin_ctzll(shape.block),
                .max_row_length =
                    min(ws_sparse_find_max_row_length(shape, host.offsets) * shape.block, shape.k),
                .mean_row_length = total_row_length / (double)shape.block_rows,
                .flops = ws_sparse_count_flops(call),
                .bytes = sizeof(float) * (total_row_length * (double)shape.block +
                                          (double)(shape.k + shape.m) * (double)shape.n)};
    cudaStreamSynchronize(context.stream); // the tuner uses other streams
    return problem->device.offsets && problem->device.columns;
}

static void offer_candidates(const void *arguments, ws_candidate_list *list) {
    const auto &[problem, set] = *(const sparse_arguments *)arguments;
    for (const ws_sparse_kernel *const *kernel = set->kernels; *kernel; kernel++) {
        (*kernel)->offer_candidates(&problem, list);
        for (int i = 0; i < list->count; i++) // the list is sorted, so new items can be anywhere
            if (!list->items[i].kernel)
                list->items[i].kernel = *kernel;
    }
}

static void *create_plan(ws_kernel_context context, const void *arguments,
                         const ws_candidate *candidate, size_t *workspace_bytes) {
    const ws_sparse_problem *problem = &((const sparse_arguments *)arguments)->problem;
    auto *plan = (ws_sparse_plan *)ws_allocate_host(context, sizeof(ws_sparse_plan));
    if (!plan)
        return nullptr;
    plan->kernel = (const ws_sparse_kernel *)candidate->kernel;
    plan->kernel_plan.arithmetic = {WS_OP_CLASS_SIMT, problem->flops};
    if (!plan->kernel->create_plan(context, problem, candidate, &plan->kernel_plan))
        return nullptr;
    *workspace_bytes = plan->kernel_plan.workspace_bytes;
    return plan;
}

static void enqueue_on_buffers(const ws_sparse_plan *plan, void *const *buffers, void *workspace,
                               cudaStream_t stream) {
    plan->kernel->enqueue(plan->kernel_plan.state,
                          {(const float *)buffers[GEMM_A], (const float *)buffers[GEMM_B],
                           (float *)buffers[GEMM_C], workspace},
                          stream);
}

static void enqueue_trial(ws_kernel_context context, const void *, const void *plan,
                          void *const *buffers, void *workspace) {
    enqueue_on_buffers((const ws_sparse_plan *)plan, buffers, workspace, context.stream);
}

ws_sparse_plan *ws_sparse_create_plan(ws_call *call, const ws_sparse_kernel_set *set) {
    auto *arguments = (sparse_arguments *)ws_host_memory(call, sizeof(sparse_arguments));
    if (!arguments || !describe_problem(call, &arguments->problem))
        return nullptr;
    arguments->set = set;
    ws_sparse_shape shape = arguments->problem.shape;
    ws_tuning_problem tuning = {.arguments = arguments,
                                .offer_candidates = offer_candidates,
                                .create_plan = create_plan,
                                .enqueue = enqueue_trial};
    // Random patterns that agree in these statistics share a choice.
    snprintf(tuning.key, sizeof tuning.key, "%s %ldx%ldx%ld block=%ld kept=%ld longest=%ld",
             set->name, shape.m, shape.n, shape.k, shape.block, shape.kept,
             arguments->problem.max_row_length);
    tuning.buffers[GEMM_A] = {WS_SCRATCH_FLOATS,
                              sizeof(float) * shape.kept * shape.block * shape.block};
    tuning.buffers[GEMM_B] = {WS_SCRATCH_FLOATS, sizeof(float) * shape.k * shape.n};
    tuning.buffers[GEMM_C] = {WS_SCRATCH_OUTPUT, sizeof(float) * shape.m * shape.n};
    auto *plan = (ws_sparse_plan *)ws_create_tuned_plan(ws_make_kernel_context(call), &tuning);
    if (!plan || !plan->kernel_plan.workspace_bytes)
        return plan;
    plan->workspace = ws_device_memory(call, plan->kernel_plan.workspace_bytes);
    return plan->workspace ? plan : nullptr;
}

void ws_sparse_enqueue(const ws_sparse_plan *plan, const ws_call *call) {
    enqueue_on_buffers(plan, call->buffers, plan->workspace, call->stream);
}
