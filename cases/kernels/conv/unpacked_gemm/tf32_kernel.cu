// The split-TF32 implicit GEMM kernel. cp.async gathers FP32 k-tiles into shared memory, and each
// warp splits its own fragments. A block whose sums overflow in their scaled form, or are not
// finite for another reason, repeats its mainloop in FP64.
#include "cases/kernels/common/ptx_sm80.cuh"
#include "cases/kernels/common/warp.cuh"
#include "cases/kernels/conv/unpacked_gemm/tile.cuh"
#include "cases/kernels/gemm/split_tf32/splitter.cuh"

#if WS_ARCH_SM80

// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): offsets within a tile

constexpr int THREADS = 128, TILE_K = WS_TF32_TILE_K, K_MAJOR_PITCH = TILE_K + 4;
// Tensor cores truncate their sums, so only this many elements of k precede an FP32 addition.
constexpr int STEP_K = 16;

// Copies BYTES with cp.async, or zeros for padding.
template <int BYTES>
WS_DEVICE void start_masked_copy(ws_im2col_accessor line, ws_im2col_coord coord,
                                 float *destination) {
#define COPY_MASKED(qualifiers)                                                                    \
    asm volatile("{.reg .pred outside; setp.ne.b32 outside, %2, 0;"                                \
                 "cp.async." qualifiers                                                            \
                 " [%0], [%1], %3, outside;}" ::"r"(ws_cvta_to_shared(destination)),               \
                 "l"(line.base_address + coord.offset), "r"(line.mask & coord.mask), "n"(BYTES))
    if constexpr (BYTES == sizeof(float4))
        COPY_MASKED("cg.shared.global.L2::256B");
    else
        COPY_MASKED("ca.shared.global");
#undef COPY_MASKED
}

// How the threads cover the k-tile of an operand. For B, a row is a column of the matrix.
struct copy_layout {
    bool is_along_k;
    int lane_count, width; // the threads along that axis, and the floats of each
    int row_pitch, k_pitch;
};

template <int ROWS, copy_layout LAYOUT>
WS_DEVICE void start_copy(intptr_t base, const ws_im2col_coord *row_coords,
                          const ws_im2col_coord *k_coords, float *stage) {
    constexpr int INNER_COUNT = LAYOUT.is_along_k ? TILE_K : ROWS,
                  OUTER_COUNT = LAYOUT.is_along_k ? ROWS : TILE_K,
                  INNER_PITCH = LAYOUT.is_along_k ? LAYOUT.k_pitch : LAYOUT.row_pitch,
                  OUTER_PITCH = LAYOUT.is_along_k ? LAYOUT.row_pitch : LAYOUT.k_pitch,
                  INNER_STEP = LAYOUT.lane_count * LAYOUT.width,
                  OUTER_STEP = THREADS / LAYOUT.lane_count, BYTES = LAYOUT.width * sizeof(float);
    unsigned inner = threadIdx.x % LAYOUT.lane_count * LAYOUT.width,
             outer = threadIdx.x / LAYOUT.lane_count;
    const ws_im2col_coord *inner_coords = (LAYOUT.is_along_k ? k_coords : row_coords) + inner,
                          *outer_coords = (LAYOUT.is_along_k ? row_coords : k_coords) + outer;
    stage += inner * INNER_PITCH + outer * OUTER_PITCH;
    ws_im2col_accessor lines[INNER_COUNT / INNER_STEP];
#pragma unroll
    for (int i = 0; i < INNER_COUNT / INNER_STEP; i++) {
        ws_im2col_coord coord = inner_coords[i * INNER_STEP];
        coord.offset &= LAYOUT.width > 1 ? ~15U : ~0U; // an out-of-range index may be unaligned
        lines[i] = ws_make_im2col_accessor(base, coord);
    }
    constexpr int COORD_COUNT = (OUTER_COUNT + OUTER_STEP - 1) / OUTER_STEP, BATCH = 8;
#pragma unroll
    for (int first = 0; first < COORD_COUNT; first += BATCH) {
        ws_im2col_coord coords[BATCH];
        auto is_in_tile = [&](int j) {
            return j < COORD_COUNT &&
                   ((j + 1) * OUTER_STEP <= OUTER_COUNT || outer + j * OUTER_STEP < OUTER_COUNT);
        };
#pragma unroll
        for (int j = 0; j < BATCH; j++)
            if (is_in_tile(first + j))
                coords[j] = outer_coords[(first + j) * OUTER_STEP];
#pragma unroll
        for (int j = 0; j < BATCH; j++)
#pragma unroll
            for (int i = 0; i < INNER_COUNT / INNER_STEP; i++)
                if (is_in_tile(first + j))
                    start_masked_copy<BYTES>(lines[i], coords[j],
                                             stage + i * INNER_STEP * INNER_PITCH +
                                                 (first + j) * OUTER_STEP * OUTER_PITCH);
    }
}

