// FP32 GEMV for a matrix whose columns run along k, against up to 8 vectors: an untransposed B with
// a small m, or a transposed A with a small n.
//
// In this file A is the X of gemv_views.h, B is W^T and C is Y. B is loaded from global memory
// directly into registers. A warp reads contiguous ranges of B's rows, with one float4 per lane if
// they are aligned, and otherwise one float. The warps of a block divide n and k among them.
#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/common/dependent_launch.cuh"
#include "cases/kernels/common/vector.cuh"
#include "cases/kernels/common/warp.cuh"
#include "cases/kernels/gemm/call_overlap.h"
#include "cases/kernels/gemm/gemv_views.h"
#include "cases/kernels/gemm/kernel.h"
#include "cases/kernels/gemm/split_k.h"

#include <stdio.h>
#include <utility>

constexpr int MAX_ROWS = 8, LOG_MAX_WARPS = 4, MAX_WARPS = 1 << LOG_MAX_WARPS;

// A warp computes rows x columns outputs, and a lane's load has `width` floats.
struct warp_tile {
    int rows, columns, width;
    int thread_loads; // floats of B in flight

    // The k elements that a warp processes per mainloop iteration.
    __host__ __device__ constexpr int get_tile_k() const {
        return thread_loads * WS_WARP_SIZE / columns;
    }
    // At 64 registers per thread, or at 128 if the accumulators and the loads need them.
    __host__ __device__ constexpr int get_warps_per_sm() const {
        int a_loads = rows * get_tile_k() / WS_WARP_SIZE;
        return 2 * rows * width + thread_loads + a_loads > 48 ? MAX_WARPS : 2 * MAX_WARPS;
    }
    // The warp's part of shared memory, for its k-tile of A and then for its sums.
    __host__ __device__ constexpr int get_shared_floats() const {
        return rows * (columns > get_tile_k() ? columns : get_tile_k());
    }
};

typedef struct {
    ws_gemv_views views; // w.row_stride is 1; with split-K, y describes the partial results
    int m, n, k;
    unsigned tiles_n;             // per batch entry
    int log_warps_n, log_warps_k; // log2 of a block's warps along n and along k
    int slice_k;                  // k elements per split-K slice
    int64_t slice_stride;
} gemv_params;

// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): offsets within a block

// B is read once, so it bypasses L1.
template <int WIDTH>
WS_DEVICE void load_b(const float *source, float *values) {
    if constexpr (WIDTH == 1) {
        *values = __ldg(source);
    } else {
        asm volatile("ld.global.nc.L1::no_allocate.v4.f32 {%0, %1, %2, %3}, [%4];"
                     : "=f"(values[0]), "=f"(values[1]), "=f"(values[2]), "=f"(values[3])
                     : "l"(source));
    }
}

// NOLINTBEGIN(clang-analyzer-security.ArrayBound): it does not evaluate the sizes from TILE

