// What the plans of the public API share: memory ownership, errors and the checks of a call.
#ifndef CASES_KERNELS_API_PLAN_CUH
#define CASES_KERNELS_API_PLAN_CUH

#include "cases/kernels/api/warpstat_kernels.h"
#include "cases/kernels/common/allocations.cuh"
#include "cases/kernels/common/arithmetic.h"

#include <functional>

constexpr size_t WS_WORKSPACE_ALIGNMENT_BYTES = ws_allocations::ALIGNMENT_BYTES;

struct ws_plan_arguments {
    const float *first, *second;
    float *result;
    void *workspace;
};

struct wsk_plan {
    wsk_options options;
    int device;
    cudaStream_t creation_stream;
    ws_allocations allocations;
    wsk_status status; // the first error that the current function's context has received
    char variant[WS_MAX_VARIANT_BYTES];

    // An operation sets the rest.
    size_t workspace_bytes;
    ws_arithmetic arithmetic;
    bool has_uncoalesced_stores;
    // The required alignment of the pointers, or 0 for those that a call does not access.
    size_t operand_alignment_bytes, result_alignment_bytes;
    std::function<void(ws_kernel_context, const ws_plan_arguments &)> enqueue;
};

// Stores this thread's error message, and returns `status`.
__attribute__((format(printf, 2, 3))) wsk_status ws_set_api_error(wsk_status status,
                                                                  const char *format, ...);

// Clears *plan, and checks the arguments that every wsk_create function has.
wsk_status ws_validate_plan_arguments(wsk_plan **plan, const wsk_options *options);

// Creates *plan with `initialize`, which reports errors through its context.
wsk_status ws_create_api_plan(wsk_plan **plan, const wsk_options *options,
                              const std::function<void(ws_kernel_context, wsk_plan &)> &initialize);

#endif
