// The split-FP16 GEMM for shapes where one operand is much larger than the other. Packing that
// operand would triple its memory traffic, so it stays unpacked: a block copies its rows unchanged,
// and splits them in registers. It is the kernel's operand A. Only the other, B, is packed.
//
// A splitter converts stored elements into FP16 halves. It is built from a ws_matrix_source, and
// has
//   matrix               that source
//   tile_type            a ws_unpacked_tile
//   shared_storage       its other data in shared memory
//   thread_state         a thread's state during a tile, initialized to {}
//   initialize(...)      called once, by both consumer warpgroups
//   convert_tile(...)    computes a k-tile's fragments, and a rescale factor for each row
//   finalize(...)        leaves lane 4 g + t with the accumulators, scales and magnitude sums of
//   rows g and g + 8
#ifndef CASES_KERNELS_GEMM_SPLIT_FP16_UNPACKED_KERNEL_CUH
#define CASES_KERNELS_GEMM_SPLIT_FP16_UNPACKED_KERNEL_CUH

#include "cases/kernels/gemm/split_fp16/epilogue.cuh"
#include "cases/kernels/gemm/split_fp16/scaled_products.cuh"
#include "cases/kernels/gemm/split_fp16/split.cuh"
#include "cases/kernels/gemm/split_fp16/unpacked_tile.cuh"

// One pipeline stage. `packed_tile` holds TILE_N rows of the packed operand or, in the extra stage
// after a tile's last k-tile, their scales.
template <int TILE_N, typename Splitter>
struct alignas(WS_SWIZZLE_BYTES) ws_unpacked_stage {
    char packed_tile[TILE_N * WS_PACKED_ROW_BYTES];
    typename Splitter::tile_type unpacked_tile;
};

template <int TILE_N, typename Splitter>
constexpr int WS_UNPACKED_STAGES = ((220 << 10) - sizeof(typename Splitter::shared_storage)) /
                                   sizeof(ws_unpacked_stage<TILE_N, Splitter>);

#if WS_ARCH_SM80

constexpr int WS_PRODUCER_BARRIER = 3;

// Returns the sum over a quad, the four lanes that share a row.
WS_DEVICE float ws_quad_reduce_sum(float value) {
    value += __shfl_xor_sync(WS_FULL_MASK, value, 1);
    return value + __shfl_xor_sync(WS_FULL_MASK, value, 2);
}

// Tiles that share rows of the unpacked operand have consecutive indices.
WS_DEVICE ws_tile_coord ws_get_unpacked_tile_coord(const ws_split_fp16_plan &plan,
                                                   unsigned tile_index) {
    unsigned tile_row = tile_index / plan.tiles_n;
    return {int(tile_row / plan.tiles_m), int(tile_row % plan.tiles_m) * WS_TILE_M,
            int(tile_index % plan.tiles_n) * plan.tile_n};
}

template <typename Stage, typename Splitter, typename Pipeline>
WS_DEVICE void ws_produce_unpacked_tile(const ws_split_fp16_plan &plan, const Splitter &a,
                                        unsigned tile_index, Pipeline &pipeline) {
    constexpr int PACKED_BYTES = sizeof(Stage::packed_tile);
    ws_tile_coord tile = ws_get_unpacked_tile_coord(plan, tile_index);
    int entry = int((unsigned)tile.segment / plan.split_k_slices);
    ws_k_range k_tiles = ws_get_segment_k_tiles(plan, tile.segment);
    auto load_packed_stage = [&](const void *source, int bytes) {
        ws_bar_sync(WS_PRODUCER_BARRIER, WS_WARPGROUP_SIZE);
        if (ws_get_warp_index() == WS_CONSUMER_WARPS)
            ws_load_stage(pipeline, source, bytes);
        else
            pipeline.advance();
    };
    // The first unpacked tiles are prefetched while the pack kernel is still running.
    int prefetch_end =
        tile_index == blockIdx.x ? min(k_tiles.first + (int)pipeline.stage_count, k_tiles.end) : 0;
    int packed_k_tile = k_tiles.first;
    Pipeline unpacked_pipeline = pipeline;
#pragma unroll 1
    for (int k_tile = k_tiles.first; k_tile < k_tiles.end; unpacked_pipeline.advance()) {
        ws_mbarrier_wait_parity(unpacked_pipeline.get_empty_barrier(), unpacked_pipeline.phase ^ 1);
        ((Stage *)__cvta_shared_to_generic(unpacked_pipeline.get_stage_address()))
            ->unpacked_tile.start_load(a.matrix, entry, plan.m, plan.k, tile.row, k_tile);
        ws_cp_async_mbarrier_arrive(unpacked_pipeline.get_full_barrier());
        if (++k_tile < prefetch_end)
            continue;
        ws_griddepcontrol_wait();
#pragma unroll 1
        for (; packed_k_tile < k_tile; packed_k_tile++)
            load_packed_stage(
                ws_get_packed_row(plan.b, entry * plan.k_tiles + packed_k_tile, tile.column),
                PACKED_BYTES);
    }
    ws_mbarrier_wait_parity(pipeline.get_empty_barrier(), pipeline.phase ^ 1);
    ws_mbarrier_arrive(pipeline.get_full_barrier());
    load_packed_stage(ws_get_scale_info(plan.b, tile.segment, tile.column),
                      PACKED_BYTES / WS_PACKED_ROW_BYTES * sizeof(ws_scale_info));
}

