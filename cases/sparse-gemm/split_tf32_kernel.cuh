// The block-sparse GEMM on the TF32 tensor cores. Each element is split into high + low, and a
// product is low * high + high * low + high * high, which has FP32's accuracy. A thread block
// computes a tile of C from one row panel of A, and gathers the rows of B that the panel's blocks
// select. Each warp copies, splits and multiplies 32 columns of B, and all warps split A together.
#ifndef CASES_SPARSE_GEMM_SPLIT_TF32_KERNEL_CUH
#define CASES_SPARSE_GEMM_SPLIT_TF32_KERNEL_CUH

#include "cases/kernels/common/dependent_launch.cuh"
#include "cases/kernels/common/fast_divisor.cuh"
#include "cases/kernels/common/ptx.cuh"
#include "cases/sparse-gemm/panels.cuh"
#include "cases/sparse-gemm/split_tf32_accumulators.cuh"

struct ws_sparse_tf32_tile {
    static constexpr int N = 128; // one warpgroup, with a thread per column
    int m, stages;
    int blocks_per_sm; // bounds the registers of the wgmma version

    // A row of A's tile is at most WS_ROW_BYTES, and lies within one block.
    constexpr __host__ __device__ int get_k() const {
        return m < 32 ? m : 32;
    }
    // Two buffers for A's split tile, and then the stages of A and of B, in FP32. C reuses it all.
    constexpr __host__ __device__ int get_shared_bytes() const {
        return 4 * m * WS_ROW_BYTES + stages * get_k() * (m + N) * (int)sizeof(float);
    }
};

constexpr int WS_SPARSE_TF32_MAX_N = 1 << 27; // so that 4 rows of B span under 2^32 bytes

// blockIdx.y selects a group of `group_tiles` column tiles, blockIdx.x a panel and a tile of that
// group, and blockIdx.z the split-K slice.
struct ws_sparse_tf32_params {
    ws_panel_table table;
    unsigned m, n, k;
    ws_fast_divisor group_tiles;
    unsigned slice_length; // of a panel's rows; a multiple of the tile's k
    int64_t slice_stride;
    const float *a, *b;
    float *c;
};

#if WS_ARCH_SM80

// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): offsets within a tile

template <ws_sparse_tf32_tile TILE>
struct ws_sparse_warp_tile {
    static constexpr unsigned TILE_M = TILE.m, TILE_K = TILE.get_k(), STAGES = TILE.stages,
                              THREADS = ws_sparse_tf32_tile::N;
    static constexpr unsigned A_ROW_CHUNKS = TILE_K / 4, A_CHUNKS = TILE_M * A_ROW_CHUNKS;
    static constexpr unsigned A_BUFFER_CHUNKS = 2 * TILE_M * WS_ROW_CHUNKS,
                              B_FLOATS = TILE_K * WS_WARP_SIZE;
    static_assert(TILE_M * ws_sparse_tf32_tile::N * sizeof(float) <= TILE.get_shared_bytes());

    const ws_sparse_tf32_params &params;
    ws_row_panel panel;
    unsigned first_column;

    WS_DEVICE ws_float_chunk *get_shared_memory() {
        extern __shared__ __align__(1024) ws_float_chunk split_tf32_memory[];
        return split_tf32_memory;
    }
    WS_DEVICE ws_float_chunk *get_a_stage(unsigned stage) {
        return get_shared_memory() + 2 * A_BUFFER_CHUNKS + stage * A_CHUNKS;
    }
    WS_DEVICE float *get_b_stage(unsigned stage) {
        return (float *)get_a_stage(STAGES) +
               (threadIdx.x / WS_WARP_SIZE * STAGES + stage) * B_FLOATS;
    }
    WS_DEVICE float *get_c_tile() {
        return (float *)get_shared_memory() + threadIdx.x / WS_WARP_SIZE * TILE_M * WS_WARP_SIZE;
    }

    // Calls visit(index in a stage, row, row offset, chunk in the row) for the thread's chunks of
    // A; the offset is a constant multiple of 8. A thread splits those that it copies, so a stage
    // needs no barrier between warps.
    template <typename Visit>
    WS_DEVICE void for_each_a_chunk(Visit visit) {
#pragma unroll
        for (unsigned i = 0; i < A_CHUNKS; i += THREADS)
            if (A_CHUNKS % THREADS == 0 || threadIdx.x < A_CHUNKS)
                visit(i + threadIdx.x, threadIdx.x / A_ROW_CHUNKS, i / A_ROW_CHUNKS,
                      threadIdx.x % A_ROW_CHUNKS);
    }

