// Partitions the tensors of a pass into tiles, and the tiles into the patches of thread blocks.
#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/conv/winograd/params.cuh"

#include <math.h>

// With split FP16, k is limited because every block of the operand transform reads all of
// `sample_exponents`.
constexpr int MAX_K_COUNT = 8192, MAX_PADDED_SIZE = 1 << 14;

// The outputs per tile along `axis`, or 0 if the transform cannot implement the pass.
static int get_tile_step(const ws_tile_transform &transform, ws_layer_axis axis, ws_pass pass) {
    if (axis.stride != 1 || axis.dilation != 1 || axis.size + 2 * axis.pad > MAX_PADDED_SIZE ||
        (transform.is_complex ? axis.kernel > transform.tile_size : axis.kernel != 3))
        return 0;
    // An FFT's correlation is circular, so if a plane is one tile, both edges share one padding.
    if (transform.is_complex && ws_count_outputs(axis) <= transform.tile_size &&
        axis.pad < axis.kernel && axis.size + axis.pad <= transform.tile_size)
        return int(pass == WS_BACKWARD_DATA ? axis.size : ws_count_outputs(axis));
    return transform.tile_size + 1 - (int)axis.kernel;
}

// Checks k, and a lower bound on the workspace that is computed in double to avoid overflow.
static bool may_fit_workspace(const ws_tile_transform &transform, ws_layer layer, ws_pass pass) {
    double tile_count = (double)layer.batch;
    for (ws_layer_axis axis : {ws_get_vertical_axis(layer), ws_get_horizontal_axis(layer)}) {
        int tile_step = get_tile_step(transform, axis, pass);
        if (!tile_step)
            return false;
        tile_count *= (double)ws_ceil_div(
            pass == WS_BACKWARD_DATA ? axis.size : ws_count_outputs(axis), tile_step);
    }
    double channels = (double)layer.channels, filters = (double)layer.filters;
    int64_t k_counts[] = {layer.channels, layer.filters, layer.batch};
    return (transform.is_fp32 || k_counts[pass] <= MAX_K_COUNT) &&
           sizeof(float) * pow(transform.tile_size, 2) *
                   (tile_count * (channels + filters) + channels * filters) <
               WS_WINOGRAD_MAX_WORKSPACE_BYTES;
}

// With `k_is_image`, k indexes the tensor's images or filters and the outer index its channels;
// otherwise the reverse. Each plane is one tile.
static ws_tiled_tensor make_tiled_tensor(ws_extents extents, bool k_is_image) {
    auto make_axis = [](int64_t size) {
        return ws_tiled_axis{(int)size, 1, 0, (int)size, (int)size};
    };
    ws_strides strides = ws_strides_of(extents, WS_NCHW);
    return {.outer_count = int(k_is_image ? extents.channels : extents.count),
            .k_count = int(k_is_image ? extents.count : extents.channels),
            .y = make_axis(extents.size),
            .x = make_axis(ws_get_plane_width(extents)),
            .outer_stride = k_is_image ? strides.channel : strides.image,
            .k_stride = k_is_image ? strides.image : strides.channel,
            .outer_row_stride = 1};
}

// Partitions one axis of the first operand, and of the tensor that has the same tile grid.
static void assign_tiles(const ws_tile_transform &transform, ws_layer_axis axis, ws_pass pass,
                         ws_tiled_axis &input, ws_tiled_axis &output) {
    input.origin = int(pass == WS_BACKWARD_DATA ? axis.pad + 1 - axis.kernel : -axis.pad);
    input.tile_step = output.tile_step = output.tile_size =
        max(1, get_tile_step(transform, axis, pass));
    input.tile_count = output.tile_count = ws_ceil_div_int(output.size, output.tile_step);
    input.tile_size = transform.tile_size;
}

