// Runs a convolution algorithm as an implementation of the case `conv`.
#ifndef CASES_CONV_DRIVER_H
#define CASES_CONV_DRIVER_H

#include "cases/adapter/context.h"
#include "cases/conv/conv.h"
#include "cases/kernels/conv/algorithm.h"

// Allocates workspace in the same memory as the call's buffers: host memory in scope WS_HOST, and
// device memory otherwise.
static inline void *ws_conv_allocate_workspace(ws_call *call, size_t bytes) {
    return call->scope == WS_HOST ? ws_host_memory(call, bytes) : ws_device_memory(call, bytes);
}

WS_EXTERN void ws_conv_set_up(ws_call *call, const ws_conv_algorithm *algorithm);
WS_EXTERN void ws_conv_run(ws_call *call);
WS_EXTERN void ws_conv_tear_down(ws_call *call);

// Registers an algorithm as an implementation of `conv`. The other arguments are the fields of
// ws_implementation from `name` to `budget_flops`; `form` must name the algorithm's layout.
// Its `create_plan` reports the layers that it does not support.
#define WS_CONV_IMPLEMENTATION(algorithm, ...)                                                     \
    static void set_up_conv_##algorithm(ws_call *call) {                                           \
        ws_conv_set_up(call, &(algorithm));                                                        \
    }                                                                                              \
    static const ws_implementation conv_##algorithm = {                                            \
        .case_name = "conv",                                                                       \
        __VA_ARGS__,                                                                               \
        .set_up = set_up_conv_##algorithm,                                                         \
        .run = ws_conv_run,                                                                        \
        .tear_down = ws_conv_tear_down,                                                            \
        .supports = "width kernel_width pad_width dilation groups"};                               \
    WS_IMPLEMENTATION(conv_##algorithm)

#endif
