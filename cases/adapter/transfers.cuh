// Wraps an implementation's `run` in the kernel library's host-device transfers. The first member
// of the implementation's state must be a ws_transfer_state, and its descriptor must set
//
//     .to_host_scopes = WS_TRANSFER_SCOPES,
//     .run_to_host = ws_run_with_transfers,
//     .tear_down = ws_tear_down_transfers,
#ifndef CASES_ADAPTER_TRANSFERS_CUH
#define CASES_ADAPTER_TRANSFERS_CUH

#include "cases/adapter/context.h"
#include "cases/kernels/transfer/staging.h"
#include "cases/kernels/transfer/transfer.h"

constexpr unsigned WS_TRANSFER_SCOPES = WS_ROUNDTRIP | WS_PAGEABLE;

struct ws_transfer_state {
    ws_transfer_plan *plan; // nullptr outside WS_TRANSFER_SCOPES
    void (*run)(ws_call *call);
    const int64_t *params; // that `run` receives
};

// Partitions a GEMM whose first parameters are m and n, in WS_TRANSFER_SCOPES. Declare one at the
// start of `set_up`, and pass its `grid` in the ws_transfer_config. During its lifetime, and in
// `run`, call->params describe one tile of C, so the implementation plans and runs only that.
struct ws_gemm_partition {
    ws_gemm_partition(ws_call *call, ws_panel_problem problem, bool is_enabled = true);
    ws_gemm_partition(const ws_gemm_partition &) = delete;
    ~ws_gemm_partition(); // restores call->params

    // Calls ws_report_tiles.
    void report_arithmetic(ws_arithmetic tile_arithmetic) const;

    ws_call *call;
    const int64_t *problem_params;
    ws_panel_grid grid;
};

// Reports the arithmetic of all tiles, and appends a grid of several to call->path.
void ws_report_tiles(ws_call *call, const ws_panel_grid &grid, ws_arithmetic tile_arithmetic);

// Call from `set_up` in any scope, after setting call->state. Errors are reported through `call`.
// For a small problem, the outputs that `run` receives in call->buffers may be pinned host memory.
void ws_set_up_transfers(ws_call *call, void (*run)(ws_call *call),
                         const ws_transfer_config *config);

void ws_run_with_transfers(ws_call *call);
void ws_tear_down_transfers(ws_call *call);

// The `tear_down` of an implementation whose state has a ws_staging_plan pointer as its first
// member, and no other resource to release.
void ws_tear_down_staging(ws_call *call);

#endif
