// A GEMM computes the gradient of the im2col matrix, and col2im reduces it to dx. The GEMM is the
// backward-data pass of a 1 x 1 layer with a channel for each channel and tap. It therefore does no
// work on a zero border around dy, and has a large n even if dx has few channels.
#include "cases/kernels/conv/col2im.h"
#include "cases/kernels/conv/nested_gemm.h"

#include <math.h>

// The matrix may be as large as dx, or MAX_MATRIX_FLOATS if that is more.
constexpr double MAX_MATRIX_FLOATS = 1 << 25, MAX_RESULT_FLOATS = 1 << 30;

static ws_layer make_pointwise_layer(ws_layer layer) {
    ws_layer_axis horizontal = ws_get_horizontal_axis(layer);
    return {.batch = layer.batch,
            .channels = layer.channels * layer.kernel * horizontal.kernel,
            .filters = layer.filters,
            .size = ws_output_size(layer),
            .kernel = 1,
            .stride = 1,
            .width = ws_count_outputs(horizontal),
            .groups = layer.groups};
}

static void offer_candidates(ws_candidate_list *list, ws_layer layer, ws_pass pass) {
    double result_floats = (double)ws_elements(ws_tensor_extents(layer, pass, CONV_RESULT)),
           matrix_floats = ws_layer_flops(layer) / 2 / (double)layer.filters *
                           (double)ws_get_group_count(layer);
    ws_layer_axis horizontal = ws_get_horizontal_axis(layer);
    bool is_pointwise =
        layer.kernel * horizontal.kernel * layer.stride == 1 && layer.pad + horizontal.pad == 0;
    if (pass != WS_BACKWARD_DATA || is_pointwise ||
        matrix_floats > fmax(MAX_MATRIX_FLOATS, result_floats) ||
        result_floats >= MAX_RESULT_FLOATS)
        return;
    double col2im_ns = ws_estimate_ns(
        list, {.memory_bytes = sizeof(float) * (matrix_floats + result_floats), .serial_loads = 2});
    ws_offer_nested_gemms(list, make_pointwise_layer(layer), pass, "col2im", col2im_ns);
}

static bool create_plan(ws_kernel_context context, ws_conv_plan *conv_plan,
                        const ws_candidate *candidate) {
    return ws_create_nested_gemm(context, conv_plan, candidate,
                                 make_pointwise_layer(conv_plan->layer), CONV_RESULT,
                                 "col2im after");
}

static void enqueue_pass(ws_kernel_context context, const ws_conv_plan *conv_plan,
                         ws_conv_tensors tensors) {
    ws_enqueue_nested_gemm(context, conv_plan, tensors);
    ws_strides strides = ws_strides_of(
        ws_tensor_extents(make_pointwise_layer(conv_plan->layer), WS_BACKWARD_DATA, CONV_RESULT),
        WS_NCHW);
    ws_col2im_enqueue(conv_plan->layer,
                      {(const float *)tensors.workspace, strides.channel, strides.image},
                      tensors.result, true, context.stream);
}

const ws_conv_kernel ws_gemm_col2im_kernel = {offer_candidates, create_plan, enqueue_pass};
