// Presents a set of GEMM kernels to the tuner. fallback.h supplies the features that a kernel
// lacks.
#include "cases/kernels/gemm/dispatch.h"

#include "cases/kernels/common/warp.cuh"
#include "cases/kernels/gemm/fallback.h"
#include "cases/kernels/tuning/tuner.h"

#include <initializer_list>
#include <stdio.h>
#include <stdlib.h>

// A kernel that must loop over a larger batch is offered only if no other kernel is.
constexpr int64_t MAX_LOOP_CALLS = 64;

struct ws_gemm_plan {
    const ws_gemm_kernel *kernel;
    ws_gemm_kernel_plan kernel_plan;
    ws_gemm_fallback fallback;
};

struct gemm_arguments {
    ws_gemm_problem problem;
    const ws_gemm_kernel_set *set;
};

enum { BUFFER_A, BUFFER_B, BUFFER_C, BUFFER_A_CODEBOOK, BUFFER_B_CODEBOOK };

static void offer_kernel(const ws_gemm_kernel *kernel, const ws_gemm_fallback &fallback,
                         ws_candidate_list *list) {
    ws_candidate_list offers = {list->device, list->goal};
    kernel->offer_candidates(&fallback.inner, &offers);
    double copies_ns = 0;
    for (size_t bytes : fallback.copy_bytes)
        copies_ns += bytes ? ws_estimate_ns(list, {.memory_bytes = 2.0 * (double)bytes,
                                                   .load_bytes = 2.0 * (double)bytes})
                           : 0;
    for (int i = 0; i < offers.count; i++) {
        ws_candidate candidate = offers.items[i];
        candidate.kernel = kernel;
        candidate.estimate_ns = (double)fallback.call_count * candidate.estimate_ns + copies_ns;
        ws_offer_candidate(list, candidate, "%s", offers.items[i].name);
    }
    list->is_out_of_memory |= offers.is_out_of_memory;
    free(offers.items);
}

static void offer_candidates(const void *arguments, ws_candidate_list *list) {
    const auto &[problem, set] = *(const gemm_arguments *)arguments;
    for (int64_t max_calls = MAX_LOOP_CALLS, pass = 0; pass < 2 && !list->count;
         pass++, max_calls = INT64_MAX)
        for (const ws_gemm_kernel *const *kernel = set->kernels; *kernel; kernel++)
            if (ws_gemm_fallback fallback = ws_gemm_plan_fallback(&problem, (*kernel)->features);
                fallback.call_count <= max_calls)
                offer_kernel(*kernel, fallback, list);
}

static void *create_plan(ws_kernel_context context, const void *arguments,
                         const ws_candidate *candidate, size_t *workspace_bytes) {
    auto *plan = (ws_gemm_plan *)ws_allocate_host(context, sizeof(ws_gemm_plan));
    if (!plan)
        return nullptr;
    plan->kernel = (const ws_gemm_kernel *)candidate->kernel;
    plan->fallback = ws_gemm_plan_fallback(&((const gemm_arguments *)arguments)->problem,
                                           plan->kernel->features);
    plan->kernel_plan.arithmetic = {WS_OP_CLASS_SIMT, ws_gemm_count_flops(&plan->fallback.inner)};
    if (!plan->kernel->create_plan(context, &plan->fallback.inner, candidate, &plan->kernel_plan))
        return nullptr;
    *workspace_bytes = ws_gemm_get_workspace_bytes(plan);
    return plan;
}

static void enqueue_trial(ws_kernel_context context, const void *arguments, const void *plan,
                          void *const *buffers, void *workspace) {
    int offset = ((const gemm_arguments *)arguments)->problem.is_unaligned;
    ws_gemm_enqueue_operands(
        (const ws_gemm_plan *)plan,
        {(float *)buffers[BUFFER_A] + offset, (float *)buffers[BUFFER_A_CODEBOOK]},
        {(float *)buffers[BUFFER_B] + offset, (float *)buffers[BUFFER_B_CODEBOOK]},
        (float *)buffers[BUFFER_C] + offset, workspace, context.stream);
}

