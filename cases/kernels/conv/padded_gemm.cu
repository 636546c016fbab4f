// The implicit GEMM for kernels whose padded taps exceed the views' masks. It copies the first
// operand into a zero border, so that no window reaches outside it.
#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/conv/implicit_gemm/views.cuh"
#include "cases/kernels/conv/nested_gemm.h"

constexpr int THREADS = 256;

// `windows` has the padded planes as its columns.
static __global__ void pad_kernel(const __grid_constant__ ws_im2col_view windows, float *padded) {
    unsigned index = blockIdx.x * THREADS + threadIdx.x;
    if (index >= (unsigned)windows.columns.count)
        return;
    ws_im2col_location corner = ws_locate_index(windows.rows, 0),
                       pixel = ws_locate_index(windows.columns, index);
    padded[index] = ws_is_tap_inside(windows.rows, corner, pixel)
                        ? *(const float *)(windows.base + pixel.offset)
                        : 0;
}

// In backward-data the border of dy covers every window, and the pixels that ws_make_window_maps
// adds: for a fold factor, or with both a stride and a dilation.
static int64_t get_border(ws_layer_axis axis, ws_pass pass) {
    if (pass != WS_BACKWARD_DATA)
        return axis.pad;
    int64_t halo = ws_ceil_div(ws_get_window_size(axis) - 1, axis.stride);
    if (axis.dilation > 1)
        return axis.stride > 1 ? 2 * halo : halo;
    return halo ? halo + WS_MAX_FOLD_FACTOR - 1 : 0;
}

static ws_layer make_padded_layer(ws_layer layer, ws_pass pass) {
    ws_layer_axis axes[] = {ws_get_vertical_axis(layer), ws_get_horizontal_axis(layer)};
    for (ws_layer_axis &axis : axes)
        if (pass == WS_BACKWARD_DATA)
            axis.pad += get_border(axis, pass) * axis.stride;
        else
            axis.size += 2 * axis.pad, axis.pad = 0;
    layer.size = axes[0].size, layer.pad = axes[0].pad;
    layer.width = axes[1].size, layer.pad_width = axes[1].pad, layer.kernel_width = axes[1].kernel;
    return layer;
}

static void offer_candidates(ws_candidate_list *list, ws_layer layer, ws_pass pass) {
    ws_gemm_views views;
    ws_layer padded_layer = make_padded_layer(layer, pass);
    if (!ws_make_gemm_views(layer, pass, 1, &views) && !ws_validate_layer(padded_layer) &&
        ws_make_gemm_views(padded_layer, pass, 1, &views))
        ws_offer_nested_gemms(list, padded_layer, pass, "padded",
                              ws_estimate_ns(list, {.memory_bytes = 2 * views.a.tensor_bytes}));
}

static bool create_plan(ws_kernel_context context, ws_conv_plan *conv_plan,
                        const ws_candidate *candidate) {
    return ws_create_nested_gemm(context, conv_plan, candidate,
                                 make_padded_layer(conv_plan->layer, conv_plan->pass), CONV_FIRST,
                                 "zero padding before");
}

static void enqueue_pass(ws_kernel_context context, const ws_conv_plan *conv_plan,
                         ws_conv_tensors tensors) {
    ws_layer layer = conv_plan->layer;
    auto make_map = [&](int64_t size, ws_layer_axis axis) {
        int64_t border = get_border(axis, conv_plan->pass);
        return ws_window_map{.size = size, .tap_count = size + 2 * border, .start = -border};
    };
    ws_extents extents = ws_tensor_extents(layer, conv_plan->pass, CONV_FIRST);
    ws_window_map y = make_map(extents.size, ws_get_vertical_axis(layer)),
                  x = make_map(ws_get_plane_width(extents), ws_get_horizontal_axis(layer));
    ws_im2col_view windows =
        ws_make_window_view({1, 0}, {extents.count * extents.channels, y.size * x.size}, y, x);
    windows.base += (intptr_t)tensors.first;
    pad_kernel<<<ws_ceil_div_int(windows.columns.count, THREADS), THREADS, 0, context.stream>>>(
        windows, (float *)tensors.workspace);
    ws_enqueue_nested_gemm(context, conv_plan, tensors);
}

const ws_conv_kernel ws_padded_gemm_kernel = {offer_candidates, create_plan, enqueue_pass};
