// Split-FP16 kernels on Hopper for a network's first layer: strided windows over a few channels.
// The general implicit GEMM gathers and splits each element once per window. These kernels stream
// down the rows of a vertical strip, split each element once, and pack nothing in global memory.
#ifndef CASES_KERNELS_CONV_FEW_CHANNELS_PARAMS_CUH
#define CASES_KERNELS_CONV_FEW_CHANNELS_PARAMS_CUH

#include "cases/kernels/common/dependent_launch.cuh"
#include "cases/kernels/common/fast_divisor.cuh"
#include "cases/kernels/gemm/split_fp16/plan.cuh"

constexpr int WS_FEW_CHANNELS = 3; // at most
constexpr int WS_STRIP_WIDTH = 56; // in window positions

// Forward and backward-data divide a window into WS_WINDOW_PIXELS squares of WS_PIXEL_SIZE elements
// per side, which is their stride. Each of a block's warpgroups streams its own rows.
constexpr int WS_PIXEL_SIZE = 4, WS_WINDOW_PIXELS = 3, WS_STREAM_WARPGROUPS = 2;

// What the guard needs to bound a block's underflow errors.
struct alignas(8) ws_block_maxima {
    float output; // the largest magnitude that the block stored, or NaN
    // The largest product of the operands' inverse scales; in backward-filter, of its sum over
    // items.
    float inverse_scale;
};

struct ws_few_channels_axis {
    int size, kernel, pad, output_size;
};

// A row group is `stride` rows of the padded image. A work item is one row group of one strip of an
// image or, in backward-filter, of a pair of images.
struct ws_few_channels_params {
    const float *first, *second;
    float *result; // in backward-filter, one partial result per blockIdx.x
    int batch, channels, filters;
    ws_few_channels_axis y, x;
    int window_groups; // the row groups that a window overlaps
    ws_fast_divisor group_count, strip_count;
    int item_count, stream_items; // in all, and per warpgroup or block
    int slice_stride;             // floats between partial results

    ws_block_maxima *block_maxima;
    unsigned *counters; // that the kernel clears for the fallback
    int counter_count;
    float zero; // see ws_implicit_gemm_plan
};

// One instantiation of a kernel. Its grid is streams x tiles of filters.
struct ws_few_channels_variant {
    int stride, tile_filters;
    int max_kernel_height, max_kernel_width, max_window_elements;
    int wgmma_outputs; // m x n x k-steps per work item
    void (*enqueue)(const ws_few_channels_params &params, dim3 grid, cudaStream_t stream);
};

extern const ws_few_channels_variant ws_few_channels_forward[2], ws_few_channels_backward_data[2],
    ws_few_channels_backward_filter[3];

#endif
