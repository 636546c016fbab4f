// When consecutive GEMM calls overlap.
#ifndef CASES_KERNELS_GEMM_CALL_OVERLAP_H
#define CASES_KERNELS_GEMM_CALL_OVERLAP_H

#include "cases/kernels/common/context.h"

// Whether a call's first kernel should use a programmatic dependent launch. That hides the gap
// between back-to-back calls, but its waiting blocks would take SMs from other streams.
static inline bool ws_gemm_overlaps_calls(ws_kernel_context context) {
    return context.goal == WS_GOAL_BATCH;
}

#endif
