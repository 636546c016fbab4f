#include "cases/kernels/gemm/simt/plan.cuh"

#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/gemm/call_overlap.h"

#include <initializer_list>
#include <math.h>
#include <stdio.h>

enum { MAX_SPLIT_K_SLICES = 64, MAX_WORKSPACE_BYTES = 48 << 20 };

// Estimates `tile_count` tiles, each divided among `slice_count` blocks.
static ws_kernel_work count_work(ws_simt_tile tile, ws_simt_workload workload, int64_t tile_count,
                                 int slice_count) {
    double block_count = (double)tile_count * slice_count,
           k_tiles = ceil(workload.mean_k_tiles / slice_count),
           accumulator_count = tile.thread_m * tile.thread_n;
    ws_kernel_work work = {.memory_bytes = workload.bytes,
                           .load_bytes = sizeof(float) * block_count *
                                         (k_tiles * tile.k * (tile.m + tile.n) + tile.m * tile.n),
                           .block_count = block_count,
                           .blocks_per_sm = tile.blocks_per_sm,
                           .serial_loads =
                               (double)ws_ceil_div(workload.max_k_tiles, slice_count) / 2};
    // Each k element takes an FMA per accumulator, and a load per 4 elements of the two fragments,
    // which occupies shared memory for the time of 4 instructions.
    double k_instructions = accumulator_count + (tile.thread_m + tile.thread_n);
    double copies = 1.0 * tile.k * (tile.m + tile.n) / tile.get_thread_count() /
                    (workload.is_unaligned ? 1 : 4);
    ws_add_instructions(&work, tile.get_thread_count(),
                        100 + 2 * accumulator_count +
                            k_tiles * (k_instructions * tile.k / tile.k_slices + 4 * copies));
    return work;
}

static double estimate_tile_ns(const ws_candidate_list *list, ws_simt_tile tile,
                               ws_simt_workload workload, int64_t unsplit_tiles, int slice_count) {
    int64_t split_tiles = workload.tile_count - unsplit_tiles;
    double reduction_ns = ws_split_k_estimate_ns(list, slice_count, split_tiles * tile.m * tile.n);
    if (!unsplit_tiles || !split_tiles)
        return ws_estimate_ns(list, count_work(tile, workload, workload.tile_count, slice_count)) +
               reduction_ns;
    // The split tiles follow the others in the same launch.
    double unsplit_ns = ws_estimate_ns(list, count_work(tile, workload, unsplit_tiles, 1));
    workload.bytes = 0;
    return unsplit_ns - ws_estimate_ns(list, {}) +
           ws_estimate_ns(list, count_work(tile, workload, split_tiles, slice_count)) +
           reduction_ns;
}

void ws_simt_offer_tile(ws_candidate_list *list, const char *family, const ws_simt_tile *table,
                        int tile_index, ws_simt_workload workload) {
    ws_simt_tile tile = table[tile_index];
    int64_t sm_count = list->device.sm_count, tile_count = workload.tile_count;
    auto offer_split_k = [&](int64_t unsplit_tiles, int slice_count) {
        if (tile_count + sm_count * MAX_SPLIT_K_SLICES <= INT32_MAX &&
            sizeof(float) * (tile_count - unsplit_tiles) * slice_count * tile.m * tile.n <=
                MAX_WORKSPACE_BYTES)
            ws_offer_candidate(list,
                               {nullptr,
                                {tile_index, (int)tile_count, (int)unsplit_tiles, slice_count},
                                estimate_tile_ns(list, tile, workload, unsplit_tiles, slice_count)},
                               "%s:%dx%dx%d-k%d", family, tile.m, tile.n, tile.k, slice_count);
    };
    offer_split_k(tile_count, 1);
    // Avoid exactly one unsplit tile per SM, since two of them may be scheduled on the same SM.
    int64_t unsplit_tiles = tile_count < 2 * sm_count ? 0 : tile_count - tile_count % sm_count;
    if (unsplit_tiles == tile_count)
        return;
    for (double blocks_per_sm : {0.25, 0.5, 1.0, 2.0, 3.0, 1.0 * tile.blocks_per_sm}) {
        auto slice_count =
            min(int64_t(blocks_per_sm * (double)sm_count) / (tile_count - unsplit_tiles),
                min(workload.max_k_tiles / 2, int64_t{MAX_SPLIT_K_SLICES}));
        if (slice_count > 1 && (blocks_per_sm >= 1 || list->goal == WS_GOAL_THROUGHPUT))
            offer_split_k(unsplit_tiles, (int)slice_count);
    }
}

bool ws_simt_create_plan(ws_kernel_context context, ws_gemm_shape shape, const ws_simt_tile *table,
                         const ws_candidate *candidate, ws_simt_plan *plan) {
    const int *parameters = candidate->parameters;
    *plan = {shape,
             parameters[WS_SIMT_TILE_INDEX],
             parameters[WS_SIMT_TILE_COUNT],
             {parameters[WS_SIMT_UNSPLIT_TILES]},
             ws_gemm_overlaps_calls(context)};
    ws_simt_tile tile = table[plan->tile_index];
    int split_tiles = (int)(plan->tile_count - plan->split_k.unsplit_tiles),
        slice_count = parameters[WS_SIMT_SLICE_COUNT];
    int length = snprintf(context.variant, WS_MAX_VARIANT_BYTES,
                          "SIMT FP32 GEMM, %d x %d x %d tiles", tile.m, tile.n, tile.k);
    if (split_tiles)
        snprintf(context.variant + length, WS_MAX_VARIANT_BYTES - length,
                 ", %d of them with split-K %d", split_tiles, slice_count);
    return ws_split_k_create_plan(context, slice_count, int64_t{split_tiles} * tile.m * tile.n,
                                  &plan->split_k.reduction);
}
