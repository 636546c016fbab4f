// Fully connected layers on the kernel library's GEMM.
#include "cases/convnet/fully_connected.h"

#include "cases/kernels/gemm/dispatch.h"

static bool create_plan(ws_kernel_context context, ws_conv_plan *plan) {
    ws_fully_connected_gemm gemm = ws_get_fully_connected_gemm(plan);
    context.variant = plan->variant;
    ws_gemm_problem problem = ws_gemm_make_problem(gemm.shape, gemm.layout, 1);
    ws_gemm_plan *gemm_plan = ws_gemm_create_plan(context, &problem);
    if (!gemm_plan)
        return false;
    plan->state = gemm_plan;
    plan->workspace_bytes = ws_gemm_get_workspace_bytes(gemm_plan);
    plan->arithmetic = ws_gemm_get_arithmetic(gemm_plan);
    return true;
}

static void enqueue_pass(ws_kernel_context context, const ws_conv_plan *plan,
                         ws_conv_tensors tensors) {
    bool swaps_operands = ws_get_fully_connected_gemm(plan).swaps_operands;
    ws_gemm_enqueue((const ws_gemm_plan *)plan->state,
                    swaps_operands ? tensors.second : tensors.first,
                    swaps_operands ? tensors.first : tensors.second, tensors.result,
                    tensors.workspace, context.stream);
}

const ws_conv_algorithm ws_fully_connected_tuned = {.create_plan = create_plan,
                                                    .enqueue = enqueue_pass};
