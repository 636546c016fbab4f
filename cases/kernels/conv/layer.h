// One convolution layer in the deep-learning convention: a cross-correlation, as in PyTorch's
// conv2d.
//
//   y[n][f][i][j] = sum over c, r, s of w[f][c][r][s]
//       x[n][g + c][i stride + r dilation - pad][j stride + s dilation - pad_width]
//
// The channels and the filters are divided into `groups` consecutive ranges. A filter has only the
// channels of its group, the first of which is g.
//
// A plane is one channel of one image or filter. A tap is one position (r, s) in a filter.
//
// This header is installed.
#ifndef CASES_KERNELS_CONV_LAYER_H
#define CASES_KERNELS_CONV_LAYER_H

#include "cases/kernels/common/base.h"

// Each pass has two operands and a result, in this order. dx, dw and dy are gradients.
typedef enum {
    WS_FORWARD,         // x, w -> y
    WS_BACKWARD_DATA,   // dy, w -> dx
    WS_BACKWARD_FILTER, // x, dy -> dw
} ws_pass;

enum { CONV_FIRST, CONV_SECOND, CONV_RESULT };

// The tolerances that every algorithm must meet: for the relative L2 error, and for each element's
// error divided by the root mean square (RMS) of the result plus a quarter of its own magnitude.
#define CONV_L2_TOLERANCE 1e-5
#define CONV_RMS_TOLERANCE 1e-4

// The order of a tensor's axes. Filters use the same order with f for n: FCRS, CRSF or FRSC.
typedef enum { WS_NCHW, WS_CHWN, WS_NHWC } ws_layout;

// `size`, `kernel` and `pad` are vertical. Since the last five fields may be 0, read them through
// ws_get_horizontal_axis, ws_get_vertical_axis and ws_get_group_count.
typedef struct {
    int64_t batch, channels, filters, size, kernel, stride, pad;
    int64_t width, kernel_width; // 0 means `size` and `kernel`
    int64_t pad_width;           // 0 means `pad`, unless `kernel_width` is set
    int64_t dilation, groups;    // 0 means 1
} ws_layer;

// A layer's geometry along one of the image's axes.
typedef struct {
    int64_t size, kernel, stride, pad, dilation;
} ws_layer_axis;

WS_HOST_DEVICE ws_layer_axis ws_get_vertical_axis(ws_layer layer) {
    ws_layer_axis axis = {layer.size, layer.kernel, layer.stride, layer.pad,
                          layer.dilation ? layer.dilation : 1};
    return axis;
}

WS_HOST_DEVICE ws_layer_axis ws_get_horizontal_axis(ws_layer layer) {
    ws_layer_axis axis = ws_get_vertical_axis(layer);
    axis.size = layer.width ? layer.width : layer.size;
    axis.kernel = layer.kernel_width ? layer.kernel_width : layer.kernel;
    axis.pad = layer.kernel_width || layer.pad_width ? layer.pad_width : layer.pad;
    return axis;
}

WS_HOST_DEVICE int64_t ws_get_group_count(ws_layer layer) {
    return layer.groups ? layer.groups : 1;
}

// Returns the same layer with 0 in every field that allows it, so that equal layers have equal
// bytes.
WS_HOST_DEVICE ws_layer ws_normalize_layer(ws_layer layer) {
    ws_layer_axis axis = ws_get_horizontal_axis(layer);
    bool is_kernel_square = axis.kernel == layer.kernel && axis.pad == layer.pad;
    layer.width = axis.size == layer.size ? 0 : axis.size;
    layer.kernel_width = is_kernel_square ? 0 : axis.kernel;
    layer.pad_width = is_kernel_square ? 0 : axis.pad;
    layer.dilation = layer.dilation == 1 ? 0 : layer.dilation;
    layer.groups = layer.groups == 1 ? 0 : layer.groups;
    return layer;
}

// Whether the first seven fields describe the layer: it is square, undilated and ungrouped.
WS_HOST_DEVICE bool ws_is_plain_layer(ws_layer layer) {
    layer = ws_normalize_layer(layer);
    return !(layer.width || layer.kernel_width || layer.dilation || layer.groups);
}

// The pixels from a filter's first tap to its last, inclusive.
WS_HOST_DEVICE int64_t ws_get_window_size(ws_layer_axis axis) {
    return (axis.kernel - 1) * axis.dilation + 1;
}

WS_HOST_DEVICE int64_t ws_count_outputs(ws_layer_axis axis) {
    return (axis.size + 2 * axis.pad - ws_get_window_size(axis)) / axis.stride + 1;
}

// The height of y.
WS_HOST_DEVICE int64_t ws_output_size(ws_layer layer) {
    return ws_count_outputs(ws_get_vertical_axis(layer));
}

// The flops of one pass. By convention, multiplications by padding are included.
WS_HOST_DEVICE double ws_layer_flops(ws_layer layer) {
    ws_layer_axis horizontal = ws_get_horizontal_axis(layer);
    int64_t group_channels = layer.channels / ws_get_group_count(layer);
    return 2 * (double)layer.batch * (double)group_channels * (double)layer.filters *
           ((double)ws_output_size(layer) * (double)layer.kernel) *
           ((double)ws_count_outputs(horizontal) * (double)horizontal.kernel);
}

// A tensor's extents: `count` images or filters, of `channels` planes with `size` rows each.
typedef struct {
    int64_t count, channels, size;
    int64_t width; // 0 means `size`; see ws_get_plane_width
} ws_extents;

WS_HOST_DEVICE ws_extents ws_make_extents(int64_t count, int64_t channels, int64_t height,
                                          int64_t width) {
    ws_extents extents = {count, channels, height, width == height ? 0 : width};
    return extents;
}

WS_HOST_DEVICE int64_t ws_get_plane_width(ws_extents extents) {
    return extents.width ? extents.width : extents.size;
}

WS_HOST_DEVICE int64_t ws_elements(ws_extents extents) {
    return extents.count * extents.channels * extents.size * ws_get_plane_width(extents);
}

// The extents of a pass's `tensor`: CONV_FIRST, CONV_SECOND or CONV_RESULT.
WS_HOST_DEVICE ws_extents ws_tensor_extents(ws_layer layer, ws_pass pass, int tensor) {
    ws_layer_axis horizontal = ws_get_horizontal_axis(layer);
    ws_extents x = ws_make_extents(layer.batch, layer.channels, layer.size, horizontal.size);
    ws_extents w = ws_make_extents(layer.filters, layer.channels / ws_get_group_count(layer),
                                   layer.kernel, horizontal.kernel);
    ws_extents y = ws_make_extents(layer.batch, layer.filters, ws_output_size(layer),
                                   ws_count_outputs(horizontal));
    ws_extents tensors[3][3] = {{x, w, y}, {y, w, x}, {x, y, w}};
    // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): ws_pass has three values
    return tensors[pass][tensor];
}

// A tensor's strides, in elements. The pixels of a plane are in row-major order.
typedef struct {
    int64_t image, channel, pixel;
} ws_strides;

WS_HOST_DEVICE ws_strides ws_strides_of(ws_extents extents, ws_layout layout) {
    int64_t pixels = extents.size * ws_get_plane_width(extents);
    ws_strides layouts[3] = {{extents.channels * pixels, pixels, 1},
                             {1, pixels * extents.count, extents.count},
                             {extents.channels * pixels, 1, extents.channels}};
    return layouts[layout];
}

#endif
