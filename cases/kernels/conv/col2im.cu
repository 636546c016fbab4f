// The col2im kernel. Each thread gathers the terms of one pixel, so it needs no atomics.
#include "cases/kernels/conv/col2im.h"

#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/common/dependent_launch.cuh"
#include "cases/kernels/common/device.cuh"
#include "cases/kernels/common/fast_divisor.cuh"
#include "cases/kernels/conv/phases.h"

constexpr int THREADS = 256;

struct col2im_axis {
    ws_fast_divisor size;
    int kernel, pad, output_count;
    int max_windows; // that contain one pixel
};

struct col2im_params {
    ws_im2col_matrix matrix;
    col2im_axis vertical, horizontal;
    int channels, dilation;
    int pixel_count;                                      // of one channel, in all images
    ws_fast_divisor stride, phase_count, coarse_dilation; // see phases.h
    ws_fast_divisor pixel_block_count;
};

// The windows that contain a pixel, along one axis: for i in [begin, end), window last_window -
// i coarse_dilation has the pixel at tap first_tap + i phase_count.
struct window_range {
    int last_window, first_tap, begin, end;

    __device__ window_range(const col2im_params &params, const col2im_axis &axis, int pixel) {
        auto [quotient, remainder] = ws_fast_divmod(pixel + axis.pad, params.stride);
        last_window = quotient, first_tap = remainder;
        begin = max(0, last_window + 1 - axis.output_count), end = last_window + 1;
        if (params.dilation > 1)
            apply_dilation(params, axis, pixel);
        int tap_count = ws_fast_divmod(axis.kernel - first_tap + params.phase_count.value - 1,
                                       params.phase_count)
                            .quotient;
        end = max(begin, min(tap_count, end));
    }

    __device__ void apply_dilation(const col2im_params &params, const col2im_axis &axis,
                                   int pixel) {
        int window_start = pixel + axis.pad;
        begin = end = first_tap = 0;
#pragma unroll 1
        for (int tap = 0; tap < axis.kernel && window_start >= 0;
             tap++, window_start -= params.dilation)
            if (auto [window, remainder] = ws_fast_divmod(window_start, params.stride);
                !remainder) {
                last_window = window, first_tap = tap;
                begin = ws_fast_divmod(
                            max(0, window + (int)params.coarse_dilation.value - axis.output_count),
                            params.coarse_dilation)
                            .quotient;
                end = ws_fast_divmod(window, params.coarse_dilation).quotient + 1;
                return;
            }
    }
};