// The rows are k-major in shared memory, unless `M_MAJOR_PITCH` is set and the copy is along them.
template <int ROWS, int M_MAJOR_PITCH>
WS_DEVICE void start_operand_load(ws_operand_copy copy, auto... arguments) {
    if (copy.is_along_k && copy.is_vectorized)
        start_copy<ROWS, copy_layout{true, TILE_K / 4, 4, K_MAJOR_PITCH, 1}>(arguments...);
    else if (copy.is_along_k)
        start_copy<ROWS, copy_layout{true, TILE_K, 1, K_MAJOR_PITCH, 1}>(arguments...);
    else if constexpr (!M_MAJOR_PITCH)
        start_copy<ROWS, copy_layout{false, 8, 1, K_MAJOR_PITCH, 1}>(arguments...);
    else if (copy.is_vectorized)
        start_copy<ROWS, copy_layout{false, ROWS / 4, 4, 1, M_MAJOR_PITCH}>(arguments...);
    else
        start_copy<ROWS, copy_layout{false, WS_WARP_SIZE, 1, 1, M_MAJOR_PITCH}>(arguments...);
}

// Lane 4 g + t has four of a warp's 32 rows: 8 i + g if A is k-major, and otherwise 4 g + i.
template <ws_fp32_view_tile TILE>
struct warp_tile {
    static constexpr int WARPS_M = TILE.m / WS_WARP_SIZE, COLUMNS = TILE.n * TILE.m / THREADS,
                         FRAGMENTS_N = COLUMNS / 8;
    static constexpr int A_OFFSET = TILE.n * K_MAJOR_PITCH, M_MAJOR_PITCH = TILE.m + 8;
    bool is_k_major;
    int lane = (int)threadIdx.x % WS_WARP_SIZE,
        row = (int)threadIdx.x / WS_WARP_SIZE % WARPS_M * WS_WARP_SIZE,
        column = (int)threadIdx.x / TILE.m * COLUMNS;
    float accumulators[FRAGMENTS_N][2][4]; // [fragment][column 2 t + c][i]

    // Element [q] of a fragment is at k = first_k + 4 q + t.
    __device__ __forceinline__ void load_a(const float *stage, int first_k,
                                           uint32_t (&a)[4][4]) const {
        if (is_k_major)
#pragma unroll
            for (int q = 0; q < 4; q++)
                ws_ldmatrix_x4(a[q],
                               ws_cvta_to_shared(stage + A_OFFSET + (row + lane) * K_MAJOR_PITCH +
                                                 first_k + 4 * q));
        else
#pragma unroll
            for (int q = 0; q < 4; q++)
                *(uint4 *)a[q] = *(const uint4 *)(stage + A_OFFSET +
                                                  (first_k + 4 * q + lane % 4) * M_MAJOR_PITCH +
                                                  row + lane / 4 * 4);
    }

    // Calls multiply(b, sums) for each fragment of B, and accumulates sums[i / 2][i % 2 * 2 + c].
    template <typename Real>
    __device__ __forceinline__ void for_each_b(const float *stage, int first_k, float scale,
                                               auto multiply) {
#pragma unroll
        for (int j = 0; j < FRAGMENTS_N; j++) {
            uint32_t b[4];
            ws_ldmatrix_x4(b,
                           ws_cvta_to_shared(stage + (column + 8 * j + lane % 8) * K_MAJOR_PITCH +
                                             first_k + lane / 8 * 4));
            Real sums[2][4] = {};
            multiply(b, sums);
#pragma unroll
            for (int index = 0; index < 8; index++)
                accumulators[j][index % 2][index / 2] += scale * (float)sums[index / 4][index % 4];
        }
    }

    static __device__ __forceinline__ void split(const uint32_t (&elements)[4],
                                                 uint32_t (&halves)[4][2]) {
        ws_tf32_splitter splitter;
#pragma unroll
        for (int i = 0; i < 4; i++)
            splitter.split(__uint_as_float(elements[i]), halves[i][0], halves[i][1]);
    }

