// Loads the fragments in which the pack kernels hold their operands.
#ifndef CASES_KERNELS_GEMM_SPLIT_FP16_PACK_FRAGMENT_CUH
#define CASES_KERNELS_GEMM_SPLIT_FP16_PACK_FRAGMENT_CUH

#include "cases/kernels/gemm/split_fp16/plan.cuh"

#include <type_traits>

#if WS_ARCH_SM80

// A lane's part of one k-tile of a strip: 8 k elements of each of 4 rows.
typedef float ws_pack_fragment[4][8];

// A lane holds 4 adjacent k elements and the 4 that are 32 further, so that loads along k cover
// whole sectors. The order of k within a k-tile is arbitrary, provided that both operands use the
// same. K_MAJOR means that k is the contiguous dimension in memory.
template <bool K_MAJOR, typename Load>
WS_DEVICE void ws_gather_pack_fragment(int first_row, int k_tile, unsigned lane,
                                       ws_pack_fragment &fragment, Load load_float4) {
    unsigned row = first_row + lane / WS_PACK_LANES_K * 4;
    unsigned k_index = k_tile * WS_TILE_K + lane % WS_PACK_LANES_K * 4;
#pragma unroll
    for (int i = 0; i < 4; i++)
#pragma unroll
        for (int j = 0; j < 8; j += 4) {
            int64_t vector_k = int64_t{k_index} + j * WS_PACK_LANES_K;
            float4 vector =
                K_MAJOR ? load_float4(int64_t{row} + i, vector_k) : load_float4(vector_k + i, row);
            float values[] = {vector.x, vector.y, vector.z, vector.w};
#pragma unroll
            for (int component = 0; component < 4; component++)
                (K_MAJOR ? fragment[i][j + component] : fragment[component][j + i]) =
                    values[component];
        }
}

// L1 serves 16-byte loads 8 lanes at a time, and takes a cycle for each line that those touch. So
// where k is not contiguous, lane 4 k + m loads the fragment of lane 8 m + k: 2 lines instead of 8.
template <bool K_MAJOR, typename Reader>
constexpr bool WS_TRANSPOSES_LANES = !K_MAJOR && std::is_same_v<Reader, ws_dense_reader>;
template <bool K_MAJOR, typename Reader>
constexpr bool WS_TRANSPOSES_LANES<K_MAJOR, ws_transposed_reader<Reader>> =
    WS_TRANSPOSES_LANES<!K_MAJOR, Reader>;

// Returns `value` of the lane that has loaded this lane's fragment.
template <bool K_MAJOR, typename Reader>
WS_DEVICE float ws_receive_from_loading_lane(float value) {
    unsigned lane = threadIdx.x % WS_WARP_SIZE;
    return WS_TRANSPOSES_LANES<K_MAJOR, Reader>
               ? __shfl_sync(WS_FULL_MASK, value,
                             int(lane % WS_PACK_LANES_K * 4 + lane / WS_PACK_LANES_K))
               : value;
}

// Out-of-bounds elements are zeros.
template <bool K_MAJOR, typename Reader>
WS_DEVICE void ws_load_pack_fragment(const Reader &batch, int row_count, int k, int first_row,
                                     int k_tile, ws_pack_fragment &fragment) {
    // Prevents hoisting the addresses out of the loop, which would spill them.
    asm volatile("" : "+r"(first_row));
    const auto &reader = ws_get_batch_entry(batch, blockIdx.z);
    int stored_rows = K_MAJOR ? row_count : k, stored_columns = K_MAJOR ? k : row_count;
    unsigned lane = threadIdx.x % WS_WARP_SIZE;
    if (WS_TRANSPOSES_LANES<K_MAJOR, Reader>)
        lane = lane % 4 * WS_PACK_LANES_K + lane / 4;
    bool is_full_tile = first_row + WS_STRIP_SIZE <= row_count && (k_tile + 1) * WS_TILE_K <= k;
    if (is_full_tile && ws_has_aligned_rows(reader, stored_columns))
        return ws_gather_pack_fragment<K_MAJOR>(
            first_row, k_tile, lane, fragment,
            [&](int64_t row, int64_t column) { return reader.load_float4(row, column); });
    ws_gather_pack_fragment<K_MAJOR>(
        first_row, k_tile, lane, fragment, [&](int64_t row, int64_t column) {
            return ws_load_float4_or_zero(reader, stored_rows, stored_columns, row, column);
        });
}

template <bool K_MAJOR, typename Reader>
WS_DEVICE void ws_load_pack_fragment(const ws_transposed_reader<Reader> &reader, int row_count,
                                     int k, int first_row, int k_tile, ws_pack_fragment &fragment) {
    ws_load_pack_fragment<!K_MAJOR>(reader.stored, row_count, k, first_row, k_tile, fragment);
}

#endif
#endif