    // Starts the copies of one k-tile. Elements beyond k may be NaN in A, so they become zeros.
    // Those beyond m or n reach only outputs that are not stored.
    __device__ __forceinline__ void copy_k_tile(ws_panel_location location, unsigned stage) const {
        unsigned lane = threadIdx.x % WS_WARP_SIZE, n = params.n;
        float *b_stage = get_b_stage(stage);
        auto get_a_source = [&](unsigned row, unsigned chunk) {
            return params.a + location.a_offset +
                   ((row << params.table.log_block_size) + 4 * chunk);
        };
        int k_count = (int)params.k - location.k_index;
        if (n % 4 == 0 && k_count >= (int)TILE_K) {
            unsigned column = first_column + lane % 8 * 4;
            const char *b = (const char *)(params.b + (column < n ? column : 0)) +
                            uint64_t{location.k_index + lane / 8} * (4 * n);
            b_stage += ws_get_warp_tile_index<1>(lane / 8, lane % 8 * 4);
#pragma unroll
            for (unsigned i = 0; i < TILE_K / 4; i++)
                ws_cp_async_16(ws_cvta_to_shared(b_stage + 4 * i * WS_WARP_SIZE),
                               b + uint64_t{16 * n} * i);
            for_each_a_chunk(
                [&](unsigned index, unsigned row, unsigned row_offset, unsigned chunk) {
                    ws_cp_async_16(ws_cvta_to_shared(get_a_stage(stage) + index),
                                   get_a_source(row + row_offset, chunk));
                });
            return;
        }
        const float *b = params.b + int64_t{location.k_index} * n + min(first_column + lane, n - 1);
#pragma unroll 1
        for (int row = 0; row < (int)TILE_K; row += 4, b_stage += 4 * WS_WARP_SIZE)
#pragma unroll
            for (int i = 0; i < 4; i++, b += n)
                ws_cp_async_zfill<4, false>(b_stage + ws_get_warp_tile_index<1>(i, lane), b,
                                            row + i < k_count ? 4 : 0);
        for_each_a_chunk([&](unsigned index, unsigned row, unsigned row_offset, unsigned chunk) {
            ws_cp_async_zfill<16, false>(get_a_stage(stage) + index,
                                         get_a_source(row + row_offset, chunk),
                                         4 * max(min(k_count - 4 * (int)chunk, 4), 0));
        });
    }

    template <typename Accumulators>
    __device__ __forceinline__ void run_mainloop(Accumulators &accumulators) const {
        unsigned begin = blockIdx.z * params.slice_length,
                 end = min(begin + params.slice_length, panel.row_length);
        int block_column = begin < end ? params.table.load_block_column(panel, begin) : 0;
        auto fill_stage = [&](unsigned position, unsigned stage) {
            if (position < end)
                copy_k_tile(params.table.locate(panel, position, block_column), stage);
            ws_cp_async_commit_group();
            if (position + TILE_K < end)
                block_column = params.table.load_block_column(panel, position + TILE_K);
        };
#pragma unroll 1
        for (unsigned stage = 0; stage < STAGES; stage++)
            fill_stage(begin + stage * TILE_K, stage);
#pragma unroll 1
        for (unsigned position = begin; position < end; position += TILE_K) {
            unsigned stage = (position - begin) / TILE_K % STAGES;
            ws_float_chunk *a_tile = get_shared_memory() + position / TILE_K % 2 * A_BUFFER_CHUNKS;
            ws_cp_async_wait_group<STAGES - 1>();
            for_each_a_chunk(
                [&](unsigned index, unsigned row, unsigned row_offset, unsigned chunk) {
                    Accumulators::stage_a(get_a_stage(stage)[index],
                                          a_tile + row_offset * WS_ROW_CHUNKS +
                                              ws_get_a_chunk_index(row, chunk));
                });
            ws_fence_proxy_async();
            __syncthreads();
            accumulators.multiply(a_tile, get_b_stage(stage), [&] {
                __syncwarp();
                fill_stage(position + STAGES * TILE_K, stage);
            });
        }
    }

    // Copies the warp's tile of C from shared memory, in whole rows of 128 bytes.
    __device__ __forceinline__ void store_c() const {
        unsigned lane = threadIdx.x % WS_WARP_SIZE, n = params.n;
        int row_count = min((int)params.m - panel.first_row, (int)TILE_M);
        float *c = params.c + blockIdx.z * params.slice_stride + int64_t{panel.first_row} * n +
                   first_column;
        if (n % 4 == 0) {
            unsigned row = lane / 8, column = lane % 8 * 4;
            row_count = first_column + column < n ? row_count - (int)row : 0;
            c += row * n + column;
#pragma unroll
            for (int i = 0; i < (int)TILE_M; i += 4)
                if (i < row_count)
                    *(ws_float_chunk *)(c + uint64_t{n} * i) =
                        *(const ws_float_chunk *)(get_c_tile() + i / 8 * 8 * WS_WARP_SIZE +
                                                  ws_get_warp_tile_index<2>(i % 8 + row, column));
        } else if (first_column + lane < n) {
#pragma unroll 4
            for (int row = 0; row < row_count; row++)
                c[uint64_t{n} * row + lane] = get_c_tile()[ws_get_warp_tile_index<2>(row, lane)];
        }
    }
};

// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)

#endif

// With mma.sync a thread holds both MMA tiles' fragments, so only 3 blocks fit on an SM.
template <ws_sparse_tf32_tile TILE>
static __global__ void __launch_bounds__(ws_sparse_tf32_tile::N,
                                         WS_ARCH_SM90A ? TILE.blocks_per_sm : 3)
    ws_sparse_tf32_gemm_kernel(
        [[maybe_unused]] const __grid_constant__ ws_sparse_tf32_params params) {
#if WS_ARCH_SM80
    auto [panel_index, group_tile] = ws_fast_divmod(blockIdx.x, params.group_tiles);
    unsigned first_column =
        (blockIdx.y * params.group_tiles.value + group_tile) * ws_sparse_tf32_tile::N;
    if (first_column >= params.n)
        return;
    ws_sparse_warp_tile<TILE> tile = {params, params.table.panels[panel_index],
                                      first_column + threadIdx.x / WS_WARP_SIZE * WS_WARP_SIZE};
    ws_griddepcontrol_launch_dependents();
    ws_sparse_tf32_accumulators<TILE.m, TILE.get_k()> accumulators;
    tile.run_mainloop(accumulators);
    if (__syncthreads_and(accumulators.is_finite())) {
        accumulators.store(tile.get_c_tile());
    } else {
        ws_sparse_fp32_accumulators<TILE.m, TILE.get_k()> fp32_accumulators;
        tile.run_mainloop(fp32_accumulators);
        __syncthreads();
        fp32_accumulators.store(tile.get_c_tile());
    }
    __syncwarp();
    tile.store_c();
#endif
}

#endif
