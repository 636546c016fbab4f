// The convolution plans of the public API.
#include "cases/kernels/api/plan.cuh"
#include "cases/kernels/conv/dispatch.h"

#include <bit>
#include <string.h>

static_assert(int{WSK_BACKWARD_DATA} == WS_BACKWARD_DATA &&
              int{WSK_BACKWARD_FILTER} == WS_BACKWARD_FILTER);

static void initialize_plan(ws_kernel_context context, wsk_plan &plan, ws_layer layer,
                            ws_pass pass) {
    auto *conv_plan = (ws_conv_plan *)ws_allocate_host(context, sizeof(ws_conv_plan));
    if (!conv_plan)
        return;
    *conv_plan = {.layer = layer, .pass = pass, .arithmetic = {WS_OP_CLASS_UNKNOWN}};
    if (!ws_tuned_algorithm.create_plan(context, conv_plan))
        return;
    memcpy(plan.variant, conv_plan->variant, sizeof plan.variant);
    plan.workspace_bytes = conv_plan->workspace_bytes;
    plan.arithmetic = conv_plan->arithmetic;
    plan.has_uncoalesced_stores = true;
    plan.operand_alignment_bytes = plan.result_alignment_bytes = WS_WORKSPACE_ALIGNMENT_BYTES;
    plan.enqueue = [conv_plan](ws_kernel_context call_context, const ws_plan_arguments &arguments) {
        ws_tuned_algorithm.enqueue(
            call_context, conv_plan,
            {arguments.first, arguments.second, arguments.result, arguments.workspace});
    };
}

wsk_status wsk_create_conv_plan(wsk_plan **plan, const wsk_options *options, wsk_conv_pass pass,
                                const wsk_conv_layer *layer) {
    if (wsk_status status = ws_validate_plan_arguments(plan, options))
        return status;
    if ((unsigned)pass > WSK_BACKWARD_FILTER)
        return ws_set_api_error(WSK_INVALID_ARGUMENT, "pass is %d, not a wsk_conv_pass", (int)pass);
    if (!layer)
        return ws_set_api_error(WSK_INVALID_ARGUMENT, "layer is NULL");
    auto kernel_layer = std::bit_cast<ws_layer>(*layer); // they have the same fields
    if (const char *violation = ws_validate_layer(kernel_layer))
        return ws_set_api_error(WSK_INVALID_ARGUMENT, "%s", violation);
    return ws_create_api_plan(plan, options, [&](ws_kernel_context context, wsk_plan &self) {
        initialize_plan(context, self, ws_normalize_layer(kernel_layer), (ws_pass)pass);
    });
}
