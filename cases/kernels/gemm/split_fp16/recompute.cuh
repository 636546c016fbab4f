// Recomputes, from the original operands, the outputs that the guard has marked. The epilogue has
// stored beta C in their place. A block's consumers do it after their last tile, in the pipeline's
// shared memory, since another launch would cost every call 3 us. They compute a few outputs as dot
// products, and more as a tiled GEMM.
#ifndef CASES_KERNELS_GEMM_SPLIT_FP16_RECOMPUTE_CUH
#define CASES_KERNELS_GEMM_SPLIT_FP16_RECOMPUTE_CUH

#include "cases/kernels/gemm/split_fp16/recompute_tile.cuh"
#include "cases/kernels/gemm/split_fp16/support.cuh"

#if WS_ARCH_SM80

// Completes an output for which the epilogue has stored beta C.
WS_DEVICE void ws_store_recomputed(const ws_output_writer &writer, float *output, float sum) {
    ws_store_scaled(output, sum, writer.alpha, writer.beta == 0 ? 0.0F : 1.0F);
}

// Returns one output, with its terms divided among all consumer threads. The loads take longer than
// the arithmetic, even in FP64. They pass through shared memory so that all are in flight at once.
WS_DEVICE float ws_compute_dot_product(const ws_split_fp16_matrices &matrices, int entry,
                                       ws_tile_coord output, ws_k_range k_range,
                                       ws_recompute_storage &storage) {
    constexpr int THREAD_TERMS = WS_DOT_PRODUCT_STEP_K / WS_CONSUMER_THREADS;
    const ws_block_pattern &pattern = matrices.a.pattern;
    double sum = 0;
#pragma unroll 1
    for (int first_k = k_range.first + (int)threadIdx.x; first_k < k_range.end;
         first_k += WS_DOT_PRODUCT_STEP_K) {
        int count = min((k_range.end - first_k - 1) / WS_CONSUMER_THREADS + 1, THREAD_TERMS);
#pragma unroll 1
        for (int i = 0; i < 2; i++)
            ws_start_element_copies(i ? matrices.b : matrices.a, entry,
                                    {i ? output.column : output.row, first_k, 0,
                                     WS_CONSUMER_THREADS, &storage.factors[i][threadIdx.x],
                                     WS_CONSUMER_THREADS, count},
                                    (count + 3) & ~3);
        ws_cp_async_wait_all();
#pragma unroll 1
        for (int i = 0; i < count * WS_CONSUMER_THREADS; i += WS_CONSUMER_THREADS)
            if (!pattern.block_indices || pattern.find_element(output.row, first_k + i) >= 0)
                sum += double{storage.factors[0][threadIdx.x + i]} *
                       storage.factors[1][threadIdx.x + i];
    }
    storage.warp_sums[threadIdx.x / WS_WARP_SIZE] = ws_warp_reduce_sum(sum);
    ws_sync_consumers();
    sum = 0;
    for (double warp_sum : storage.warp_sums)
        sum += warp_sum;
    ws_sync_consumers();
    return (float)sum;
}

