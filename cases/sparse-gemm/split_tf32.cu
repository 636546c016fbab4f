// The candidates and plans of the block-sparse GEMM on the TF32 tensor cores.
#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/common/device.cuh"
#include "cases/kernels/gemm/split_fp16/split_fp16.h"
#include "cases/kernels/gemm/split_k.h"
#include "cases/sparse-gemm/split_tf32_kernel.cuh"

#include <math.h>
#include <stdio.h>

struct kernel_variant {
    ws_sparse_tf32_tile tile;
    void (*kernel)(ws_sparse_tf32_params);
};

template <int... TILE_FIELDS>
constexpr kernel_variant VARIANT = {
    {TILE_FIELDS...}, ws_sparse_tf32_gemm_kernel<ws_sparse_tf32_tile{TILE_FIELDS...}>};

// A tile can be used if the block size is at least its m.
constexpr kernel_variant VARIANTS[] = {
    // m, stages, blocks_per_sm
    VARIANT<16, 2, 6>,
    VARIANT<32, 1, 4>,
    VARIANT<64, 1, 3>,
};

constexpr int TILE_N = ws_sparse_tf32_tile::N, MAX_GRID_Y = 65535;

struct candidate_parameters {
    int variant_index, slice_count;
};

struct split_tf32_plan {
    kernel_variant variant;
    dim3 grid_dim;
    ws_sparse_tf32_params params;
    ws_split_k_plan split_k;
};

static int64_t count_k_tiles(const ws_sparse_problem *problem, ws_sparse_tf32_tile tile) {
    return max(ws_ceil_div(problem->max_row_length, tile.get_k()), int64_t{1});
}

// All panels visit one group of columns before the next, so that its part of B stays in L2. A large
// L2 has two partitions that may each hold a copy, and C needs room too.
static int count_group_tiles(ws_sparse_shape shape) {
    double b_bytes = sizeof(float) * (double)shape.k * (double)shape.n,
           group_bytes = ws_get_device_attribute(cudaDevAttrL2CacheSize) / 3.0;
    return ws_ceil_div_int(ws_ceil_div(shape.n, TILE_N),
                           (int64_t)fmin(ceil(b_bytes / group_bytes), MAX_GRID_Y));
}

static void offer_variant(const ws_sparse_problem *problem, int index, ws_candidate_list *list) {
    ws_sparse_shape shape = problem->shape;
    ws_sparse_tf32_tile tile = VARIANTS[index].tile;
    int64_t tile_count = ws_ceil_div(shape.m, tile.m) * ws_ceil_div(shape.n, TILE_N),
            k_tiles = count_k_tiles(problem, tile);
    if (tile.m > shape.block || tile.get_shared_bytes() > list->device.max_shared_bytes ||
        tile_count > INT32_MAX || shape.n > WS_SPARSE_TF32_MAX_N)
        return;
    double k_elements = (double)tile_count * problem->mean_row_length;
    for (int slice_count : ws_list_slice_counts(list, {{shape.m, shape.n, shape.k},
                                                       tile_count,
                                                       tile.blocks_per_sm,
                                                       k_tiles,
                                                       WS_MAX_ACCUMULATED_TERMS})) {
        // Three products at half of the FP16 rate.
        ws_kernel_work work = {
            .pipe = ws_has_sm90a_code() ? WS_PIPE_FP16_WGMMA : WS_PIPE_FP16_TENSOR,
            .flops = 3 * 2 * 2 * k_elements * tile.m * TILE_N,
            .memory_bytes = problem->bytes,
            .load_bytes = sizeof(float) * k_elements * (tile.m + TILE_N),
            .block_count = (double)tile_count * slice_count,
            .blocks_per_sm = tile.blocks_per_sm,
            .serial_loads = 2 + (double)ws_ceil_div(k_tiles, slice_count) / tile.stages};
        double estimate_ns = ws_estimate_ns(list, work) +
                             ws_split_k_estimate_ns(list, slice_count, shape.m * shape.n);
        ws_offer_candidate(list, {.parameters = {index, slice_count}, .estimate_ns = estimate_ns},
                           "split-tf32:%d-k%d", tile.m, slice_count);
    }
}

static void offer_candidates(const ws_sparse_problem *problem, ws_candidate_list *list) {
    for (size_t i = 0; ws_has_sm80_code() && i < sizeof VARIANTS / sizeof *VARIANTS; i++)
        offer_variant(problem, (int)i, list);
}

static bool create_plan(ws_kernel_context context, const ws_sparse_problem *problem,
                        const ws_candidate *candidate, ws_gemm_kernel_plan *kernel_plan) {
    ws_sparse_shape shape = problem->shape;
    auto [variant_index, slice_count] = ws_get_parameters<candidate_parameters>(candidate);
    kernel_variant variant = VARIANTS[variant_index];
    ws_sparse_tf32_tile tile = variant.tile;
    auto *plan = (split_tf32_plan *)ws_allocate_host(context, sizeof(split_tf32_plan));
    if (!plan || !ws_split_k_create_plan(context, slice_count, shape.m * shape.n, &plan->split_k))
        return false;
    int group_tiles = count_group_tiles(shape);
    plan->variant = variant;
    plan->grid_dim = dim3(ws_ceil_div_int(shape.m, tile.m) * group_tiles,
                          ws_ceil_div_int(shape.n, int64_t{group_tiles} * TILE_N), slice_count);
    plan->params = {
        .m = (unsigned)shape.m,
        .n = (unsigned)shape.n,
        .k = (unsigned)shape.k,
        .group_tiles = ws_make_fast_divisor(group_tiles),
        .slice_length =
            (unsigned)(ws_ceil_div(count_k_tiles(problem, tile), slice_count) * tile.get_k()),
        .slice_stride = plan->split_k.slice_stride};
    kernel_plan->state = plan;
    kernel_plan->arithmetic = {WS_OP_CLASS_TENSOR_OP, 3 * problem->flops};
    snprintf(context.variant, WS_MAX_VARIANT_BYTES, "split TF32, %d x %d tiles, %d-way split-K",
             tile.m, TILE_N, slice_count);
    return ws_create_panel_table(context, problem, tile.m, &plan->params.table);
}

static void enqueue_gemm(const void *state, ws_sparse_operands operands, cudaStream_t stream) {
    const auto *plan = (const split_tf32_plan *)state;
    auto [tile, kernel] = plan->variant;
    ws_sparse_tf32_params params = plan->params;
    params.a = operands.a;
    params.b = operands.b;
    params.c = plan->split_k.partials ? plan->split_k.partials : operands.c;
    ws_launch_kernel(kernel,
                     {plan->grid_dim, dim3(TILE_N), (size_t)tile.get_shared_bytes(), stream}, false,
                     params);
    ws_split_k_enqueue_reduction(&plan->split_k, operands.c, stream);
}

const ws_sparse_kernel ws_sparse_split_tf32_kernel = {offer_candidates, create_plan, enqueue_gemm};
