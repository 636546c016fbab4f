#include "cases/adapter/transfers.cuh"

#include <algorithm>
#include <stdio.h>
#include <string.h>
#include <utility>

static_assert(int{WS_MAX_TRANSFER_BUFFERS} <= WS_MAX_BUFFERS);

ws_gemm_partition::ws_gemm_partition(ws_call *call, ws_panel_problem problem, bool is_enabled)
    : call(call), problem_params(call->params), grid(ws_make_panel_grid(problem, 1, 1)) {
    if (!is_enabled || !(call->scope & WS_TRANSFER_SCOPES))
        return;
    auto *params = (int64_t *)ws_host_memory(call, WS_MAX_PARAMS * sizeof(int64_t));
    if (!params)
        return;
    grid = ws_select_panel_grid(problem);
    std::copy_n(problem_params, WS_MAX_PARAMS, params);
    params[0] = grid.panel_m, params[1] = grid.panel_n;
    call->params = params;
}

ws_gemm_partition::~ws_gemm_partition() {
    call->params = problem_params;
}

void ws_gemm_partition::report_arithmetic(ws_arithmetic tile_arithmetic) const {
    ws_report_tiles(call, grid, tile_arithmetic);
}

void ws_report_tiles(ws_call *call, const ws_panel_grid &grid, ws_arithmetic tile_arithmetic) {
    if (int tile_count = grid.panels_m * grid.panels_n; tile_count > 1) {
        size_t length = strlen(call->path);
        snprintf(call->path + length, sizeof call->path - length, "; %d x %d pipelined panels",
                 grid.panels_m, grid.panels_n);
        tile_arithmetic.flops *= tile_count;
    }
    ws_report_arithmetic(call, tile_arithmetic);
}

void ws_set_up_transfers(ws_call *call, void (*run)(ws_call *call),
                         const ws_transfer_config *config) {
    if (call->scope & WS_TRANSFER_SCOPES)
        *(ws_transfer_state *)call->state = {ws_transfer_create_plan(ws_make_kernel_context(call),
                                                                     config,
                                                                     call->scope == WS_PAGEABLE),
                                             run, call->params};
}

static void run_on_buffers(void *user_data, void *const *buffers) {
    auto *call = (ws_call *)user_data;
    std::copy_n(buffers, WS_MAX_TRANSFER_BUFFERS, call->buffers);
    ((const ws_transfer_state *)call->state)->run(call);
}

void ws_run_with_transfers(ws_call *call) {
    void *device_buffers[WS_MAX_TRANSFER_BUFFERS]; // run_on_buffers overwrites call->buffers
    std::copy_n(call->buffers, WS_MAX_TRANSFER_BUFFERS, device_buffers);
    const auto *state = (const ws_transfer_state *)call->state;
    const int64_t *problem_params = std::exchange(call->params, state->params);
    ws_transfer_run(ws_make_kernel_context(call), state->plan,
                    {call->host, device_buffers, run_on_buffers, call});
    call->params = problem_params;
    std::copy_n(device_buffers, WS_MAX_TRANSFER_BUFFERS, call->buffers);
}

void ws_tear_down_transfers(ws_call *call) {
    if (call->state)
        ws_transfer_destroy_plan(((const ws_transfer_state *)call->state)->plan);
}

void ws_tear_down_staging(ws_call *call) {
    if (call->state)
        ws_staging_destroy_plan(*(ws_staging_plan **)call->state);
}
