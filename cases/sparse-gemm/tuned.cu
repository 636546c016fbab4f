// The implementation `tuned`: the fastest of all block-sparse kernels.
#include "cases/adapter/transfers.cuh"
#include "cases/kernels/common/warp.cuh"
#include "cases/sparse-gemm/dispatch.h"

static const ws_sparse_kernel *const kernels[] = {
    &ws_sparse_simt_kernel,       &ws_sparse_small_n_kernel,    &ws_sparse_spmv_kernel,
    &ws_sparse_split_tf32_kernel, &ws_sparse_split_fp16_kernel, nullptr};
static const ws_sparse_kernel_set kernel_set = {"sparse-gemm", kernels};

typedef struct {
    ws_transfer_state transfers;
    const ws_sparse_plan *plan;
} tuned_state;

static void run(ws_call *call) {
    ws_sparse_enqueue(((const tuned_state *)call->state)->plan, call);
}

static void set_up(ws_call *call) {
    ws_gemm_shape whole = ws_gemm_shape_of(call->params);
    ws_gemm_partition partition(call, {.m = whole.m,
                                       .n = whole.n,
                                       .k = whole.k,
                                       .element_bytes = sizeof(float),
                                       .is_a_sparse = true,
                                       .a_density = 0.01 * call->params[SPARSE_DENSITY]});
    tuned_state *state = (tuned_state *)ws_host_memory(call, sizeof *state);
    call->state = state;
    if (!state)
        return;
    state->plan = ws_sparse_create_plan(call, &kernel_set);
    if (!state->plan)
        return;
    partition.report_arithmetic(state->plan->kernel_plan.arithmetic);
    ws_sparse_shape shape = ws_sparse_shape_of(call->params);
    ws_transfer_config config = {.output_mask = 1 << GEMM_C, .grid = partition.grid};
    config.has_uncoalesced_stores =
        shape.n % WS_WARP_SIZE || state->plan->kernel_plan.has_uncoalesced_stores;
    config.bytes[GEMM_A] = sizeof(float) * shape.kept * shape.block * shape.block;
    config.bytes[GEMM_B] = sizeof(float) * shape.k * shape.n;
    config.bytes[GEMM_C] = sizeof(float) * shape.m * shape.n;
    ws_set_up_transfers(call, run, &config);
}

static const ws_implementation tuned = {
    .case_name = "sparse-gemm",
    .name = "tuned",
    .note = "The fastest of FP32 SIMT and split-TF32 GEMMs over the nonzero blocks, and the dense "
            "split-FP16 GEMM. The time includes splitting. With transfers, part of the speed-up "
            "comes from faster copies.",
    .set_up = set_up,
    .run = run,
    .to_host_scopes = WS_TRANSFER_SCOPES,
    .run_to_host = ws_run_with_transfers,
    .tear_down = ws_tear_down_transfers,
};
WS_IMPLEMENTATION(tuned)