// A lane has TILE.width adjacent columns. Column indices past n are clamped, and rows past m read
// as zero. blockIdx.y is the split-K slice.
template <warp_tile TILE>
static __global__ void __launch_bounds__(MAX_WARPS *WS_WARP_SIZE,
                                         TILE.get_warps_per_sm() / MAX_WARPS)
    gemv_kernel(gemv_params params, const float *a, const float *b, float *c) {
    constexpr int ROWS = TILE.rows, WIDTH = TILE.width, LANES_N = TILE.columns / WIDTH;
    constexpr int TILE_K = TILE.get_tile_k(), THREAD_K = TILE.thread_loads / WIDTH,
                  A_LOADS = (ROWS * TILE_K + WS_WARP_SIZE - 1) / WS_WARP_SIZE;
    static_assert(LANES_N <= WS_WARP_SIZE && TILE_K <= WS_WARP_SIZE &&
                  A_LOADS * WS_WARP_SIZE <= TILE.get_shared_floats());
    extern __shared__ __align__(16) float shared_memory[];
    ws_griddepcontrol_launch_dependents();
    ws_griddepcontrol_wait();
    unsigned warp = threadIdx.x / WS_WARP_SIZE, lane = threadIdx.x % WS_WARP_SIZE,
             warp_k = warp >> params.log_warps_n, tile_n = TILE.columns << params.log_warps_n;
    unsigned tile_column =
                 (warp - (warp_k << params.log_warps_n)) * TILE.columns + lane % LANES_N * WIDTH,
             thread_k = lane / LANES_N * THREAD_K; // its first k element within a k-tile
    const ws_gemv_views &views = params.views;
    unsigned entry = blockIdx.x / params.tiles_n, b_pitch = (unsigned)views.w.column_stride;
    a += entry * views.x.batch_stride;
    b += entry * views.w.batch_stride;
    unsigned first_column = (blockIdx.x - entry * params.tiles_n) * tile_n + tile_column,
             k_begin = blockIdx.y * params.slice_k, k_end = min(k_begin + params.slice_k, params.k);
    b += min(first_column, params.n - WIDTH);

    float accumulators[ROWS][WIDTH] = {}, *shared_a = shared_memory + warp * A_LOADS * WS_WARP_SIZE;
#pragma unroll 1
    for (unsigned k_index = k_begin + warp_k * TILE_K; k_index < k_end;
         k_index += TILE_K << params.log_warps_k) {
        // The lanes load A's k-tile cooperatively, and broadcast it through shared_a.
        unsigned lane_k = k_index + lane % TILE_K;
        float a_fragment[A_LOADS], b_fragment[THREAD_K][WIDTH] = {}, k_tile_sums[ROWS][WIDTH] = {};
        for (unsigned i = 0; i < A_LOADS; i++) {
            unsigned row = (i * WS_WARP_SIZE + lane) / TILE_K;
            a_fragment[i] = lane_k < k_end && row < params.m
                                ? a[uint64_t{row} * (unsigned)views.x.row_stride +
                                    uint64_t{lane_k} * (unsigned)views.x.column_stride]
                                : 0;
        }
        const float *b_row = b + uint64_t{k_index + thread_k} * b_pitch;
#pragma unroll
        for (int i = 0; i < THREAD_K; i++, b_row += b_pitch)
            if (k_index + thread_k + i < k_end)
                load_b<WIDTH>(b_row, b_fragment[i]);
        __syncwarp();
        for (int i = 0; i < A_LOADS; i++)
            shared_a[i * WS_WARP_SIZE + lane] = a_fragment[i];
        __syncwarp();
#pragma unroll
        for (int row = 0; row < ROWS; row++)
#pragma unroll
            for (int i = 0; i < THREAD_K; i++)
                for (int j = 0; j < WIDTH; j++)
                    k_tile_sums[row][j] += shared_a[row * TILE_K + thread_k + i] * b_fragment[i][j];
        for (int i = 0; i < ROWS * WIDTH; i++)
            accumulators[i / WIDTH][i % WIDTH] += k_tile_sums[i / WIDTH][i % WIDTH];
    }

    // Epilogue: reduce over the lanes and the block's warps along k, then store.
    for (int distance = LANES_N; distance < WS_WARP_SIZE; distance *= 2)
        for (int i = 0; i < ROWS * WIDTH; i++)
            accumulators[i / WIDTH][i % WIDTH] +=
                __shfl_xor_sync(WS_FULL_MASK, accumulators[i / WIDTH][i % WIDTH], distance);
    __syncthreads();
    float *partials = shared_memory + warp_k * ROWS * tile_n + tile_column;
    for (int i = 0; i < ROWS * WIDTH && thread_k == 0; i++)
        partials[i / WIDTH * tile_n + i % WIDTH] = accumulators[i / WIDTH][i % WIDTH];
    __syncthreads();
    ws_reduce_slices((float4 *)shared_memory, ROWS * tile_n / 4, params.log_warps_k);
    first_column -= tile_column;
    c += blockIdx.y * params.slice_stride + ws_get_view_offset(&views.y, entry, 0, first_column);
#pragma unroll 1
    for (unsigned index = threadIdx.x; index < params.m * tile_n; index += blockDim.x)
        if (unsigned column = index & (tile_n - 1); first_column + column < params.n)
            ws_store_scaled(c + ws_get_view_offset(&views.y, 0,
                                                   (index >> params.log_warps_n) / TILE.columns,
                                                   column),
                            shared_memory[index], views.alpha, views.beta);
}

// NOLINTEND(clang-analyzer-security.ArrayBound)
// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)

