// The candidates, plans and launch of the fused GEMM.
#include "cases/quantized-gemm/fused.h"

#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/common/device.cuh"
#include "cases/kernels/gemm/split_k.h"
#include "cases/quantized-gemm/fused_kernel.cuh"

#include <stdio.h>

typedef struct {
    decltype(&quantized_fused_gemm_kernel<2, 1, true, true>) function;
    unsigned a_unit, b_unit;
} kernel_instance;

template <int THREAD_M, int THREAD_N, bool A_ALIGNED, bool B_ALIGNED>
constexpr kernel_instance KERNEL = {
    quantized_fused_gemm_kernel<THREAD_M, THREAD_N, A_ALIGNED, B_ALIGNED>,
    LOAD_UNIT<THREAD_K, A_ALIGNED>, LOAD_UNIT<THREAD_N, B_ALIGNED>};

typedef struct {
    int warp_tile_m, warp_tile_n, max_warps, tile_bytes;
    kernel_instance unaligned, b_aligned, aligned;
} tile_config;

// A separate b_aligned kernel is compiled only if THREAD_N > THREAD_M, where most loads are of B.
template <int THREAD_M, int THREAD_N>
constexpr tile_config TILE_CONFIG = {8 * THREAD_M,
                                     8 * THREAD_N,
                                     get_max_warps(THREAD_M, THREAD_N),
                                     sizeof(shared_tile<THREAD_M, THREAD_N>),
                                     KERNEL<THREAD_M, THREAD_N, false, false>,
                                     KERNEL<THREAD_M, THREAD_N, false, (THREAD_N > THREAD_M)>,
                                     KERNEL<THREAD_M, THREAD_N, true, true>};
static const tile_config tile_configs[] = {TILE_CONFIG<2, 1>, TILE_CONFIG<4, 1>, TILE_CONFIG<2, 4>,
                                           TILE_CONFIG<4, 4>, TILE_CONFIG<2, 8>, TILE_CONFIG<4, 8>};

struct fused_tiling {
    int config_index;
    int warp_count;   // per block: 8 or 16
    int log_k_slices; // sliced-K: log2 of the number of warps that share a tile
    int slice_count;  // split-K: the number of blocks that share a tile
};

struct fused_plan {
    decltype(kernel_instance::function) kernel;
    cudaLaunchConfig_t launch;
    fused_params params;
    ws_split_k_plan split_k;
};

static int64_t count_blocks(ws_gemm_shape shape, fused_tiling tiling) {
    const tile_config &config = tile_configs[tiling.config_index];
    return ws_ceil_div(ws_ceil_div(shape.m, config.warp_tile_m) *
                           ws_ceil_div(shape.n, config.warp_tile_n),
                       tiling.warp_count >> tiling.log_k_slices);
}

static int64_t count_warp_k_tiles(ws_gemm_shape shape, fused_tiling tiling) {
    return ws_ceil_div(shape.k, (int64_t{TILE_K} << tiling.log_k_slices) * tiling.slice_count);
}

static double estimate_tiling_ns(const ws_candidate_list *list, ws_gemm_shape shape,
                                 fused_tiling tiling) {
    const tile_config &config = tile_configs[tiling.config_index];
    double thread_m = config.warp_tile_m / 8.0, thread_n = config.warp_tile_n / 8.0;
    auto k_tiles = (double)count_warp_k_tiles(shape, tiling);
    ws_kernel_work work = {.memory_bytes = ws_gemm_count_bytes(shape, 1),
                           .block_count = (double)count_blocks(shape, tiling) * tiling.slice_count,
                           .blocks_per_sm = config.max_warps / tiling.warp_count,
                           .serial_loads = 1 + k_tiles / 2};
    // A thread looks up THREAD_K codes per row and column, each in the time of 6 instructions, and
    // the MMAs take that of 12 per pair of them. The rest fills the tables, reduces and stores.
    ws_add_instructions(&work, tiling.warp_count * WS_WARP_SIZE,
                        400 + 40 * thread_m * thread_n +
                            k_tiles *
                                (6 * THREAD_K * (thread_m + thread_n) + 12 * thread_m * thread_n));
    return ws_estimate_ns(list, work) +
           ws_split_k_estimate_ns(list, tiling.slice_count, shape.m * shape.n);
}

