// The split-FP16 GEMM kernel for packed operands. The pipeline carries one extra stage before a
// tile's first k-tile, with the row statistics, and one after its last, with the scales.
#include "cases/kernels/gemm/split_fp16/epilogue.cuh"
#include "cases/kernels/gemm/split_fp16/scaled_products.cuh"
#include "cases/kernels/gemm/split_fp16/warp_pairs.cuh"

#if WS_ARCH_SM80

// Tiles are rasterized column by column within groups of GROUP_SIZE tile rows, so that concurrent
// blocks share operands in L2. Odd groups run in reverse, starting with the columns still in L2.
WS_DEVICE ws_tile_coord get_tile_coord(const ws_split_fp16_plan &plan, unsigned tile_index) {
    constexpr unsigned GROUP_SIZE = WS_RASTER_GROUP_SIZE;
    unsigned segment_tiles = plan.tiles_m * plan.tiles_n, group_tiles = GROUP_SIZE * plan.tiles_n;
    unsigned group = tile_index % segment_tiles / group_tiles,
             index_in_group = tile_index % segment_tiles % group_tiles;
    unsigned group_height = min(GROUP_SIZE, plan.tiles_m - group * GROUP_SIZE);
    unsigned column_index = group % 2 ? plan.tiles_n - 1 - index_in_group / group_height
                                      : index_in_group / group_height;
    return {int(tile_index / segment_tiles),
            int(group * GROUP_SIZE + index_in_group % group_height) * WS_TILE_M,
            int(column_index) * plan.tile_n};
}

// How many k-tiles follow the stage with a tile's statistics. The producer writes it while that
// stage is empty.
WS_DEVICE int &get_k_tile_count(const ws_pipeline &pipeline) {
    __shared__ int k_tile_counts[WS_PIPELINE_STAGES];
    return k_tile_counts[pipeline.stage_index];
}

template <int PANEL_N, int PANELS>
WS_DEVICE void produce_tile(const ws_split_fp16_plan &plan, ws_tile_coord tile,
                            ws_pipeline &pipeline) {
    // Reading the supports delays a block's first loads, which only a long tile makes up for.
    constexpr int MIN_SKIPPING_K_TILES = 32;
    ws_k_range k_tiles = ws_get_segment_k_tiles(plan, tile.segment);
    int earlier_k_tiles = ws_count_earlier_k_tiles(plan, tile.segment);
    if (plan.slice_k_tiles > MIN_SKIPPING_K_TILES)
        k_tiles = ws_find_needed_k_tiles(plan, tile, PANEL_N * PANELS);
    ws_mbarrier_wait_parity(pipeline.get_empty_barrier(), pipeline.phase ^ 1);
    if (threadIdx.x % WS_WARP_SIZE == 0)
        get_k_tile_count(pipeline) = k_tiles.end - k_tiles.first;
    __syncwarp();
    ws_load_stage(pipeline, ws_get_row_statistic(plan.a, tile.segment, tile.row),
                  WS_TILE_M * sizeof(int), ws_get_row_statistic(plan.b, tile.segment, tile.column),
                  sizeof(int) * PANEL_N * PANELS);
#pragma unroll 1
    for (int k_tile = earlier_k_tiles + k_tiles.first; k_tile < earlier_k_tiles + k_tiles.end;
         k_tile++) {
        ws_load_stage(pipeline, ws_get_packed_row(plan.a, k_tile, tile.row),
                      WS_TILE_M * WS_PACKED_ROW_BYTES);
        for (int panel = 0; panel < PANELS; panel++)
            ws_load_stage(pipeline,
                          ws_get_packed_row(plan.b, k_tile, tile.column + panel * PANEL_N),
                          PANEL_N * WS_PACKED_ROW_BYTES);
    }
    ws_load_stage(pipeline, ws_get_scale_info(plan.a, tile.segment, tile.row),
                  WS_TILE_M * sizeof(ws_scale_info),
                  ws_get_scale_info(plan.b, tile.segment, tile.column),
                  sizeof(ws_scale_info) * PANEL_N * PANELS);
}

struct tile_header {
    int k_tile_count;
    int max_row_statistic; // over both operands
};

// Consumes a tile's first stage. All warps get the same result.
template <int TILE_N>
WS_DEVICE tile_header read_tile_header(const ws_split_fp16_plan &plan, ws_tile_coord tile,
                                       ws_pipeline &pipeline) {
    const int4 *statistics = (const int4 *)__cvta_shared_to_generic(pipeline.get_stage_address());
    int rows = plan.a.padded_rows - tile.row;
    int columns = min(plan.b.padded_rows - tile.column, TILE_N), max_score = 0;
    ws_mbarrier_wait_parity(pipeline.get_full_barrier(), pipeline.phase);
#pragma unroll
    for (int first = 0; first < WS_TILE_M + TILE_N; first += 4 * WS_WARP_SIZE) {
        int index = first + 4 * (threadIdx.x % WS_WARP_SIZE);
        if (first ? index - WS_TILE_M < columns : index < rows) {
            int4 scores = statistics[index / 4];
            max_score = max(max(max_score, scores.x), max(max(scores.y, scores.z), scores.w));
        }
    }
    // The reductions also tell the compiler that both values are warp-uniform.
    tile_header header = {__reduce_max_sync(WS_FULL_MASK, get_k_tile_count(pipeline)),
                          __reduce_max_sync(WS_FULL_MASK, max_score)};
    ws_release_stage_with_fence(pipeline.get_empty_barrier());
    pipeline.advance();
    return header;
}

