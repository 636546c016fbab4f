// FP32 GEMV for a matrix whose rows run along k, against up to 8 vectors: x W^T with a small m, or
// an untransposed A with a small n.
//
// Lanes divide k, and load both operands directly into registers; the warps of a block share X
// through L1. They also divide k among them, so there is no split-K and only one launch.
#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/common/dependent_launch.cuh"
#include "cases/kernels/common/ptx.cuh"
#include "cases/kernels/common/warp.cuh"
#include "cases/kernels/gemm/call_overlap.h"
#include "cases/kernels/gemm/gemv_views.h"
#include "cases/kernels/gemm/kernel.h"

#include <stdio.h>
#include <utility>

constexpr int LOG_MAX_WARPS = 3, MAX_THREADS = WS_WARP_SIZE << LOG_MAX_WARPS;

// A lane accumulates rows x columns outputs, over `unroll` float4 of k per iteration.
struct gemv_tile {
    int rows, columns, unroll;
    int lanes_k;       // the other lanes of a warp take further columns
    int blocks_per_sm; // of MAX_THREADS

    __host__ __device__ constexpr int get_warp_columns() const {
        return WS_WARP_SIZE / lanes_k * columns;
    }
    __host__ __device__ constexpr int get_warp_k() const {
        return 4 * unroll * lanes_k;
    }
};

constexpr gemv_tile TILES[] = {
    {1, 4, 2, 32, 4}, {1, 2, 2, 8, 4}, {4, 4, 1, 32, 4}, {4, 2, 2, 8, 3}, {8, 4, 1, 32, 2},
};
constexpr int PREFETCHING_ROWS = 8; // other tiles have enough loads in flight
constexpr int TILE_COUNT = sizeof TILES / sizeof *TILES;

struct transposed_gemv_params : ws_gemv_views { // w.column_stride is 1
    unsigned tiles_n;                           // per batch entry
    int log_warps_n, log_warps_k;
    int prefetch_k; // the distance of the prefetch of W into L2, or 0
};

// Loads a lane's 4 of 4 LANES_K elements, from its first at `source`. Those from `remaining_k` on
// are zero. Unaligned loads always use L1, since consecutive ones share a sector.
template <bool IS_ALIGNED, int LANES_K, bool IS_REUSED>
WS_DEVICE float4 load_fragment(const float *source, unsigned stride, int remaining_k) {
    if constexpr (IS_ALIGNED) {
        const auto *vector = (const float4 *)source;
        return remaining_k <= 0 ? float4{} : IS_REUSED ? __ldg(vector) : __ldcg(vector);
    } else {
        float values[4];
        for (int i = 0; i < 4; i++)
            values[i] = ws_load_or_zero(source + uint64_t{stride} * unsigned(i * LANES_K),
                                        i * LANES_K < remaining_k);
        return {values[0], values[1], values[2], values[3]};
    }
}

// The analyzer misreads the fields of a template argument.
// NOLINTBEGIN(clang-analyzer-security.ArrayBound,clang-analyzer-core.uninitialized.Assign)

