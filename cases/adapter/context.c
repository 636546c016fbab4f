#include "cases/adapter/context.h"

static_assert((int)WS_MAX_VARIANT_BYTES == WS_MAX_TEXT, "context.variant is call->path");
static_assert((int)WS_MAX_CHOICES_BYTES == WS_MAX_CHOICES, "context.choices is call->choices");

static void *allocate_memory(void *call, ws_allocation_kind kind, size_t bytes) {
    if (kind == WS_ALLOCATE_DEVICE)
        return ws_device_memory(call, bytes);
    return kind == WS_ALLOCATE_PINNED ? ws_pinned_memory(call, bytes) : ws_host_memory(call, bytes);
}

static void report_error(void *call, ws_kernel_error error, const char *message) {
    if (error == WS_KERNEL_UNSUPPORTED)
        ws_skip(call, "%s", message);
    else
        ws_fail(call, "%s", message);
}

ws_kernel_context ws_make_kernel_context(ws_call *call) {
    return (ws_kernel_context){.stream = call->stream,
                               .goal = ws_get_tuning_goal(call),
                               .variant = call->path,
                               .allocate = allocate_memory,
                               .report_error = report_error,
                               .user_data = call,
                               .choices = call->choices};
}

void ws_report_arithmetic(ws_call *call, ws_arithmetic arithmetic) {
    static const ws_arithmetic_unit units[] = {[WS_OP_CLASS_SIMT] = WS_UNIT_FP32,
                                               [WS_OP_CLASS_TENSOR_OP] = WS_UNIT_TENSOR,
                                               [WS_OP_CLASS_UNKNOWN] = WS_UNIT_UNKNOWN};
    ws_set_arithmetic(call, units[arithmetic.op_class], arithmetic.flops);
}