// A thread sums the terms of one pixel in CHANNELS channels, and loads BATCH_TERMS per channel at a
// time. Loads coalesce only while adjacent threads are at the same tap, so every thread iterates
// over all `max_windows` taps of a row, including those without a window. The explicit minimum of
// one block per SM keeps the compiler from serializing the loads to save registers.
template <int BATCH_TERMS, int CHANNELS>
static __global__ void __launch_bounds__(THREADS, 1)
    col2im_kernel(col2im_params params, float *images) {
    auto [channel_group, pixel_block] = ws_fast_divmod(blockIdx.x, params.pixel_block_count);
    int pixel = pixel_block * THREADS + (int)threadIdx.x, channel = channel_group * CHANNELS;
    if (pixel >= params.pixel_count)
        return;
    const col2im_axis &vertical = params.vertical, &horizontal = params.horizontal;
    auto [batch_row, column] = ws_fast_divmod(pixel, horizontal.size);
    auto [image, row] = ws_fast_divmod(batch_row, vertical.size);
    window_range rows(params, vertical, row), columns(params, horizontal, column);
    auto [source, row_pitch, image_pitch] = params.matrix;
    int64_t kernel_height = vertical.kernel, kernel_width = horizontal.kernel,
            output_width = horizontal.output_count;
    int64_t height = vertical.size.value, width = horizontal.size.value;
    source += ((channel * kernel_height + rows.first_tap) * kernel_width + columns.first_tap) *
                  row_pitch +
              image * image_pitch + rows.last_window * output_width + columns.last_window;
    // The offsets from a term to that of the window on its left, and of the window above it.
    int64_t tap_step = params.phase_count.value * row_pitch,
            left_step = tap_step - params.coarse_dilation.value,
            up_step = tap_step * kernel_width - params.coarse_dilation.value * output_width;
    int64_t next_row_step = up_step - (horizontal.max_windows - 1) * left_step;
    source += rows.begin * up_step;
    int remaining_terms = (rows.end - rows.begin) * horizontal.max_windows, window_column = 0;
    int remaining_channels = params.channels - channel;
    float sums[CHANNELS] = {};
    ws_griddepcontrol_wait();
#pragma unroll 1
    do {
        float values[BATCH_TERMS][CHANNELS] = {};
#pragma unroll
        for (int i = 0; i < BATCH_TERMS; i++) {
            bool is_valid = i < remaining_terms &&
                            unsigned(window_column - columns.begin) < columns.end - columns.begin;
            for (int j = 0; j < CHANNELS; j++)
                if (is_valid && (j == 0 || j < remaining_channels))
                    values[i][j] = source[j * kernel_height * kernel_width * row_pitch];
            window_column = window_column + 1 == horizontal.max_windows ? 0 : window_column + 1;
            source += window_column ? left_step : next_row_step;
        }
        for (int j = 0; j < CHANNELS; j++) {
            for (int i = 1; i < BATCH_TERMS; i++)
                values[0][j] += values[i][j];
            sums[j] += values[0][j];
        }
    } while (BATCH_TERMS > 1 && (remaining_terms -= BATCH_TERMS) > 0);
    images += ((int64_t{image} * params.channels + channel) * height + row) * width + column;
    for (int j = 0; j < CHANNELS; j++)
        if (j < remaining_channels)
            images[j * height * width] = sums[j];
}

struct kernel_variant {
    decltype(&col2im_kernel<1, 8>) kernel;
    int thread_channels; // the kernel's CHANNELS
};

template <int BATCH_TERMS, int CHANNELS>
constexpr kernel_variant KERNEL_VARIANT = {col2im_kernel<BATCH_TERMS, CHANNELS>, CHANNELS};

static col2im_axis make_axis(ws_layer_axis axis) {
    return {ws_make_fast_divisor(axis.size), (int)axis.kernel, (int)axis.pad,
            (int)ws_count_outputs(axis), (int)ws_get_phases(axis).coarse_kernel};
}

void ws_col2im_enqueue(ws_layer layer, ws_im2col_matrix matrix, float *images,
                       bool use_dependent_launch, cudaStream_t stream) {
    ws_layer_axis horizontal = ws_get_horizontal_axis(layer);
    ws_phases phases = ws_get_phases(horizontal);
    int64_t pixel_count = layer.batch * layer.size * horizontal.size,
            pixel_block_count = ws_ceil_div(pixel_count, THREADS);
    col2im_params params = {matrix,
                            make_axis(ws_get_vertical_axis(layer)),
                            make_axis(horizontal),
                            (int)layer.channels,
                            (int)horizontal.dilation,
                            (int)pixel_count,
                            ws_make_fast_divisor(layer.stride),
                            ws_make_fast_divisor(phases.count),
                            ws_make_fast_divisor(phases.coarse_dilation),
                            ws_make_fast_divisor(pixel_block_count)};
    int64_t max_terms = int64_t{params.vertical.max_windows} * params.horizontal.max_windows;
    auto [kernel, thread_channels] = max_terms == 1   ? KERNEL_VARIANT<1, 8>
                                     : max_terms <= 9 ? KERNEL_VARIANT<9, 2>
                                                      : KERNEL_VARIANT<25, 1>;
    int64_t channel_group_count = ws_ceil_div(layer.channels, thread_channels);
    ws_launch_kernel(kernel,
                     {(unsigned)(pixel_block_count * channel_group_count), THREADS, 0, stream},
                     use_dependent_launch, params, images);
}