// Rows of W past its end are clamped to the last one, and rows of X read as zero.
template <gemv_tile TILE, bool IS_ALIGNED>
static __global__ void __launch_bounds__(MAX_THREADS, TILE.blocks_per_sm -
                                                          (!IS_ALIGNED && TILE.blocks_per_sm > 3))
    transposed_gemv_kernel(transposed_gemv_params params, const float *x, const float *w,
                           float *y) {
    constexpr int UNROLL = TILE.unroll, ROWS = TILE.rows, COLUMNS = TILE.columns,
                  LANES_K = TILE.lanes_k, WARP_COLUMNS = TILE.get_warp_columns(),
                  WARP_K = TILE.get_warp_k();
    __shared__ float partials[(ROWS * WARP_COLUMNS) << LOG_MAX_WARPS];
    unsigned entry = blockIdx.x / params.tiles_n, tile_n = WARP_COLUMNS << params.log_warps_n,
             first_column = (blockIdx.x - entry * params.tiles_n) * tile_n,
             warp_k = threadIdx.x / WS_WARP_SIZE >> params.log_warps_n,
             tile_column = (threadIdx.x / LANES_K * COLUMNS) & (tile_n - 1);
    auto m = (unsigned)params.x.row_count, n = (unsigned)params.w.row_count,
         k = (unsigned)params.w.column_count;
    unsigned first_k = warp_k * WARP_K + threadIdx.x % LANES_K * (IS_ALIGNED ? 4 : 1),
             block_k = WARP_K << params.log_warps_k,
             x_stride = IS_ALIGNED ? 1 : (unsigned)params.x.column_stride;
    const float *w_rows[COLUMNS];
    for (int j = 0; j < COLUMNS; j++)
        w_rows[j] =
            w + first_k +
            ws_get_view_offset(&params.w, entry, min(first_column + tile_column + j, n - 1), 0);
    x += ws_get_view_offset(&params.x, entry, 0, first_k);

    ws_griddepcontrol_wait();
    float accumulators[ROWS * COLUMNS] = {};
#pragma unroll 1
    for (auto remaining_k = int(k - first_k); remaining_k > 0; remaining_k -= (int)block_k) {
        float4 w_fragments[UNROLL][COLUMNS], x_fragments[UNROLL][ROWS];
#pragma unroll
        for (int step = 0; step < UNROLL; step++) {
            int step_k = step * 4 * LANES_K;
            for (int j = 0; j < COLUMNS; j++)
                w_fragments[step][j] = load_fragment<IS_ALIGNED, LANES_K, false>(
                    w_rows[j] + step_k, 1, remaining_k - step_k);
            for (int i = 0; i < ROWS; i++)
                x_fragments[step][i] = load_fragment<IS_ALIGNED, LANES_K, true>(
                    x + i * params.x.row_stride + uint64_t{x_stride} * (unsigned)step_k, x_stride,
                    i < m ? remaining_k - step_k : 0);
            if (int prefetch_k = step_k + params.prefetch_k;
                ROWS == PREFETCHING_ROWS && params.prefetch_k && prefetch_k < remaining_k)
                for (int j = 0; j < COLUMNS; j++)
                    asm volatile("prefetch.global.L2 [%0];" ::"l"(w_rows[j] + prefetch_k));
        }
        x += uint64_t{x_stride} * block_k;
        for (const float *&row : w_rows) {
            row += block_k;
            asm volatile("" : "+l"(row)); // prevents rematerialization for every load
        }
#pragma unroll
        for (int i = 0; i < ROWS * COLUMNS; i++) {
            float sum = 0;
#pragma unroll
            for (int step = 0; step < UNROLL; step++) {
                float4 a = x_fragments[step][i / COLUMNS], b = w_fragments[step][i % COLUMNS];
                sum = fmaf(a.w, b.w, fmaf(a.z, b.z, fmaf(a.y, b.y, fmaf(a.x, b.x, sum))));
            }
            accumulators[i] += sum;
        }
    }

    ws_griddepcontrol_launch_dependents();

    // Epilogue: reduce over the lanes, then over the warps along k, and store.
    constexpr int COUNT = ROWS * COLUMNS;
    ws_reduce_scatter<COUNT, LANES_K / 2>(accumulators);
    unsigned lane = threadIdx.x % LANES_K;
    for (int i = 0; i < (COUNT + LANES_K - 1) / LANES_K && lane * COUNT % LANES_K == 0; i++) {
        unsigned index = lane * COUNT / LANES_K + i;
        partials[(warp_k * ROWS + index / COLUMNS) * tile_n + tile_column + index % COLUMNS] =
            accumulators[i];
    }
    __syncthreads();
    for (unsigned index = threadIdx.x; index < m * tile_n; index += blockDim.x) {
        unsigned row = index / WARP_COLUMNS >> params.log_warps_n,
                 column = first_column + (index & (tile_n - 1));
        float sum = 0;
        for (unsigned slice = 0; slice < 1U << params.log_warps_k; slice++)
            sum += partials[slice * ROWS * tile_n + index];
        if (column < n)
            ws_store_scaled(y + ws_get_view_offset(&params.y, entry, row, column), sum,
                            params.alpha, params.beta);
    }
}

// NOLINTEND(clang-analyzer-security.ArrayBound,clang-analyzer-core.uninitialized.Assign)

struct transposed_gemv_plan {
    transposed_gemv_params params;
    decltype(&transposed_gemv_kernel<TILES[0], true>) kernel;
    unsigned block_count;
    bool overlaps_calls;
};

enum { TILE_INDEX, LOG_WARPS_N, LOG_WARPS_K, SWAPS_OPERANDS, PREFETCH };

// Whether float4 loads can read `view` along k.
static bool is_aligned(const ws_gemm_problem *problem, ws_matrix_view view) {
    return !problem->is_unaligned && view.column_stride == 1 && view.column_count % 4 == 0 &&
           (view.row_count == 1 || view.row_stride % 4 == 0) && view.batch_stride % 4 == 0;
}

