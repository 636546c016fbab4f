#include "cases/kernels/conv/window_maps.cuh"

#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/conv/phases.h"

// y is partitioned into blocks of `fold_factor` pixels. For pixel p of a block, tap r has the
// weight w[r - stride p].
static ws_window_maps make_forward_maps(ws_layer_axis axis, int64_t fold_factor) {
    auto [size, kernel, stride, pad, dilation] = axis;
    int64_t output_count = ws_count_outputs(axis), block_size = min(fold_factor, output_count);
    int64_t block_count = ws_ceil_div(output_count, block_size),
            tap_count = kernel + (block_size - 1) * stride;
    return {.x = {size, block_count, tap_count, -pad, block_size * stride, dilation},
            .w = {kernel, block_size, tap_count, 0, -stride},
            .y = {output_count, block_count, block_size, 0, block_size}};
}

// The padded dx is partitioned into blocks of `fold_factor` coarse pixels; see phases.h. Without
// dilation, pixel p of block i is the sum of dy[fold_factor i + d] w[p - stride d], for d from
// -halo to fold_factor - 1.
static ws_window_maps make_backward_data_maps(ws_layer_axis axis, int64_t fold_factor) {
    auto [size, kernel, stride, pad, dilation] = axis;
    ws_phases phases = ws_get_phases(axis);
    fold_factor = min(fold_factor, (pad + size - 1) / stride - pad / stride + 1);
    int64_t halo = phases.coarse_kernel - 1, tap_count = halo + fold_factor;
    int64_t block_size = fold_factor * stride,
            covered_size = fold_factor > 1 ? block_size : min(phases.count, kernel);
    // With dilation, the pixels of a block extend into the following blocks.
    int64_t first_block =
        pad / block_size - ws_ceil_div((covered_size - 1) * (dilation - 1), block_size);
    int64_t block_count = (pad + size - 1) / block_size - first_block + 1;
    return {.x = {size, block_count, covered_size, first_block * block_size - pad, block_size,
                  dilation},
            .w = {kernel, tap_count, covered_size, phases.count * halo, -phases.count},
            .y = {ws_count_outputs(axis), block_count, tap_count,
                  fold_factor * first_block - halo * phases.coarse_dilation, fold_factor,
                  phases.coarse_dilation}};
}

ws_window_maps ws_make_window_maps(ws_layer_axis axis, ws_pass pass, int fold_factor) {
    return pass == WS_BACKWARD_DATA ? make_backward_data_maps(axis, fold_factor)
                                    : make_forward_maps(axis, fold_factor);
}
