// Plans and launches direct convolution. Each pass is an implicit GEMM, C = A B, of tensor views. A
// is gathered from its tensor in the mainloop, and B is packed beforehand.
//
//                     m                     k                     n                A    B    C
//   forward           image, output pixel   channel, tap          filter           x    w    y
//   backward-data     image, coarse pixel   filter, coarse tap    channel, phase   dy   w    dx
//   backward-filter   channel, tap          image, output pixel   filter           x    dy   dw
//
// In backward-data, a padded pixel index or a tap is phase + stride x its coarse index, and only a
// pixel and a tap of the same phase interact. A strided layer therefore does no work for the taps
// that the stride skips.
#include "cases/kernels/conv/direct/direct.h"

#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/common/device.cuh"
#include "cases/kernels/conv/direct/kernel.cuh"
#include "cases/kernels/conv/implicit_gemm/views.cuh"
#include "cases/kernels/conv/kernel.h"
#include "cases/kernels/conv/window_maps.cuh"
#include "cases/kernels/gemm/split_k.cuh"

#include <math.h>
#include <stdio.h>
#include <utility>

typedef struct {
    ws_simt_tile tile;
    ws_direct_load_mode load_mode;
    void (*function)(ws_direct_params);
} kernel_variant;

// The thread tile is 8 x THREAD_N.
template <ws_direct_load_mode LOAD_MODE, int TILE_N, int THREAD_N, int BLOCKS_PER_SM>
static constexpr kernel_variant make_variant() {
    constexpr ws_simt_tile TILE = {WS_DIRECT_TILE_M, TILE_N, WS_DIRECT_TILE_K, 8, THREAD_N, 1, 0,
                                   BLOCKS_PER_SM};
    return {TILE, LOAD_MODE, ws_direct_kernel<TILE, LOAD_MODE>};
}

static const kernel_variant KERNEL_VARIANTS[] = {
    make_variant<WS_LOAD_VECTOR_M, 128, 16, 2>(), make_variant<WS_LOAD_VECTOR_M, 96, 12, 3>(),
    make_variant<WS_LOAD_VECTOR_M, 64, 8, 4>(),   make_variant<WS_LOAD_VECTOR_K, 128, 16, 2>(),
    make_variant<WS_LOAD_VECTOR_K, 96, 12, 2>(),  make_variant<WS_LOAD_VECTOR_K, 64, 8, 3>(),
    make_variant<WS_LOAD_SCALAR, 128, 8, 2>(),    make_variant<WS_LOAD_SCALAR, 96, 12, 3>(),
    make_variant<WS_LOAD_SCALAR, 64, 8, 4>(),
};

constexpr int64_t MAX_GEMM_EXTENT = 1 << 28;      // for each of m, n and k
constexpr int64_t MAX_CHUNK_FLOATS = 1 << 28;     // of a packed dy
constexpr int64_t MAX_SEQUENTIAL_TERMS = 1 << 15; // the relative error is 1.8e-8 sqrt(terms)
constexpr int MAX_SPLIT_K_SLICES = 256, FLOAT_BYTES = sizeof(float);

// The plan for one chunk of the batch. enqueue_pass sets the pointers in `params` and `b`.
typedef struct {
    ws_direct_params params;
    ws_direct_view b;
    const kernel_variant *variant;
    double time_ns; // estimated, for the GEMM and the split-K reduction
} chunk_plan;

typedef struct {
    ws_layout layout;
    int64_t chunk_images;
    chunk_plan full_chunk, last_chunk;
} direct_plan;

// `plane_count` grids of grid_size x grid_size points, `stride` pixels apart from `offset` on.
struct index_grid {
    bool planes_are_images; // the planes are images or filters; otherwise channels
    int64_t plane_count, grid_size, stride, offset = 0;
};

static ws_direct_view make_view(ws_extents extents, ws_layout layout, index_grid rows,
                                index_grid columns) {
    ws_strides strides = ws_strides_of(extents, layout);
    auto make_axis = [&](index_grid grid) {
        bool is_plane_innermost = layout == WS_CHWN;
        return ws_direct_axis{
            (int)(grid.plane_count * grid.grid_size * grid.grid_size),
            (int)grid.grid_size,
            is_plane_innermost,
            ws_make_fast_divisor(is_plane_innermost ? grid.plane_count : grid.grid_size),
            ws_make_fast_divisor(grid.grid_size),
            (int)grid.stride,
            (int)grid.offset,
            (grid.planes_are_images ? strides.image : strides.channel) * FLOAT_BYTES};
    };
    return {nullptr,
            (int)extents.size,
            (int)(extents.size * strides.pixel * FLOAT_BYTES),
            (int)(strides.pixel * FLOAT_BYTES),
            make_axis(rows),
            make_axis(columns)};
}