static void offer_tile(const ws_gemm_problem *problem, ws_candidate_list *list, int tile_index,
                       bool swaps_operands) {
    ws_gemv_views params = ws_make_gemv_views(problem, swaps_operands);
    gemv_tile tile = TILES[tile_index];
    int64_t m = params.x.row_count, n = params.w.row_count, k = params.w.column_count;
    for (int log_warps = LOG_MAX_WARPS - 1; log_warps <= LOG_MAX_WARPS; log_warps++)
        for (int log_warps_k = 0; log_warps_k <= log_warps; log_warps_k++)
            for (int prefetch = 0; prefetch < 2; prefetch++) {
                int log_warps_n = log_warps - log_warps_k;
                int64_t tile_n = tile.get_warp_columns() << log_warps_n,
                        block_count = problem->batch_count * ws_ceil_div(n, tile_n),
                        iterations = ws_ceil_div(k, tile.get_warp_k() << log_warps_k);
                if (iterations > WS_MAX_ACCUMULATED_TERMS || block_count > INT32_MAX ||
                    (log_warps_k && tile.get_warp_k() << (log_warps_k - 1) >= k) ||
                    (prefetch && (iterations < 3 || tile.rows != PREFETCHING_ROWS)))
                    continue;
                double block_k = (double)(iterations * tile.get_warp_k() << log_warps_k);
                // A row of X that is not contiguous takes a sector for each of its elements.
                double x_bytes = (double)m * (double)k * sizeof(float) *
                                 (double)min(params.x.column_stride, int64_t{8});
                ws_kernel_work work = {
                    .flops = 2.0 * (double)block_count * (double)tile_n * block_k *
                             (tile.rows + 4.0 * tile.rows / tile.columns),
                    .memory_bytes = (double)problem->batch_count *
                                    ws_gemm_count_bytes(problem->shape, sizeof(float)),
                    .load_bytes =
                        (double)block_count * ((double)(tile_n * k) * sizeof(float) + x_bytes),
                    .block_count = (double)block_count,
                    .blocks_per_sm = tile.blocks_per_sm << (LOG_MAX_WARPS - log_warps),
                    .serial_loads = (double)iterations + 1};
                ws_offer_candidate(
                    list,
                    {nullptr,
                     {tile_index, log_warps_n, log_warps_k, swaps_operands, prefetch},
                     ws_estimate_ns(list, work)},
                    "gemv-t%dx%dx%d-l%d:w%dx%d%s%s", tile.rows, tile.columns, tile.unroll,
                    tile.lanes_k, 1 << log_warps_n, 1 << log_warps_k,
                    swaps_operands ? "-swapped" : "", prefetch ? "-p" : "");
            }
}

// Offers the tiles with the fewest rows that cover X.
static void offer_candidates(const ws_gemm_problem *problem, ws_candidate_list *list) {
    for (bool swaps_operands : {false, true}) {
        ws_gemv_views params = ws_make_gemv_views(problem, swaps_operands);
        int rows = 0;
        for (int index = 0; index < TILE_COUNT && params.w.column_stride == 1; index++) {
            if (rows < params.x.row_count)
                rows = TILES[index].rows;
            if (rows == TILES[index].rows && rows >= params.x.row_count)
                offer_tile(problem, list, index, swaps_operands);
        }
    }
}

template <size_t... INDICES>
static auto select_kernel(int tile_index, bool has_aligned_rows, std::index_sequence<INDICES...>) {
    static const decltype(transposed_gemv_plan::kernel) kernels[][2] = {
        {transposed_gemv_kernel<TILES[INDICES], false>,
         transposed_gemv_kernel<TILES[INDICES], true>}...};
    return kernels[tile_index][has_aligned_rows];
}

static bool create_plan(ws_kernel_context context, const ws_gemm_problem *problem,
                        const ws_candidate *candidate, ws_gemm_kernel_plan *kernel_plan) {
    auto *plan = (transposed_gemv_plan *)ws_allocate_host(context, sizeof(transposed_gemv_plan));
    if (!plan)
        return false;
    const int *parameters = candidate->parameters;
    gemv_tile tile = TILES[parameters[TILE_INDEX]];
    transposed_gemv_params &params =
        plan->params = {ws_make_gemv_views(problem, parameters[SWAPS_OPERANDS])};
    params.log_warps_n = parameters[LOG_WARPS_N];
    params.log_warps_k = parameters[LOG_WARPS_K];
    params.prefetch_k = parameters[PREFETCH] * 2 * tile.get_warp_k() << params.log_warps_k;
    int tile_n = tile.get_warp_columns() << params.log_warps_n;
    params.tiles_n = (unsigned)ws_ceil_div(params.w.row_count, tile_n);
    plan->block_count = params.tiles_n * (unsigned)problem->batch_count;
    plan->kernel = select_kernel(parameters[TILE_INDEX],
                                 is_aligned(problem, params.x) && is_aligned(problem, params.w),
                                 std::make_index_sequence<TILE_COUNT>());
    plan->overlaps_calls = ws_gemm_overlaps_calls(context);
    kernel_plan->state = plan;
    kernel_plan->has_uncoalesced_stores = true;
    snprintf(context.variant, WS_MAX_VARIANT_BYTES,
             "transposed FP32 GEMV, %d x %d outputs per block, %d warps along k", tile.rows, tile_n,
             1 << params.log_warps_k);
    return true;
}

static void enqueue_gemv(const void *state, ws_gemm_operand a, ws_gemm_operand b, float *c, void *,
                         cudaStream_t stream) {
    const auto *plan = (const transposed_gemv_plan *)state;
    if (plan->params.swaps_operands)
        std::swap(a, b);
    int thread_count = WS_WARP_SIZE << (plan->params.log_warps_n + plan->params.log_warps_k);
    ws_launch_kernel(plan->kernel, {plan->block_count, (unsigned)thread_count, 0, stream},
                     plan->overlaps_calls, plan->params, (const float *)a.elements,
                     (const float *)b.elements, c);
}

const ws_gemm_kernel ws_transposed_gemv_kernel = {WS_GEMM_ALL_FEATURES, offer_candidates,
                                                  create_plan, enqueue_gemv};
