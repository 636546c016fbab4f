// The skinny GEMM kernel and its plans. A block loads tiles of A and B through a multistage
// cp.async pipeline. If C is too small to occupy a block's threads, they divide each k-tile
// (sliced-K). If C is too small to occupy the GPU, blocks divide k (split-K).
#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/common/dependent_launch.cuh"
#include "cases/kernels/gemm/kernel.h"
#include "cases/kernels/gemm/skinny/loader.cuh"
#include "cases/kernels/gemm/skinny/mma.cuh"
#include "cases/kernels/gemm/split_k.h"

#include <stdio.h>

typedef struct {
    int m, n, k;
    ws_skinny_tiling tiling;
    loader_params a, b;
    int tile_m, log_tile_n, stage_floats, slice_k_tiles;
    unsigned tiles_n;
    int64_t slice_stride;
} skinny_params;

typedef void skinny_kernel_function(skinny_params, const float *, const float *, float *);

struct skinny_plan {
    skinny_params params;
    skinny_kernel_function *kernel;
    unsigned tile_count;
    int shared_bytes;
    ws_split_k_plan split_k;
};

// Only warp_mma can read the shifted rows that load_shifted_tile writes.
template <typename Mma>
constexpr bool USES_SHIFTED_ROWS = Mma::ROWS >= 16;

// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): offsets in shared memory

template <typename Mma>
WS_DEVICE void run_mainloop(Mma &mma, float *stages, const skinny_params &params, const float *a,
                            const float *b, int first_row, int first_column) {
    const ws_skinny_tiling &tiling = params.tiling;
    int tile_k = 1 << tiling.log_tile_k, first_k = (int)blockIdx.y * params.slice_k_tiles * tile_k;
    int k_tiles = min(params.slice_k_tiles, ((params.k - first_k - 1) >> tiling.log_tile_k) + 1);
    tile_loader a_loader(params.a, a, int64_t{first_row} * params.k + first_k);
    tile_loader b_loader(params.b, b, int64_t{first_k} * params.n + first_column);
#pragma unroll 1
    for (int k_tile = 1 - WS_SKINNY_STAGES; k_tile < k_tiles; k_tile++) {
        if (k_tile >= 0)
            ws_cp_async_wait_group_and_sync<WS_SKINNY_STAGES - 2>();
        if (unsigned load_k_tile = k_tile + WS_SKINNY_STAGES - 1; load_k_tile < k_tiles) {
            float *stage = stages + load_k_tile % WS_SKINNY_STAGES * params.stage_floats;
            int remaining_k = params.k - first_k - (int)load_k_tile * tile_k;
            float *b_tile = stage + params.tile_m * params.a.tile_pitch;
            if constexpr (USES_SHIFTED_ROWS<Mma>) {
                int64_t k_index = params.k - remaining_k;
                bool is_last = remaining_k < tile_k + 4;
                // Rows past m are not loaded, since their outputs are never stored.
                int valid_rows = min(params.tile_m, params.m - first_row);
                load_shifted_tile(b_tile, params.b, b + k_index * params.n + first_column, tile_k,
                                  remaining_k, params.n - first_column, is_last);
                load_shifted_tile(stage, params.a, a + int64_t{first_row} * params.k + k_index,
                                  valid_rows, valid_rows, remaining_k, is_last);
            } else {
                bool reuse_bounds = load_k_tile >= WS_SKINNY_STAGES && remaining_k >= tile_k;
                b_loader.load_next_tile(b_tile, remaining_k, params.n - first_column, reuse_bounds);
                a_loader.load_next_tile(stage, params.m - first_row, remaining_k, reuse_bounds);
            }
        }
        ws_cp_async_commit_group();
        if (k_tile < 0)
            continue;
        const float *stage = stages + (unsigned)k_tile % WS_SKINNY_STAGES * params.stage_floats;
        mma.accumulate_k_tile({stage, stage + params.tile_m * params.a.tile_pitch,
                               params.a.tile_pitch, params.b.tile_pitch,
                               min(tile_k, params.k - first_k - k_tile * tile_k)},
                              tiling);
    }
}

// Consecutive threads store consecutive floats, or groups of four.
template <int COUNT>
WS_DEVICE void store_tile(float *origin, const float *tile, const skinny_params &params,
                          int valid_rows, int valid_columns) {
    int thread_offset = COUNT * (int)threadIdx.x, pass_floats = COUNT * (int)blockDim.x;
    int row_step = max(pass_floats >> params.log_tile_n, 1), tile_n = 1 << params.log_tile_n;
#pragma unroll 1
    for (int column = thread_offset & (tile_n - 1); column < min(valid_columns, tile_n);
         column += pass_floats) {
        int row = thread_offset >> params.log_tile_n;
        const float *source = tile + row * tile_n + column;
        float *destination = origin + int64_t{row} * params.n + column;
#pragma unroll 1
        for (; row < valid_rows; row += row_step, source += row_step * tile_n,
                                 destination += int64_t{row_step} * params.n)
            *(ws_float_vector<COUNT> *)destination = *(const ws_float_vector<COUNT> *)source;
    }
}

