// The SIMT GEMM kernel. Each thread accumulates outer products into a small tile of C in registers,
// while the next k-tile is loaded into the other of two shared-memory stages.
//
// A tile scheduler maps a tile of C to its k-tiles. It has
//   work_tile                      a ws_simt_work_tile, with any further fields that it needs
//   get_work_tile(tile, index)     the work_tile of tile `index`
//   get_k_tile<TILE>(tile, index)  a ws_simt_k_tile, for 0 <= index < tile.k_tiles
//   READS_MEMORY                   whether get_k_tile reads memory
//   get_a_pitch()                  the distance between rows of A
#ifndef CASES_KERNELS_GEMM_SIMT_KERNEL_CUH
#define CASES_KERNELS_GEMM_SIMT_KERNEL_CUH

#include "cases/kernels/gemm/simt/epilogue.cuh"
#include "cases/kernels/gemm/split_k.cuh"

// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): offsets within a tile

struct ws_simt_k_tile {
    int64_t a_offset; // of the k-tile's first element in A
    int first_k;      // the k-tile's first row in B
};

template <typename Scheduler, typename A, typename B>
struct ws_simt_params {
    int m, n, k;
    Scheduler scheduler;
    A a;
    B b;
    ws_simt_output c;
    ws_simt_split_k split_k;
};

template <int COUNT, int STRIDE>
WS_DEVICE void ws_simt_load_fragment(float (&values)[COUNT], const float *source) {
#pragma unroll
    for (int i = 0; i < COUNT; i += 4) {
        float4 vector = *(const float4 *)(source + i / 4 * STRIDE);
        values[i] = vector.x, values[i + 1] = vector.y, values[i + 2] = vector.z,
        values[i + 3] = vector.w;
    }
}

// Accumulates k-tiles [k_tile, k_tile_end). start_load(index, stage) issues the loads of a k-tile;
// it is called for each k-tile in order, and for two past the end. finish_load(stage) completes
// those loads. initialize() runs while the first k-tile is in flight. WIDTH is the loads' vector
// width.
template <int WIDTH, ws_simt_tile TILE, typename StartLoad, typename FinishLoad,
          typename Initialize>
WS_DEVICE void ws_simt_run_mainloop(int k_tile, int k_tile_end, float *shared,
                                    ws_simt_accumulators<TILE> &accumulators,
                                    const StartLoad &start_load, const FinishLoad &finish_load,
                                    const Initialize &initialize) {
    constexpr ws_simt_tile tile = TILE;
    constexpr int ROWS = TILE.thread_m, COLUMNS = TILE.thread_n;
    constexpr int SLICE_K = TILE.k / TILE.k_slices, B_OFFSET = TILE.get_a_offset(TILE.k);
    constexpr int STAGE_FLOATS = TILE.get_stage_floats();
    static_assert(SLICE_K % 8 == 0 || SLICE_K == 4,
                  "a slice's k elements must be evenly spaced in A's stage");
    float a_fragments[2][ROWS], b_fragments[2][COLUMNS];
    int stage_offset = 0;
    auto wait_for_stage = [&] {
        finish_load(shared + stage_offset);
        __syncthreads();
    };
    const float *a_start =
        shared + ws_simt_keep_in_register<WIDTH>(tile.get_a_offset(accumulators.slice * SLICE_K) +
                                                 accumulators.row);
    const float *b_start =
        shared +
        ws_simt_keep_in_register<WIDTH>(tile.get_b_offset(accumulators.slice * SLICE_K) +
                                        accumulators.column) +
        B_OFFSET;
    auto load_fragments = [&](int k_index) {
        constexpr ws_simt_tile tile = TILE;
        ws_simt_load_fragment<ROWS, 16>(a_fragments[k_index % 2],
                                        a_start + stage_offset + tile.get_a_offset(k_index));
        ws_simt_load_fragment<COLUMNS, 32>(b_fragments[k_index % 2],
                                           b_start + stage_offset + tile.get_b_offset(k_index));
    };

    start_load(k_tile, shared);
    initialize();
    wait_for_stage();
    start_load(k_tile + 1, shared + STAGE_FLOATS);
    load_fragments(0);
    while (k_tile < k_tile_end) {
        float partial_sums[ROWS][COLUMNS] = {};
        int flush_k_tile = TILE.flush_interval
                               ? min(k_tile_end, k_tile + TILE.flush_interval / SLICE_K)
                               : k_tile_end;
#pragma unroll 1
        do {
#pragma unroll
            for (int k_index = 0; k_index < SLICE_K; k_index++) {
                if (k_index == SLICE_K - 1) {
                    stage_offset = STAGE_FLOATS - stage_offset;
                    wait_for_stage();
                }
                load_fragments((k_index + 1) % SLICE_K);
                // If the loads were issued at the top of the loop, the compiler would sink them to
                // their use.
                if (k_index == SLICE_K - 1)
                    start_load(k_tile + 2, shared + (STAGE_FLOATS - stage_offset));
                // In serpentine order, each FMA reuses an operand of the previous one.
#pragma unroll
                for (int j = 0; j < COLUMNS; j++)
#pragma unroll
                    for (int position = 0; position < ROWS; position++) {
                        int i = j % 2 ? ROWS - 1 - position : position;
                        partial_sums[i][j] = fmaf(a_fragments[k_index % 2][i],
                                                  b_fragments[k_index % 2][j], partial_sums[i][j]);
                    }
            }
        } while (++k_tile < flush_k_tile);
#pragma unroll
        for (int i = 0; i < ROWS; i++)
#pragma unroll
            for (int j = 0; j < COLUMNS; j++)
                accumulators.values[i][j] += partial_sums[i][j];
        // Without blocking, the break shows the compiler that accumulators.values is not live in
        // the inner loop.
        if (!TILE.flush_interval)
            break;
    }
}

