#include "cases/adapter/plan.cuh"

#include <stdio.h>

static void *allocate_device_memory(void *call, size_t bytes) {
    return ws_device_memory((ws_call *)call, bytes);
}

wsk_options ws_make_plan_options(ws_call *call) {
    return {.goal = (wsk_goal)ws_get_tuning_goal(call),
            .allocate_device_memory = allocate_device_memory,
            .user_data = call,
            .choices = call->choices};
}

bool ws_bound_plan::bind(ws_call *call, wsk_status status) {
    if (status == WSK_UNSUPPORTED || status == WSK_OUT_OF_MEMORY)
        ws_skip(call, "%s", wsk_get_error_message());
    else if (status != WSK_SUCCESS)
        ws_fail(call, "%s", wsk_get_error_message());
    if (status != WSK_SUCCESS)
        return false;
    info = wsk_get_plan_info(plan);
    snprintf(call->path, sizeof call->path, "%s", info.variant);
    if (info.workspace_bytes)
        workspace = ws_device_memory(call, info.workspace_bytes);
    return workspace || !info.workspace_bytes;
}

ws_arithmetic ws_bound_plan::get_arithmetic() const {
    ws_op_class op_class = info.uses_tensor_cores ? WS_OP_CLASS_TENSOR_OP : WS_OP_CLASS_SIMT;
    return {info.executed_flops > 0 ? op_class : WS_OP_CLASS_UNKNOWN, info.executed_flops};
}

void ws_bound_plan::enqueue(ws_call *call) const {
    if (wsk_enqueue_plan(plan, (const float *)call->buffers[0], (const float *)call->buffers[1],
                         (float *)call->buffers[2], workspace, info.workspace_bytes, call->stream))
        ws_fail(call, "%s", wsk_get_error_message());
}
