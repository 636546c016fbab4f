// The implicit GEMM's mainloop for overlapping windows; see ws_patch_view. The consumers gather and
// split a patch once, into shared memory, and then read each tap's fragments from it. They stage
// the next patch between the taps of the current one.
#ifndef CASES_KERNELS_CONV_IMPLICIT_GEMM_PATCH_CUH
#define CASES_KERNELS_CONV_IMPLICIT_GEMM_PATCH_CUH

#include "cases/kernels/conv/implicit_gemm/gather.cuh"
#include "cases/kernels/conv/implicit_gemm/scheduler.cuh"

#if WS_ARCH_SM80

// The row of the original B that corresponds to element `k` of `k_tile`. It is out of range if
// there is none.
WS_DEVICE unsigned ws_get_original_k(const ws_patch_plan &patch, int k_tile, unsigned k) {
    const ws_im2col_axis &channels = patch.pixels.columns;
    auto [block, tap] = ws_fast_divmod(k_tile, patch.tap_count);
    auto [tap_y, tap_x] = ws_fast_divmod(tap, patch.tap_width);
    auto [plane, phase] = ws_fast_divmod(block * WS_TILE_K + k, channels.plane_area);
    auto [phase_y, phase_x] = ws_fast_divmod(phase, channels.plane_size);
    int r = tap_y * patch.stride + phase_y, s = tap_x * patch.stride + phase_x;
    return r < patch.window_height && s < patch.window_width
               ? (plane * patch.window_height + r) * patch.window_width + s
               : INT32_MAX;
}

// The first pixel of the window of a row of C.
WS_DEVICE int ws_get_window_pixel(const ws_implicit_gemm_plan &plan, int row) {
    const ws_im2col_axis &windows = plan.views.a.rows;
    auto [y, x] = ws_fast_divmod(min(row, windows.count - 1), windows.plane_size);
    return y * (int)plan.patch.pixels.rows.plane_size.value + x;
}

// The coordinate of pixel `index` of a work tile's patch.
WS_DEVICE ws_im2col_coord ws_get_patch_coord(const ws_implicit_gemm_plan &plan, ws_work_tile work,
                                             int index) {
    const ws_im2col_view &pixels = plan.patch.pixels;
    return ws_get_group_coord(
        pixels, pixels.rows, work.group,
        index < plan.patch.pixel_count ? ws_get_window_pixel(plan, work.row) + index : INT32_MAX);
}

// The index in its patch of the first pixel of a tile row's window.
WS_DEVICE int ws_get_window_offset(const ws_implicit_gemm_plan &plan, ws_work_tile work, int row) {
    return ws_get_window_pixel(plan, work.row + row) - ws_get_window_pixel(plan, work.row);
}

// The tile row whose address this lane passes to ldmatrix.
WS_DEVICE int ws_get_ldmatrix_row() {
    return int(threadIdx.x / WS_WARP_SIZE * 16 + threadIdx.x % 16);
}

// A consumer thread's state. A pixel in shared memory has the high halves of a k-tile, the
// low halves, and then its inverse scale and its largest magnitude. A patch is staged in two rounds
// of TILE_M pixels.
template <int TILE_M>
struct ws_patch_consumer {
    static constexpr int LOW_OFFSET = WS_K_STEPS * WS_K_STEP_BYTES, SCALE_OFFSET = 2 * LOW_OFFSET,
                         PIXEL_BYTES = WS_PATCH_PIXEL_BYTES;
    ws_gather_loader loader;
    ws_im2col_coord coords[2][2]; // indexed by [round][row], of the patch to stage
    int window_offset;            // of ws_get_ldmatrix_row()
    // Two patches alternate. This counts those that have been read completely.
    uint32_t patches_address, barriers_address, read_count;

    __device__ uint32_t get_patch_address(const ws_implicit_gemm_plan &plan, uint32_t count) const {
        return patches_address + count % 2 * plan.patch.pixel_count * PIXEL_BYTES;
    }
    __device__ uint32_t get_full_barrier(uint32_t count) const {
        return barriers_address + count % 2 * 16;
    }

    // get_coord(index) returns the coordinate of a pixel of the patch.
    template <typename GetCoord>
    __device__ __forceinline__ void set_coords(GetCoord get_coord) {
#pragma unroll
        for (int i = 0; i < 4; i++)
            coords[i / 2][i % 2] = get_coord(i / 2 * TILE_M + ws_get_thread_row() + i % 2 * 8);
    }

    __device__ __forceinline__ void start_round(const ws_implicit_gemm_plan &plan, bool is_second,
                                                const ws_k_coord_table &table) {
        for (int i = 0; i < 2; i++)
            loader.rows[i] = ws_make_im2col_accessor(plan.patch.pixels.base,
                                                     is_second ? coords[1][i] : coords[0][i]);
        loader.load_masked(plan, table);
    }

