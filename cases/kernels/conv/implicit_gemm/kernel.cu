// The kernel of the split-FP16 implicit GEMM, and its split-K reduction.
#include "cases/kernels/conv/implicit_gemm/epilogue.cuh"
#include "cases/kernels/conv/implicit_gemm/patch.cuh"
#include "cases/kernels/gemm/split_k.cuh"

#include <iterator>
#include <type_traits>

// ---- GEMM ----

// One consumer warpgroup per 64 rows, and one warpgroup for the producer and helper warps.
static constexpr __host__ __device__ int get_thread_count(int tile_m) {
    return 2 * tile_m + WS_WARPGROUP_SIZE;
}

// The pipeline holds only B. It has few stages because unused shared memory serves as L1 cache,
// which captures the overlap between adjacent windows of A.
static constexpr __host__ __device__ int get_stage_count(ws_implicit_gemm_tile tile) {
    return tile.has_patches ? WS_MAX_PATCH_STAGES : tile.n <= 64 ? 6 : 512 / tile.n;
}

#if WS_ARCH_SM80

// Fills in the coordinates of a k-tile of A or, with patches, of a block of channels.
template <bool HAS_PATCHES>
WS_DEVICE void fill_k_coords(const ws_implicit_gemm_plan &plan, int index,
                             ws_k_coord_table *table) {
    auto get_coord = [&](int k) {
        return ws_get_im2col_coord(HAS_PATCHES ? plan.patch.pixels.columns : plan.views.a.columns,
                                   index * WS_TILE_K + k);
    };
    ws_fill_k_coord_table(plan, get_coord, table);
}

// Each stage holds one k-tile of B, and the coordinates of the next k-tile of A. With patches, a
// stage that starts a round has those of the next block of channels.
template <int TILE_N, bool HAS_PATCHES, typename Pipeline>
WS_DEVICE void run_producer(const ws_implicit_gemm_plan &plan, int work_index, Pipeline &pipeline,
                            ws_k_coord_table *k_coord_tables) {
    ws_work_tile work = ws_get_work_tile(plan, work_index);
    int next_first_k_tile = ws_get_work_tile(plan, work_index + gridDim.x).k_tiles.first;
    const char *packed_b =
        ws_get_packed_row(plan.pack_plan.a, work.k_tiles.first, ws_get_packed_column(plan, work));
    ws_griddepcontrol_wait();
#pragma unroll 1
    for (int next_k_tile = work.k_tiles.first + 1, next_block = 1, tap = 0;
         next_k_tile <= work.k_tiles.end; next_k_tile++) {
        ws_mbarrier_wait_parity(pipeline.get_empty_barrier(), pipeline.phase ^ 1);
        ws_k_coord_table *table = &k_coord_tables[pipeline.stage_index];
        if (!HAS_PATCHES)
            fill_k_coords<false>(
                plan, next_k_tile < work.k_tiles.end ? next_k_tile : next_first_k_tile, table);
        else if (tap == 0 || tap == plan.patch.round_taps)
            fill_k_coords<HAS_PATCHES>(plan, next_block < plan.patch.block_count ? next_block : 0,
                                       table);
        if (HAS_PATCHES && ++tap == (int)plan.patch.tap_count.value)
            tap = 0, next_block++;
        __syncwarp();
        ws_load_stage(pipeline, packed_b, TILE_N * WS_PACKED_ROW_BYTES);
        packed_b += size_t{WS_PACKED_ROW_BYTES} * plan.pack_plan.m;
    }
}

// What the consumers need to finish a work tile, and to start loading the next one.
template <ws_implicit_gemm_tile TILE>
struct work_table {
    ws_epilogue_table<TILE.m, TILE.n> epilogue;
    ws_im2col_coord next_rows[TILE.has_patches ? 2 * TILE.m : TILE.m]; // in A, or in the patch
    short next_window_offsets[TILE.has_patches ? TILE.m : 1];
    int next_k_tiles;
};