// The tensor-core sums that are in flight together.
template <int COUNT>
using ws_partial_ring = float[COUNT > 16 ? 2 : WS_K_STEPS][COUNT];

// accumulators = rescale_factors * accumulators + one k-tile. Every row uses tensor-core sums of
// one k-step. The wgmma of later k-steps overlaps the addition of each. With scaled low halves, a
// panel starts with another sum, of all its small products.
//
// `never` is false, but not visibly so. A wgmma then depends on the last use of its registers;
// without that, the compiler issues it early into further registers, and spills.
template <bool SCALED_LOWS, int PANELS, int COUNT>
WS_DEVICE void ws_mma_unpacked_k_tile(float (&accumulators)[PANELS][COUNT],
                                      ws_partial_ring<COUNT> &partials,
                                      const float (&rescale_factors)[2], const ws_a_fragments &a,
                                      uint32_t b_address, [[maybe_unused]] bool never) {
    constexpr bool HAS_SMALL_SUM = SCALED_LOWS && WS_ARCH_SM90A;
    constexpr int PANEL_SUMS = WS_K_STEPS + HAS_SMALL_SUM, PARTIAL_COUNT = PANELS * PANEL_SUMS,
                  RING_SIZE = sizeof partials / sizeof *partials, LOOKAHEAD = RING_SIZE - 1;
    float k_tile_sums[COUNT];
    auto issue = [&](float (&partial)[COUNT], int panel, int step) {
        uint32_t address = b_address + panel * 2 * COUNT * WS_PACKED_ROW_BYTES;
#if WS_ARCH_SM90A
        if (!SCALED_LOWS)
            ws_issue_split_wgmma(partial, a, address, step, 1, never);
        else if (step < 0)
            ws_issue_small_products(partial, a, address, never);
        else
            ws_issue_large_products(partial, a, address, step, never);
#else
        ws_run_split_mma_sync(partial, a.high, a.low, address, step, 1,
                              1 / ws_get_low_scale(SCALED_LOWS));
#endif
    };
    ws_acquire_mma_turn();
#pragma unroll
    for (int issued = 0; issued < PARTIAL_COUNT + LOOKAHEAD; issued++) {
        if (issued < PARTIAL_COUNT)
            issue(partials[issued % RING_SIZE], issued / PANEL_SUMS,
                  issued % PANEL_SUMS - HAS_SMALL_SUM);
        if (issued == PARTIAL_COUNT - 1)
            ws_release_mma_turn();
        int completed = issued - LOOKAHEAD, position = completed % PANEL_SUMS;
        if (completed < 0)
            continue;
        if (issued < PARTIAL_COUNT)
            ws_wgmma_wait_group<LOOKAHEAD>(partials[completed % RING_SIZE]);
        else
            ws_wgmma_wait_group(partials[completed % RING_SIZE]);
        float factor = HAS_SMALL_SUM && position == 0 ? 1 / WS_LOW_SCALE : 1;
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            float &sum = accumulators[completed / PANEL_SUMS][i];
            k_tile_sums[i] =
                partials[completed % RING_SIZE][i] * factor + (position ? k_tile_sums[i] : 0.0F);
            if (position == PANEL_SUMS - 1)
                sum = fmaf(sum, rescale_factors[i / 2 % 2], k_tile_sums[i]);
        }
    }
}

