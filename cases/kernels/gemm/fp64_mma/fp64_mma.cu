// The candidates and plans of the FP64 MMA kernel, which keeps one operand in shared memory.
#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/common/dependent_launch.cuh"
#include "cases/kernels/common/device.cuh"
#include "cases/kernels/gemm/fp64_mma/kernel.cuh"
#include "cases/kernels/gemm/kernel.h"

#include <math.h>
#include <stdio.h>

enum { MAX_LONG_DIMENSION = 1 << 26, MAX_SHORT_DIMENSION = 2048, MAX_K = 2048 };

struct warp_tile_shape {
    int long_extent, mma_tiles;
    decltype(&fp64_mma_kernel<true, 16, 2>) kernels[2]; // indexed by is_tall
};

template <int LONG_EXTENT, int MMA_TILES>
constexpr warp_tile_shape WARP_TILE = {LONG_EXTENT,
                                       MMA_TILES,
                                       {fp64_mma_kernel<false, LONG_EXTENT, MMA_TILES>,
                                        fp64_mma_kernel<true, LONG_EXTENT, MMA_TILES>}};

static constexpr warp_tile_shape WARP_TILES[] = {WARP_TILE<16, 2>, WARP_TILE<16, 3>,
                                                 WARP_TILE<16, 5>, WARP_TILE<32, 3>};

struct fp64_mma_tiling {
    int warp_tile_index;
    int panel_count; // an upper bound; the plan may use fewer
    int max_blocks;  // at least panel_count
};

struct fp64_mma_plan {
    fp64_mma_params params;
    bool is_tall;
    const warp_tile_shape *warp_tile;
    unsigned blocks_per_panel, panel_count;
    size_t panel_bytes;
};

// The panel's pitch is an odd multiple of MMA_N or MMA_K, which avoids bank conflicts.
static fp64_mma_plan make_plan(ws_gemm_shape shape, fp64_mma_tiling tiling) {
    const warp_tile_shape *warp_tile = &WARP_TILES[tiling.warp_tile_index];
    bool is_tall = shape.m > shape.n;
    fp64_mma_params params = {(int)max(shape.m, shape.n), (int)min(shape.m, shape.n), (int)shape.k};
    int total_width_tiles =
            ws_ceil_div_int(params.short_dimension, int64_t{MMA_N} * warp_tile->mma_tiles),
        panel_width_tiles = ws_ceil_div_int(total_width_tiles, tiling.panel_count);
    int panel_mma_tiles = panel_width_tiles * warp_tile->mma_tiles,
        k_steps = ws_ceil_div_int(params.k, MMA_K);
    int panel_count = ws_ceil_div_int(total_width_tiles, panel_width_tiles);
    params.panel_rows = is_tall ? MMA_K * k_steps : MMA_N * panel_mma_tiles;
    params.panel_pitch = is_tall ? MMA_N * (panel_mma_tiles | 1) : MMA_K * (k_steps | 1);
    params.panel_width_tiles = panel_width_tiles;
    params.warp_tile_count =
        panel_width_tiles * ws_ceil_div_int(params.long_dimension, warp_tile->long_extent);
    return {params,
            is_tall,
            warp_tile,
            min(params.warp_tile_count, (unsigned)(tiling.max_blocks / panel_count)),
            (unsigned)panel_count,
            sizeof(float) * params.panel_rows * params.panel_pitch};
}

static double estimate_plan_ns(const ws_candidate_list *list, ws_gemm_shape shape,
                               const fp64_mma_plan &plan) {
    constexpr double SM_PARTITIONS = 4;
    const fp64_mma_params &params = plan.params;
    double long_extent = plan.warp_tile->long_extent, width = MMA_N * plan.warp_tile->mma_tiles;
    double block_count = plan.blocks_per_panel * plan.panel_count,
           block_tiles = ceil(1.0 * params.warp_tile_count / plan.blocks_per_panel);
    double padded_tiles = block_count * ceil(block_tiles / SM_PARTITIONS) * SM_PARTITIONS;
    // Loading the large operand takes the time of about 8 more columns, and the epilogue that of 24
    // more k elements.
    return ws_estimate_ns(
        list,
        {.pipe = WS_PIPE_FP64_TENSOR,
         .flops = padded_tiles * 2 * long_extent * (width + 8) * (params.k + 24),
         .memory_bytes = ws_gemm_count_bytes(shape, sizeof(float)),
         .load_bytes = block_count * (2 * (double)plan.panel_bytes +
                                      sizeof(float) * block_tiles * long_extent * params.k),
         .block_count = block_count,
         .serial_loads = 1 + ceil(block_tiles / WARPS) *
                                 ceil(params.k * long_extent / WS_WARP_SIZE / LOADS_IN_FLIGHT)});
}

