// Offers the tilings of the split-FP16 implicit GEMM for a pass, and lays out its workspace.
#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/common/device.cuh"
#include "cases/kernels/conv/implicit_gemm/plan.cuh"
#include "cases/kernels/conv/kernel.h"

#include <initializer_list>
#include <math.h>
#include <stdio.h>

constexpr int MAX_TILE_N = 128, MAX_PARTIAL_FLOATS = 1 << 26, MAX_INDEX = 1 << 30;
// The workspace may take 1.5 times the size of the three tensors, plus this.
constexpr double WORKSPACE_SLACK_BYTES = 1 << 28;

// If every tile uses split-K, each slice of a column of B has its own scale, so the pack kernel
// reads it only once.
static void configure_pack(ws_implicit_gemm_plan *plan) {
    ws_split_fp16_plan &pack_plan = plan->pack_plan;
    pack_plan.m = pack_plan.a.padded_rows =
        (int)plan->padded_columns.value *
        (plan->views.b.group_stride ? plan->views.group_count : 1);
    pack_plan.k = plan->k_tiles * WS_TILE_K;
    pack_plan.k_tiles = plan->k_tiles;
    pack_plan.split_k_slices = plan->unsplit_tiles ? 1 : plan->split_k_slices;
    pack_plan.slice_k_tiles = plan->unsplit_tiles ? plan->k_tiles : plan->slice_k_tiles;
    ws_split_fp16_configure_pack(&pack_plan);
    plan->scales_offset = (size_t)pack_plan.m * plan->k_tiles * WS_PACKED_ROW_BYTES;
    plan->partials_offset =
        plan->scales_offset + sizeof(ws_scale_info) * pack_plan.m * pack_plan.split_k_slices;
}

static double estimate_ns(const ws_candidate_list *list, const ws_implicit_gemm_plan &plan) {
    // Gathering and splitting 128 rows of A takes about as long as their MMAs with 64 columns, and
    // an epilogue as long as a k-tile.
    constexpr double GATHER_OUTPUTS = 128 * 64;
    const ws_gemm_views &views = plan.views;
    double packed_bytes = (double)plan.scales_offset,
           partial_bytes = double(plan.workspace_bytes - plan.partials_offset);
    double waves = ceil(1.0 * plan.work_tile_count / plan.block_count),
           unsplit_waves = ceil(1.0 * plan.unsplit_tiles / plan.block_count);
    double block_k_tiles =
        unsplit_waves * plan.k_tiles + (waves - unsplit_waves) * plan.slice_k_tiles + waves;
    // Patches gather each pixel about twice, whatever the number of taps, and read it back.
    double k_tile_outputs = plan.tiling.tile.m * plan.tiling.tile.n + GATHER_OUTPUTS;
    if (plan.tiling.tile.has_patches)
        k_tile_outputs -= GATHER_OUTPUTS * (0.75 - 2.0 / plan.patch.tap_count.value);
    double pack_iterations =
        ceil(1.0 * plan.pack_plan.slice_k_tiles / (WS_MAX_PACK_CLUSTER_SIZE * WS_MAX_PACK_WARPS));
    double total_ns =
        ws_estimate_ns(list,
                       {.memory_bytes = 2 * packed_bytes, .serial_loads = 6 * pack_iterations}) +
        ws_estimate_ns(
            list, {.pipe = ws_has_sm90a_code() ? WS_PIPE_FP16_WGMMA : WS_PIPE_FP16_TENSOR,
                   .flops = 3 * 2 * WS_TILE_K * block_k_tiles * plan.block_count * k_tile_outputs,
                   .memory_bytes = views.a.tensor_bytes + packed_bytes + views.c.tensor_bytes,
                   .block_count = (double)plan.block_count,
                   .serial_loads = 4});
    if (plan.split_k_slices > 1)
        total_ns += ws_estimate_ns(list, {.memory_bytes = partial_bytes, .serial_loads = 2});
    if (views.needs_zero_fill)
        total_ns += ws_estimate_ns(list, {.memory_bytes = views.c.tensor_bytes});
    return total_ns;
}

// If B is padded, some pixels of a block have no weight for some k. At the edge of the image, a
// tile with only such pixels can be all zeros although A is not, and the guard then recomputes it.
// That is correct but slow, so the planner keeps each pixel block within one tile where possible.
static bool keeps_pixel_blocks_whole(const ws_im2col_view &b, ws_implicit_gemm_tiling tiling) {
    return !b.is_padded || (!tiling.is_transposed &&
                            tiling.tile.n >= min((int)b.columns.plane_area.value, MAX_TILE_N));
}

