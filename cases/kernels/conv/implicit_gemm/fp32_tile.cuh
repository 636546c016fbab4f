// The fallback of the split-FP16 algorithms: one warpgroup computes a tile of C = A B from the
// views of the original FP32 tensors.
#ifndef CASES_KERNELS_CONV_IMPLICIT_GEMM_FP32_TILE_CUH
#define CASES_KERNELS_CONV_IMPLICIT_GEMM_FP32_TILE_CUH

#include "cases/kernels/common/vector.cuh"
#include "cases/kernels/common/warp.cuh"
#include "cases/kernels/conv/implicit_gemm/views.cuh"
#include "cases/kernels/gemm/split_fp16/plan.cuh"

#include <type_traits>

// A tile's width, TILE_N, is a multiple of 16.
constexpr int WS_FP32_TILE_M = 64, WS_FP32_TILE_K = 16;

#if WS_ARCH_SM80

// Hopper's FP64 tensor cores have the rate of its FP32 units, and leave the issue slots to the
// loads.
constexpr bool WS_FALLBACK_USES_FP64 = WS_ARCH_SM90A;

// In FP32, a run of k-tiles is summed separately, which bounds the rounding error of a long sum.
// Each thread computes the coordinates of one of the run's k elements.
constexpr int WS_FP32_RUN_K = WS_WARPGROUP_SIZE;

template <int TILE_N>
struct alignas(16) ws_fp32_tile_storage {
    // One k-tile. The padding puts a warp's 4 x 8 stores in different banks.
    float a[WS_FP32_TILE_K][WS_FP32_TILE_M + 8], b[WS_FP32_TILE_K][TILE_N + 8];
    ws_im2col_coord k_coords[2][2 * WS_FP32_RUN_K]; // in A and in B: a ring of two runs
};

// A barrier of THREADS threads, which returns whether any of them passed true. The barriers below 3
// belong to __syncthreads and to ws_acquire_mma_turn.
template <int THREADS>
WS_DEVICE bool ws_sync_and_vote(unsigned barrier_index, bool predicate) {
    unsigned result;
    asm volatile("{.reg .pred p; setp.ne.b32 p, %1, 0; bar.red.or.pred p, %2, %3, p;"
                 "selp.b32 %0, 1, 0, p;}"
                 : "=r"(result)
                 : "r"((unsigned)predicate), "r"(3 + barrier_index), "n"(THREADS)
                 : "memory");
    return result;
}

WS_DEVICE bool ws_sync_warpgroup(bool predicate = false) {
    return ws_sync_and_vote<WS_WARPGROUP_SIZE>(1 + threadIdx.x / WS_WARPGROUP_SIZE, predicate);
}

// A thread's outputs. A warp has 32 rows and half of the columns, as 2 x MMA_TILES interleaved
// tiles of ws_mma_m16n8k4_f64, so that a thread's rows and its columns are consecutive.
template <int TILE_N, typename Sum = float>
struct ws_fp32_tile {
    static constexpr int ROWS = 4, MMA_TILES = TILE_N / 16, COLUMNS = 2 * MMA_TILES;
    Sum sums[ROWS][COLUMNS];

    // The coordinates of sums[i][j] within the tile.
    static __device__ int get_row(int i) {
        return int(threadIdx.x % 64 / 4) * ROWS + i;
    }
    static __device__ int get_column(int j) {
        return int(threadIdx.x / 64 % 2 * 4 + threadIdx.x % 4) * COLUMNS + j;
    }

    // Calls store(address, column, sum) for each output that lies inside `c`, in which the tile
    // starts at (first_row, first_column) of `group`.
    template <typename Store>
    __device__ __forceinline__ void for_each_output(const ws_im2col_view &c, int group,
                                                    int first_row, int first_column,
                                                    Store store) const {
        ws_im2col_coord columns[COLUMNS];
        for (int j = 0; j < COLUMNS; j++)
            columns[j] = ws_get_im2col_coord(c.columns, first_column + get_column(j));
#pragma unroll
        for (int i = 0; i < ROWS; i++) {
            ws_im2col_coord row = ws_get_group_coord(c, c.rows, group, first_row + get_row(i));
#pragma unroll
            for (int j = 0; j < COLUMNS; j++)
                if (!(row.mask & columns[j].mask))
                    store((float *)(c.base + row.offset + columns[j].offset),
                          first_column + get_column(j), sums[i][j]);
        }
    }