// A second pipeline carries these tables from the three helper warps to the consumers.
constexpr int TABLE_STAGES = 2, HELPER_THREADS = 3 * WS_WARP_SIZE;
template <ws_implicit_gemm_tile TILE>
struct table_pipeline : ws_basic_pipeline<TABLE_STAGES, sizeof(work_table<TILE>)> {
    __device__ work_table<TILE> *get_table() const {
        return (work_table<TILE> *)__cvta_shared_to_generic(this->get_stage_address());
    }
    __device__ const work_table<TILE> &wait_for_table() const {
        ws_mbarrier_wait_parity(this->get_full_barrier(), this->phase);
        return *get_table();
    }
};

template <ws_implicit_gemm_tile TILE>
WS_DEVICE void fill_work_table(const ws_implicit_gemm_plan &plan, int work_index,
                               work_table<TILE> *table) {
    int helper_warp = ws_get_warp_index() % 3;
    if (helper_warp)
        ws_fill_epilogue_table(plan, work_index, helper_warp == 1, &table->epilogue);
    ws_work_tile next = ws_get_work_tile(plan, work_index + gridDim.x);
    if (helper_warp == 0) {
        ws_fill_array(table->next_rows, [&](int i) {
            return TILE.has_patches ? ws_get_patch_coord(plan, next, i)
                                    : ws_get_group_coord(plan.views.a, plan.views.a.rows,
                                                         next.group, next.row + i);
        });
        table->next_k_tiles = next.k_tiles.end - next.k_tiles.first;
    } else if (TILE.has_patches && helper_warp == 2) {
        ws_fill_array(table->next_window_offsets,
                      [&](int i) { return (short)ws_get_window_offset(plan, next, i); });
    }
}

// A consumer thread's state without patches. `loader` prefetches one k-tile ahead.
struct gather_consumer {
    ws_gather_loader loader;
    int k_tile_count; // of the next work tile

    __device__ __forceinline__ void start(const ws_implicit_gemm_plan &plan, ws_work_tile work,
                                          const ws_k_coord_table &table) {
        const ws_im2col_view &a = plan.views.a;
        for (int i = 0; i < 2; i++)
            loader.rows[i] = ws_make_im2col_accessor(
                a.base,
                ws_get_group_coord(a, a.rows, work.group, work.row + ws_get_thread_row() + 8 * i));
        k_tile_count = work.k_tiles.end - work.k_tiles.first;
        loader.load_k_tile(plan, table);
    }
};

// The mainloop of one work tile. Returns the sum over the k-tiles of the largest magnitude in the
// thread's two rows.
template <ws_implicit_gemm_tile TILE, typename Pipeline>
WS_DEVICE float run_mainloop(const ws_implicit_gemm_plan &plan, gather_consumer &consumer,
                             Pipeline &pipeline, const ws_k_coord_table *k_coord_tables,
                             const table_pipeline<TILE> &tables,
                             float (&accumulators)[TILE.n / 2]) {
    float row_max_sum = 0;
#pragma unroll 1
    for (; consumer.k_tile_count; consumer.k_tile_count--) {
        if (consumer.k_tile_count == 1) {
            const work_table<TILE> &table = tables.wait_for_table();
            for (int i = 0; i < 2; i++)
                consumer.loader.rows[i] = ws_make_im2col_accessor(
                    plan.views.a.base, table.next_rows[ws_get_thread_row() + 8 * i]);
        }
        ws_a_fragments a_fragments;
        float inverse_scales[2], max_abs[2];
        consumer.loader.convert_tile(a_fragments, inverse_scales, max_abs);
        row_max_sum += fmaxf(max_abs[0], max_abs[1]);
        ws_mbarrier_wait_parity(pipeline.get_full_barrier(), pipeline.phase);
        consumer.loader.load_k_tile(plan, k_coord_tables[pipeline.stage_index]);
        ws_for_each_k_tile_sum<TILE.n / 2>(
            a_fragments, pipeline.get_stage_address(),
            [&](int i, float sum) { accumulators[i] += sum * inverse_scales[i / 2 % 2]; });
        ws_mbarrier_arrive(pipeline.get_empty_barrier());
        pipeline.advance();
    }
    consumer.k_tile_count = tables.get_table()->next_k_tiles;
    return row_max_sum;
}

