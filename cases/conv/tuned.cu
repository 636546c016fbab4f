// The `tuned` implementation of conv: the kernel library, called through its public API.
#include "cases/adapter/plan.cuh"
#include "cases/adapter/transfers.cuh"
#include "cases/conv/conv.h"

#include <bit>

static_assert(int{CONV_FIRST} == WS_PANEL_A && int{CONV_SECOND} == WS_PANEL_B &&
              int{CONV_RESULT} == WS_PANEL_C);

struct tuned_state {
    ws_transfer_state transfers;
    ws_bound_plan conv;
};

static void run_plan(ws_call *call) {
    ((const tuned_state *)call->state)->conv.enqueue(call);
}

// Partitions the batch, unless the pass reduces over it. Sets layer.batch to that of one tile.
static ws_transfer_config partition_batch(const ws_call *call, ws_layer &layer, ws_pass pass) {
    auto count_elements = [&](int tensor) {
        return ws_elements(ws_tensor_extents(layer, pass, tensor));
    };
    ws_transfer_config config = {.output_mask = 1 << CONV_RESULT, .has_uncoalesced_stores = true};
    if (call->scope & WS_TRANSFER_SCOPES && pass != WS_BACKWARD_FILTER) {
        config.grid = ws_select_batch_grid(layer.batch, count_elements(CONV_RESULT) / layer.batch,
                                           count_elements(CONV_FIRST) / layer.batch,
                                           count_elements(CONV_SECOND) * sizeof(float));
        layer.batch = config.grid.panel_m;
    }
    for (int tensor : {CONV_FIRST, CONV_SECOND, CONV_RESULT})
        config.bytes[tensor] = count_elements(tensor) * sizeof(float);
    return config;
}

static void create_plan(ws_call *call) {
    auto *state = (tuned_state *)(call->state = ws_host_memory(call, sizeof(tuned_state)));
    wsk_options options = ws_make_plan_options(call);
    ws_layer tile = ws_layer_of(call->params);
    ws_transfer_config config = partition_batch(call, tile, (ws_pass)call->params[CONV_PASS]);
    auto layer = std::bit_cast<wsk_conv_layer>(tile);
    auto pass = (wsk_conv_pass)call->params[CONV_PASS];
    if (!state ||
        !state->conv.bind(call, wsk_create_conv_plan(&state->conv.plan, &options, pass, &layer)))
        return;
    ws_report_tiles(call, config.grid, state->conv.get_arithmetic());
    ws_set_up_transfers(call, run_plan, &config);
}

static void destroy_plan(ws_call *call) {
    ws_tear_down_transfers(call);
    if (call->state)
        wsk_destroy_plan(((tuned_state *)call->state)->conv.plan);
}

static const ws_implementation tuned = {
    .case_name = "conv",
    .name = "tuned",
    .note = "From Ampere on, implicit GEMM, Winograd or FFT convolution, each on split-FP16 GEMM "
            "(three FP16 tensor-core products); SIMT FP32, direct or by FFT, for small or skinny "
            "layers. The time includes every transform. With transfers, part of the speed-up comes "
            "from faster copies.",
    .set_up = create_plan,
    .run = run_plan,
    .to_host_scopes = WS_TRANSFER_SCOPES,
    .run_to_host = ws_run_with_transfers,
    .tear_down = destroy_plan,
    .supports = "width kernel_width pad_width dilation groups",
};
WS_IMPLEMENTATION(tuned)