    // Adds the terms of one k element, in the columns j for which has_term(j) holds.
    template <typename Predicate>
    __device__ __forceinline__ void accumulate(const ws_fp32_tile_storage<TILE_N> &storage, int k,
                                               Predicate has_term) {
        auto a = *(const ws_float_vector<ROWS> *)&storage.a[k][get_row(0)];
        auto *b = (const float *)__builtin_assume_aligned(&storage.b[k][get_column(0)],
                                                          COLUMNS % 4 ? 8 : 16);
#pragma unroll
        for (int j = 0; j < COLUMNS; j++)
            if (has_term(j))
#pragma unroll
                for (int i = 0; i < ROWS; i++)
                    sums[i][j] += Sum(a.data[i]) * b[j];
    }

    // Adds the terms of the four k elements from `first_k` on.
    __device__ __forceinline__ void accumulate_step(const ws_fp32_tile_storage<TILE_N> &storage,
                                                    int first_k) {
        if constexpr (std::is_same_v<Sum, float>) {
#pragma unroll
            for (int k = first_k; k < first_k + 4; k++)
                accumulate(storage, k, [](int) { return true; });
        } else {
            unsigned k = first_k + threadIdx.x % 4,
                     column = threadIdx.x / 64 % 2 * 8 + threadIdx.x % WS_WARP_SIZE / 4;
            auto a = *(const ws_float_vector<ROWS> *)&storage.a[k][get_row(0)];
            const float *b = &storage.b[k][column * MMA_TILES];
#pragma unroll
            for (int j = 0; j < MMA_TILES; j++)
#pragma unroll
                for (int i = 0; i < ROWS; i += 2) {
                    double fragment[4];
                    for (int e = 0; e < 4; e++)
                        fragment[e] = sums[i + e / 2][e % 2 * MMA_TILES + j];
                    ws_mma_m16n8k4_f64(fragment, a.data[i], a.data[i + 1], b[j]);
                    for (int e = 0; e < 4; e++)
                        sums[i + e / 2][e % 2 * MMA_TILES + j] = fragment[e];
                }
        }
    }
};

// Copies the k-tiles of COUNT rows of A or columns of B. A thread has 4 k elements of every 32nd.
template <int COUNT>
struct ws_fp32_tile_loader {
    static constexpr int STEPS = WS_FP32_TILE_K / 4, ACCESSORS = (COUNT + 31) / 32;
    ws_im2col_accessor accessors[ACCESSORS];
    float values[ACCESSORS][STEPS];

    static __device__ int get_index(int i) {
        return (int)threadIdx.x % WS_WARPGROUP_SIZE / 4 + 32 * i;
    }

    __device__ __forceinline__ ws_fp32_tile_loader(const ws_im2col_view &view,
                                                   const ws_im2col_axis &axis, int group,
                                                   int first_index) {
        for (int i = 0; i < ACCESSORS; i++)
            accessors[i] = ws_make_im2col_accessor(
                view.base, ws_get_group_coord(view, axis, group, first_index + get_index(i)));
    }

    __device__ __forceinline__ void start_load(const ws_im2col_coord *k_coords) {
#pragma unroll
        for (int step = 0; step < STEPS; step++) {
            ws_im2col_coord coord = k_coords[4 * step + threadIdx.x % 4];
            for (int i = 0; i < ACCESSORS; i++)
                values[i][step] = accessors[i].load_masked(coord);
        }
    }

    // Returns whether one of the thread's elements is an infinity or a NaN.
    __device__ __forceinline__ bool finish_load(float (&k_tile)[WS_FP32_TILE_K][COUNT + 8]) const {
        float zero_if_finite = 0;
#pragma unroll
        for (int step = 0; step < STEPS; step++)
            for (int i = 0; i < ACCESSORS; i++) {
                zero_if_finite += 0 * values[i][step];
                if (COUNT % 32 == 0 || get_index(i) < COUNT)
                    k_tile[4 * step + threadIdx.x % 4][get_index(i)] = values[i][step];
            }
        return zero_if_finite != 0;
    }
};