static ws_direct_view transpose_view(ws_direct_view view) {
    std::swap(view.row_axis, view.column_axis);
    return view;
}

// The size per axis of an image's pixel grid, which is part of m, or of k in backward-filter.
static int64_t get_pixel_grid_size(ws_layer layer, ws_pass pass) {
    return ws_make_window_maps(ws_get_vertical_axis(layer), pass).y.position_count;
}

static chunk_plan make_chunk_plan(ws_layer layer, ws_pass pass, ws_layout layout,
                                  int64_t image_count) {
    // `tensor` is that of the forward pass. The rows of its view are the windows' positions.
    auto view_tensor = [&](int tensor, int64_t outer_count, const ws_window_map &map) {
        ws_extents extents = ws_tensor_extents(layer, WS_FORWARD, tensor);
        return make_view(extents, layout,
                         {true, outer_count, map.position_count, map.stride, map.start},
                         {false, extents.channels, map.tap_count, map.dilation});
    };
    ws_window_maps maps = ws_make_window_maps(ws_get_vertical_axis(layer), pass);
    ws_direct_view x = view_tensor(CONV_FIRST, image_count, maps.x),
                   w = view_tensor(CONV_SECOND, layer.filters, maps.w),
                   y = view_tensor(CONV_RESULT, image_count, maps.y);
    chunk_plan chunk = {};
    bool is_k_major = chunk.params.is_a_k_major = pass == WS_BACKWARD_FILTER;
    bool is_vectorized = layout == WS_CHWN && layer.batch % 4 == 0 && image_count % 4 == 0;
    chunk.params.load_mode = !is_vectorized ? WS_LOAD_SCALAR
                             : is_k_major   ? WS_LOAD_VECTOR_K
                                            : WS_LOAD_VECTOR_M;
    ws_direct_view &a = chunk.params.a, &c = chunk.params.c;
    if (pass == WS_FORWARD)
        a = x, chunk.b = transpose_view(w), c = y;
    else if (pass == WS_BACKWARD_DATA)
        a = y, chunk.b = w, c = x;
    else
        a = transpose_view(x), chunk.b = y, c = transpose_view(w);
    return chunk;
}

// Applies split-K to the tiles of the last, partial wave, or to all tiles if k exceeds
// MAX_SEQUENTIAL_TERMS or several chunks accumulate into C. Returns the estimated time in ns.
static double select_split_k(chunk_plan *chunk, const ws_device_model &device) {
    ws_simt_tile tile = chunk->variant->tile;
    ws_direct_params &params = chunk->params;
    int64_t k = params.a.column_axis.length,
            wave_blocks = int64_t{device.sm_count} * tile.blocks_per_sm;
    int64_t tiles_n = ws_ceil_div(chunk->b.column_axis.length, tile.n);
    int64_t tile_count = ws_ceil_div(params.a.row_axis.length, tile.m) * tiles_n;
    int64_t k_tiles = ws_ceil_div(k, tile.k);
    int64_t min_slices = ws_ceil_div(k, MAX_SEQUENTIAL_TERMS);
    bool splits_all_tiles = min_slices > 1 || params.chunk_count > 1;
    int64_t split_tiles = splits_all_tiles ? tile_count : tile_count % wave_blocks;
    // Loading a k-tile takes about as long as multiplying 16 more columns.
    double k_tile_ns = 2.0 * tile.m * (tile.n + 16) * tile.k / device.sm_flops_per_ns[WS_PIPE_FP32];
    auto estimate_waves_ns = [&](int64_t tiles, int64_t slices) {
        // A block's prologue and epilogue together take about as long as one k-tile.
        double block_ns = (double)(ws_ceil_div(k_tiles, slices) + 1) * k_tile_ns;
        return (double)(ws_ceil_div(tiles * slices, wave_blocks) * tile.blocks_per_sm) * block_ns;
    };
    double best_ns = INFINITY;
    for (int64_t slices = min_slices;
         slices == min_slices || slices <= min(k_tiles / 4, int64_t{MAX_SPLIT_K_SLICES});
         slices++) {
        bool needs_reduction = split_tiles && (splits_all_tiles || slices > 1);
        double partial_bytes = (double)(split_tiles * slices) * tile.m * tile.n * sizeof(float);
        ws_kernel_work reduction = {.memory_bytes = 2 * partial_bytes, .serial_loads = 4};
        double split_ns =
            estimate_waves_ns(split_tiles, slices) +
            (needs_reduction ? ws_estimate_kernel_ns(&device, WS_GOAL_LATENCY, reduction) : 0);
        if (split_ns >= best_ns)
            continue;
        best_ns = split_ns;
        params.split_tiles = needs_reduction ? (int)split_tiles : 0;
        params.split_k_slices = (int)slices;
    }
    params.unsplit_tiles = (int)tile_count - params.split_tiles;
    params.tiles_n = ws_make_fast_divisor(tiles_n);
    params.tile_n = tile.n;
    params.panel_k = (int)ws_round_up(k, WS_DIRECT_PACK_TILE_SIZE);
    return estimate_waves_ns(tile_count - split_tiles, 1) + best_ns;
}

