// The `simt` implementation of gemm.
#include "cases/adapter/context.h"
#include "cases/gemm/gemm.h"
#include "cases/kernels/gemm/dispatch.h"
#include "cases/kernels/gemm/simt/simt.h"

static void set_up_gemm(ws_call *call) {
    static const ws_gemm_kernel *const kernels[] = {&ws_any_summation_simt_kernel, nullptr};
    const ws_gemm_kernel_set set = {"gemm-simt", false, kernels};
    ws_gemm_problem problem =
        ws_gemm_make_problem(ws_gemm_shape_of(call->params), WS_GEMM_PLAIN, 1);
    call->state = ws_gemm_create_plan_from_set(ws_make_kernel_context(call), &problem, &set);
}

static void run_gemm(ws_call *call) {
    ws_gemm_enqueue((const ws_gemm_plan *)call->state, (const float *)call->buffers[GEMM_A],
                    (const float *)call->buffers[GEMM_B], (float *)call->buffers[GEMM_C], nullptr,
                    call->stream);
}

static const ws_implementation simt = {
    .case_name = "gemm",
    .name = "simt",
    .note = "A register-tiled FP32 GEMM on the CUDA cores, for any GPU.",
    .set_up = set_up_gemm,
    .run = run_gemm,
};
WS_IMPLEMENTATION(simt)