// Accumulates k-tiles [k_tile, k_tile_end) of `work_tile`.
template <ws_simt_tile TILE, typename Scheduler, typename A, typename B>
WS_DEVICE void ws_simt_accumulate_tile(ws_simt_params<Scheduler, A, B> &params,
                                       const typename Scheduler::work_tile &work_tile, int k_tile,
                                       int k_tile_end, float *shared,
                                       ws_simt_accumulators<TILE> &accumulators) {
    constexpr int B_OFFSET = TILE.get_a_offset(TILE.k);
    ws_simt_tile_loader<TILE, A, true> a_loader(params.scheduler.get_a_pitch(),
                                                params.m - work_tile.first_row);
    ws_simt_tile_loader<TILE, B, false> b_loader(params.n, params.n - work_tile.first_column);

    // A k-tile past the end is empty. If the scheduler reads memory, it is queried one k-tile
    // ahead.
    auto find_k_tile = [&](int index) {
        return index < k_tile_end ? params.scheduler.template get_k_tile<TILE>(work_tile, index)
                                  : ws_simt_k_tile{0, params.k};
    };
    ws_simt_k_tile next_k_tile = find_k_tile(k_tile);
    auto start_load = [&](int index, float *stage) {
        if (!Scheduler::READS_MEMORY)
            next_k_tile = find_k_tile(index);
        int remaining_k = params.k - next_k_tile.first_k, n = params.n;
        int64_t b_offset = uint64_t{(unsigned)next_k_tile.first_k} * (unsigned)n +
                           (unsigned)work_tile.first_column;
        a_loader.start_load(params.a, next_k_tile.a_offset, remaining_k, stage);
        b_loader.start_load(params.b, b_offset, remaining_k, stage + B_OFFSET);
        next_k_tile = find_k_tile(index + 1);
    };
    auto finish_load = [&](float *stage) {
        a_loader.finish_load(params.a, stage);
        b_loader.finish_load(params.b, stage + B_OFFSET);
    };
    ws_simt_run_mainloop<B::WIDTH>(k_tile, k_tile_end, shared, accumulators, start_load,
                                   finish_load, [&] {
                                       params.a.initialize();
                                       params.b.initialize();
                                       __syncthreads();
                                   });
}

// `buffer` is shared memory.
template <ws_simt_tile TILE, typename Scheduler, typename A, typename B>
WS_DEVICE void ws_simt_store_tile(const ws_simt_params<Scheduler, A, B> &params,
                                  const typename Scheduler::work_tile &work_tile, float4 *buffer,
                                  const ws_simt_accumulators<TILE> &accumulators) {
    ws_simt_output_view c = params.c.get_tile_view(work_tile);
    if (B::WIDTH == 4 || params.n % 4 == 0)
        ws_simt_store_aligned_rows(c, accumulators);
    else
        ws_simt_store_unaligned_rows(c, buffer, accumulators);
}