// A `tile_n` of 0 selects the one with the lowest estimate.
static chunk_plan select_variant(chunk_plan chunk, int tile_n) {
    ws_device_model device = ws_get_device_model();
    chunk_plan best = chunk;
    best.time_ns = INFINITY;
    for (const kernel_variant &candidate : KERNEL_VARIANTS) {
        chunk.variant = &candidate;
        chunk.time_ns =
            candidate.load_mode == chunk.params.load_mode && (!tile_n || candidate.tile.n == tile_n)
                ? select_split_k(&chunk, device)
                : INFINITY;
        if (chunk.time_ns < best.time_ns)
            best = chunk;
    }
    return best;
}

static int64_t count_blocks(const ws_direct_params &params) {
    return params.unsplit_tiles + int64_t{params.split_tiles} * params.split_k_slices;
}

static int64_t count_panel_floats(const ws_direct_params &params) {
    return int64_t{params.panel_k} * params.tile_n * params.tiles_n.value;
}

static size_t get_workspace_bytes(const ws_direct_params &params) {
    int64_t partial_tiles = int64_t{params.split_tiles} * params.split_k_slices;
    return sizeof(float) *
           (count_panel_floats(params) + partial_tiles * WS_DIRECT_TILE_M * params.tile_n);
}

static bool can_implement(ws_layer layer, ws_pass pass, ws_layout layout) {
    int64_t grid_size = get_pixel_grid_size(layer, pass);
    double max_channels = (double)max(layer.channels, layer.filters);
    double max_plane_size = (double)max(max(layer.size, layer.kernel), ws_output_size(layer));
    return grid_size * grid_size <= MAX_GEMM_EXTENT &&
           max_channels * (double)(layer.kernel * layer.kernel) <= MAX_GEMM_EXTENT &&
           (layout != WS_CHWN ||
            max_plane_size * (double)max(layer.batch, layer.filters) <= MAX_GEMM_EXTENT);
}

static direct_plan make_plan(ws_layer layer, ws_pass pass, ws_layout layout, int tile_n) {
    int64_t grid_size = get_pixel_grid_size(layer, pass), image_pixels = grid_size * grid_size;
    int64_t max_chunk_pixels = MAX_CHUNK_FLOATS / ws_round_up(layer.filters, 64);
    int64_t chunk_images =
        max(int64_t{1},
            (pass == WS_BACKWARD_FILTER ? max_chunk_pixels : MAX_GEMM_EXTENT) / image_pixels);
    chunk_images = min(layer.batch, chunk_images > WS_DIRECT_TILE_K
                                        ? chunk_images - chunk_images % WS_DIRECT_TILE_K
                                        : chunk_images);
    auto plan_chunk = [&](int64_t image_count) {
        chunk_plan chunk = make_chunk_plan(layer, pass, layout, image_count);
        chunk.params.chunk_count =
            pass == WS_BACKWARD_FILTER ? ws_ceil_div_int(layer.batch, chunk_images) : 1;
        return select_variant(chunk, tile_n);
    };
    return {layout, chunk_images, plan_chunk(chunk_images),
            plan_chunk((layer.batch - 1) % chunk_images + 1)};
}

// A candidate's parameter is its tile_n.
static void offer_candidates(ws_candidate_list *list, ws_layer layer, ws_pass pass) {
    if (!ws_is_plain_layer(layer) || !can_implement(layer, pass, WS_NCHW))
        return;
    // B then has zeros in the place of missing taps, which would spread a NaN to other pixels.
    ws_gemm_views views;
    if (ws_make_gemm_views(layer, pass, 1, &views) && views.b.is_padded)
        return;
    double result_floats = (double)ws_elements(ws_tensor_extents(layer, pass, CONV_RESULT));
    for (const kernel_variant &variant : KERNEL_VARIANTS) {
        if (variant.load_mode != WS_LOAD_SCALAR)
            continue;
        direct_plan plan = make_plan(layer, pass, WS_NCHW, variant.tile.n);
        double pack_bytes = 2.0 * FLOAT_BYTES * (double)count_panel_floats(plan.full_chunk.params);
        double chunk_ns = plan.full_chunk.time_ns +
                          ws_estimate_ns(list, {.memory_bytes = pack_bytes, .serial_loads = 4});
        ws_offer_candidate(
            list,
            {.parameters = {variant.tile.n},
             .estimate_ns = chunk_ns * (double)layer.batch / (double)plan.chunk_images +
                            ws_estimate_ns(list, {.memory_bytes = FLOAT_BYTES * result_floats})},
            "direct:%dx%d", WS_DIRECT_TILE_M, variant.tile.n);
    }
}

