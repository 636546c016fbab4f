// The SIMT implicit GEMM kernel. Instruction fetch dominates a small pass, so the loops are not
// unrolled; cp.async still has all loads of a k-tile in flight at once.
#include "cases/kernels/conv/unpacked_gemm/tile.cuh"

// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): offsets within a tile

constexpr int THREAD_TILE = WS_SIMT_THREAD_TILE;

// Issues a thread's copies of one chunk along k.
template <ws_fp32_view_tile TILE, int ROWS>
WS_DEVICE void start_chunk_load(const ws_tile_accessor<TILE, ROWS> &source,
                                const ws_im2col_coord *k_coords, float *stage) {
    constexpr int STRIDE = ws_tile_accessor<TILE, ROWS>::STRIDE,
                  COPY_COUNT = TILE.get_chunk_k() / STRIDE, PITCH = TILE.get_k_pitch();
    ws_im2col_coord coords[COPY_COUNT];
    for (int i = 0; i < COPY_COUNT; i++)
        // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): COPY_COUNT bounds i and `coords`
        coords[i] = k_coords[source.first_column + i * STRIDE];
#pragma unroll
    for (int i = 0; i < COPY_COUNT; i++)
        ws_cp_async_zfill<sizeof(float), false>(
            stage + source.first_column * PITCH + source.row + i * STRIDE * PITCH,
            (const char *)source.accessor.base_address + coords[i].offset,
            source.accessor.mask & coords[i].mask ? 0 : sizeof(float));
}

// Returns a thread's first row, first column and k slice. Where possible, four adjacent lanes form
// a 2 x 2 square, which halves the cost of the shared-memory loads.
template <ws_fp32_view_tile TILE>
WS_DEVICE uint3 get_thread_coord() {
    constexpr unsigned THREADS_M = TILE.m / THREAD_TILE, THREADS_N = TILE.n / THREAD_TILE;
    unsigned thread_m = threadIdx.x % THREADS_M, outer_index = threadIdx.x / THREADS_M;
    if (THREADS_M > 2 && THREADS_N > 1) {
        thread_m = threadIdx.x / 4 * 2 % THREADS_M + threadIdx.x % 2;
        outer_index = outer_index / 2 * 2 + threadIdx.x / 2 % 2;
    }
    return {thread_m * THREAD_TILE, outer_index % THREADS_N * THREAD_TILE, outer_index / THREADS_N};
}

// Accumulates this slice's part of `k_count` k elements. They are summed separately first, which
// limits the rounding error.
template <ws_fp32_view_tile TILE>
WS_DEVICE void accumulate_k_tile(const float *a, const float *b, int k_count,
                                 float (&accumulators)[THREAD_TILE][THREAD_TILE]) {
    constexpr int SLICES = TILE.get_k_slices(), PITCH = TILE.get_k_pitch();
    constexpr int UNROLL = TILE.get_chunk_k() / SLICES < 4 ? TILE.get_chunk_k() / SLICES : 4;
    float partial_sums[THREAD_TILE][THREAD_TILE] = {};
#pragma unroll 1
    for (int k = 0; k < k_count; k += UNROLL * SLICES)
#pragma unroll
        for (int i = 0; i < UNROLL; i++, a += SLICES * PITCH, b += SLICES * PITCH) {
            auto a_fragment = *(const ws_float_vector<THREAD_TILE> *)a,
                 b_fragment = *(const ws_float_vector<THREAD_TILE> *)b;
            for (int j = 0; j < THREAD_TILE * THREAD_TILE; j++)
                partial_sums[j / THREAD_TILE][j % THREAD_TILE] +=
                    a_fragment.data[j % THREAD_TILE] * b_fragment.data[j / THREAD_TILE];
        }
    for (int j = 0; j < THREAD_TILE * THREAD_TILE; j++)
        accumulators[j / THREAD_TILE][j % THREAD_TILE] +=
            partial_sums[j / THREAD_TILE][j % THREAD_TILE];
}

template <ws_fp32_view_tile TILE>
static __global__ void __launch_bounds__(TILE.thread_count,
                                         65536 / TILE.get_register_count() / TILE.thread_count)
    implicit_gemm_simt_kernel(const __grid_constant__ ws_unpacked_gemm_plan plan) {
    constexpr int TILE_M = TILE.m, TILE_N = TILE.n, CHUNK_K = TILE.get_chunk_k();
    constexpr int PITCH = TILE.get_k_pitch(), COLUMN_PITCH = TILE.get_column_pitch();
    __shared__ ws_im2col_coord c_columns[TILE_N];
    // Holds one k-tile of A and B with its coordinates; in the epilogue, the accumulators.
    extern __shared__ float4 shared[];
    auto *stage = (float *)shared;
    auto *a_k_coords = (ws_im2col_coord *)(stage + plan.tile_k * PITCH),
         *b_k_coords = a_k_coords + plan.tile_k;
    const ws_gemm_views &views = plan.views;
    ws_griddepcontrol_launch_dependents();

    ws_view_block<TILE> block(plan);
    ws_tile_accessor<TILE, TILE_M> a(plan.a.log_threads_per_row, block.get_base(views.a),
                                     views.a.rows, block.first_row);
    ws_tile_accessor<TILE, TILE_N> b(plan.b.log_threads_per_row, block.get_base(views.b),
                                     views.b.columns, block.first_column);
    auto [row, column, slice] = get_thread_coord<TILE>();
    float accumulators[THREAD_TILE][THREAD_TILE] = {};
    int k_begin = block.k_begin;
#pragma unroll 1
    do {
        int k_count = min(plan.tile_k, block.k_end - k_begin);
#pragma unroll 1
        for (int i = threadIdx.x; (i & -CHUNK_K) < k_count; i += TILE.thread_count) {
            a_k_coords[i] = ws_get_im2col_coord(views.a.columns, k_begin + i);
            b_k_coords[i] = ws_get_im2col_coord(views.b.rows, k_begin + i);
        }
        __syncthreads();
#pragma unroll 1
        for (int i = 0; i < k_count; i += CHUNK_K) {
            start_chunk_load(a, a_k_coords + i, stage + i * PITCH);
            start_chunk_load(b, b_k_coords + i, stage + i * PITCH + TILE_M);
        }
        if (threadIdx.x < TILE_N) // overlaps with the copies
            c_columns[threadIdx.x] =
                ws_get_im2col_coord(views.c.columns, block.first_column + threadIdx.x);
        ws_cp_async_wait_all();
        __syncthreads();
        const float *slice_operands = stage + slice * PITCH;
        accumulate_k_tile<TILE>(slice_operands + row, slice_operands + TILE_M + column, k_count,
                                accumulators);
    } while ((k_begin += plan.tile_k) < block.k_end);

    __syncthreads();
    for (int j = 0; j < THREAD_TILE; j++)
        *(float4 *)&stage[(slice * TILE_N + column + j) * COLUMN_PITCH + row] = {
            accumulators[j][0], accumulators[j][1], accumulators[j][2], accumulators[j][3]};
    ws_run_view_epilogue(plan, block, stage, c_columns);
}

// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)

template <size_t... INDICES>
static constexpr auto list_kernels(std::index_sequence<INDICES...>) {
    return std::array{implicit_gemm_simt_kernel<WS_SIMT_VIEW_TILES[INDICES]>...};
}

ws_unpacked_gemm_entry ws_get_simt_view_kernel(int tile_index) {
    return list_kernels(std::make_index_sequence<std::size(WS_SIMT_VIEW_TILES)>())[tile_index];
}