// Returns false unless a patch has at most two rounds of pixels and fits in shared memory twice.
static bool configure_patch(ws_implicit_gemm_plan *plan) {
    constexpr int MIN_TAPS = 3, MIN_STAGES = 2, STATIC_SHARED_BYTES = 16 << 10;
    ws_patch_plan &patch = plan->patch;
    ws_implicit_gemm_tiling tiling = plan->tiling;
    int64_t tap_width = patch.tap_width.value, width = patch.pixels.rows.plane_size.value;
    int64_t pixel_count =
        tiling.tile.m +
        (ws_ceil_div(tiling.tile.m - 1, width + 1 - tap_width) + 1) * (tap_width - 1) +
        (patch.tap_count.value / tap_width - 1) * width;
    if (patch.tap_count.value < MIN_TAPS || pixel_count > int64_t{2} * tiling.tile.m)
        return false;
    patch.pixel_count = (int)pixel_count;
    patch.round_taps = (int)patch.tap_count.value / 3;
    patch.block_count = ws_ceil_div_int(patch.pixels.columns.count, WS_TILE_K);
    plan->k_tiles = patch.block_count * (int)patch.tap_count.value;
    plan->is_vectorized = false;
    int stage_bytes = ws_get_device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin) -
                      STATIC_SHARED_BYTES - 2 * patch.pixel_count * WS_PATCH_PIXEL_BYTES;
    patch.stage_count =
        min(stage_bytes / (tiling.tile.n * WS_PACKED_ROW_BYTES), WS_MAX_PATCH_STAGES);
    return patch.stage_count >= MIN_STAGES;
}

// An infeasible plan has no blocks.
static ws_implicit_gemm_plan make_plan(ws_layer layer, ws_pass pass, int sm_count,
                                       ws_implicit_gemm_tiling tiling) {
    ws_implicit_gemm_plan plan = {.tiling = tiling};
    ws_gemm_views &views = plan.views;
    if (tiling.tile.has_patches ? !ws_make_patch_views(layer, pass, &views, &plan.patch)
                                : !ws_make_gemm_views(layer, pass, tiling.fold_factor, &views))
        return plan;
    if (!keeps_pixel_blocks_whole(views.b, tiling))
        return plan;
    if (tiling.is_transposed)
        views = ws_transpose_gemm_views(views);
    plan.is_vectorized = ws_has_vectorizable_rows(views.a);
    plan.k_tiles = ws_ceil_div_int(views.a.columns.count, WS_TILE_K);
    if (tiling.tile.has_patches && !configure_patch(&plan))
        return plan;
    plan.slice_k_tiles = ws_ceil_div_int(plan.k_tiles, tiling.split_k_slices);
    plan.split_k_slices = ws_ceil_div_int(plan.k_tiles, plan.slice_k_tiles);

    int64_t rows = views.c.rows.count, columns = views.c.columns.count;
    int64_t group_tiles_m = ws_ceil_div_int(rows, tiling.tile.m),
            tiles_m = group_tiles_m * views.group_count,
            tiles_n = ws_ceil_div_int(columns, tiling.tile.n);
    int64_t unsplit_tiles_m =
        plan.split_k_slices > 1 ? (tiles_m * tiles_n - 1) / sm_count * sm_count / tiles_n : tiles_m;
    int64_t split_tiles = (tiles_m - unsplit_tiles_m) * tiles_n,
            work_tile_count = unsplit_tiles_m * tiles_n + split_tiles * plan.split_k_slices;
    int64_t split_rows = (tiles_m - unsplit_tiles_m) * tiling.tile.m;
    if (max(work_tile_count, tiles_m * tiling.tile.m) > MAX_INDEX ||
        tiles_n * tiling.tile.n * views.group_count > MAX_INDEX ||
        split_rows * columns * plan.split_k_slices > MAX_PARTIAL_FLOATS)
        return plan;
    plan.first_split_row = (int)unsplit_tiles_m * tiling.tile.m;
    plan.split_rows = ws_make_fast_divisor(max(split_rows, int64_t{1}));
    plan.padded_rows = ws_make_fast_divisor(group_tiles_m * tiling.tile.m);
    plan.padded_columns = ws_make_fast_divisor(tiles_n * tiling.tile.n);
    plan.tiles_m = ws_make_fast_divisor(group_tiles_m);
    plan.tiles_n = ws_make_fast_divisor(tiles_n);
    plan.split_tiles = ws_make_fast_divisor(max(split_tiles, int64_t{1}));
    plan.unsplit_tiles = int(unsplit_tiles_m * tiles_n);
    plan.work_tile_count = (int)work_tile_count;
    plan.block_count = min(plan.work_tile_count, sm_count);
    plan.partial_view = ws_make_column_major_view((int)rows, (int)columns, (int)split_rows);
    plan.partial_view.group_stride = unsigned(sizeof(float) * plan.padded_rows.value);
    plan.partial_view.base -= int64_t{sizeof(float)} * plan.first_split_row;
    plan.partial_bytes = unsigned(sizeof(float) * split_rows * columns);

    configure_pack(&plan);
    plan.workspace_bytes = plan.partials_offset + size_t{plan.partial_bytes} * plan.split_k_slices;
    double tensor_bytes = views.a.tensor_bytes + views.b.tensor_bytes + views.c.tensor_bytes;
    if ((double)plan.workspace_bytes > 1.5 * tensor_bytes + WORKSPACE_SLACK_BYTES)
        plan.block_count = 0;
    plan.min_output_ratio =
        (float)fmax(0x1p-14, 0x1p-22 * sqrt(views.c.tensor_bytes / sizeof(float)));
    return plan;
}