// Accumulates a k-tile without the elements of B that lie outside its tensor, whose zeros would
// turn an infinity in A into NaN.
template <int TILE_N, typename Sum>
WS_DEVICE void ws_accumulate_without_padding(const ws_im2col_view &b, int column, int first_k,
                                             const ws_fp32_tile_storage<TILE_N> &storage,
                                             ws_fp32_tile<TILE_N, Sum> &tile) {
    asm volatile("" : "+r"(column)); // prevents hoisting of the masks, which would spill
    unsigned column_masks[ws_fp32_tile<TILE_N>::COLUMNS];
    for (int j = 0; j < tile.COLUMNS; j++)
        column_masks[j] = ws_get_im2col_coord(b.columns, column + tile.get_column(j)).mask;
#pragma unroll 1
    for (int k = 0; k < WS_FP32_TILE_K; k++) {
        unsigned mask = ws_get_im2col_coord(b.rows, first_k + k).mask;
        tile.accumulate(storage, k, [&](int j) { return !(mask & column_masks[j]); });
    }
}

// Returns the tile whose first element is (row, column) of `group`, summed over `k_range`, whose
// bounds are multiples of WS_FP32_TILE_K. All threads of a warpgroup must call it.
template <int TILE_N>
WS_DEVICE ws_fp32_tile<TILE_N> ws_compute_fp32_tile(const ws_gemm_views &views, int group, int row,
                                                    int column, ws_k_range k_range,
                                                    ws_fp32_tile_storage<TILE_N> &storage) {
    auto store_k_coords = [&](int first_offset) {
        unsigned offset = first_offset + threadIdx.x % WS_WARPGROUP_SIZE;
        for (int operand = 0; operand < 2; operand++)
            storage.k_coords[operand][offset % (2 * WS_FP32_RUN_K)] = ws_get_im2col_coord(
                operand ? views.b.rows : views.a.columns, k_range.first + offset);
    };
    ws_fp32_tile_loader<WS_FP32_TILE_M> a(views.a, views.a.rows, group, row);
    ws_fp32_tile_loader<TILE_N> b(views.b, views.b.columns, group, column);
    auto start_load = [&](unsigned offset) {
        a.start_load(storage.k_coords[0] + offset % (2 * WS_FP32_RUN_K));
        b.start_load(storage.k_coords[1] + offset % (2 * WS_FP32_RUN_K));
    };
    ws_fp32_tile<TILE_N> total = {};
    ws_fp32_tile<TILE_N, std::conditional_t<WS_FALLBACK_USES_FP64, double, float>> partial = {};
    auto flush_partial = [&] {
#pragma unroll
        for (int i = 0; i < total.ROWS; i++)
            for (int j = 0; j < total.COLUMNS; j++)
                total.sums[i][j] += (float)partial.sums[i][j], partial.sums[i][j] = 0;
    };
    int k_count = min(k_range.end, views.a.columns.count) - k_range.first;
    ws_sync_warpgroup();
    store_k_coords(0);
    ws_sync_warpgroup();
    start_load(0);
#pragma unroll 1
    for (int offset = 0; offset < k_count;) {
        int run_end = min(offset + WS_FP32_RUN_K, k_count);
        if (run_end < k_count)
            store_k_coords(run_end);
#pragma unroll 1
        for (; offset < run_end; offset += WS_FP32_TILE_K) {
            ws_sync_warpgroup();
            b.finish_load(storage.b);
            bool has_non_finite = ws_sync_warpgroup(a.finish_load(storage.a));
            if (offset + WS_FP32_TILE_K < k_count)
                start_load(offset + WS_FP32_TILE_K);
            if (has_non_finite && views.b.is_padded)
                ws_accumulate_without_padding(views.b, column, k_range.first + offset, storage,
                                              partial);
            else
#pragma unroll
                for (int k = 0; k < WS_FP32_TILE_K; k += 4)
                    partial.accumulate_step(storage, k);
        }
        if (!WS_FALLBACK_USES_FP64)
            flush_partial();
    }
    if (WS_FALLBACK_USES_FP64)
        flush_partial();
    return total;
}

#endif
#endif
