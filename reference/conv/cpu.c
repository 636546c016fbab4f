#include "reference/conv/cpu.h"
#include "cases/conv/driver.h"

#include <string.h>

static int64_t get_result_count(const ws_conv_plan *plan) {
    return ws_elements(ws_tensor_extents(plan->layer, plan->pass, CONV_RESULT));
}

static bool create_plan([[maybe_unused]] ws_kernel_context context, ws_conv_plan *plan) {
    plan->workspace_bytes = (size_t)get_result_count(plan) * sizeof(double);
    return true;
}

// Accumulates the terms of one weight and `count` outputs of one row. The offsets are those of the
// first term.
static void accumulate_row(const ws_conv_plan *plan, ws_conv_tensors tensors, int64_t x_offset,
                           int64_t w_offset, int64_t y_offset, int64_t count) {
    const float *first = tensors.first, *second = tensors.second;
    double *accumulators = tensors.workspace;
    int64_t stride = plan->layer.stride;
    if (plan->pass == WS_FORWARD)
        for (int64_t j = 0; j < count; j++)
            accumulators[y_offset + j] += (double)first[x_offset + j * stride] * second[w_offset];
    else if (plan->pass == WS_BACKWARD_DATA)
        for (int64_t j = 0; j < count; j++)
            accumulators[x_offset + j * stride] += (double)first[y_offset + j] * second[w_offset];
    else
        for (int64_t j = 0; j < count; j++)
            accumulators[w_offset] += (double)first[x_offset + j * stride] * second[y_offset + j];
}

// Accumulates the terms of one image, filter and channel, given the plane indices in x, w and y.
static void accumulate_planes(const ws_conv_plan *plan, ws_conv_tensors tensors, int64_t x_plane,
                              int64_t w_plane, int64_t y_plane) {
    ws_layer_axis vertical = ws_get_vertical_axis(plan->layer),
                  horizontal = ws_get_horizontal_axis(plan->layer);
    int64_t output_height = ws_count_outputs(vertical), output_width = ws_count_outputs(horizontal);
    for (int64_t r = 0; r < vertical.kernel; r++)
        for (int64_t s = 0; s < horizontal.kernel; s++) {
            ws_output_range rows = ws_get_output_range(vertical, r),
                            columns = ws_get_output_range(horizontal, s);
            int64_t x_column =
                columns.first * horizontal.stride + s * horizontal.dilation - horizontal.pad;
            for (int64_t i = rows.first; i < rows.first + rows.count; i++) {
                int64_t x_row = i * vertical.stride + r * vertical.dilation - vertical.pad;
                accumulate_row(
                    plan, tensors, (x_plane * vertical.size + x_row) * horizontal.size + x_column,
                    (w_plane * vertical.kernel + r) * horizontal.kernel + s,
                    (y_plane * output_height + i) * output_width + columns.first, columns.count);
            }
        }
}

static void run_pass([[maybe_unused]] ws_kernel_context context, const ws_conv_plan *plan,
                     ws_conv_tensors tensors) {
    ws_layer layer = plan->layer;
    int64_t group_channels = layer.channels / ws_get_group_count(layer),
            group_filters = layer.filters / ws_get_group_count(layer);
    memset(tensors.workspace, 0, plan->workspace_bytes);
    for (int64_t n = 0; n < layer.batch; n++)
        for (int64_t f = 0; f < layer.filters; f++)
            for (int64_t c = 0; c < group_channels; c++)
                accumulate_planes(plan, tensors,
                                  n * layer.channels + f / group_filters * group_channels + c,
                                  f * group_channels + c, n * layer.filters + f);
    const double *accumulators = tensors.workspace;
    for (int64_t i = 0, count = get_result_count(plan); i < count; i++)
        tensors.result[i] = (float)accumulators[i];
}

const ws_conv_algorithm ws_cpu_algorithm = {
    .layout = WS_NCHW, .create_plan = create_plan, .enqueue = run_pass};

WS_CONV_IMPLEMENTATION(ws_cpu_algorithm, .name = "cpu",
                       .note = "Naive single-threaded loops that accumulate in FP64.",
                       .reference = true, .on_host = true, .budget_flops = 3e8)
