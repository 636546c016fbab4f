// The implementation `simt`: the tiled block-sparse GEMM on every problem.
#include "cases/adapter/context.h"
#include "cases/sparse-gemm/dispatch.h"

static const ws_sparse_kernel *const kernels[] = {&ws_sparse_simt_kernel, nullptr};
static const ws_sparse_kernel_set kernel_set = {"sparse-gemm-simt", kernels};

static void set_up(ws_call *call) {
    ws_sparse_plan *plan = ws_sparse_create_plan(call, &kernel_set);
    call->state = plan;
    if (plan)
        ws_report_arithmetic(call, plan->kernel_plan.arithmetic);
}

static void run(ws_call *call) {
    ws_sparse_enqueue((const ws_sparse_plan *)call->state, call);
}

static const ws_implementation simt = {
    .case_name = "sparse-gemm",
    .name = "simt",
    .note = "A register-tiled FP32 SIMT GEMM over the nonzero blocks, for any GPU.",
    .set_up = set_up,
    .run = run,
};
WS_IMPLEMENTATION(simt)
