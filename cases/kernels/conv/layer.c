// The host functions of a layer, which a build without CUDA also needs.
#include "cases/kernels/conv/algorithm.h"
#include "cases/kernels/conv/im2col.h"

#include <math.h>

// The pairs of an output and a tap that fall inside the image.
static int64_t count_unpadded_taps(ws_layer_axis axis) {
    int64_t tap_count = 0;
    for (int64_t tap = 0; tap < axis.kernel; tap++)
        tap_count += ws_get_output_range(axis, tap).count;
    return tap_count;
}

double ws_count_unpadded_flops(ws_layer layer) {
    int64_t group_channels = layer.channels / ws_get_group_count(layer);
    return 2 * (double)layer.batch * (double)group_channels * (double)layer.filters *
           (double)count_unpadded_taps(ws_get_vertical_axis(layer)) *
           (double)count_unpadded_taps(ws_get_horizontal_axis(layer));
}

const char *ws_validate_layer(ws_layer layer) {
    ws_layer_axis vertical = ws_get_vertical_axis(layer),
                  horizontal = ws_get_horizontal_axis(layer);
    int64_t group_count = ws_get_group_count(layer);
    const int64_t counts[] = {layer.batch, layer.channels, layer.filters, group_count},
                  lengths[] = {vertical.size,     horizontal.size, vertical.kernel,
                               horizontal.kernel, vertical.stride, vertical.dilation};
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++)
        if (counts[i] < 1 || counts[i] > WS_MAX_LAYER_COUNT)
            return "batch, channels, filters and groups must each be from 1 to 2^31 - 1";
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++)
        if (lengths[i] < 1 || lengths[i] > WS_MAX_LAYER_LENGTH)
            return "size, width, kernel, kernel_width, stride and dilation must each be from 1 to "
                   "2^20";
    if (vertical.pad < 0 || vertical.pad > WS_MAX_LAYER_LENGTH || horizontal.pad < 0 ||
        horizontal.pad > WS_MAX_LAYER_LENGTH)
        return "pad and pad_width must each be from 0 to 2^20";
    if (layer.channels % group_count)
        return "channels must be a multiple of groups";
    if (layer.filters % group_count)
        return "filters must be a multiple of groups";
    if (ws_get_window_size(vertical) > vertical.size + 2 * vertical.pad)
        return vertical.dilation == 1 ? "the kernel is larger than the padded image; size + 2 pad "
                                        "must be at least kernel"
                                      : "the kernel is larger than the padded image; size + 2 pad "
                                        "must be at least dilation (kernel - 1) + 1";
    if (ws_get_window_size(horizontal) > horizontal.size + 2 * horizontal.pad)
        return "the kernel is wider than the padded image; width + 2 pad_width must be at least "
               "dilation (kernel_width - 1) + 1";
    for (int tensor = CONV_FIRST; tensor <= CONV_RESULT; tensor++) {
        ws_extents extents = ws_tensor_extents(layer, WS_FORWARD, tensor);
        if ((double)(extents.count * extents.channels) *
                (double)(extents.size * ws_get_plane_width(extents)) >
            0x1p40)
            return "the images, the filters and the output may each have at most 2^40 elements";
    }
    return nullptr;
}

const char *ws_unfold_refusal(ws_layer layer) {
    if (!ws_is_plain_layer(layer))
        return "im2col " WS_PLAIN_LAYERS_ONLY;
    if (layer.kernel > layer.size + 2 * layer.pad)
        return "the kernel is larger than the padded image; size + 2 pad must be at least kernel";
    double max_plane_size =
        fmax((double)ws_output_size(layer), fmax((double)layer.size, (double)layer.kernel));
    if ((double)layer.channels * max_plane_size * max_plane_size > 0x1p30)
        return "channels x size^2, channels x kernel^2 and channels x (output size)^2 must each be "
               "at most 2^30";
    return nullptr;
}
