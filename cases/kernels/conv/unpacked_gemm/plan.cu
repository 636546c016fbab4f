// Offers the tilings of the SIMT and the split-TF32 implicit GEMM to the tuner.
#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/common/dependent_launch.cuh"
#include "cases/kernels/common/warp.cuh"
#include "cases/kernels/conv/unpacked_gemm/plan.cuh"
#include "cases/kernels/gemm/split_fp16/split_fp16.h"

#include <initializer_list>
#include <iterator>
#include <math.h>
#include <stdio.h>
#include <string.h>

constexpr int MAX_LOG_THREADS_PER_ROW = 3; // more would cause bank conflicts
// These bound the rounding error: a SIMT thread's terms per k-tile and its number of k-tiles, and
// the k-tiles of a split-TF32 block.
constexpr int MAX_SEQUENTIAL_TERMS = 64, MAX_TF32_K_TILES = 256;
// On an H100 the SIMT sizes give an occupancy of eight and of four blocks per SM. Both are within
// every GPU's limit per block.
constexpr int SIMT_STAGE_SIZES_KB[] = {27, 55}, TF32_STAGE_COUNTS[] = {2, 3};
// The fold factor grows until C has TARGET_COLUMNS columns and needs no zero fill.
constexpr int MAX_FOLD_FACTOR = 4, TARGET_COLUMNS = 16;
constexpr int MAX_PARTIAL_FLOATS = 1 << 24;

// The mean number of additional 128-byte cache lines that a warp touches per additional index of
// `axis`.
static double get_cache_lines_per_index(const ws_im2col_axis &axis) {
    auto count_cache_lines = [](int64_t bytes) { return fmin(1, fabs((double)bytes) / 128); };
    int64_t last_x = axis.plane_size.value - 1,
            last_y = axis.plane_area.value / axis.plane_size.value - 1;
    int64_t x_stride = (int)axis.x_stride, y_stride = (int)axis.y_stride;
    double lines_within_plane = double(last_x * (last_y + 1)) * count_cache_lines(x_stride) +
                                (double)last_y * count_cache_lines(y_stride - last_x * x_stride);
    return (lines_within_plane +
            count_cache_lines(axis.plane_stride - last_x * x_stride - last_y * y_stride)) /
           axis.plane_area.value;
}

// Returns the copy of a tile of `row_count` rows in which a warp touches the fewest cache lines.
static ws_operand_copy select_copy(const ws_im2col_view &view, int row_count, int thread_count) {
    const ws_im2col_axis &rows = view.rows, &columns = view.columns;
    double min_cache_lines = INFINITY, lines_per_row = get_cache_lines_per_index(rows),
           lines_per_column = get_cache_lines_per_index(columns);
    ws_operand_copy copy = {.is_along_k = lines_per_column < lines_per_row};
    copy.is_vectorized = ws_has_vectorizable_rows(copy.is_along_k ? view : ws_transpose_view(view));
    for (int log_threads = 0;
         log_threads <= MAX_LOG_THREADS_PER_ROW && row_count << log_threads <= thread_count;
         log_threads++) {
        int warp_rows = min(row_count, WS_WARP_SIZE >> log_threads);
        double cache_lines =
            (1 + (min(warp_rows, rows.count) - 1) * lines_per_row) *
            (1 + (min(WS_WARP_SIZE / warp_rows, columns.count) - 1) * lines_per_column);
        if (cache_lines < min_cache_lines)
            copy.log_threads_per_row = log_threads, min_cache_lines = cache_lines;
    }
    return copy;
}