// Offers the five smallest panel counts that fit, among 1, 2, 3, 4, 6, 9 and so on.
static void offer_warp_tile(ws_candidate_list *list, ws_gemm_shape shape, int warp_tile_index,
                            int max_blocks) {
    const warp_tile_shape &warp_tile = WARP_TILES[warp_tile_index];
    size_t max_panel_bytes = ws_get_max_dynamic_shared_bytes(warp_tile.kernels[shape.m > shape.n]);
    for (int panel_count = 1, offer_count = 0; panel_count <= max_blocks && offer_count < 5;
         panel_count += max(panel_count / 2, 1)) {
        fp64_mma_plan plan = make_plan(shape, {warp_tile_index, panel_count, max_blocks});
        if (plan.panel_bytes > max_panel_bytes)
            continue;
        ws_offer_candidate(list,
                           {nullptr,
                            {warp_tile_index, panel_count, max_blocks},
                            estimate_plan_ns(list, shape, plan)},
                           "fp64-mma:%dx%d-p%u-b%u", warp_tile.long_extent,
                           MMA_N * warp_tile.mma_tiles, plan.panel_count, plan.blocks_per_panel);
        offer_count++;
    }
}

static void offer_candidates(const ws_gemm_problem *problem, ws_candidate_list *list) {
    ws_gemm_shape shape = problem->shape;
    int64_t long_dimension = max(shape.m, shape.n), short_dimension = min(shape.m, shape.n);
    // Warp tiles store to scattered addresses, which is slow once a wide C exceeds L2.
    bool has_slow_stores = short_dimension > 128 && long_dimension * short_dimension > 8 << 20;
    if (long_dimension < WS_WARP_SIZE || long_dimension > MAX_LONG_DIMENSION ||
        short_dimension > MAX_SHORT_DIMENSION || shape.k > MAX_K || has_slow_stores ||
        !ws_has_fast_fp64_mma(&list->device) || ws_get_ptx_version(WARP_TILES->kernels[0]) < 80)
        return;
    for (int index = 0; index < int{sizeof WARP_TILES / sizeof *WARP_TILES}; index++) {
        offer_warp_tile(list, shape, index, list->device.sm_count);
        if (list->goal == WS_GOAL_THROUGHPUT)
            offer_warp_tile(list, shape, index, list->device.sm_count / 6);
    }
}

static bool create_plan(ws_kernel_context context, const ws_gemm_problem *problem,
                        const ws_candidate *candidate, ws_gemm_kernel_plan *kernel_plan) {
    auto *plan = (fp64_mma_plan *)ws_allocate_host(context, sizeof(fp64_mma_plan));
    if (!plan)
        return false;
    *plan = make_plan(problem->shape, ws_get_parameters<fp64_mma_tiling>(candidate));
    *kernel_plan = {.state = plan,
                    .arithmetic = {WS_OP_CLASS_TENSOR_OP, ws_gemm_count_flops(problem)},
                    .has_uncoalesced_stores = true};
    snprintf(context.variant, WS_MAX_VARIANT_BYTES,
             "FP64 tensor-core GEMM, %d x %d warp tiles, %c in %u shared-memory panel%s",
             plan->warp_tile->long_extent, MMA_N * plan->warp_tile->mma_tiles,
             plan->is_tall ? 'B' : 'A', plan->panel_count, plan->panel_count > 1 ? "s" : "");
    return true;
}

static void enqueue_gemm(const void *state, ws_gemm_operand a, ws_gemm_operand b, float *c, void *,
                         cudaStream_t stream) {
    const auto *plan = (const fp64_mma_plan *)state;
    ws_launch_kernel(
        plan->warp_tile->kernels[plan->is_tall],
        {dim3(plan->blocks_per_panel, plan->panel_count), THREADS, plan->panel_bytes, stream},
        false, plan->params, (const float *)a.elements, (const float *)b.elements, c);
}

const ws_gemm_kernel ws_fp64_mma_kernel = {0, offer_candidates, create_plan, enqueue_gemm};