template <ws_implicit_gemm_tile TILE, typename Pipeline>
WS_DEVICE float run_mainloop(const ws_implicit_gemm_plan &plan, ws_patch_consumer<TILE.m> &consumer,
                             Pipeline &pipeline, const ws_k_coord_table *k_coord_tables,
                             const table_pipeline<TILE> &tables,
                             float (&accumulators)[TILE.n / 2]) {
    float row_max_sum = 0;
#pragma unroll 1
    for (int remaining_blocks = plan.patch.block_count; remaining_blocks; remaining_blocks--) {
        if (remaining_blocks == 1) {
            const work_table<TILE> &table = tables.wait_for_table();
            consumer.set_coords([&](int index) { return table.next_rows[index]; });
        }
        row_max_sum += consumer.accumulate_block(plan, pipeline, k_coord_tables, accumulators);
    }
    consumer.window_offset = tables.get_table()->next_window_offsets[ws_get_ldmatrix_row()];
    return row_max_sum;
}

#endif

template <ws_implicit_gemm_tile TILE>
static __global__ void __launch_bounds__(get_thread_count(TILE.m), 1)
    implicit_gemm_kernel([[maybe_unused]] const __grid_constant__ ws_implicit_gemm_plan plan) {
#if WS_ARCH_SM80
    if constexpr (WS_ARCH_SM90A || !TILE.has_patches) {
        using Pipeline = ws_basic_pipeline<get_stage_count(TILE), TILE.n * WS_PACKED_ROW_BYTES>;
        __shared__ ws_k_coord_table first_k_coords, k_coord_tables[Pipeline::STAGES];
        __shared__ work_table<TILE> work_tables[TABLE_STAGES];
        __shared__ uint64_t barriers[2 * TABLE_STAGES + 4]; // of the tables, and of two patches
        __shared__ ws_recompute_marks<TILE.m> marks;
        marks.clear();
        table_pipeline<TILE> tables = {
            {ws_cvta_to_shared(work_tables), ws_cvta_to_shared(barriers)}};
        if (threadIdx.x < std::extent_v<decltype(barriers)>)
            ws_mbarrier_init(tables.barriers_address + 8 * threadIdx.x,
                             threadIdx.x % 2 || threadIdx.x >= 2 * TABLE_STAGES ? 2 * TILE.m
                                                                                : HELPER_THREADS);
        ws_work_tile first_work = ws_get_work_tile(plan, blockIdx.x);
        if (ws_get_warp_index() == TILE.m / 16)
            fill_k_coords<TILE.has_patches>(plan, first_work.k_tiles.first, &first_k_coords);
        std::conditional_t<TILE.has_patches, ws_patch_consumer<TILE.m>, gather_consumer> consumer;

        auto produce = [&](int work_index, Pipeline &pipeline) {
            if (TILE.has_patches)
                pipeline.stage_count = plan.patch.stage_count;
            run_producer<TILE.n, TILE.has_patches>(plan, work_index, pipeline, k_coord_tables);
        };
        auto consume = [&](int work_index, Pipeline &pipeline) {
            if constexpr (TILE.has_patches) {
                pipeline.stage_count = plan.patch.stage_count;
                consumer.patches_address =
                    pipeline.stages_address + pipeline.stage_count * Pipeline::BYTES_PER_STAGE;
                consumer.barriers_address = ws_cvta_to_shared(barriers + 2 * TABLE_STAGES);
            }
            // A does not depend on the pack kernel, so its first load overlaps with that kernel.
            if (work_index == blockIdx.x)
                consumer.start(plan, first_work, first_k_coords);
            float accumulators[TILE.n / 2];
#pragma unroll
            for (float &accumulator : accumulators)
                accumulator = plan.zero;
            float row_max_sum =
                run_mainloop<TILE>(plan, consumer, pipeline, k_coord_tables, tables, accumulators);
            const auto &table = tables.get_table()->epilogue;
            if (ws_rows_need_recompute(plan, ws_store_rows(table, accumulators), row_max_sum,
                                       table.b_max_abs))
                marks.mark(work_index);
            ws_mbarrier_arrive(tables.get_empty_barrier());
            tables.advance();
            if (work_index + gridDim.x >= plan.work_tile_count) {
                ws_recompute_marked_rows(plan, marks,
                                         (ws_fp32_tile_storage<TILE.n> *)__cvta_shared_to_generic(
                                             pipeline.stages_address));
                asm volatile("exit;"); // so that nothing of the mainloop stays live
            }
        };
        auto help = [&](int work_index) {
            ws_mbarrier_wait_parity(tables.get_empty_barrier(), tables.phase ^ 1);
            fill_work_table(plan, work_index, tables.get_table());
            ws_mbarrier_arrive(tables.get_full_barrier());
            tables.advance();
        };
        ws_run_warp_specialized<Pipeline, TILE.m / 64>(plan.work_tile_count, produce, consume,
                                                       help);
    }
#endif
}