    // The small products go first: low x high, high x low, then high x high.
    __device__ __forceinline__ void multiply_tf32(const float *stage, int first_k) {
        alignas(16) uint32_t elements[4][4], a[4][4][2];
        load_a(stage, first_k, elements);
#pragma unroll
        for (int q = 0; q < 4; q++)
            split(elements[q], a[q]);
        for_each_b<float>(stage, first_k, WS_TF32_SUM_SCALE,
                          [&](const uint32_t (&b_elements)[4], float (&sums)[2][4]) {
                              uint32_t b[4][2];
                              split(b_elements, b);
#pragma unroll
                              for (int index = 0; index < 12; index++) {
                                  int i = index % 2 * 2, q = index / 2 % 2 * 2,
                                      a_half = index / 4 == 0, b_half = index / 4 == 1;
                                  ws_mma_m16n8k8_tf32(sums[i / 2],
                                                      {a[q][i][a_half], a[q][i + 1][a_half],
                                                       a[q + 1][i][a_half],
                                                       a[q + 1][i + 1][a_half]},
                                                      {b[q][b_half], b[q + 1][b_half]});
                              }
                          });
    }

    __device__ __forceinline__ void multiply_fp64(const float *stage, int first_k) {
        alignas(16) uint32_t a[4][4];
        load_a(stage, first_k, a);
        for_each_b<double>(stage, first_k, 1, [&](const uint32_t (&b)[4], double (&sums)[2][4]) {
#pragma unroll
            for (int index = 0; index < 8; index++) {
                int i = index % 2 * 2, q = index / 2;
                ws_mma_m16n8k4_f64(sums[i / 2], __uint_as_float(a[q][i]),
                                   __uint_as_float(a[q][i + 1]), __uint_as_float(b[q]));
            }
        });
    }

    __device__ __forceinline__ bool has_non_finite_sum() const {
        float zero = 0;
#pragma unroll
        for (int index = 0; index < 8 * FRAGMENTS_N; index++)
            zero = fmaf(accumulators[index / 8][index / 4 % 2][index % 4], 0, zero);
        return isnan(zero);
    }

    // Stores the lane's four adjacent rows in C, without shared memory.
    __device__ __forceinline__ void store_vectors(ws_im2col_accessor rows,
                                                  const ws_im2col_coord *columns) const {
#pragma unroll
        for (int index = 0; index < 2 * FRAGMENTS_N; index++) {
            const float (&values)[4] = accumulators[index / 2][index % 2];
            ws_im2col_coord coord = columns[column + lane % 4 * 2 + index / 2 * 8 + index % 2];
            if (!(rows.mask & coord.mask))
                __stwb((float4 *)(rows.base_address + coord.offset),
                       {values[0], values[1], values[2], values[3]});
        }
    }

    __device__ __forceinline__ void store(float *shared) const {
        constexpr int PITCH = TILE.get_column_pitch();
        shared += (column + lane % 4 * 2) * PITCH + row + lane / 4 * (is_k_major ? 1 : 4);
#pragma unroll
        for (int index = 0; index < 2 * FRAGMENTS_N; index++) {
            const float (&values)[4] = accumulators[index / 2][index % 2];
            float *destination = shared + (index / 2 * 8 + index % 2) * PITCH;
            if (is_k_major)
                for (int i = 0; i < 4; i++)
                    destination[8 * i] = values[i];
            else
                *(float4 *)destination = {values[0], values[1], values[2], values[3]};
        }
    }
};

template <ws_fp32_view_tile TILE>
struct coord_tables {
    ws_im2col_coord a_rows[TILE.m], b_columns[TILE.n], c_columns[TILE.n];
    ws_im2col_coord k_tiles[2][2][TILE_K]; // [k-tile % 2][A or B]
};

