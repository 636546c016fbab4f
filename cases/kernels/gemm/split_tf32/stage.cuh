// Copies k-tiles of FP32 operands to shared memory, in the operands' own layouts.
#ifndef CASES_KERNELS_GEMM_SPLIT_TF32_STAGE_CUH
#define CASES_KERNELS_GEMM_SPLIT_TF32_STAGE_CUH

#include "cases/kernels/common/ptx.cuh"
#include "cases/kernels/gemm/split_tf32/tile.cuh"

#include <type_traits>

// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): offsets within a tile

// Calls function(is_k_major) with a constant, so that each layout gets immediate offsets.
template <typename Function>
WS_DEVICE void ws_dispatch_layout(const ws_strided_operand &operand, Function function) {
    if (operand.is_k_major)
        function(std::true_type());
    else
        function(std::false_type());
}

template <ws_tf32_tile TILE, int EXTENT, bool IS_K_MAJOR>
WS_DEVICE constexpr int ws_get_stage_offset(int outer, int k) {
    constexpr ws_tf32_tile tile = TILE;
    return tile.get_line_offset(EXTENT, IS_K_MAJOR, IS_K_MAJOR ? outer : k) +
           (IS_K_MAJOR ? k : outer);
}

// Copies the tile at `origin`, which has `line_count` lines of `length` elements left.
template <ws_tf32_tile TILE, int EXTENT, bool IS_K_MAJOR, int WIDTH>
WS_DEVICE void ws_copy_lines(float *stage, const float *origin, uint64_t pitch, int line_count,
                             int length) {
    constexpr ws_tf32_tile tile = TILE;
    constexpr int LENGTH = IS_K_MAJOR ? TILE.k : EXTENT, LINES = EXTENT * TILE.k / LENGTH,
                  STEP = TILE.get_thread_count() * WIDTH / LENGTH;
    static_assert(STEP > 0 && LINES % STEP == 0);
    auto line = int(threadIdx.x * WIDTH / LENGTH), position = int(threadIdx.x * WIDTH % LENGTH);
    stage += tile.get_line_offset(EXTENT, IS_K_MAJOR, line) + position;
    origin += line * pitch + position;
    line_count = position < length ? line_count - line : 0;
#pragma unroll
    for (int i = 0; i < LINES; i += STEP, origin += STEP * pitch)
        ws_cp_async_zfill<4 * WIDTH, false>(stage + tile.get_line_offset(EXTENT, IS_K_MAJOR, i),
                                            origin, i < line_count ? 4 * WIDTH : 0);
}

template <ws_tf32_tile TILE, int EXTENT>
WS_DEVICE void ws_copy_operand(float *stage, const ws_strided_operand &operand, unsigned entry,
                               int first_outer, int first_k, int k) {
    ws_dispatch_layout(operand, [&](auto layout) {
        constexpr bool IS_K_MAJOR = decltype(layout)::value;
        uint64_t pitch = operand.pitch;
        const float *origin =
            operand.elements + entry * operand.batch_stride +
            (IS_K_MAJOR ? first_outer * pitch + first_k : first_k * pitch + first_outer);
        int extent = operand.extent - first_outer, line_count = IS_K_MAJOR ? extent : k - first_k,
            length = IS_K_MAJOR ? k - first_k : extent;
        if (operand.is_aligned)
            ws_copy_lines<TILE, EXTENT, IS_K_MAJOR, 4>(stage, origin, pitch, line_count, length);
        else
            ws_copy_lines<TILE, EXTENT, IS_K_MAJOR, 1>(stage, origin, pitch, line_count, length);
    });
}

// Commits the copies of the k-tile at `k_offset` of the block's work, which are none past its end.
// Elements outside the operands are zero.
template <ws_tf32_tile TILE>
WS_DEVICE void ws_copy_k_tile(float *stage, const ws_tf32_params &params, const ws_tf32_work &work,
                              int k_offset) {
    constexpr int B_OFFSET = TILE.get_operand_floats(TILE.m);
    if (k_offset < work.k_count) {
        int first_k = work.first_k + k_offset;
        ws_copy_operand<TILE, TILE.m>(stage, params.a, work.entry, work.first_row, first_k,
                                      params.k);
        ws_copy_operand<TILE, TILE.n>(stage + B_OFFSET, params.b, work.entry, work.first_column,
                                      first_k, params.k);
    }
    ws_cp_async_commit_group();
}

// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)

#endif