template <typename Mma>
static __global__ void __maxnreg__(WS_SKINNY_MAX_REGISTERS(Mma::ROWS))
    skinny_gemm_kernel(const __grid_constant__ skinny_params params, const float *a, const float *b,
                       float *c) {
    extern __shared__ float4 shared_memory[];
    unsigned address = (unsigned)__cvta_generic_to_shared(shared_memory);
    asm("" : "+r"(address)); // avoids reading a slow special register at every use
    float *stages = (float *)__cvta_shared_to_generic(address);
    ws_griddepcontrol_launch_dependents();
    int first_row = (int)(blockIdx.x / params.tiles_n) * params.tile_m;
    int first_column = (int)(blockIdx.x % params.tiles_n) << params.log_tile_n;
    Mma mma(params.tiling, USES_SHIFTED_ROWS<Mma> ? params.k % 4 : 0,
            USES_SHIFTED_ROWS<Mma> ? params.n % 4 : 0);
    run_mainloop(mma, stages, params, a, b, first_row, first_column);

    // Epilogue: reduce over the k-slices in shared memory, then store.
    int tile_outputs = params.tile_m << params.log_tile_n;
    __syncthreads();
    mma.store_tile(stages + mma.slice * tile_outputs, 1 << params.log_tile_n, params.tiling);
    __syncthreads();
    ws_reduce_slices((float4 *)stages, tile_outputs / 4, params.tiling.log_k_slices);
    c += blockIdx.y * params.slice_stride + int64_t{first_row} * params.n + first_column;
    if (params.n % 4)
        store_tile<1>(c, stages, params, min(params.tile_m, params.m - first_row),
                      params.n - first_column);
    else
        store_tile<4>(c, stages, params, min(params.tile_m, params.m - first_row),
                      params.n - first_column);
}

// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)

static skinny_kernel_function *select_kernel(ws_skinny_tiling tiling) {
    switch (tiling.subtile_m) {
    case 1:
        return skinny_gemm_kernel<thread_mma<1>>;
    case 4:
        return skinny_gemm_kernel<thread_mma<4>>;
    default:
        return skinny_gemm_kernel<warp_mma>;
    }
}

static skinny_params make_params(ws_gemm_shape shape, ws_skinny_tiling tiling,
                                 int64_t slice_stride) {
    bool is_shifted = ws_skinny_uses_warp_mma(tiling);
    auto [m, n, k] = shape;
    int tile_m = ws_skinny_get_tile_m(tiling), tile_n = ws_skinny_get_tile_n(tiling);
    int tile_k = 1 << tiling.log_tile_k, thread_count = ws_skinny_get_thread_count(tiling);
    int b_pitch = ws_skinny_get_b_pitch(tiling);
    return {
        .m = (int)m,
        .n = (int)n,
        .k = (int)k,
        .tiling = tiling,
        .a = make_loader_params(k, tile_m, tile_k, ws_skinny_get_a_pitch(tiling), tile_k,
                                thread_count, is_shifted),
        .b = make_loader_params(n, tile_k, tile_n, b_pitch, tile_k * n, thread_count, is_shifted),
        .tile_m = tile_m,
        .log_tile_n = __builtin_ctz(tile_n),
        .stage_floats = ws_skinny_get_stage_floats(tiling),
        .slice_k_tiles = ws_skinny_count_k_tiles(tiling, k),
        .tiles_n = (unsigned)ws_ceil_div(n, tile_n),
        .slice_stride = slice_stride};
}

static void offer_candidates(const ws_gemm_problem *problem, ws_candidate_list *list) {
    ws_skinny_offer_tilings(list, problem->shape,
                            ws_has_fast_fp64_mma(&list->device) &&
                                ws_get_ptx_version(skinny_gemm_kernel<warp_mma>) >= 80);
}

static bool create_plan(ws_kernel_context context, const ws_gemm_problem *problem,
                        const ws_candidate *candidate, ws_gemm_kernel_plan *kernel_plan) {
    ws_gemm_shape shape = problem->shape;
    auto tiling = ws_get_parameters<ws_skinny_tiling>(candidate);
    auto *plan = (skinny_plan *)ws_allocate_host(context, sizeof(skinny_plan));
    if (!plan ||
        !ws_split_k_create_plan(context, tiling.split_k_slices, shape.m * shape.n, &plan->split_k))
        return false;
    plan->params = make_params(shape, tiling, plan->split_k.slice_stride);
    plan->params.a.use_l1 = shape.n > 8 * shape.m;
    plan->params.b.use_l1 = shape.m > 8 * shape.n;
    plan->tile_count = plan->params.tiles_n * (unsigned)ws_ceil_div(shape.m, plan->params.tile_m);
    plan->shared_bytes = ws_skinny_get_shared_bytes(tiling, shape.k);
    plan->kernel = select_kernel(tiling);
    cudaFuncSetAttribute(plan->kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                         (int)ws_get_max_dynamic_shared_bytes(plan->kernel));
    kernel_plan->state = plan;
    if (ws_skinny_uses_warp_mma(tiling))
        kernel_plan->arithmetic.op_class = WS_OP_CLASS_TENSOR_OP;
    snprintf(
        context.variant, WS_MAX_VARIANT_BYTES, "skinny %s GEMM, %d x %d x %d tiles, split-K %d",
        ws_skinny_uses_warp_mma(tiling) ? "FP64 tensor-core" : "FP32", ws_skinny_get_tile_m(tiling),
        ws_skinny_get_tile_n(tiling), 1 << tiling.log_tile_k, tiling.split_k_slices);
    return true;
}

static void enqueue_gemm(const void *state, ws_gemm_operand a, ws_gemm_operand b, float *c, void *,
                         cudaStream_t stream) {
    const auto *plan = (const skinny_plan *)state;
    const ws_split_k_plan *split_k = &plan->split_k;
    plan->kernel<<<dim3(plan->tile_count, split_k->slice_count),
                   ws_skinny_get_thread_count(plan->params.tiling), plan->shared_bytes, stream>>>(
        plan->params, (const float *)a.elements, (const float *)b.elements,
        split_k->partials ? split_k->partials : c);
    ws_split_k_enqueue_reduction(split_k, c, stream);
}

const ws_gemm_kernel ws_skinny_kernel = {0, offer_candidates, create_plan, enqueue_gemm};
