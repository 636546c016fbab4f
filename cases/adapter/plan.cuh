// Runs a plan of the kernel library's public API as an implementation.
#ifndef CASES_ADAPTER_PLAN_CUH
#define CASES_ADAPTER_PLAN_CUH

#include "cases/adapter/context.h"
#include "cases/kernels/api/warpstat_kernels.h"

struct ws_bound_plan {
    wsk_plan *plan; // for `tear_down` to destroy
    wsk_plan_info info;
    void *workspace;

    // For `set_up`, with the result of creating `plan`: allocates the workspace and writes
    // call->path. Returns false after ws_fail or ws_skip.
    bool bind(ws_call *call, wsk_status status);

    ws_arithmetic get_arithmetic() const;

    // Enqueues the plan on the first three of call->buffers.
    void enqueue(ws_call *call) const;
};

// The plan's own memory then counts as the implementation's workspace.
wsk_options ws_make_plan_options(ws_call *call);

#endif