static ws_tuning_problem make_tuning_problem(const gemm_arguments *arguments) {
    const auto &[problem, set] = *arguments;
    ws_tuning_problem tuning = {.arguments = arguments,
                                .offer_candidates = offer_candidates,
                                .create_plan = create_plan,
                                .enqueue = enqueue_trial};
    int length = snprintf(tuning.key, sizeof tuning.key, "%s %ldx%ldx%ld", set->name,
                          problem.shape.m, problem.shape.n, problem.shape.k);
    if (ws_gemm_get_required_features(&problem))
        snprintf(tuning.key + length, sizeof tuning.key - length,
                 " %c%c batch=%ld ld=%ld,%ld,%ld strides=%ld,%ld,%ld%s%s%s",
                 problem.layout & WS_GEMM_TRANSPOSED_A ? 't' : 'n',
                 problem.layout & WS_GEMM_TRANSPOSED_B ? 't' : 'n', problem.batch_count,
                 problem.lda, problem.ldb, problem.ldc, problem.stride_a, problem.stride_b,
                 problem.stride_c, problem.alpha != 1 ? " alpha" : "",
                 problem.beta != 0 ? " beta" : "", problem.is_unaligned ? " unaligned" : "");
    auto count_elements = [&](ws_gemm_matrix matrix) {
        return (size_t)ws_gemm_get_span(&arguments->problem, matrix) +
               arguments->problem.is_unaligned;
    };
    for (ws_gemm_matrix matrix : {WS_GEMM_MATRIX_A, WS_GEMM_MATRIX_B}) {
        tuning.buffers[BUFFER_A + int{matrix}] =
            set->is_quantized
                ? ws_scratch_buffer{WS_SCRATCH_BYTES, count_elements(matrix)}
                : ws_scratch_buffer{WS_SCRATCH_FLOATS, sizeof(float) * count_elements(matrix)};
        tuning.buffers[BUFFER_A_CODEBOOK + int{matrix}] = {
            WS_SCRATCH_FLOATS, set->is_quantized ? sizeof(float) * WS_CODEBOOK_ENTRIES : 0};
    }
    tuning.buffers[BUFFER_C] = {WS_SCRATCH_OUTPUT,
                                sizeof(float) * count_elements(WS_GEMM_MATRIX_C)};
    return tuning;
}

ws_gemm_plan *ws_gemm_create_plan_from_set(ws_kernel_context context,
                                           const ws_gemm_problem *problem,
                                           const ws_gemm_kernel_set *set) {
    gemm_arguments arguments = {ws_gemm_simplify_problem(*problem), set};
    ws_tuning_problem tuning = make_tuning_problem(&arguments);
    return (ws_gemm_plan *)ws_create_tuned_plan(context, &tuning);
}

size_t ws_gemm_get_workspace_bytes(const ws_gemm_plan *plan) {
    return plan->fallback.workspace_bytes + plan->kernel_plan.workspace_bytes;
}

ws_arithmetic ws_gemm_get_arithmetic(const ws_gemm_plan *plan) {
    auto [op_class, flops] = plan->kernel_plan.arithmetic;
    return {op_class, flops * (double)plan->fallback.call_count};
}

bool ws_gemm_has_uncoalesced_stores(const ws_gemm_plan *plan) {
    return plan->fallback.outer.shape.n % WS_WARP_SIZE || plan->kernel_plan.has_uncoalesced_stores;
}

void ws_gemm_enqueue_operands(const ws_gemm_plan *plan, ws_gemm_operand a, ws_gemm_operand b,
                              float *c, void *workspace, cudaStream_t stream) {
    if (a.codebook)
        plan->kernel->enqueue(plan->kernel_plan.state, a, b, c, workspace, stream);
    else
        ws_gemm_enqueue(plan, (const float *)a.elements, (const float *)b.elements, c, workspace,
                        stream);
}

static void enqueue_kernel(const void *opaque_plan, const float *a, const float *b, float *c,
                           void *workspace, cudaStream_t stream) {
    const auto *plan = (const ws_gemm_plan *)opaque_plan;
    plan->kernel->enqueue(plan->kernel_plan.state, {a}, {b}, c, workspace, stream);
}

void ws_gemm_enqueue(const ws_gemm_plan *plan, const float *a, const float *b, float *c,
                     void *workspace, cudaStream_t stream) {
    ws_gemm_enqueue_with_fallback(&plan->fallback, enqueue_kernel, plan, a, b, c, workspace,
                                  stream);
}