// Recomputes the marked outputs among WS_RECOMPUTE_TILE_N columns of a tile.
WS_DEVICE void ws_recompute_columns(const ws_split_fp16_plan &plan,
                                    const ws_split_fp16_matrices &matrices, ws_tile_coord tile,
                                    ws_recompute_storage &storage) {
    constexpr int MAX_DOT_PRODUCTS = 32; // take about as long as the whole tile
    static_assert(sizeof storage.masks == WS_CONSUMER_THREADS * sizeof(uint32_t));
    const ws_output_writer &writer = matrices.c;
    int entry = tile.segment / plan.split_k_slices, lane = threadIdx.x % WS_WARP_SIZE, count = 0;
    ws_k_range k_range = ws_find_needed_k_tiles(plan, tile, WS_RECOMPUTE_TILE_N);
    if (k_range.first == k_range.end)
        return;
    k_range = {k_range.first * WS_TILE_K, min(k_range.end * WS_TILE_K, plan.k)};
    float *origin = ws_get_output_address(plan, writer, tile);
    for (int i = lane; i < WS_CONSUMER_THREADS; i += WS_WARP_SIZE)
        count += __popc(storage.masks[i]);

    if (__reduce_add_sync(WS_FULL_MASK, count) > MAX_DOT_PRODUCTS) {
        ws_multiply_tile(plan, matrices, entry, tile, k_range, storage);
        // That treats structural zeros as ordinary ones, so its NaNs stay marked.
        bool has_structural_zeros = matrices.a.pattern.block_indices;
#pragma unroll 1
        for (int i = threadIdx.x / WS_WARP_SIZE; i < WS_CONSUMER_THREADS; i += WS_CONSUMER_WARPS) {
            int row = i % WS_TILE_M, column = i / WS_TILE_M * WS_SUBTILE_N + lane;
            float sum = storage.sums[row][column];
            bool is_marked = storage.masks[i] >> lane & 1,
                 stays_marked = is_marked && has_structural_zeros && isnan(sum);
            if (is_marked && !stays_marked)
                ws_store_recomputed(
                    writer, origin + row * writer.row_stride + column * writer.column_stride, sum);
            storage.masks[i] = __ballot_sync(WS_FULL_MASK, stays_marked);
        }
        ws_sync_consumers();
    }
#pragma unroll 1
    for (int first = 0; first < WS_CONSUMER_THREADS; first += WS_WARP_SIZE) {
        uint32_t mask = storage.masks[first + lane];
        while (unsigned marked_lanes = __ballot_sync(WS_FULL_MASK, mask)) {
            int marked_lane = __ffs((int)marked_lanes) - 1, row = first % WS_TILE_M + marked_lane;
            int column = first / WS_TILE_M * WS_SUBTILE_N +
                         __shfl_sync(WS_FULL_MASK, __ffs((int)mask) - 1, marked_lane);
            mask &= lane == marked_lane ? mask - 1 : mask;
            float sum = ws_compute_dot_product(matrices, entry,
                                               {tile.segment, tile.row + row, tile.column + column},
                                               k_range, storage);
            if (threadIdx.x == 0)
                ws_store_recomputed(
                    writer, origin + row * writer.row_stride + column * writer.column_stride, sum);
        }
    }
}

// Called by all consumer threads after their last tile. `has_marks` says whether this warp has
// marked any output. get_tile(tile_index) returns a ws_tile_coord.
template <typename GetTile>
WS_DEVICE void ws_recompute_marked(const ws_split_fp16_plan &plan,
                                   const ws_split_fp16_matrices &matrices, bool has_marks,
                                   GetTile get_tile) {
    alignas(16) extern __shared__ char ws_pipeline_memory[];
    auto &storage = *(ws_recompute_storage *)ws_pipeline_memory;
    if (!ws_is_true_in_any_consumer(has_marks)) [[likely]]
        return;
#pragma unroll 1
    for (unsigned tile_index = blockIdx.x; tile_index < plan.tile_count; tile_index += gridDim.x) {
        unsigned row = threadIdx.x % WS_TILE_M,
                 flags = *ws_get_subtile_flags(plan, tile_index, row);
#pragma unroll 1
        for (int column = 0; column < plan.tile_n; column += WS_RECOMPUTE_TILE_N) {
            int subtile = column / WS_SUBTILE_N + int(threadIdx.x / WS_TILE_M);
            uint32_t mask =
                flags >> subtile & 1 ? ws_get_subtile_masks(plan, tile_index, subtile)[row] : 0;
            if (!ws_is_true_in_any_consumer(mask)) // also ends the use of `storage`
                continue;
            storage.masks[threadIdx.x] = mask;
            ws_sync_consumers();
            ws_tile_coord tile = get_tile(tile_index);
            tile.column += column;
            ws_recompute_columns(plan, matrices, tile, storage);
        }
    }
}

#endif
#endif