static void offer_tiling(ws_candidate_list *list, ws_layer layer, ws_pass pass,
                         ws_implicit_gemm_tiling tiling) {
    int sm_count = list->device.sm_count;
    ws_implicit_gemm_plan plan = make_plan(layer, pass, sm_count, tiling);
    if (!plan.block_count)
        return;
    ws_candidate candidate = {.parameters = {tiling.tile.m, tiling.tile.n, tiling.tile.has_patches,
                                             plan.split_k_slices, tiling.fold_factor,
                                             tiling.is_transposed, sm_count},
                              .estimate_ns = estimate_ns(list, plan)};
    if (tiling.tile.has_patches)
        ws_offer_candidate(list, candidate, "patch:%dx%d", tiling.tile.m, tiling.tile.n);
    else
        ws_offer_candidate(list, candidate, "implicit:%dx%d-k%d-f%d%s", tiling.tile.m,
                           tiling.tile.n, plan.split_k_slices, tiling.fold_factor,
                           tiling.is_transposed ? "-t" : "");
}

// Offers no split-K, and the slice counts that turn the last partial wave into about a quarter of a
// wave up to two waves.
static void offer_split_k(ws_candidate_list *list, ws_layer layer, ws_pass pass,
                          ws_implicit_gemm_tiling tiling) {
    int sm_count = list->device.sm_count;
    tiling.split_k_slices = 2;
    int split_tiles = max(1, (int)make_plan(layer, pass, sm_count, tiling).split_tiles.value);
    for (int quarter_waves : {0, 1, 2, 4, 8}) {
        tiling.split_k_slices = max(1, quarter_waves * sm_count / 4 / split_tiles);
        offer_tiling(list, layer, pass, tiling);
    }
}

static void offer_candidates(ws_candidate_list *list, ws_layer layer, ws_pass pass) {
    ws_gemm_views views;
    for (int fold_factor = 1; ws_has_sm80_code() && fold_factor <= WS_MAX_FOLD_FACTOR &&
                              ws_make_gemm_views(layer, pass, fold_factor, &views);
         fold_factor++) {
        for (ws_implicit_gemm_tile tile : WS_IMPLICIT_GEMM_TILES)
            if (!tile.has_patches)
                for (bool is_transposed : {false, true})
                    offer_split_k(list, layer, pass, {tile, 1, fold_factor, is_transposed});
            else if (fold_factor == 1 && ws_has_sm90a_code())
                offer_tiling(list, layer, pass, {tile, 1, 1});
        if (views.c.columns.count >= MAX_TILE_N)
            break;
    }
}

static bool create_plan(ws_kernel_context context, ws_conv_plan *conv_plan,
                        const ws_candidate *candidate) {
    auto *state = (ws_implicit_gemm_plan *)(conv_plan->state = ws_allocate_host(
                                                context, sizeof(ws_implicit_gemm_plan)));
    if (!state)
        return false;
    const int *parameters = candidate->parameters;
    *state = make_plan(conv_plan->layer, conv_plan->pass, parameters[6],
                       {{parameters[0], parameters[1], parameters[2] != 0},
                        parameters[3],
                        parameters[4],
                        parameters[5] != 0});
    conv_plan->workspace_bytes = state->workspace_bytes;
    conv_plan->arithmetic = ws_get_split_fp16_arithmetic(ws_count_gemm_flops(state->views));
    snprintf(conv_plan->variant, sizeof conv_plan->variant,
             "implicit GEMM, split-FP16 tiles of %d x %d, %d split-K slice%s%s",
             state->tiling.tile.m, state->tiling.tile.n, state->split_k_slices,
             state->split_k_slices > 1 ? "s" : "",
             state->tiling.is_transposed      ? ", transposed"
             : state->tiling.tile.has_patches ? ", staged patches"
                                              : "");
    return true;
}

static void enqueue_pass(ws_kernel_context context, const ws_conv_plan *conv_plan,
                         ws_conv_tensors tensors) {
    ws_implicit_gemm_enqueue(*(const ws_implicit_gemm_plan *)conv_plan->state, tensors,
                             context.stream);
}

const ws_conv_kernel ws_implicit_gemm_kernel = {offer_candidates, create_plan, enqueue_pass};
