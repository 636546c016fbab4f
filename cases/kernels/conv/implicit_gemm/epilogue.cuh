// The epilogue of the split-FP16 implicit GEMM: unscales and stores the accumulators, and
// recomputes rows that may be inaccurate.
#ifndef CASES_KERNELS_CONV_IMPLICIT_GEMM_EPILOGUE_CUH
#define CASES_KERNELS_CONV_IMPLICIT_GEMM_EPILOGUE_CUH

#include "cases/kernels/conv/implicit_gemm/fp32_tile.cuh"
#include "cases/kernels/conv/implicit_gemm/scheduler.cuh"

#if WS_ARCH_SM80

// Stores the warp's 16 rows, and returns the largest magnitude among the thread's outputs.
template <int TILE_M, int TILE_N>
WS_DEVICE float ws_store_rows(const ws_epilogue_table<TILE_M, TILE_N> &table,
                              const float (&accumulators)[TILE_N / 2]) {
    ws_im2col_accessor rows[] = {
        ws_make_im2col_accessor(table.output_address, table.rows[ws_get_thread_row()]),
        ws_make_im2col_accessor(table.output_address, table.rows[ws_get_thread_row() + 8])};
    float max_abs = 0;
#pragma unroll
    for (int i = 0; i < TILE_N / 2; i++) {
        int pair_column = i / 4 * 8 + threadIdx.x % 4 * 2;
        float2 inverse_scales = *(const float2 *)&table.inverse_scales[pair_column];
        float value = accumulators[i] * (i % 2 ? inverse_scales.y : inverse_scales.x);
        max_abs = ws_max_nan(max_abs, fabsf(value));
        rows[i / 2 % 2].store_masked(table.columns[pair_column + i % 2], value);
    }
    return max_abs;
}

// The accuracy guard. For any scaled element, however small, high + low may have an absolute error
// of 2^-25, which is 2^-39 of the largest magnitude in its row or column. These errors add up like
// random ones, to at most 2^-35 P, where P is the sum over the k-tiles of (max |row of A|) x
// (max |column of B|). The warp's largest output must be finite and at least min_output_ratio x P.
// That ratio keeps the errors within 2^-21 of this output, and within CONV_RMS_TOLERANCE of the RMS
// even if this output is the result's only large one.
WS_DEVICE bool ws_rows_need_recompute(const ws_implicit_gemm_plan &plan, float thread_max_abs,
                                      float row_max_sum, float b_max_abs) {
    auto reduce_warp_max = [](float magnitude) {
        return __uint_as_float(__reduce_max_sync(WS_FULL_MASK, __float_as_uint(magnitude)));
    };
    float max_abs = reduce_warp_max(thread_max_abs);
    return !(isfinite(max_abs) &
             (max_abs >= reduce_warp_max(row_max_sum) * b_max_abs * plan.min_output_ratio));
}

// For each consumer warpgroup, a bit for each of the block's work tiles that it must recompute. The
// bits wrap around, which can only add work.
template <int TILE_M>
struct ws_recompute_marks {
    static constexpr int WORDS = 32;
    unsigned words[TILE_M / WS_FP32_TILE_M][WORDS];

    // All threads must call it, before a __syncthreads.
    __device__ void clear() {
        if (threadIdx.x < sizeof words / sizeof(unsigned))
            words[threadIdx.x / WORDS][threadIdx.x % WORDS] = 0;
    }
    __device__ unsigned *get_word(unsigned work_index) {
        return &words[threadIdx.x / WS_WARPGROUP_SIZE][work_index / gridDim.x / 32 % WORDS];
    }
    static __device__ unsigned get_bit(unsigned work_index) {
        return 1U << work_index / gridDim.x % 32;
    }
    __device__ void mark(unsigned work_index) {
        atomicOr(get_word(work_index), get_bit(work_index));
    }
    __device__ bool is_marked(unsigned work_index) {
        return *get_word(work_index) & get_bit(work_index);
    }
    // Waits for all consumers, and returns whether this warpgroup has a mark.
    __device__ bool wait_for_marks() {
        ws_sync_and_vote<2 * TILE_M>(0, false);
        return __any_sync(WS_FULL_MASK,
                          words[threadIdx.x / WS_WARPGROUP_SIZE][threadIdx.x % WORDS] != 0);
    }
};

// Recomputes the marked rows from the original tensors, in FP32. The consumers call it after their
// last work tile, so that it takes no registers from the mainloop and can reuse the pipeline's
// memory as `storage`.
template <int TILE_M, int TILE_N>
WS_DEVICE void ws_recompute_marked_rows(const ws_implicit_gemm_plan &plan,
                                        ws_recompute_marks<TILE_M> &marks,
                                        ws_fp32_tile_storage<TILE_N> *storage) {
    if (!marks.wait_for_marks())
        return;
    int warpgroup = threadIdx.x / WS_WARPGROUP_SIZE;
#pragma unroll 1
    for (int work_index = blockIdx.x; work_index < plan.work_tile_count; work_index += gridDim.x) {
        if (!marks.is_marked(work_index))
            continue;
        ws_work_tile work = ws_get_work_tile(plan, work_index);
        int row = work.row + warpgroup * WS_FP32_TILE_M;
        ws_fp32_tile<TILE_N> tile = ws_compute_fp32_tile(
            plan.views, work.group, row, work.column,
            {work.k_tiles.first * WS_TILE_K, work.k_tiles.end * WS_TILE_K}, storage[warpgroup]);
        tile.for_each_output(work.slice < 0 ? plan.views.c : plan.partial_view, work.group, row,
                             work.column, [&](float *destination, int, float sum) {
                                 destination[max(work.slice, 0) * (plan.partial_bytes / 4)] = sum;
                             });
    }
}

#endif
#endif
