// The im2col kernel. Nearly all of its traffic is stores, and DRAM writes fastest in a few long
// streams with no reads in between. Each thread therefore writes only a few rows, and the input is
// partitioned by image and channel into slabs that fit in L2. The first blocks of a slab prefetch
// all of its pixels, so the loads of the remaining blocks hit in L2.
#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/common/warp.cuh"
#include "cases/kernels/conv/im2col.h"
#include "cases/kernels/conv/implicit_gemm/views.cuh"

#include <stdio.h>

constexpr int THREADS = 128, CACHE_LINE_FLOATS = 32;
// The size of a slab that stays resident in L2 while the matrix is written through L2.
constexpr int64_t SLAB_FLOATS = 1 << 20;
// Below these sizes, warp tiles leave lanes or SMs idle, and the prefetch costs more than it saves.
constexpr int64_t MIN_WARP_TILED_COLUMNS = 48, MIN_WARP_TILED_FLOATS = 1 << 18,
                  MIN_PREFETCH_FLOATS = 1 << 22;

// A tile is `rows` x `columns * lanes` elements of the matrix, copied by `lanes` threads.
struct tile_shape {
    int rows, columns, lanes;
};
enum { TALL_TILE, WIDE_TILE, THREAD_TILE };
constexpr tile_shape TILE_SHAPES[] = {{9, 2, WS_WARP_SIZE}, {4, 6, WS_WARP_SIZE}, {4, 1, 1}};
static const char *const TILE_NAMES[] = {"tall per-warp", "wide per-warp", "per-thread"};

typedef struct {
    const float *images;
    float *matrix;
    int64_t pitch;
    ws_im2col_view view; // of a slab; its rows are the matrix's columns
    int batch, channels, plane_area;
    int slab_images, slab_channels;
    ws_fast_divisor batch_slabs;       // slabs along the batch, the faster index of a slab
    ws_fast_divisor image_cache_lines; // at most, in one image of a slab
    ws_fast_divisor tiles_n, slab_blocks;
    int prefetch_blocks; // the first of a slab's `slab_blocks`
    int tile_shape_index;
} im2col_params;

struct image_slab {
    int64_t first_image, first_channel;
    int image_count, channel_count;
    const float *base;

    __device__ image_slab(const im2col_params &params, int slab_index) {
        auto [channel_slab, batch_slab] = ws_fast_divmod(slab_index, params.batch_slabs);
        first_image = int64_t{batch_slab} * params.slab_images;
        first_channel = int64_t{channel_slab} * params.slab_channels;
        image_count = min(params.slab_images, params.batch - (int)first_image);
        channel_count = min(params.slab_channels, params.channels - (int)first_channel);
        base = params.images + (first_image * params.channels + first_channel) * params.plane_area;
    }

    __device__ const float *get_image(const im2col_params &params, int64_t image) const {
        return base + image * (int)(params.channels * params.plane_area);
    }
};

template <int ROWS, int COLUMNS, int LANES>
static __device__ void unfold_tile(const im2col_params &params, const image_slab &slab,
                                   int tile_index) {
    const ws_im2col_axis &positions = params.view.rows, &taps = params.view.columns;
    int tap_count = (int)taps.plane_area.value, window_count = (int)positions.plane_area.value;
    auto [tile_row, tile_column] = ws_fast_divmod(tile_index, params.tiles_n);
    int row = tile_row * ROWS;
    int column = tile_column * COLUMNS * LANES + (int)(threadIdx.x % LANES);
    int remaining_rows = slab.channel_count * tap_count - row,
        column_count = slab.image_count * window_count;
    if (remaining_rows <= 0 || column >= column_count)
        return;

    ws_im2col_location windows[COLUMNS];
    for (int j = 0; j < COLUMNS; j++) {
        windows[j] = ws_locate_index(positions, min(column + j * LANES, column_count - 1));
        windows[j].offset += (unsigned)params.view.base;
    }
    float values[ROWS][COLUMNS];
#pragma unroll
    for (int i = 0; i < ROWS; i++) {
        ws_im2col_location tap = ws_locate_index(taps, row + min(i, remaining_rows - 1));
        for (int j = 0; j < COLUMNS; j++)
            values[i][j] = ws_is_tap_inside(positions, windows[j], tap)
                               ? __ldg((const float *)((const char *)slab.base +
                                                       (windows[j].offset + tap.offset)))
                               : 0;
    }

    float *destination = params.matrix + (slab.first_channel * tap_count + row) * params.pitch +
                         slab.first_image * window_count + column;
    // Streaming stores: L2 evicts the matrix before the pixels.
#pragma unroll
    for (int i = 0; i < ROWS; i++, destination += params.pitch)
        for (int j = 0, column_offset = 0; j < COLUMNS; j++, column_offset += LANES)
            if (i < remaining_rows && column + column_offset < column_count)
                __stcs(destination + column_offset, values[i][j]);
}