    // Stores the loaded pixels in patch number `count`.
    __device__ __forceinline__ void finish_round(const ws_implicit_gemm_plan &plan, bool is_second,
                                                 uint32_t count) const {
        ws_a_fragments fragments;
        float inverse_scales[2], max_abs[2];
        loader.convert_tile(fragments, inverse_scales, max_abs);
        if (!is_second)
            ws_mbarrier_wait_parity(get_full_barrier(count) + 8, (count / 2 + 1) % 2);
#pragma unroll
        for (int row = 0; row < 2; row++) {
            int index = (is_second ? TILE_M : 0) + ws_get_thread_row() + 8 * row;
            if (index >= plan.patch.pixel_count)
                continue;
            auto *words = (uint32_t *)__cvta_shared_to_generic(get_patch_address(plan, count) +
                                                               index * PIXEL_BYTES) +
                          threadIdx.x % 4;
#pragma unroll
            for (int i = 0; i < 2 * WS_K_STEPS; i++) {
                words[4 * i] = fragments.high[i / 2][i % 2 * 2 + row];
                words[4 * i + LOW_OFFSET / 4] = fragments.low[i / 2][i % 2 * 2 + row];
            }
            words[SCALE_OFFSET / 4] =
                __float_as_uint(threadIdx.x % 2 ? max_abs[row] : inverse_scales[row]);
        }
        if (is_second)
            ws_mbarrier_arrive(get_full_barrier(count));
    }

    // Stages the block's first patch.
    __device__ __forceinline__ void start(const ws_implicit_gemm_plan &plan, ws_work_tile work,
                                          const ws_k_coord_table &table) {
        set_coords([&](int index) { return ws_get_patch_coord(plan, work, index); });
        read_count = 0;
        window_offset = ws_get_window_offset(plan, work, ws_get_ldmatrix_row());
#pragma unroll 1
        for (int round = 0; round < 2; round++) {
            start_round(plan, round, table);
            finish_round(plan, round, 0);
        }
    }

    // Accumulates all taps of one block of channels. Returns the sum over the taps of the largest
    // magnitude in the thread's two rows.
    template <int COUNT, typename Pipeline>
    __device__ __forceinline__ float
    accumulate_block(const ws_implicit_gemm_plan &plan, Pipeline &pipeline,
                     const ws_k_coord_table *k_coord_tables, float (&accumulators)[COUNT]) {
        const ws_patch_plan &patch = plan.patch;
        unsigned lane = threadIdx.x % WS_WARP_SIZE;
        uint32_t address = get_patch_address(plan, read_count) + window_offset * PIXEL_BYTES;
        uint32_t scale_addresses[2];
        for (int row = 0; row < 2; row++)
            scale_addresses[row] =
                __shfl_sync(WS_FULL_MASK, address, int(lane / 4 + 8 * row)) + SCALE_OFFSET;
        address += lane / 16 * 16;
        float row_max_sum = 0;
#pragma unroll 1
        for (int tap = 0, tap_x = 0, offset = 0; tap < (int)patch.tap_count.value; tap++) {
            if (tap == patch.round_taps || tap == 2 * patch.round_taps)
                finish_round(plan, tap > patch.round_taps, read_count + 1);
            ws_mbarrier_wait_parity(pipeline.get_full_barrier(), pipeline.phase);
            if (tap == 0 || tap == patch.round_taps)
                start_round(plan, tap, k_coord_tables[pipeline.stage_index]);
            if (tap == 0)
                ws_mbarrier_wait_parity(get_full_barrier(read_count), read_count / 2 % 2);
            ws_a_fragments fragments;
#pragma unroll
            for (int step = 0; step < WS_K_STEPS; step++) {
                ws_ldmatrix_x4(fragments.low[step],
                               address + offset + LOW_OFFSET + step * WS_K_STEP_BYTES);
                ws_ldmatrix_x4(fragments.high[step], address + offset + step * WS_K_STEP_BYTES);
            }
            float partial_sums[COUNT];
            ws_issue_split_wgmma(partial_sums, fragments, pipeline.get_stage_address());
            float2 scales[2];
            for (int row = 0; row < 2; row++)
                scales[row] =
                    *(const float2 *)__cvta_shared_to_generic(scale_addresses[row] + offset);
            offset += PIXEL_BYTES;
            if (++tap_x == (int)patch.tap_width.value)
                offset += ((int)patch.pixels.rows.plane_size.value - tap_x) * PIXEL_BYTES,
                    tap_x = 0;
            ws_wgmma_wait_group(partial_sums);
            ws_mbarrier_arrive(pipeline.get_empty_barrier());
            pipeline.advance();
            row_max_sum += fmaxf(scales[0].y, scales[1].y);
#pragma unroll
            for (int i = 0; i < COUNT; i++)
                accumulators[i] += partial_sums[i] * scales[i / 2 % 2].x;
        }
        ws_mbarrier_arrive(get_full_barrier(read_count++) + 8);
        return row_max_sum;
    }
};

#endif
#endif