// Sets tile_k and the operands' shared memory. Returns false if a slice has too many k-tiles.
static bool configure_pipeline(ws_unpacked_gemm_plan &plan) {
    ws_fp32_view_tile tile = plan.tiling.get_tile();
    int chunk_k = tile.get_chunk_k(), slice_chunks = plan.slice_k / chunk_k;
    if (tile.is_tf32) {
        plan.tile_k = chunk_k;
        plan.shared_bytes = min(plan.tiling.pipeline_size, slice_chunks) * tile.get_stage_floats() *
                            (int)sizeof(float);
        return slice_chunks <= MAX_TF32_K_TILES &&
               plan.tiling.pipeline_size <= max(slice_chunks, 2);
    }
    int k_element_bytes = int(2 * sizeof(ws_im2col_coord) + sizeof(float) * tile.get_k_pitch());
    int max_tile_k = min((plan.tiling.pipeline_size << 10) / k_element_bytes,
                         MAX_SEQUENTIAL_TERMS * tile.get_k_slices());
    int k_tiles = ws_ceil_div_int(slice_chunks, max_tile_k / chunk_k);
    plan.tile_k = ws_ceil_div_int(slice_chunks, k_tiles) * chunk_k;
    plan.shared_bytes = plan.tile_k * k_element_bytes;
    return k_tiles <= MAX_SEQUENTIAL_TERMS;
}

// Returns false if the tiling exceeds a limit.
static bool make_plan(const ws_gemm_views &pass_views, ws_unpacked_gemm_tiling tiling,
                      ws_unpacked_gemm_plan &plan) {
    plan = {.views = tiling.is_transposed ? ws_transpose_gemm_views(pass_views) : pass_views,
            .tiling = tiling};
    const ws_gemm_views &views = plan.views;
    ws_fp32_view_tile tile = tiling.get_tile();
    int chunk_count = ws_ceil_div_int(views.a.columns.count, tile.get_chunk_k()),
        slice_chunks = ws_ceil_div_int(chunk_count, tiling.split_k_slices);
    plan.slice_k = slice_chunks * tile.get_chunk_k();
    plan.split_k = {ws_ceil_div_int(chunk_count, slice_chunks),
                    int64_t(views.c.tensor_bytes / sizeof(float))};
    if (!configure_pipeline(plan))
        return false;
    plan.shared_bytes = max(plan.shared_bytes, (int)sizeof(float) * tile.get_column_pitch() *
                                                   tile.n * tile.get_k_slices());
    plan.tiles_m = ws_make_fast_divisor(ws_ceil_div(views.c.rows.count, tile.m));
    plan.tiles_n = ws_make_fast_divisor(ws_ceil_div(views.c.columns.count, tile.n));
    plan.a = select_copy(views.a, tile.m, tile.thread_count);
    plan.b = select_copy(ws_transpose_view(views.b), tile.n, tile.thread_count);
    plan.c = select_copy(views.c, tile.m, tile.thread_count);
    bool partials_fit = !views.needs_zero_fill &&
                        plan.split_k.slice_count <= WS_MAX_SPLIT_K_SLICES &&
                        plan.split_k.slice_count * plan.split_k.output_count <= MAX_PARTIAL_FLOATS;
    return (plan.split_k.slice_count == 1 || partials_fit) &&
           1.0 * views.group_count * plan.tiles_m.value * plan.tiles_n.value <= INT32_MAX;
}

// The issue slots of all threads of a block for one k element.
static double count_k_instructions(const ws_unpacked_gemm_plan &plan) {
    // Per element: to copy a float or a float4, and to load and split it in each warp that uses it.
    constexpr double COPY_INSTRUCTIONS = 6, SPLIT_INSTRUCTIONS = 3.5;
    constexpr double TF32_SLOTS_PER_PRODUCT = 0.25; // three MMAs and the accumulation
    ws_fp32_view_tile tile = plan.tiling.get_tile();
    if (!tile.is_tf32)
        return tile.m * tile.n + COPY_INSTRUCTIONS * (tile.m + tile.n);
    return TF32_SLOTS_PER_PRODUCT * tile.m * tile.n +
           SPLIT_INSTRUCTIONS * (tile.thread_count + 1.0 * tile.n * tile.m / WS_WARP_SIZE) +
           COPY_INSTRUCTIONS * (tile.m / (plan.a.is_vectorized ? 4.0 : 1) +
                                tile.n / (plan.b.is_vectorized ? 4.0 : 1));
}