// Returns the warp's subtile flags.
template <int TILE_N, typename Splitter, typename Pipeline>
WS_DEVICE unsigned ws_consume_unpacked_tile(const ws_split_fp16_plan &plan, const Splitter &a,
                                            const ws_output_writer &writer, unsigned tile_index,
                                            Pipeline &pipeline) {
    constexpr int PANELS = TILE_N > 64 ? 2 : 1, COUNT = TILE_N / PANELS / 2;
    __shared__ typename Splitter::shared_storage splitter_storage;
    __shared__ ws_scale_info row_scales[WS_TILE_M];
    auto wait_for_stage = [&] {
        ws_mbarrier_wait_parity(pipeline.get_full_barrier(), pipeline.phase);
        return (const ws_unpacked_stage<TILE_N, Splitter> *)__cvta_shared_to_generic(
            pipeline.get_stage_address());
    };
    ws_tile_coord origin = ws_get_unpacked_tile_coord(plan, tile_index);
    ws_k_range k_tiles = ws_get_segment_k_tiles(plan, origin.segment);
    typename Splitter::thread_state state = {};
    float accumulators[PANELS][COUNT] = {};
    ws_griddepcontrol_wait();
    bool has_scaled_lows = __any_sync(WS_FULL_MASK, *plan.b.row_statistics >= WS_SCALED_LOWS_FLAG);
    if (tile_index == blockIdx.x)
        a.initialize(splitter_storage, has_scaled_lows);
    auto run_mainloop = [&]<bool SCALED_LOWS> {
        ws_partial_ring<COUNT> partials = {};
#pragma unroll 1
        for (int k_tile = k_tiles.first; k_tile < k_tiles.end; k_tile++, pipeline.advance()) {
            ws_a_fragments fragments;
            float rescale_factors[2];
            a.convert_tile(state, splitter_storage, wait_for_stage()->unpacked_tile, plan, k_tile,
                           SCALED_LOWS, fragments, rescale_factors);
#pragma unroll
            for (int i = 0; i < 4 * WS_K_STEPS; i++) // completes them before the wgmma fence
                asm volatile(""
                             : "+r"(fragments.high[i / 4][i % 4]),
                               "+r"(fragments.low[i / 4][i % 4]));
            ws_mma_unpacked_k_tile<SCALED_LOWS>(accumulators, partials, rescale_factors, fragments,
                                                pipeline.get_stage_address(), plan.k < 0);
            // No proxy fence: `unpacked_tile` stays in the generic proxy, and `packed_tile` in the
            // async proxy.
            ws_mbarrier_arrive(pipeline.get_empty_barrier());
        }
    };
    if (has_scaled_lows) [[unlikely]]
        run_mainloop.template operator()<true>();
    else
        run_mainloop.template operator()<false>();

    ws_scale_info lane_scales[2];
    float magnitude_sums[2];
    a.finalize(state, splitter_storage, accumulators, lane_scales, magnitude_sums);
    int warp_row = ws_get_warp_index() * WS_SUBTILE_M,
        row = warp_row + threadIdx.x % WS_WARP_SIZE / 4;
    if (threadIdx.x % 4 == 0)
        row_scales[row] = lane_scales[0], row_scales[row + 8] = lane_scales[1];
    __syncwarp();
    origin.row += warp_row;
    ws_output_fragment<PANELS, COUNT> outputs = {
        accumulators, row_scales + row, (const ws_scale_info *)wait_for_stage()->packed_tile};
    unsigned flags = ws_store_subtiles(
        plan, writer, tile_index, origin, outputs, has_scaled_lows,
        [&](int half) { return has_scaled_lows ? magnitude_sums[half] : INFINITY; });
    __syncwarp(); // orders the loads of `row_scales` before the next tile's stores
    ws_release_stage_with_fence(pipeline.get_empty_barrier());
    pipeline.advance();
    return flags;
}

#endif

template <int TILE_N, typename Splitter>
static __global__ void __launch_bounds__(WS_SPLIT_FP16_THREADS, 1)
    ws_split_fp16_unpacked_gemm_kernel(const __grid_constant__ ws_split_fp16_plan plan,
                                       const __grid_constant__ ws_split_fp16_matrices matrices) {
#if WS_ARCH_SM80
    using stage_type = ws_unpacked_stage<TILE_N, Splitter>;
    using pipeline_type =
        ws_basic_pipeline<WS_UNPACKED_STAGES<TILE_N, Splitter>, sizeof(stage_type)>;
    Splitter a = {matrices.a};
    auto produce = [&](unsigned tile_index, pipeline_type &pipeline) {
        ws_produce_unpacked_tile<stage_type>(plan, a, tile_index, pipeline);
    };
    auto consume = [&](unsigned tile_index, pipeline_type &pipeline) {
        return ws_consume_unpacked_tile<TILE_N>(plan, a, matrices.c, tile_index, pipeline);
    };
    auto get_tile = [&](unsigned tile_index) {
        return ws_get_unpacked_tile_coord(plan, tile_index);
    };
    ws_run_warp_specialized<pipeline_type, 2, true>(
        plan.tile_count, produce, ws_guarded_consumer{plan, matrices, consume, get_tile});
#endif
}

// A ws_split_fp16_launcher.
template <typename Splitter>
static void ws_split_fp16_enqueue_unpacked(const ws_split_fp16_plan &plan,
                                           const ws_split_fp16_matrices &matrices,
                                           cudaStream_t stream) {
    auto launch = [&]<int TILE_N> {
        if (plan.tile_n == TILE_N)
            ws_launch_pipelined_kernel(ws_split_fp16_unpacked_gemm_kernel<TILE_N, Splitter>,
                                       {dim3(plan.block_count), WS_SPLIT_FP16_THREADS,
                                        sizeof(ws_recompute_storage), stream},
                                       WS_UNPACKED_STAGES<TILE_N, Splitter>,
                                       sizeof(ws_unpacked_stage<TILE_N, Splitter>), plan, matrices);
    };
    launch.template operator()<32>();
    launch.template operator()<64>();
    launch.template operator()<128>();
}

#endif