template <tile_shape TILE>
static __global__ void __launch_bounds__(THREADS)
    im2col_kernel(const __grid_constant__ im2col_params params) {
    auto [slab_index, block] = ws_fast_divmod(blockIdx.x, params.slab_blocks);
    image_slab slab(params, slab_index);
    if (block >= params.prefetch_blocks)
        return unfold_tile<TILE.rows, TILE.columns, TILE.lanes>(
            params, slab,
            (block - params.prefetch_blocks) * (THREADS / TILE.lanes) +
                (int)(threadIdx.x / TILE.lanes));
    auto [image, cache_line] =
        ws_fast_divmod(block * THREADS + threadIdx.x, params.image_cache_lines);
    int pixel = min(cache_line * CACHE_LINE_FLOATS, slab.channel_count * params.plane_area - 1);
    if (image < slab.image_count)
        asm volatile("prefetch.global.L2 [%0];" ::"l"(slab.get_image(params, image) + pixel));
}

// The smallest part size that divides `count` into as few parts as `max_size` does.
static int64_t get_balanced_size(int64_t count, int64_t max_size) {
    return ws_ceil_div(count, ws_ceil_div(count, max(max_size, int64_t{1})));
}

// The caller sets `images`, `matrix` and `pitch`.
static im2col_params make_params(ws_layer layer) {
    int64_t output_size = ws_output_size(layer), plane_area = layer.size * layer.size;
    int64_t tap_count = layer.kernel * layer.kernel, image_floats = layer.channels * plane_area;
    // Row and column indices within a slab are 32-bit, and so are its byte offsets.
    int64_t max_planes =
        min(SLAB_FLOATS / plane_area, (1 << 30) / (output_size * output_size * tap_count));
    int64_t slab_images = get_balanced_size(layer.batch, min(max_planes, (1 << 30) / image_floats));
    int64_t slab_channels = get_balanced_size(layer.channels, max_planes / slab_images);
    int64_t slab_rows = slab_channels * tap_count,
            slab_columns = slab_images * output_size * output_size;
    int64_t matrix_floats = ws_unfolded_rows(layer) * ws_unfolded_columns(layer);
    int64_t image_cache_lines = ws_ceil_div(slab_channels * plane_area - 1, CACHE_LINE_FLOATS) + 1;
    bool use_prefetch =
        max_planes > 0 && layer.stride < layer.kernel && matrix_floats >= MIN_PREFETCH_FLOATS;
    int64_t prefetch_blocks =
        use_prefetch ? ws_ceil_div(slab_images * image_cache_lines, THREADS) : 0;
    bool use_warp_tiles =
        (slab_columns >= MIN_WARP_TILED_COLUMNS && matrix_floats >= MIN_WARP_TILED_FLOATS) ||
        slab_rows * slab_columns > 1 << 30;
    bool fills_tall_tiles =
        4 * slab_rows >=
        3 * ws_ceil_div(slab_rows, TILE_SHAPES[TALL_TILE].rows) * TILE_SHAPES[TALL_TILE].rows;
    int shape_index = !use_warp_tiles ? THREAD_TILE : fills_tall_tiles ? TALL_TILE : WIDE_TILE;
    tile_shape shape = TILE_SHAPES[shape_index];
    int64_t tiles_n = ws_ceil_div(slab_columns, int64_t{shape.columns} * shape.lanes);
    int64_t copy_blocks =
        ws_ceil_div(tiles_n * ws_ceil_div(slab_rows, shape.rows), THREADS / shape.lanes);
    ws_window_map map = ws_make_window_maps(ws_get_vertical_axis(layer), WS_FORWARD).x;
    return {.view = ws_make_window_view({slab_images, image_floats}, {slab_channels, plane_area},
                                        map, map),
            .batch = (int)layer.batch,
            .channels = (int)layer.channels,
            .plane_area = (int)plane_area,
            .slab_images = (int)slab_images,
            .slab_channels = (int)slab_channels,
            .batch_slabs = ws_make_fast_divisor(ws_ceil_div(layer.batch, slab_images)),
            .image_cache_lines = ws_make_fast_divisor(image_cache_lines),
            .tiles_n = ws_make_fast_divisor(tiles_n),
            .slab_blocks = ws_make_fast_divisor(prefetch_blocks + copy_blocks),
            .prefetch_blocks = (int)prefetch_blocks,
            .tile_shape_index = shape_index};
}

static int64_t count_slabs(const im2col_params &params) {
    return params.batch_slabs.value * ws_ceil_div(params.channels, params.slab_channels);
}

void ws_unfold(ws_layer layer, const float *images, float *matrix, int64_t pitch,
               cudaStream_t stream) {
    im2col_params params = make_params(layer);
    params.images = images, params.matrix = matrix, params.pitch = pitch;
    void (*kernels[])(im2col_params) = {im2col_kernel<TILE_SHAPES[TALL_TILE]>,
                                        im2col_kernel<TILE_SHAPES[WIDE_TILE]>,
                                        im2col_kernel<TILE_SHAPES[THREAD_TILE]>};
    kernels[params.tile_shape_index]<<<(unsigned)(count_slabs(params) * params.slab_blocks.value),
                                       THREADS, 0, stream>>>(params);
}

void ws_unfold_name_path(ws_layer layer, char *variant, size_t variant_bytes) {
    im2col_params params = make_params(layer);
    snprintf(variant, variant_bytes, "%s tiles%s", TILE_NAMES[params.tile_shape_index],
             params.prefetch_blocks ? ", with prefetch" : "");
}
