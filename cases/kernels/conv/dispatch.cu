// Selects the kernel and its configuration for a pass, by timing the candidates.
#include "cases/kernels/conv/dispatch.h"

#include "cases/kernels/conv/kernel.h"
#include "cases/kernels/tuning/tuner.h"

#include <inttypes.h>
#include <stdio.h>

static const ws_conv_kernel *const KERNELS[] = {&ws_unpacked_gemm_kernel, &ws_implicit_gemm_kernel,
                                                &ws_few_channels_kernel,  &ws_winograd_kernel,
                                                &ws_gemm_col2im_kernel,   &ws_padded_gemm_kernel,
                                                &ws_grouped_kernel,       &ws_untiled_conv_kernel,
                                                &ws_direct_nchw_kernel,   &ws_naive_kernel};

struct selected_plan {
    const ws_conv_kernel *kernel;
    ws_conv_plan plan;
};

// The tuner's `arguments` are the ws_conv_plan that the caller passed to create_plan.
static void offer_candidates(const void *arguments, ws_candidate_list *list) {
    const auto *request = (const ws_conv_plan *)arguments;
    for (const ws_conv_kernel *kernel : KERNELS) {
        kernel->offer_candidates(list, request->layer, request->pass);
        for (int i = 0; i < list->count; i++)
            if (!list->items[i].kernel)
                list->items[i].kernel = kernel;
    }
}

static void *create_candidate_plan(ws_kernel_context context, const void *arguments,
                                   const ws_candidate *candidate, size_t *workspace_bytes) {
    auto *selected = (selected_plan *)ws_allocate_host(context, sizeof(selected_plan));
    if (!selected)
        return nullptr;
    *selected = {(const ws_conv_kernel *)candidate->kernel, *(const ws_conv_plan *)arguments};
    if (!selected->kernel->create_plan(context, &selected->plan, candidate))
        return nullptr;
    *workspace_bytes = selected->plan.workspace_bytes;
    return selected;
}

static void enqueue_candidate(ws_kernel_context context, const void *, const void *plan,
                              void *const *buffers, void *workspace) {
    const auto *selected = (const selected_plan *)plan;
    selected->kernel->enqueue(context, &selected->plan,
                              {(const float *)buffers[CONV_FIRST],
                               (const float *)buffers[CONV_SECOND], (float *)buffers[CONV_RESULT],
                               workspace});
}

static bool create_plan(ws_kernel_context context, ws_conv_plan *conv_plan) {
    ws_tuning_problem problem = {.arguments = conv_plan,
                                 .offer_candidates = offer_candidates,
                                 .create_plan = create_candidate_plan,
                                 .enqueue = enqueue_candidate};
    ws_layer layer = ws_normalize_layer(conv_plan->layer);
    int length = snprintf(problem.key, sizeof problem.key, "conv %d", (int)conv_plan->pass);
    for (int64_t field : {layer.batch, layer.channels, layer.filters, layer.size, layer.kernel,
                          layer.stride, layer.pad, layer.width, layer.kernel_width, layer.pad_width,
                          layer.dilation, layer.groups})
        length += snprintf(problem.key + length, sizeof problem.key - length, " %" PRId64, field);
    for (int tensor : {CONV_FIRST, CONV_SECOND, CONV_RESULT})
        problem.buffers[tensor] = {
            tensor == CONV_RESULT ? WS_SCRATCH_OUTPUT : WS_SCRATCH_FLOATS,
            sizeof(float) * ws_elements(ws_tensor_extents(layer, conv_plan->pass, tensor))};
    auto *selected = (selected_plan *)ws_create_tuned_plan(context, &problem);
    if (!selected)
        return false;
    *conv_plan = selected->plan;
    conv_plan->state = selected;
    return true;
}

static void enqueue_pass(ws_kernel_context context, const ws_conv_plan *conv_plan,
                         ws_conv_tensors tensors) {
    const auto *selected = (const selected_plan *)conv_plan->state;
    selected->kernel->enqueue(context, &selected->plan, tensors);
}

const ws_conv_algorithm ws_tuned_algorithm = {WS_NCHW, create_plan, enqueue_pass};