static double estimate_ns(const ws_candidate_list *list, const ws_unpacked_gemm_plan &plan) {
    // Outside the mainloop: per thread, and per output.
    constexpr double THREAD_INSTRUCTIONS = 200, OUTPUT_INSTRUCTIONS = 6;
    const ws_gemm_views &views = plan.views;
    ws_fp32_view_tile tile = plan.tiling.get_tile();
    double block_count = 1.0 * views.group_count * plan.tiles_m.value * plan.tiles_n.value *
                         plan.split_k.slice_count;
    double operand_count = 1.0 * plan.slice_k * (tile.m + tile.n); // of a block
    ws_kernel_work work = {
        .memory_bytes = views.a.tensor_bytes + views.b.tensor_bytes + views.c.tensor_bytes,
        .load_bytes = sizeof(float) * operand_count * block_count,
        .block_count = block_count,
        .blocks_per_sm = ws_estimate_blocks_per_sm(&list->device, tile.thread_count,
                                                   tile.get_register_count(), plan.shared_bytes),
        .serial_loads = 1.0 + ws_ceil_div_int(plan.slice_k, plan.tile_k)};
    ws_add_instructions(&work, tile.thread_count,
                        THREAD_INSTRUCTIONS + (plan.slice_k * count_k_instructions(plan) +
                                               OUTPUT_INSTRUCTIONS * tile.m * tile.n) /
                                                  tile.thread_count);
    double zero_fill_ns =
        views.needs_zero_fill ? ws_estimate_ns(list, {.memory_bytes = views.c.tensor_bytes}) : 0;
    return zero_fill_ns + ws_estimate_ns(list, work) +
           ws_split_k_estimate_ns(list, plan.split_k.slice_count, plan.split_k.output_count);
}

static void offer_tiling(ws_candidate_list *list, const ws_gemm_views &views,
                         ws_unpacked_gemm_tiling tiling) {
    ws_unpacked_gemm_plan plan;
    if (!make_plan(views, tiling, plan))
        return;
    ws_fp32_view_tile tile = tiling.get_tile();
    ws_candidate candidate = {.estimate_ns = estimate_ns(list, plan)};
    memcpy(candidate.parameters, &tiling, sizeof tiling);
    if (tile.is_tf32)
        ws_offer_candidate(list, candidate, "implicit-tf32:%dx%d-s%d-k%d-f%d%s", tile.m, tile.n,
                           tiling.pipeline_size, plan.split_k.slice_count, tiling.fold_factor,
                           tiling.is_transposed ? "-t" : "");
    else
        ws_offer_candidate(list, candidate, "implicit-simt:%dx%dx%d-t%d-k%d-f%d", tile.m, tile.n,
                           plan.tile_k, tile.thread_count, plan.split_k.slice_count,
                           tiling.fold_factor);
}

static void offer_tile(ws_candidate_list *list, const ws_gemm_views &views,
                       ws_unpacked_gemm_tiling tiling) {
    ws_fp32_view_tile tile = tiling.get_tile();
    int64_t tile_count = views.group_count *
                         ws_ceil_div(views.c.rows.count, tiling.is_transposed ? tile.n : tile.m) *
                         ws_ceil_div(views.c.columns.count, tiling.is_transposed ? tile.m : tile.n);
    // One slice, and the numbers of split-K slices that give this many blocks per SM.
    for (int blocks_per_sm : {0, 1, 2, 3, 4, 8, 24}) {
        tiling.split_k_slices =
            max(1, int(int64_t{blocks_per_sm} * list->device.sm_count / tile_count));
        for (int pipeline_size : tile.is_tf32 ? TF32_STAGE_COUNTS : SIMT_STAGE_SIZES_KB) {
            tiling.pipeline_size = pipeline_size;
            if (!blocks_per_sm || tiling.split_k_slices > 1)
                offer_tiling(list, views, tiling);
        }
    }
}

