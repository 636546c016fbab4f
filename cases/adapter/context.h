// Connects the kernel library to the harness.
#ifndef CASES_ADAPTER_CONTEXT_H
#define CASES_ADAPTER_CONTEXT_H

#include "cases/kernels/common/arithmetic.h"
#include "cases/kernels/common/context.h"
#include "warpstat.h"

// Returns a context that allocates memory and reports errors through `call`, enqueues on the
// current call->stream, and writes the kernel variant to call->path.
WS_EXTERN ws_kernel_context ws_make_kernel_context(ws_call *call);

static inline ws_tuning_goal ws_get_tuning_goal(const ws_call *call) {
    if (call->scope == WS_STREAMS)
        return WS_GOAL_THROUGHPUT;
    return call->scope & (WS_BATCH | WS_SUSTAINED) ? WS_GOAL_BATCH : WS_GOAL_LATENCY;
}

// Passes a plan's op class and flop count to ws_set_arithmetic.
WS_EXTERN void ws_report_arithmetic(ws_call *call, ws_arithmetic arithmetic);

#endif
