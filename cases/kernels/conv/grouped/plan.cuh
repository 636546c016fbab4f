// The plan of the FP32 convolution for groups with few channels, such as depthwise layers.
//
// A thread keeps one strip of outputs, whose windows share loads, and iterates over images, so it
// computes its coordinates once. A block's strips cover a tile: the planes of some groups, or a
// band of rows of one group. Tiles move through shared memory in 16-byte accesses, whatever the
// width of a plane. Backward-data is a forward pass from dy to dx with flipped filters, in which
// the stride divides.
#ifndef CASES_KERNELS_CONV_GROUPED_PLAN_CUH
#define CASES_KERNELS_CONV_GROUPED_PLAN_CUH

#include "cases/kernels/common/fast_divisor.cuh"
#include "cases/kernels/conv/kernel.h"
#include "cases/kernels/gemm/split_k.h"

// The length is odd, so horizontal strips start in different banks. It divides the sizes of the
// planes of ImageNet networks.
constexpr int WS_STRIP_LENGTH = 7;
constexpr int WS_GROUPED_MAX_THREADS = 256;

// The compile-time parameters of a kernel. `scale` and `divisor` are as in ws_tap_map.
struct ws_grouped_variant {
    // The taps along the strip that share loads. 0 admits any kernel, stride and dilation.
    int strip_taps;
    int scale, divisor;
    int filters; // per thread
    // The taps across the strip that a thread has in registers: in backward-filter as sums, and
    // otherwise as the weights of a group's only input plane. 0 selects loops instead.
    int cross_taps;

    __host__ __device__ constexpr int get_output_count() const {
        return WS_STRIP_LENGTH * divisor;
    }
    __host__ __device__ constexpr int get_weight_count() const {
        return filters * cross_taps * get_tap_count();
    }
    // For the launch bounds, which then allow 64 or 128 registers.
    __host__ __device__ constexpr int get_min_blocks() const {
        return filters == 1 && get_weight_count() + 2 * get_input_count() <= 39 ? 4 : 2;
    }
    // The remainder of a strip's first numerator, chosen to suit pad = kernel / 2.
    __host__ __device__ constexpr int get_remainder() const {
        return strip_taps / 2 % divisor;
    }
    __host__ __device__ constexpr int get_tap_count() const {
        return strip_taps ? strip_taps : 1;
    }
    __host__ __device__ constexpr int get_input_count() const {
        return (get_remainder() + (get_output_count() - 1) * scale + get_tap_count() - 1) /
                   divisor +
               1;
    }
};

// For forward and backward-data.
constexpr ws_grouped_variant WS_CORRELATION_VARIANTS[] = {
    {3, 1, 1, 1, 3}, {3, 2, 1, 1, 3}, {3, 1, 2, 1, 2}, {1, 1, 1, 8}, {3, 1, 1, 8}, {3, 1, 1, 4},
    {3, 1, 1, 1},    {3, 2, 1, 8},    {3, 2, 1, 4},    {3, 1, 2, 4}, {3, 1, 2, 1}, {5, 1, 1, 1},
    {5, 2, 1, 1},    {5, 1, 2, 1},    {7, 1, 1, 1},    {7, 2, 1, 1}, {7, 1, 2, 1}, {0, 1, 1, 1}};

// A kernel of any size is divided into chunks of these taps.
constexpr ws_grouped_variant WS_FILTER_GRADIENT_VARIANTS[] = {
    {3, 1, 1, 4, 3}, {3, 1, 1, 1, 3}, {3, 2, 1, 4, 3}, {3, 2, 1, 1, 3}, {5, 1, 1, 1, 5},
    {5, 2, 1, 1, 5}, {7, 1, 1, 1, 7}, {7, 2, 1, 1, 7}, {0, 1, 1, 1, 3}};

// Along one axis, output i and tap r meet the input (i scale + offset + r dilation) / divisor if
// that is an integer. Every `tap_step`-th tap does, at inputs that are `input_step` apart.
struct ws_tap_map {
    int kernel, scale, offset, dilation;
    ws_fast_divisor divisor;
    int tap_step, input_step;
};

// The layout of a tensor's tiles. Strides are in global memory and pitches in shared memory, both
// in bytes. A plane's pitch equals its stride modulo 16.
struct ws_tile_layout {
    int height, width, group_planes;
    int plane_stride, image_stride;
    // Band b has `band_rows` rows from b band_step + band_offset on, clipped to the plane.
    int band_step, band_offset, band_rows;
    int offset, plane_pitch, image_pitch;
    int strip_pitch, cross_pitch; // between the pixels of a plane
    // A segment is contiguous in both memories: a band of one plane, or all planes of a tile.
    ws_fast_divisor image_segments, segment_threads;
    int concurrent_segments;
};

// blockIdx.x selects the groups and the bands, blockIdx.y the images, and blockIdx.z the tasks.
struct ws_grouped_plan {
    ws_tile_layout input, output; // x and y, or dy and dx in backward-data
    ws_tap_map strip, cross;      // along a strip, and across it
    bool is_strip_vertical;
    ws_pass pass;
    // A strip's outputs are `output_step` apart, and its inputs `input_step`. The first strip
    // starts `strip_shift` outputs before the tile.
    ws_fast_divisor output_step;
    int input_step, strip_shift;
    ws_fast_divisor strips_x, strips_y; // in one plane of a tile

    int batch, group_count, band_count;
    int tile_groups, block_bands, block_images;
    ws_fast_divisor band_slices;
    // A team has one thread for each strip of each of the block's tasks. Teams take turns in the
    // images, and a pipeline stage has `stage_images` for each.
    ws_fast_divisor team_threads;
    int team_count, stage_images, stage_bytes;
    // A task is a block of filters. In backward-filter it is also one channel and one chunk of
    // taps.
    ws_fast_divisor filter_blocks, strip_chunks, cross_chunks;
    int block_tasks;
    ws_fast_divisor weight_extents[4];        // of one group of w, from the innermost
    int weight_tap_pitch, weight_plane_pitch; // see start_weight_load
    int zero_offset; // of the last word of shared memory, which stands for all padding

    int log_sum_threads; // the threads that add up one element of dw
    ws_split_k_plan split_k;

    int variant_index, thread_count;
    dim3 grid;
};

void ws_enqueue_grouped_correlation(const ws_grouped_plan &plan, ws_conv_tensors tensors,
                                    cudaStream_t stream);
void ws_enqueue_grouped_filter_gradient(const ws_grouped_plan &plan, ws_conv_tensors tensors,
                                        cudaStream_t stream);

#endif