static void offer_candidates(ws_candidate_list *list, ws_layer layer, ws_pass pass) {
    ws_gemm_views views;
    int tf32_tile_count = ws_has_sm80_code() ? (int)std::size(WS_TF32_VIEW_TILES) : 0;
    for (int fold_factor = 1;
         fold_factor <= MAX_FOLD_FACTOR && ws_make_gemm_views(layer, pass, fold_factor, &views);
         fold_factor++) {
        for (int index = 0; index < (int)std::size(WS_SIMT_VIEW_TILES); index++)
            offer_tile(list, views, {.tile_index = index, .fold_factor = fold_factor});
        // The tiles are tall, so a wide C is also transposed. The epilogue needs a padded filter in
        // B.
        bool can_transpose = views.c.rows.count < 2 * views.c.columns.count && !views.b.is_padded;
        for (int index = 0; index < tf32_tile_count; index++)
            for (int is_transposed = 0; is_transposed <= can_transpose; is_transposed++)
                offer_tile(list, views,
                           {.is_tf32 = true,
                            .tile_index = index,
                            .fold_factor = fold_factor,
                            .is_transposed = is_transposed});
        if (views.c.columns.count >= TARGET_COLUMNS && !views.needs_zero_fill)
            break;
    }
}

static bool create_plan(ws_kernel_context context, ws_conv_plan *conv_plan,
                        const ws_candidate *candidate) {
    auto *plan = (ws_unpacked_gemm_plan *)(conv_plan->state = ws_allocate_host(
                                               context, sizeof(ws_unpacked_gemm_plan)));
    if (!plan)
        return false;
    auto tiling = ws_get_parameters<ws_unpacked_gemm_tiling>(candidate);
    ws_gemm_views views;
    ws_make_gemm_views(conv_plan->layer, conv_plan->pass, tiling.fold_factor, &views);
    make_plan(views, tiling, *plan);
    ws_fp32_view_tile tile = tiling.get_tile();
    conv_plan->arithmetic = {tile.is_tf32 ? WS_OP_CLASS_TENSOR_OP : WS_OP_CLASS_SIMT,
                             (tile.is_tf32 ? 3 : 1) * ws_count_gemm_flops(views)};
    int slice_count = plan->split_k.slice_count;
    snprintf(conv_plan->variant, sizeof conv_plan->variant,
             "%s tiles of %d x %d, %d split-K slice%s",
             tile.is_tf32 ? "implicit GEMM, split-TF32" : "SIMT implicit GEMM, FP32", tile.m,
             tile.n, slice_count, slice_count > 1 ? "s" : "");
    return ws_split_k_create_plan(context, slice_count, plan->split_k.output_count, &plan->split_k);
}

static void enqueue_pass(ws_kernel_context context, const ws_conv_plan *conv_plan,
                         ws_conv_tensors tensors) {
    ws_unpacked_gemm_plan plan = *(const ws_unpacked_gemm_plan *)conv_plan->state;
    float *result = tensors.result;
    if (plan.split_k.partials)
        tensors.result = plan.split_k.partials;
    plan.views = ws_bind_gemm_views(plan.views, tensors, context.stream);
    auto get_kernel = plan.tiling.is_tf32 ? ws_get_tf32_view_kernel : ws_get_simt_view_kernel;
    dim3 grid(plan.views.group_count * plan.tiles_m.value * plan.tiles_n.value,
              plan.split_k.slice_count);
    ws_launch_kernel(get_kernel(plan.tiling.tile_index),
                     {grid, (unsigned)plan.tiling.get_tile().thread_count,
                      (size_t)plan.shared_bytes, context.stream},
                     false, plan);
    ws_split_k_enqueue_reduction(&plan.split_k, result, context.stream);
}

const ws_conv_kernel ws_unpacked_gemm_kernel = {offer_candidates, create_plan, enqueue_pass};