// Params is a ws_simt_params, or another type with `scheduler`, `c`, `split_k`, and overloads of
// ws_simt_accumulate_tile and ws_simt_store_tile.
template <ws_simt_tile TILE, typename Params>
static __global__ void __launch_bounds__(TILE.get_thread_count(), TILE.blocks_per_sm)
    ws_simt_gemm_kernel(Params params) {
    extern __shared__ float4 ws_simt_shared[];
    constexpr int TILE_FLOAT4S = TILE.m * TILE.n / 4;
    constexpr ws_simt_tile tile = TILE;
    const ws_split_k_plan &split_k = params.split_k.reduction;
    ws_griddepcontrol_launch_dependents();
    ws_griddepcontrol_wait();
    unsigned unsplit_tiles = (unsigned)params.split_k.unsplit_tiles,
             split_block = blockIdx.x - unsplit_tiles;
    bool is_unsplit = blockIdx.x < unsplit_tiles;
    unsigned split_tile = is_unsplit ? 0 : split_block / split_k.slice_count,
             split_k_slice = split_block - split_tile * split_k.slice_count;
    auto work_tile =
        params.scheduler.get_work_tile(tile, is_unsplit ? blockIdx.x : unsplit_tiles + split_tile);
    int k_tile = 0, k_tile_end = work_tile.k_tiles;
    if (!is_unsplit) {
        int slice_k_tiles = work_tile.k_tiles / split_k.slice_count,
            remainder = work_tile.k_tiles % split_k.slice_count;
        k_tile = (int)split_k_slice * slice_k_tiles + min((int)split_k_slice, remainder);
        k_tile_end = k_tile + slice_k_tiles + ((int)split_k_slice < remainder);
    }

    ws_simt_accumulators<TILE> accumulators;
    ws_simt_accumulate_tile(params, work_tile, k_tile, k_tile_end, (float *)ws_simt_shared,
                            accumulators);
    // Epilogue: reduce over the block's k-slices, and store.
    ws_cp_async_wait_all();
    __syncthreads();
    if constexpr (TILE.k_slices > 1) {
        if (accumulators.slice)
            accumulators.store_partial(ws_simt_shared + (accumulators.slice - 1) * TILE_FLOAT4S);
        __syncthreads();
        if (accumulators.slice)
            return;
        for (int slice = 0; slice < TILE.k_slices - 1; slice++)
            accumulators.add_partial(ws_simt_shared + slice * TILE_FLOAT4S);
    }
    if (is_unsplit)
        return ws_simt_store_tile(
            params, work_tile, ws_simt_shared + (TILE.k_slices - 1) * TILE_FLOAT4S, accumulators);
    float *partial =
        split_k.partials + split_k_slice * split_k.slice_stride + split_tile * 4 * TILE_FLOAT4S;
    ws_simt_store_aligned_rows(ws_simt_output_view{partial, (unsigned)TILE.n, TILE.m, TILE.n},
                               accumulators);
}

// Enqueues a plan whose tile_index refers to the table TILES.
template <const auto &TILES, int INDEX = 0, typename Params>
static void ws_simt_launch(const ws_simt_plan *plan, const Params &params, cudaStream_t stream) {
    if constexpr (INDEX + 1 < sizeof TILES / sizeof *TILES)
        if (plan->tile_index != INDEX)
            return ws_simt_launch<TILES, INDEX + 1>(plan, params, stream);
    constexpr ws_simt_tile TILE = TILES[INDEX];
    auto [unsplit_tiles, reduction] = plan->split_k;
    auto block_count =
        unsigned(unsplit_tiles + (plan->tile_count - unsplit_tiles) * reduction.slice_count);
    ws_launch_kernel(
        ws_simt_gemm_kernel<TILE, Params>,
        {block_count, (unsigned)TILE.get_thread_count(), (size_t)TILE.get_shared_bytes(), stream},
        plan->overlaps_calls, params);
    if (reduction.partials)
        ws_split_k_enqueue_with_epilogue(
            reduction,
            ws_simt_split_k_epilogue<decltype(params.scheduler)>{params.scheduler, TILE,
                                                                 (unsigned)unsplit_tiles, params.c},
            stream);
}

template <const auto &TILES, typename Scheduler, typename A, typename B>
static void ws_simt_launch_with_scheduler(const ws_simt_plan *plan, Scheduler scheduler, A a, B b,
                                          float *c, cudaStream_t stream) {
    auto [m, n, k] = plan->shape;
    ws_simt_launch<TILES>(plan,
                          ws_simt_params<Scheduler, A, B>{(int)m,
                                                          (int)n,
                                                          (int)k,
                                                          scheduler,
                                                          a,
                                                          b,
                                                          {{c, (unsigned)n, (int)m, (int)n}, 0, 1},
                                                          plan->split_k},
                          stream);
}

// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)

#endif