struct kernel_instance {
    warp_tile tile;
    decltype(&gemv_kernel<warp_tile{1, 32, 1, 32}>) kernel;
};

template <warp_tile TILE>
constexpr kernel_instance INSTANCE = {TILE, gemv_kernel<TILE>};

// Each dimension of a tile is a power of 2.
static const kernel_instance INSTANCES[] = {
    INSTANCE<warp_tile{1, 32, 1, 32}>,  INSTANCE<warp_tile{1, 64, 4, 64}>,
    INSTANCE<warp_tile{4, 32, 1, 16}>,  INSTANCE<warp_tile{4, 32, 4, 32}>,
    INSTANCE<warp_tile{4, 128, 4, 16}>, INSTANCE<warp_tile{8, 32, 1, 32}>,
    INSTANCE<warp_tile{8, 128, 4, 32}>};

typedef struct {
    int instance_index;
    int log_warps_n, log_warps_k, swaps_operands, split_k_slices;
} gemv_tiling;

struct gemv_plan {
    ws_gemv_views views;
    gemv_params params;
    decltype(kernel_instance::kernel) kernel;
    unsigned tile_count, thread_count, shared_bytes;
    ws_split_k_plan split_k;
    bool overlaps_calls;
};

static ws_gemm_shape get_shape(const ws_gemv_views &views) {
    return {views.x.row_count, views.w.row_count, views.w.column_count};
}

static void offer_tiling(ws_candidate_list *list, ws_gemm_shape shape, int64_t batch_count,
                         gemv_tiling tiling) {
    warp_tile tile = INSTANCES[tiling.instance_index].tile;
    int tile_k = tile.get_tile_k(), tile_n = tile.columns << tiling.log_warps_n,
        warp_count = 1 << (tiling.log_warps_n + tiling.log_warps_k);
    ws_split_k_options options = {
        shape, batch_count * ws_ceil_div(shape.n, tile_n), tile.get_warps_per_sm() / warp_count,
        ws_ceil_div(shape.k, tile_k << tiling.log_warps_k), WS_MAX_ACCUMULATED_TERMS};
    bool is_half_empty = (tile_n > WS_WARP_SIZE && tile_n / 2 >= shape.n) ||
                         (tiling.log_warps_k && tile_k << (tiling.log_warps_k - 1) >= shape.k);
    int64_t output_count = batch_count * shape.m * shape.n;
    if (is_half_empty || output_count > INT32_MAX)
        return;
    for (int slice_count : ws_list_slice_counts(list, options)) {
        auto k_tiles = (double)ws_ceil_div(options.k_tiles, slice_count);
        double bytes = (double)batch_count * ws_gemm_count_bytes(shape, sizeof(float));
        ws_kernel_work work = {.memory_bytes = bytes,
                               .load_bytes = bytes,
                               .block_count = (double)options.block_count * slice_count,
                               .blocks_per_sm = options.blocks_per_sm,
                               .serial_loads = k_tiles};
        // A load of B takes 3 instructions with its addressing, and each element an FMA per row.
        ws_add_instructions(&work, WS_WARP_SIZE * warp_count,
                            80 + 4 * tile.rows * tile.width +
                                k_tiles * (20 + tile.thread_loads * (3.0 / tile.width + tile.rows) +
                                           tile.rows * tile_k));
        ws_offer_candidate(
            list,
            {nullptr,
             {tiling.instance_index, tiling.log_warps_n, tiling.log_warps_k, tiling.swaps_operands,
              slice_count},
             ws_estimate_ns(list, work) + ws_split_k_estimate_ns(list, slice_count, output_count)},
            "gemv-%dx%dv%d:%dx%d-k%d%s", tile.rows, tile.columns, tile.width,
            1 << tiling.log_warps_n, 1 << tiling.log_warps_k, slice_count,
            tiling.swaps_operands ? "-swapped" : "");
    }
}

