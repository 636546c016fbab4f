// The loader of A: a warp gathers 16 rows of a view into wgmma fragments, one k-tile at a time.
// Lane 4 g + quad_lane holds rows g and g + 8, and a quarter of the k elements. Each row of each
// k-tile has its own power-of-two scale.
#ifndef CASES_KERNELS_CONV_IMPLICIT_GEMM_GATHER_CUH
#define CASES_KERNELS_CONV_IMPLICIT_GEMM_GATHER_CUH

#include "cases/kernels/conv/implicit_gemm/plan.cuh"
#include "cases/kernels/gemm/split_fp16/mainloop.cuh"
#include "cases/kernels/gemm/split_fp16/split.cuh"

#if WS_ARCH_SM80

// A lane's elements i and i + 8 are half a k-tile apart, and share a register after the split.
constexpr int WS_THREAD_K_PAIRS = WS_THREAD_K / 2;

// The index within the k-tile of a lane's element i. In each load, scalar or float4, the four lanes
// of a quad read consecutive k.
WS_DEVICE int ws_get_gather_k_index(bool is_vectorized, int quad_lane, int i) {
    return is_vectorized ? i / 4 * 16 + quad_lane * 4 + i % 4 : i * 4 + quad_lane;
}

// The coordinates of a k-tile's elements, indexed by [i / 4][quad_lane][i % 4].
struct alignas(16) ws_k_coord_table {
    unsigned offsets[4][4][4], masks[4][4][4];
};

// get_coord(k) returns the coordinate of the k-tile's element k. All lanes of a warp must call it.
template <typename GetCoord>
WS_DEVICE void ws_fill_k_coord_table(const ws_implicit_gemm_plan &plan, GetCoord get_coord,
                                     ws_k_coord_table *table) {
    int lane = threadIdx.x % WS_WARP_SIZE, quad_lane = lane / 4 % 4;
    for (int i = lane / 16 * 4 + lane % 4, half = 0; half < 2; half++, i += WS_THREAD_K_PAIRS) {
        ws_im2col_coord coord = get_coord(ws_get_gather_k_index(plan.is_vectorized, quad_lane, i));
        table->offsets[i / 4][quad_lane][i % 4] = coord.offset & (plan.is_vectorized ? ~15U : ~0U);
        table->masks[i / 4][quad_lane][i % 4] = coord.mask;
    }
}

struct ws_gather_loader {
    ws_im2col_accessor rows[2];
    float values[2][WS_THREAD_K];

    template <typename Load>
    __device__ __forceinline__ void for_each_load(const ws_k_coord_table &table, int stride,
                                                  Load load) {
        int quad_lane = threadIdx.x % 4;
#pragma unroll
        for (int i = 0; i < WS_THREAD_K; i += stride)
            for (int row = 0; row < 2; row++)
                load(rows[row],
                     {table.offsets[i / 4][quad_lane][i % 4], table.masks[i / 4][quad_lane][i % 4]},
                     &values[row][i]);
    }

    __device__ __forceinline__ void load_masked(const ws_implicit_gemm_plan &plan,
                                                const ws_k_coord_table &table) {
        for_each_load(table, 1,
                      [&](ws_im2col_accessor row, ws_im2col_coord coord, float *destination) {
                          *destination = row.load_masked(coord, plan.zero);
                      });
    }

    // A view without padding needs no masks: out-of-range rows are never stored, and out-of-range k
    // elements are multiplied by zeros in B.
    __device__ __forceinline__ void load_k_tile(const ws_implicit_gemm_plan &plan,
                                                const ws_k_coord_table &table) {
        if (plan.views.a.is_padded)
            load_masked(plan, table);
        else if (plan.is_vectorized)
            for_each_load(table, 4,
                          [](ws_im2col_accessor row, ws_im2col_coord coord, float *destination) {
                              row.load_float4(coord.offset, destination);
                          });
        else
            for_each_load(table, 1,
                          [](ws_im2col_accessor row, ws_im2col_coord coord, float *destination) {
                              *destination = row.load_float(coord.offset);
                          });
    }

    // Scales each row so that its largest magnitude in the k-tile is in [2^14, 2^15), and splits it
    // into `fragments`. The scale is at most 2^126, which preserves all bits of a subnormal. An
    // infinity or a NaN gets a low half of NaN.
    __device__ __forceinline__ void convert_tile(ws_a_fragments &fragments,
                                                 float (&inverse_scales)[2],
                                                 float (&row_max_abs)[2]) const {
        constexpr unsigned EXPONENT_UNIT = 1 << 23;
#pragma unroll
        for (int row = 0; row < 2; row++) {
            float2 pair_max = {values[row][0], values[row][1]};
#pragma unroll
            for (int i = 2; i < WS_THREAD_K; i += 2)
                pair_max = {fmaxf(fabsf(pair_max.x), fabsf(values[row][i])),
                            fmaxf(fabsf(pair_max.y), fabsf(values[row][i + 1]))};
            row_max_abs[row] = fmaxf(pair_max.x, pair_max.y);
        }
#pragma unroll
        for (int i = 0; i < 4; i++)
            row_max_abs[i % 2] = fmaxf(
                row_max_abs[i % 2], __shfl_xor_sync(WS_FULL_MASK, row_max_abs[i % 2], 1 + i / 2));
#pragma unroll
        for (int row = 0; row < 2; row++) {
            unsigned inverse_scale_bits =
                max(__float_as_uint(row_max_abs[row]) & 255 * EXPONENT_UNIT, 15 * EXPONENT_UNIT) -
                14 * EXPONENT_UNIT;
            float scale = __uint_as_float(254 * EXPONENT_UNIT - inverse_scale_bits);
            inverse_scales[row] = __uint_as_float(inverse_scale_bits);
#pragma unroll
            for (int i = 0; i < WS_THREAD_K_PAIRS; i++) {
                int register_index = i % 2 * 2 + row;
                ws_split_pair(values[row][i] * scale, values[row][i + WS_THREAD_K_PAIRS] * scale,
                              &fragments.high[i / 2][register_index],
                              &fragments.low[i / 2][register_index]);
            }
        }
    }
};

#endif
#endif