#if WS_ARCH_SM90A
// Equivalent to `k_tile_count` >= 1 calls of ws_mma_k_tile. In a narrow tile, the other warpgroup's
// turn is too short to cover the loads of A, so they are issued a k-tile ahead.
template <int COUNT>
WS_DEVICE void multiply_narrow_tile(ws_pipeline &pipeline, float (&accumulators)[COUNT],
                                    int k_tile_count) {
    ws_a_fragments fragments[2];
    uint32_t a_empty_barrier = pipeline.get_empty_barrier();
    ws_load_a_fragments(pipeline, fragments[0]);
    auto multiply = [&](const ws_a_fragments &a, ws_a_fragments &next_a) {
        float partial[COUNT];
        uint32_t b_empty_barrier = pipeline.get_empty_barrier();
        ws_mbarrier_wait_parity(pipeline.get_full_barrier(), pipeline.phase);
        ws_acquire_mma_turn();
        ws_issue_split_wgmma(partial, a, pipeline.get_stage_address());
        ws_release_mma_turn();
        ws_release_stage_with_fence(a_empty_barrier);
        pipeline.advance();
        a_empty_barrier = pipeline.get_empty_barrier();
        if (--k_tile_count)
            ws_load_a_fragments(pipeline, next_a);
        ws_wgmma_wait_group(partial);
        ws_mbarrier_arrive(b_empty_barrier);
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            accumulators[i] += partial[i];
        return k_tile_count > 0;
    };
    while (multiply(fragments[0], fragments[1]) && multiply(fragments[1], fragments[0]))
        ;
}
#endif

// Calls multiply(sums) to add one k-tile in several short sums. If registers allow (one panel), the
// k-tile is summed separately, so that `accumulators` is still rounded only once per k-tile.
template <int PANELS, int COUNT, typename Multiply>
WS_DEVICE void add_short_sums(float (&accumulators)[PANELS][COUNT], Multiply multiply) {
    if constexpr (PANELS > 1 || !WS_ARCH_SM90A) {
        multiply(accumulators);
    } else {
        float k_tile_sums[1][COUNT];
#pragma unroll
        for (float &sum : k_tile_sums[0])
            sum = -0.0F; // x + -0 is x, so the compiler drops the first addition
        multiply(k_tile_sums);
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            accumulators[0][i] += k_tile_sums[0][i];
    }
}

// Returns the warp's subtile flags.
template <int PANELS, int COUNT>
WS_DEVICE unsigned run_epilogue(const ws_split_fp16_plan &plan, const ws_output_writer &writer,
                                unsigned tile_index, ws_tile_coord origin, bool has_scaled_lows,
                                ws_pipeline &pipeline, float (&accumulators)[PANELS][COUNT]) {
    ws_epilogue_storage *storage =
        (ws_epilogue_storage *)__cvta_shared_to_generic(pipeline.get_stage_address());
    int warp_row = ws_get_warp_index() * WS_SUBTILE_M, lane_row = threadIdx.x % WS_WARP_SIZE / 4;
    origin.row += warp_row;
    ws_output_fragment<PANELS, COUNT> outputs = {
        accumulators, storage->row_scales + warp_row + lane_row, storage->column_scales};
    ws_mbarrier_wait_parity(pipeline.get_full_barrier(), pipeline.phase);
    // With beta = 0, storing is harmless: ws_store_subtiles overwrites what the guard rejects.
    bool is_stored = false;
    if (writer.beta == 0 && writer.is_vectorized) [[likely]] {
        is_stored = ws_store_aligned_rows<false>(plan, writer, origin,
                                                 ws_get_output_address(plan, writer, origin),
                                                 outputs, has_scaled_lows);
    } else if (writer.beta == 0 &&
               ws_are_all_outputs_accepted(plan, origin, outputs, has_scaled_lows)) {
        __syncwarp(); // forces a reload of the scales; keeping them in registers would spill
        ws_store_unaligned_rows(plan, writer, origin, outputs, storage);
        is_stored = true;
    }
    unsigned flags = 0;
    if (!is_stored && origin.row < plan.m) [[unlikely]]
        flags = ws_store_subtiles(
            plan, writer, tile_index, origin, outputs, has_scaled_lows, [&](int half) {
                return ws_get_magnitude_sum(*ws_get_row_statistic(
                    plan.a, origin.segment, origin.row + lane_row + 8 * half));
            });
    ws_release_stage_with_fence(pipeline.get_empty_barrier());
    pipeline.advance();
    return flags;
}