// An iteration computes the coordinates of a k-tile, copies the one before it, and multiplies the
// oldest one in the pipeline.
template <bool USE_FP64, ws_fp32_view_tile TILE>
WS_DEVICE void run_mainloop(const ws_unpacked_gemm_plan &plan, ws_view_block<TILE> block,
                            coord_tables<TILE> &tables, float *stages, warp_tile<TILE> &warp) {
    constexpr int STAGE_FLOATS = TILE.get_stage_floats();
    const ws_gemm_views &views = plan.views;
    auto fill_k_coords = [&](int k) {
        ws_im2col_coord *coords = tables.k_tiles[k / TILE_K & 1][0] + threadIdx.x;
        if (threadIdx.x < TILE_K)
            *coords = ws_get_im2col_coord(views.a.columns, k + threadIdx.x);
        else if (threadIdx.x < 2 * TILE_K)
            *coords = ws_get_im2col_coord(views.b.rows, k + threadIdx.x - TILE_K);
    };
    fill_k_coords(block.k_begin);
    memset(warp.accumulators, 0, sizeof warp.accumulators);
    bool is_active = block.first_row + warp.row < views.c.rows.count &&
                     block.first_column + warp.column < views.c.columns.count;
    int stage_count = plan.tiling.pipeline_size, lookahead = (stage_count - 1) * TILE_K;
#pragma unroll 1
    for (int k = block.k_begin, stage = 0; k - lookahead < block.k_end; k += TILE_K) {
        if (stage_count == 2)
            ws_cp_async_wait_group<0>();
        ws_cp_async_wait_group_and_sync<1>();
        if (k < block.k_end) {
            float *destination = stages + stage * STAGE_FLOATS;
            const auto &k_coords = tables.k_tiles[k / TILE_K & 1];
            start_operand_load<TILE.m, warp_tile<TILE>::M_MAJOR_PITCH>(
                plan.a, block.get_base(views.a), tables.a_rows, k_coords[0],
                destination + warp.A_OFFSET);
            start_operand_load<TILE.n, 0>(plan.b, block.get_base(views.b), tables.b_columns,
                                          k_coords[1], destination);
        }
        ws_cp_async_commit_group();
        if (k + TILE_K < block.k_end)
            fill_k_coords(k + TILE_K);
        stage = stage + 1 == stage_count ? 0 : stage + 1;
        int k_count = is_active && k - lookahead >= block.k_begin
                          ? min(TILE_K, block.k_end + lookahead - k)
                          : 0;
#pragma unroll 1
        for (int first_k = 0; first_k < k_count; first_k += STEP_K)
            if constexpr (USE_FP64)
                warp.multiply_fp64(stages + stage * STAGE_FLOATS, first_k);
            else
                warp.multiply_tf32(stages + stage * STAGE_FLOATS, first_k);
    }
}

// Not inlined, so that it takes no registers from the split-TF32 mainloop.
template <ws_fp32_view_tile TILE>
static __device__ __noinline__ void recompute_tile(const ws_unpacked_gemm_plan &plan,
                                                   coord_tables<TILE> &tables, float *stages) {
    warp_tile<TILE> warp = {plan.a.is_along_k};
    run_mainloop<true>(plan, ws_view_block<TILE>(plan), tables, stages, warp);
    __syncthreads();
    warp.store(stages);
}

// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)

#endif

template <ws_fp32_view_tile TILE>
static __global__ void __launch_bounds__(TILE.thread_count,
                                         65536 / TILE.get_register_count() / TILE.thread_count)
    implicit_gemm_tf32_kernel([[maybe_unused]] const __grid_constant__ ws_unpacked_gemm_plan plan) {
#if WS_ARCH_SM80
    static_assert(TILE.thread_count == THREADS);
    __shared__ coord_tables<TILE> tables;
    extern __shared__ float4 shared[];
    const ws_gemm_views &views = plan.views;
    ws_griddepcontrol_launch_dependents();
    ws_view_block<TILE> block(plan);
    // The first two warps compute the coordinates along k, so these start with the last warp.
    unsigned index = THREADS - 1 - threadIdx.x;
    if (index < TILE.m)
        tables.a_rows[index] = ws_get_im2col_coord(views.a.rows, block.first_row + index);
    if (index < TILE.n) {
        tables.b_columns[index] = ws_get_im2col_coord(views.b.columns, block.first_column + index);
        tables.c_columns[index] = ws_get_im2col_coord(views.c.columns, block.first_column + index);
    }
    warp_tile<TILE> warp = {plan.a.is_along_k};
    run_mainloop<false>(plan, block, tables, (float *)shared, warp);
    if (__syncthreads_or(warp.has_non_finite_sum()))
        recompute_tile(plan, tables, (float *)shared);
    else if (plan.a.is_along_k || plan.c.is_along_k || !plan.c.is_vectorized)
        warp.store((float *)shared);
    else
        return warp.store_vectors(
            ws_make_im2col_accessor(
                block.get_c_base(plan),
                ws_get_im2col_coord(views.c.rows, block.first_row + warp.row + warp.lane / 4 * 4)),
            tables.c_columns);
    ws_run_view_epilogue(plan, block, (float *)shared, tables.c_columns);
#endif
}

ws_unpacked_gemm_entry ws_get_tf32_view_kernel(int tile_index) {
    return [&]<size_t... INDICES>(std::index_sequence<INDICES...>) {
        return std::array{implicit_gemm_tf32_kernel<WS_TF32_VIEW_TILES[INDICES]>...}[tile_index];
    }(std::make_index_sequence<std::size(WS_TF32_VIEW_TILES)>());
}