static void offer_tiling(ws_candidate_list *list, ws_gemm_shape shape, fused_tiling tiling) {
    const tile_config &config = tile_configs[tiling.config_index];
    ws_split_k_options options = {shape, count_blocks(shape, tiling),
                                  config.max_warps / tiling.warp_count,
                                  count_warp_k_tiles(shape, tiling), WS_MAX_ACCUMULATED_TERMS};
    for (int slice_count : ws_list_slice_counts(list, options)) {
        tiling.slice_count = slice_count;
        ws_offer_candidate(
            list,
            {nullptr,
             {tiling.config_index, tiling.warp_count, tiling.log_k_slices, slice_count},
             estimate_tiling_ns(list, shape, tiling)},
            "fused-%dx%d:%dx%d-k%d", config.warp_tile_m, config.warp_tile_n,
            tiling.warp_count >> tiling.log_k_slices, 1 << tiling.log_k_slices, slice_count);
        if (!tiling.log_k_slices) // sliced-K is the cheaper way to add parallelism
            break;
    }
}

static void offer_candidates(const ws_gemm_problem *problem, ws_candidate_list *list) {
    ws_gemm_shape shape = problem->shape;
    // Offsets are 32-bit, and extend slightly beyond the matrices.
    double max_offset = (double)max(shape.m + 512, shape.n) * (double)(shape.k + 1024);
    if (ws_get_ptx_version(tile_configs->aligned.function) < 80 || max_offset > INT32_MAX ||
        shape.m * shape.n >> 33)
        return;
    for (int index = 0; index < int{sizeof tile_configs / sizeof *tile_configs}; index++)
        for (int warp_count = 8; warp_count <= tile_configs[index].max_warps; warp_count *= 2)
            for (int log_k_slices = 0; 1 << log_k_slices <= warp_count &&
                                       (!log_k_slices || TILE_K << (log_k_slices - 1) < shape.k);
                 log_k_slices++)
                offer_tiling(list, shape, {index, warp_count, log_k_slices, 1});
}

static bool create_plan(ws_kernel_context context, const ws_gemm_problem *problem,
                        const ws_candidate *candidate, ws_gemm_kernel_plan *kernel_plan) {
    ws_gemm_shape shape = problem->shape;
    auto tiling = ws_get_parameters<fused_tiling>(candidate);
    const tile_config *config = &tile_configs[tiling.config_index];
    int64_t slice_k_tiles = count_warp_k_tiles(shape, tiling) << tiling.log_k_slices;
    int slice_count = tiling.slice_count;
    auto *plan = (fused_plan *)ws_allocate_host(context, sizeof(fused_plan));
    if (!plan || !ws_split_k_create_plan(context, slice_count, shape.m * shape.n, &plan->split_k))
        return false;
    *kernel_plan = {.state = plan,
                    .arithmetic = ws_get_split_fp16_arithmetic(ws_gemm_flops(shape)),
                    .has_uncoalesced_stores = config->warp_tile_n < WS_WARP_SIZE};
    kernel_instance instance = shape.n % (config->warp_tile_n / 8) ? config->unaligned
                               : shape.k % THREAD_K                ? config->b_aligned
                                                                   : config->aligned;
    plan->kernel = instance.function;
    plan->launch = {
        dim3((unsigned)count_blocks(shape, tiling), slice_count),
        dim3(tiling.warp_count * WS_WARP_SIZE),
        max(2 * sizeof(ws_codebook_table), (size_t)tiling.warp_count * config->tile_bytes)};
    plan->params = {(unsigned)shape.m,
                    (unsigned)shape.n,
                    (unsigned)shape.k,
                    (unsigned)ws_ceil_div_int(shape.n, config->warp_tile_n),
                    tiling.log_k_slices,
                    (unsigned)slice_k_tiles,
                    plan->split_k.slice_stride,
                    (unsigned)(shape.m * shape.k - 1) / instance.a_unit,
                    (unsigned)(shape.k * shape.n - 1) / instance.b_unit};
    snprintf(context.variant, WS_MAX_VARIANT_BYTES,
             "fused split-FP16, %d x %d tiles, sliced-K on %d of %d warps, split-K on %d block%s",
             config->warp_tile_m, config->warp_tile_n, 1 << tiling.log_k_slices, tiling.warp_count,
             slice_count, slice_count > 1 ? "s" : "");
    return true;
}

static void enqueue_gemm(const void *state, ws_gemm_operand a, ws_gemm_operand b, float *c, void *,
                         cudaStream_t stream) {
    const auto *plan = (const fused_plan *)state;
    const ws_split_k_plan *split_k = &plan->split_k;
    cudaLaunchConfig_t launch = plan->launch;
    launch.stream = stream;
    ws_launch_kernel(plan->kernel, launch, false, plan->params, a, b,
                     split_k->partials ? split_k->partials : c);
    ws_split_k_enqueue_reduction(split_k, c, stream);
}

const ws_gemm_kernel ws_fused_gemm_kernel = {0, offer_candidates, create_plan, enqueue_gemm};
