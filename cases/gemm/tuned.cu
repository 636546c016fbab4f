// The `tuned` implementation of gemm: the kernel library, called through its public API.
#include "cases/adapter/plan.cuh"
#include "cases/adapter/transfers.cuh"
#include "cases/gemm/gemm.h"

typedef struct {
    ws_transfer_state transfers;
    ws_bound_plan gemm;
} tuned_state;

static void run_gemm(ws_call *call) {
    ((const tuned_state *)call->state)->gemm.enqueue(call);
}

static void set_up_gemm(ws_call *call) {
    ws_gemm_config whole = ws_gemm_get_config(call->params);
    bool transpose_a = whole.layout & WS_GEMM_TRANSPOSED_A,
         transpose_b = whole.layout & WS_GEMM_TRANSPOSED_B;
    int64_t batch = whole.batch_count;
    ws_gemm_partition partition(
        call,
        {whole.shape.m, whole.shape.n, whole.shape.k, sizeof(float), transpose_a, transpose_b},
        batch == 1);
    tuned_state *state = (tuned_state *)(call->state = ws_host_memory(call, sizeof *state));
    if (!state)
        return;
    auto [m, n, k] = ws_gemm_shape_of(call->params);
    wsk_options options = ws_make_plan_options(call);
    wsk_status status = wsk_create_batched_sgemm_plan(
        &state->gemm.plan, &options, WSK_ROW_MAJOR, transpose_a, transpose_b, m, n, k, 1,
        transpose_a ? m : k, m * k, transpose_b ? k : n, k * n, 0, n, m * n, batch);
    if (!state->gemm.bind(call, status))
        return;
    partition.report_arithmetic(state->gemm.get_arithmetic());
    size_t batch_bytes = batch * sizeof(float);
    ws_transfer_config transfer_config = {
        .output_mask = 1 << GEMM_C,
        .bytes = {m * k * batch_bytes, k * n * batch_bytes, m * n * batch_bytes},
        .has_uncoalesced_stores = state->gemm.info.has_uncoalesced_stores,
        .grid = partition.grid};
    ws_set_up_transfers(call, run_gemm, &transfer_config);
}

static void tear_down_gemm(ws_call *call) {
    ws_tear_down_transfers(call);
    if (call->state)
        wsk_destroy_plan(((tuned_state *)call->state)->gemm.plan);
}

static const ws_implementation tuned = {
    .case_name = "gemm",
    .name = "tuned",
    .note = "From sm_80 up, large shapes can run as three FP16 tensor-core GEMMs of split "
            "operands, and "
            "the time includes the splitting. In scopes with transfers, part of the speed-up comes "
            "from faster copies.",
    .set_up = set_up_gemm,
    .run = run_gemm,
    .to_host_scopes = WS_TRANSFER_SCOPES,
    .run_to_host = ws_run_with_transfers,
    .tear_down = tear_down_gemm,
    .supports = "transpose batch",
};
WS_IMPLEMENTATION(tuned)