template <int PANEL_N, int PANELS>
WS_DEVICE unsigned consume_tile(const ws_split_fp16_plan &plan, const ws_output_writer &writer,
                                unsigned tile_index, ws_pipeline &pipeline) {
    ws_tile_coord tile = get_tile_coord(plan, tile_index);
    float accumulators[PANELS][PANEL_N / 2] = {};
    if (tile_index >= plan.early_tile_count)
        ws_griddepcontrol_wait();
    tile_header header = read_tile_header<PANEL_N * PANELS>(plan, tile, pipeline);
    auto for_each_k_tile = [&](auto multiply) {
#pragma unroll 1
        for (int remaining = header.k_tile_count; remaining; remaining--)
            multiply();
    };
    bool has_scaled_lows = header.max_row_statistic >= WS_SCALED_LOWS_FLAG;
    auto multiply_whole_k_tiles = [&] {
#if WS_ARCH_SM90A
        if constexpr (PANELS == 1 && PANEL_N > 32 && PANEL_N < 128) // 128 columns would spill
            multiply_narrow_tile(pipeline, accumulators[0], header.k_tile_count);
        else
#endif
            for_each_k_tile([&] { ws_mma_k_tile(pipeline, accumulators); });
    };
#if !WS_ARCH_SM90A
    if (PANELS == 1 && !has_scaled_lows) // so it has at least one k-tile
        ws_mma_paired_tile(pipeline, accumulators[0], header.k_tile_count,
                           header.max_row_statistic > 0);
    else
#endif
        if (header.max_row_statistic <= 0) [[likely]]
        multiply_whole_k_tiles();
    else if (has_scaled_lows)
        for_each_k_tile([&] {
            add_short_sums(accumulators, [&](auto &sums) { ws_mma_scaled_k_tile(pipeline, sums); });
        });
    else // a row has a high peak-to-mean ratio
        for_each_k_tile([&] {
            add_short_sums(accumulators,
                           [&](auto &sums) { ws_mma_k_tile<WS_MMA_K>(pipeline, sums); });
        });
    return run_epilogue(plan, writer, tile_index, tile, has_scaled_lows, pipeline, accumulators);
}

#endif

template <int PANEL_N, int PANELS>
static __global__ void __launch_bounds__(WS_SPLIT_FP16_THREADS, 1)
    ws_split_fp16_gemm_kernel(const __grid_constant__ ws_split_fp16_plan plan,
                              const __grid_constant__ ws_split_fp16_matrices matrices) {
#if WS_ARCH_SM80
    static_assert(PANEL_N <= WS_TILE_M && PANEL_N * PANELS % WS_SUBTILE_N == 0 &&
                  PANEL_N * PANELS <= WS_MAX_TILE_N);
    auto get_tile = [&](unsigned tile_index) { return get_tile_coord(plan, tile_index); };
    auto produce = [&](unsigned tile_index, ws_pipeline &pipeline) {
        ws_tile_coord tile = get_tile(tile_index);
        if (tile_index >= plan.early_tile_count)
            ws_griddepcontrol_wait();
        produce_tile<PANEL_N, PANELS>(plan, tile, pipeline);
    };
    auto consume = [&](unsigned tile_index, ws_pipeline &pipeline) {
        return consume_tile<PANEL_N, PANELS>(plan, matrices.c, tile_index, pipeline);
    };
    ws_run_warp_specialized(plan.tile_count, produce,
                            ws_guarded_consumer{plan, matrices, consume, get_tile});
#endif
}

void ws_split_fp16_enqueue_packed(const ws_split_fp16_plan &plan,
                                  const ws_split_fp16_matrices &matrices, cudaStream_t stream) {
    auto *kernel = plan.tile_n == 32    ? ws_split_fp16_gemm_kernel<32, 1>
                   : plan.tile_n == 64  ? ws_split_fp16_gemm_kernel<64, 1>
                   : plan.tile_n == 96  ? ws_split_fp16_gemm_kernel<96, 1>
                   : plan.tile_n == 128 ? ws_split_fp16_gemm_kernel<128, 1>
                   : plan.tile_n == 192 ? ws_split_fp16_gemm_kernel<96, 2>
                                        : ws_split_fp16_gemm_kernel<128, 2>;
    ws_launch_pipelined_kernel(
        kernel,
        {dim3(plan.block_count), WS_SPLIT_FP16_THREADS, sizeof(ws_recompute_storage), stream},
        WS_PIPELINE_STAGES, WS_STAGE_BYTES, plan, matrices);
}