static bool create_plan(ws_kernel_context context, ws_conv_plan *conv_plan, ws_layout layout,
                        int tile_n) {
    if (!ws_is_plain_layer(conv_plan->layer)) {
        ws_report_unsupported(context, "direct convolution " WS_PLAIN_LAYERS_ONLY);
        return false;
    }
    if (!can_implement(conv_plan->layer, conv_plan->pass, layout)) {
        ws_report_unsupported(context, "direct convolution supports at most 2^28 pixels per plane, "
                                       "weights per filter or channel, and elements per CHWN row");
        return false;
    }
    auto *state =
        (direct_plan *)(conv_plan->state = ws_allocate_host(context, sizeof(direct_plan)));
    if (!state)
        return false;
    *state = make_plan(conv_plan->layer, conv_plan->pass, layout, tile_n);
    conv_plan->arithmetic = {WS_OP_CLASS_SIMT, ws_count_unpadded_flops(conv_plan->layer)};
    const ws_direct_params &params = state->full_chunk.params;
    conv_plan->workspace_bytes =
        max(get_workspace_bytes(params), get_workspace_bytes(state->last_chunk.params));
    snprintf(conv_plan->variant, sizeof conv_plan->variant, "direct-%dx%d FP32 tiles",
             WS_DIRECT_TILE_M, params.tile_n);
    return true;
}

static bool create_chwn_plan(ws_kernel_context context, ws_conv_plan *conv_plan) {
    return create_plan(context, conv_plan, WS_CHWN, 0);
}

static bool create_nchw_plan(ws_kernel_context context, ws_conv_plan *conv_plan,
                             const ws_candidate *candidate) {
    return create_plan(context, conv_plan, WS_NCHW, candidate->parameters[0]);
}

static void enqueue_pass(ws_kernel_context context, const ws_conv_plan *conv_plan,
                         ws_conv_tensors tensors) {
    const auto *state = (const direct_plan *)conv_plan->state;
    ws_layer layer = conv_plan->layer;
    ws_pass pass = conv_plan->pass;
    // The result must start as zeros if several chunks accumulate into it, or if stride > kernel
    // leaves phases of dx that no tap reaches.
    if (state->full_chunk.params.chunk_count > 1 ||
        (pass == WS_BACKWARD_DATA && layer.stride > layer.kernel))
        cudaMemsetAsync(tensors.result, 0,
                        ws_elements(ws_tensor_extents(layer, pass, CONV_RESULT)) * sizeof(float),
                        context.stream);
    for (int64_t first_image = 0; first_image < layer.batch; first_image += state->chunk_images) {
        chunk_plan chunk =
            first_image + state->chunk_images < layer.batch ? state->full_chunk : state->last_chunk;
        ws_direct_params &params = chunk.params;
        auto get_chunk_address = [&](const float *elements, int tensor) {
            ws_strides strides =
                ws_strides_of(ws_tensor_extents(layer, pass, tensor), state->layout);
            return (float *)elements + first_image * strides.image;
        };
        params.a.elements = get_chunk_address(tensors.first, CONV_FIRST);
        chunk.b.elements = pass == WS_BACKWARD_FILTER
                               ? get_chunk_address(tensors.second, CONV_SECOND)
                               : (float *)tensors.second;
        params.c.elements = pass == WS_BACKWARD_FILTER
                                ? tensors.result
                                : get_chunk_address(tensors.result, CONV_RESULT);
        params.panels = (float *)tensors.workspace;
        params.partials = params.panels + count_panel_floats(params);

        auto pack_blocks = (unsigned)(count_panel_floats(params) /
                                      (WS_DIRECT_PACK_TILE_SIZE * WS_DIRECT_PACK_TILE_SIZE));
        ws_direct_pack_kernel<<<pack_blocks, WS_DIRECT_PACK_THREADS, 0, context.stream>>>(
            chunk.b, chunk.b.is_row_major(), params.panels, params.panel_k, params.tile_n);
        auto block_count = (unsigned)count_blocks(params);
        chunk.variant
            ->function<<<block_count, chunk.variant->tile.get_thread_count(), 0, context.stream>>>(
                params);
        int64_t partial_floats = int64_t{params.split_tiles} * WS_DIRECT_TILE_M * params.tile_n;
        if (params.split_tiles)
            ws_split_k_enqueue_with_epilogue(
                {params.split_k_slices, partial_floats, partial_floats, params.partials},
                ws_direct_reduction_epilogue{params}, context.stream);
    }
}

const ws_conv_algorithm ws_direct_chwn_algorithm = {WS_CHWN, create_chwn_plan, enqueue_pass};
const ws_conv_kernel ws_direct_nchw_kernel = {offer_candidates, create_nchw_plan, enqueue_pass};