static void offer_candidates(const ws_gemm_problem *problem, ws_candidate_list *list) {
    for (bool swaps_operands : {false, true}) {
        ws_gemv_views views = ws_make_gemv_views(problem, swaps_operands);
        ws_gemm_shape shape = get_shape(views);
        if (views.w.row_stride != 1 || shape.m > MAX_ROWS || shape.n < WS_WARP_SIZE / 4 ||
            shape.k > 1 << 29)
            continue;
        bool is_aligned =
            shape.n % 4 == 0 &&
            ws_gemm_has_aligned_rows(problem, swaps_operands ? WS_GEMM_MATRIX_A : WS_GEMM_MATRIX_B);
        int rows = shape.m == 1 ? 1 : shape.m <= 4 ? 4 : MAX_ROWS;
        for (int index = 0; index < int{sizeof INSTANCES / sizeof *INSTANCES}; index++) {
            warp_tile tile = INSTANCES[index].tile;
            if (tile.rows != rows || (tile.width > 1 && !is_aligned))
                continue;
            for (int log_warps = 2; log_warps <= LOG_MAX_WARPS; log_warps++)
                for (int log_warps_k = 0; log_warps_k <= log_warps; log_warps_k++)
                    offer_tiling(list, shape, problem->batch_count,
                                 {index, log_warps - log_warps_k, log_warps_k, swaps_operands});
        }
    }
}

static bool create_plan(ws_kernel_context context, const ws_gemm_problem *problem,
                        const ws_candidate *candidate, ws_gemm_kernel_plan *kernel_plan) {
    auto tiling = ws_get_parameters<gemv_tiling>(candidate);
    ws_gemv_views views = ws_make_gemv_views(problem, tiling.swaps_operands);
    ws_gemm_shape shape = get_shape(views);
    auto [tile, kernel] = INSTANCES[tiling.instance_index];
    int tile_n = tile.columns << tiling.log_warps_n;
    int64_t slice_k = ws_round_up(ws_ceil_div(shape.k, tiling.split_k_slices), tile.get_tile_k());
    int split_k_slices = ws_ceil_div_int(shape.k, slice_k);
    auto *plan = (gemv_plan *)ws_allocate_host(context, sizeof(gemv_plan));
    kernel_plan->state = plan;
    if (!plan || !ws_split_k_create_plan(context, split_k_slices,
                                         problem->batch_count * shape.m * shape.n, &plan->split_k))
        return false;
    plan->views = views;
    if (split_k_slices > 1) {
        views.y = {shape.m, shape.n, shape.n, 1, shape.m * shape.n};
        views.alpha = 1, views.beta = 0;
    }
    plan->params = {views,
                    (int)shape.m,
                    (int)shape.n,
                    (int)shape.k,
                    (unsigned)ws_ceil_div(shape.n, tile_n),
                    tiling.log_warps_n,
                    tiling.log_warps_k,
                    (int)slice_k,
                    plan->split_k.slice_stride};
    plan->kernel = kernel;
    plan->overlaps_calls = ws_gemm_overlaps_calls(context);
    plan->tile_count = plan->params.tiles_n * (unsigned)problem->batch_count;
    plan->thread_count = WS_WARP_SIZE << (tiling.log_warps_n + tiling.log_warps_k);
    plan->shared_bytes =
        sizeof(float) * plan->thread_count / WS_WARP_SIZE * tile.get_shared_floats();
    snprintf(context.variant, WS_MAX_VARIANT_BYTES, "FP32 GEMV, %d columns per block, split-K %d",
             tile_n, split_k_slices);
    return true;
}

static void enqueue_gemm(const void *state, ws_gemm_operand a, ws_gemm_operand b, float *c, void *,
                         cudaStream_t stream) {
    const auto *plan = (const gemv_plan *)state;
    const ws_split_k_plan *split_k = &plan->split_k;
    if (plan->views.swaps_operands)
        std::swap(a, b);
    ws_launch_kernel(plan->kernel,
                     {dim3(plan->tile_count, split_k->slice_count), plan->thread_count,
                      plan->shared_bytes, stream},
                     plan->overlaps_calls, plan->params, (const float *)a.elements,
                     (const float *)b.elements, split_k->partials ? split_k->partials : c);
    ws_split_k_enqueue_strided_reduction(split_k, c, plan->views.y, plan->views.alpha,
                                         plan->views.beta, stream);
}

const ws_gemm_kernel ws_gemv_kernel = {WS_GEMM_ALL_FEATURES, offer_candidates, create_plan,
                                       enqueue_gemm};
