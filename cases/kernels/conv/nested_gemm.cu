#include "cases/kernels/conv/nested_gemm.h"

#include "cases/kernels/common/ceil_div.h"

#include <iterator>
#include <stdio.h>
#include <stdlib.h>

// A candidate is that of the GEMM, with the index of its kernel as the last parameter.
static const ws_conv_kernel *const GEMM_KERNELS[] = {&ws_unpacked_gemm_kernel,
                                                     &ws_implicit_gemm_kernel};
constexpr int KERNEL_INDEX = WS_MAX_CANDIDATE_PARAMETERS - 1;

struct nested_gemm {
    const ws_conv_kernel *kernel;
    ws_conv_plan plan;
    int workspace_tensor;
    size_t tensor_bytes; // the GEMM's workspace follows
};

void ws_offer_nested_gemms(ws_candidate_list *list, ws_layer gemm_layer, ws_pass pass,
                           const char *family, double extra_ns) {
    for (int index = 0; index < (int)std::size(GEMM_KERNELS); index++) {
        ws_candidate_list gemms = {list->device, list->goal};
        GEMM_KERNELS[index]->offer_candidates(&gemms, gemm_layer, pass);
        for (int i = 0; i < gemms.count; i++) {
            ws_candidate candidate = gemms.items[i];
            candidate.parameters[KERNEL_INDEX] = index;
            candidate.estimate_ns += extra_ns;
            ws_offer_candidate(list, candidate, "%s:%s", family, gemms.items[i].name);
        }
        list->is_out_of_memory |= gemms.is_out_of_memory;
        free(gemms.items);
    }
}

bool ws_create_nested_gemm(ws_kernel_context context, ws_conv_plan *plan,
                           const ws_candidate *candidate, ws_layer gemm_layer, int workspace_tensor,
                           const char *variant_prefix) {
    auto *gemm = (nested_gemm *)(plan->state = ws_allocate_host(context, sizeof(nested_gemm)));
    if (!gemm)
        return false;
    int64_t float_count = ws_elements(ws_tensor_extents(gemm_layer, plan->pass, workspace_tensor));
    *gemm = {GEMM_KERNELS[candidate->parameters[KERNEL_INDEX]],
             {gemm_layer, plan->pass},
             workspace_tensor,
             (size_t)ws_round_up(float_count * (int64_t)sizeof(float), 256)};
    if (!gemm->kernel->create_plan(context, &gemm->plan, candidate))
        return false;
    plan->arithmetic = gemm->plan.arithmetic;
    plan->workspace_bytes = gemm->tensor_bytes + gemm->plan.workspace_bytes;
    snprintf(plan->variant, sizeof plan->variant, "%s %.200s", variant_prefix, gemm->plan.variant);
    return true;
}

void ws_enqueue_nested_gemm(ws_kernel_context context, const ws_conv_plan *plan,
                            ws_conv_tensors tensors) {
    const auto *gemm = (const nested_gemm *)plan->state;
    auto *tensor = (float *)tensors.workspace;
    gemm->kernel->enqueue(context, &gemm->plan,
                          {gemm->workspace_tensor == CONV_FIRST ? tensor : tensors.first,
                           tensors.second,
                           gemm->workspace_tensor == CONV_RESULT ? tensor : tensors.result,
                           (char *)tensors.workspace + gemm->tensor_bytes});
}
