// The support of a strip is the range of k-tiles outside which it is exactly zero. A tile needs
// only the k-tiles in the supports of both operands, which are few if those are banded. Supports
// are recorded only with scaled low halves; otherwise each is the whole segment.
#ifndef CASES_KERNELS_GEMM_SPLIT_FP16_SUPPORT_CUH
#define CASES_KERNELS_GEMM_SPLIT_FP16_SUPPORT_CUH

#include "cases/kernels/common/warp.cuh"
#include "cases/kernels/gemm/split_fp16/plan.cuh"

#if WS_ARCH_SM80

// A support is stored as {~first, end}, so that a union is a maximum of each word, and zeros are
// the empty range. This `end` marks an element that is not finite, whose product with 0 is NaN.
constexpr unsigned WS_NOT_FINITE_END = ~0U;

WS_DEVICE unsigned *ws_get_support(const ws_packed_operand &packed, unsigned segment,
                                   unsigned row) {
    return packed.supports +
           (uint64_t{segment} * (unsigned)packed.padded_rows + row) / WS_STRIP_SIZE * 2;
}

// Called by a whole warp.
WS_DEVICE void ws_extend_support(unsigned *support, unsigned first, unsigned end) {
    if (unsigned lane = threadIdx.x % WS_WARP_SIZE; lane < 2)
        atomicMax(support + lane, lane ? end : ~first);
}

// Returns the k-tiles of a batch entry that `column_count` columns of a tile need; the range may be
// empty. Called by a whole warp.
WS_DEVICE ws_k_range ws_find_needed_k_tiles(const ws_split_fp16_plan &plan, ws_tile_coord tile,
                                            int column_count) {
    ws_k_range k_tiles = ws_get_segment_k_tiles(plan, tile.segment);
    unsigned first = k_tiles.first, end = k_tiles.end;
    int offset = threadIdx.x % WS_WARP_SIZE * WS_STRIP_SIZE;
    auto load_support = [&](const ws_packed_operand &packed, int first_row, int row_count) {
        if (!packed.supports) // an unpacked operand may have any values
            return uint2{~0U, WS_NOT_FINITE_END};
        return offset < min(row_count, packed.padded_rows - first_row)
                   ? *(const uint2 *)ws_get_support(packed, tile.segment, first_row + offset)
                   : uint2{};
    };
    uint2 supports[] = {load_support(plan.a, tile.row, WS_TILE_M),
                        load_support(plan.b, tile.column, column_count)};
    for (uint2 support : supports) {
        unsigned support_end = __reduce_max_sync(WS_FULL_MASK, support.y);
        if (support_end == WS_NOT_FINITE_END)
            return k_tiles;
        first = max(first, ~__reduce_max_sync(WS_FULL_MASK, support.x));
        end = min(end, support_end);
    }
    return {(int)min(first, end), (int)end};
}

#endif
#endif