// ---- Split-K reduction ----

// Stores the sums of four rows of one column of the partial results.
struct reduction_epilogue {
    ws_im2col_view c;
    int first_split_row;
    ws_fast_divisor split_rows, padded_rows;

    __device__ void operator()(int64_t index, float4 sums) const {
        auto [column, split_row] = ws_fast_divmod((unsigned)index, split_rows);
        auto [group, row] = ws_fast_divmod(first_split_row + split_row, padded_rows);
        ws_im2col_accessor c_column =
            ws_make_im2col_accessor(c.base, ws_get_group_coord(c, c.columns, group, column));
        float values[] = {sums.x, sums.y, sums.z, sums.w};
        for (int i = 0; i < 4; i++)
            c_column.store_masked(ws_get_im2col_coord(c.rows, row + i), values[i]);
    }
};

// ---- Launch ----

template <int TILE_INDEX = 0>
static void enqueue_gemm(const ws_implicit_gemm_plan &plan, cudaStream_t stream) {
    constexpr ws_implicit_gemm_tile TILE = WS_IMPLICIT_GEMM_TILES[TILE_INDEX];
    if constexpr (TILE_INDEX + 1 < std::size(WS_IMPLICIT_GEMM_TILES))
        if (plan.tiling.tile.m != TILE.m || plan.tiling.tile.n != TILE.n ||
            plan.tiling.tile.has_patches != TILE.has_patches)
            return enqueue_gemm<TILE_INDEX + 1>(plan, stream);
    cudaLaunchConfig_t config = {plan.block_count, get_thread_count(TILE.m), 0, stream};
    size_t stage_bytes = (size_t)TILE.n * WS_PACKED_ROW_BYTES;
    if (!TILE.has_patches)
        return ws_launch_pipelined_kernel(implicit_gemm_kernel<TILE>, config, get_stage_count(TILE),
                                          stage_bytes, plan);
    // The FP32 fallback reuses this memory, which is more than it needs.
    config.dynamicSmemBytes = WS_SWIZZLE_BYTES + plan.patch.stage_count * stage_bytes +
                              size_t{2} * plan.patch.pixel_count * WS_PATCH_PIXEL_BYTES;
    ws_launch_kernel(implicit_gemm_kernel<TILE>, config, true, plan);
}

void ws_implicit_gemm_enqueue(ws_implicit_gemm_plan plan, ws_conv_tensors tensors,
                              cudaStream_t stream) {
    char *workspace = (char *)tensors.workspace;
    ws_split_fp16_plan &pack_plan = plan.pack_plan;
    plan.views = ws_bind_gemm_views(plan.views, tensors, stream);
    plan.patch.pixels.base += (intptr_t)tensors.first;
    plan.partial_view.base += (intptr_t)(workspace + plan.partials_offset);
    pack_plan.a.data = workspace;
    pack_plan.a.scales = (ws_scale_info *)(workspace + plan.scales_offset);

    ws_implicit_gemm_enqueue_pack(plan, stream);
    enqueue_gemm(plan, stream);
    int64_t partial_floats = plan.partial_bytes / sizeof(float);
    if (plan.split_k_slices > 1)
        ws_split_k_enqueue_with_epilogue({plan.split_k_slices, partial_floats, partial_floats,
                                          (float *)(workspace + plan.partials_offset)},
                                         reduction_epilogue{plan.views.c, plan.first_split_row,
                                                            plan.split_rows, plan.padded_rows},
                                         stream);
}