// Partitions the tensor into patches, which are as wide as possible so that row accesses coalesce.
// The groups along k cover `k_count` planes.
static void assign_patches(ws_tiled_tensor &tensor, int patch_tiles, int group_size, int k_count) {
    int patch_count = ws_ceil_div_int(k_count, group_size);
    tensor.k_groups = ws_make_fast_divisor(patch_count);
    for (ws_tiled_axis *axis : {&tensor.x, &tensor.y}) {
        int axis_patches = ws_ceil_div_int(axis->tile_count, patch_tiles);
        axis->patch_tiles = ws_ceil_div_int(axis->tile_count, axis_patches);
        axis->patch_count = ws_make_fast_divisor(axis_patches);
        patch_tiles /= axis->patch_tiles;
        patch_count *= axis_patches;
    }
    tensor.patch_outer_count = patch_tiles;
    int outer_patches = ws_ceil_div_int(tensor.outer_count, tensor.patch_outer_count),
        raster_group_size = 16;
    while (outer_patches % raster_group_size)
        raster_group_size--;
    tensor.raster_group_size = ws_make_fast_divisor(raster_group_size);
    tensor.block_count = patch_count * outer_patches;
}

// The exponent puts typical points within the range that needs no shift; see scales.cuh. Winograd's
// normalized transforms have a gain of at most 1. An FFT's gain is the tile's area if the elements
// have one sign, and a few times its square root otherwise.
static int get_target_exponent(const ws_tile_transform &transform, const ws_tiled_tensor &tensor) {
    int area = min(tensor.y.tile_size, tensor.y.size) * min(tensor.x.tile_size, tensor.x.size);
    return transform.is_complex ? 14 - (int)ceil(log2(area)) : 13;
}

bool ws_configure_tiled_tensors(ws_winograd_params &params, const ws_tile_transform &transform,
                                ws_layer layer, ws_pass pass) {
    bool is_pointwise = layer.kernel == 1 && ws_get_horizontal_axis(layer).kernel == 1;
    if (is_pointwise || ws_get_group_count(layer) > 1 || !may_fit_workspace(transform, layer, pass))
        return false;
    int k_tile_terms = transform.get_k_tile_terms();
    bool reduces_tiles = pass == WS_BACKWARD_FILTER;
    auto &[first, second, result] = params.tensors;
    first = make_tiled_tensor(ws_tensor_extents(layer, pass, CONV_FIRST), reduces_tiles);
    second = make_tiled_tensor(ws_tensor_extents(layer, pass, CONV_SECOND), pass != WS_FORWARD);
    result = make_tiled_tensor(ws_tensor_extents(layer, pass, CONV_RESULT), reduces_tiles);
    params.second_height = ws_make_fast_divisor(second.y.size);
    params.second_width = ws_make_fast_divisor(second.x.size);
    second.is_flipped = pass == WS_BACKWARD_DATA;

    ws_tiled_tensor &output_tiled = reduces_tiles ? second : result;
    assign_tiles(transform, ws_get_vertical_axis(layer), pass, first.y, output_tiled.y);
    assign_tiles(transform, ws_get_horizontal_axis(layer), pass, first.x, output_tiled.x);
    int plane_tiles = first.y.tile_count * first.x.tile_count,
        k_tiles_per_tile = ws_ceil_div_int(first.k_count, k_tile_terms);
    for (ws_tiled_tensor *tensor : {&first, &output_tiled})
        if (reduces_tiles)
            tensor->tile_k_tile_stride = k_tiles_per_tile;
        else
            tensor->outer_row_stride = plane_tiles, tensor->tile_row_stride = 1;

    for (int operand : {CONV_FIRST, CONV_SECOND}) {
        ws_tiled_tensor &tensor = params.tensors[operand];
        assign_patches(tensor, transform.max_patch_tiles, transform.operand_group_size,
                       k_tiles_per_tile * k_tile_terms);
        tensor.target_exponent = get_target_exponent(transform, tensor);
        params.packed[operand].padded_rows = (int)ws_round_up(
            int64_t{tensor.outer_count} * tensor.outer_row_stride, transform.is_fp32 ? 1 : 8);
    }
    assign_patches(result, transform.max_patch_tiles, transform.result_group_size, result.k_count);
    params.gemm_count = transform.tile_size * transform.tile_size / transform.get_element_floats();
    params.k_tiles = reduces_tiles ? plane_tiles * k_tiles_per_tile : k_tiles_per_tile;
    params.term_count = first.k_count * (reduces_tiles ? plane_tiles : 1);
    params.sqrt_term_count = sqrtf(float(params.k_tiles * WS_TILE_K));
    params.m = first.outer_count * first.outer_row_stride;
    params.n = (int)ws_round_up(result.k_count, transform.result_group_size);
    return true;
}
