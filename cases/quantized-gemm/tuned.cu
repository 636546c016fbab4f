// The implementation `tuned`: the fastest of the kernels that take quantized operands.
#include "cases/adapter/transfers.cuh"
#include "cases/quantized-gemm/decoding_gemm.h"
#include "cases/quantized-gemm/fused.h"
#include "cases/quantized-gemm/gemv.h"

static const ws_gemm_kernel *const KERNELS[] = {&ws_quantized_split_fp16_kernel,
                                                &ws_fused_gemm_kernel,
                                                &ws_quantized_gemv_kernel,
                                                &ws_quantized_simt_kernel,
                                                &ws_untiled_kernel,
                                                &ws_small_k_kernel,
                                                nullptr};
const ws_gemm_kernel_set ws_quantized_gemm_kernels = {"quantized-gemm", true, KERNELS};

typedef struct {
    ws_transfer_state transfers;
    ws_gemm_plan *plan;
    void *workspace;
} tuned_state;

static void run(ws_call *call) {
    const tuned_state *state = (const tuned_state *)call->state;
    ws_quantized_gemm_enqueue(state->plan, call, state->workspace);
}

static void set_up(ws_call *call) {
    ws_gemm_shape whole = ws_gemm_shape_of(call->params);
    ws_gemm_partition partition(call, {whole.m, whole.n, whole.k, sizeof(uint8_t)});
    tuned_state *state = (tuned_state *)(call->state = ws_host_memory(call, sizeof *state));
    auto [m, n, k] = ws_gemm_shape_of(call->params);
    ws_gemm_problem problem = ws_gemm_make_problem({m, n, k}, WS_GEMM_PLAIN, 1);
    if (state)
        state->plan = ws_gemm_create_plan_from_set(ws_make_kernel_context(call), &problem,
                                                   &ws_quantized_gemm_kernels);
    if (!state || !state->plan)
        return;
    partition.report_arithmetic(ws_gemm_get_arithmetic(state->plan));
    if (size_t workspace_bytes = ws_gemm_get_workspace_bytes(state->plan))
        state->workspace = ws_device_memory(call, workspace_bytes);
    ws_transfer_config config = {.output_mask = 1 << GEMM_C, .grid = partition.grid};
    config.has_uncoalesced_stores = ws_gemm_has_uncoalesced_stores(state->plan);
    config.bytes[GEMM_A] = m * k;
    config.bytes[GEMM_B] = k * n;
    config.bytes[GEMM_C] = m * n * sizeof(float);
    config.bytes[QUANTIZED_A_CODEBOOK] = QUANTIZED_CODES * sizeof(float);
    config.bytes[QUANTIZED_B_CODEBOOK] = QUANTIZED_CODES * sizeof(float);
    ws_set_up_transfers(call, run, &config);
}

static const ws_implementation tuned = {
    .case_name = "quantized-gemm",
    .name = "tuned",
    .note = "The time includes decoding and splitting. With transfers, part of the speed-up comes "
            "from faster copies.",
    .set_up = set_up,
    .run = run,
    .to_host_scopes = WS_TRANSFER_SCOPES,
    .run_to_host = ws_run_with_transfers,
    .tear_down = ws_tear_down_transfers,
};
WS_IMPLEMENTATION(tuned)
