// A warp's accumulators for TILE_M rows and 32 columns of C: on the TF32 tensor cores, and in FP32
// for a tile in which those overflow. Both have these members:
// - stage_a(values, chunk) stores four elements of A in the tile that `multiply` reads.
// - multiply(a_tile, b_tile, release_b) adds the product of one k-tile. It calls release_b() once
//   the lane has read `b_tile`.
// - store(c_tile) writes the outputs to shared memory.
#ifndef CASES_SPARSE_GEMM_SPLIT_TF32_ACCUMULATORS_CUH
#define CASES_SPARSE_GEMM_SPLIT_TF32_ACCUMULATORS_CUH

#include "cases/kernels/common/ptx_sm90.cuh"
#include "cases/kernels/common/vector.cuh"
#include "cases/kernels/common/warp.cuh"
#include "cases/kernels/gemm/split_tf32/split.cuh"

// The shared-memory tiles have rows of 8 chunks of 4 floats.
using ws_float_chunk = ws_float_vector<4>;
constexpr int WS_ROW_CHUNKS = 8, WS_ROW_BYTES = WS_ROW_CHUNKS * sizeof(ws_float_chunk);

#if WS_ARCH_SM80

// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): offsets within a tile

// Returns the index of a chunk in a tile of A, which has wgmma's 128-byte swizzle.
WS_DEVICE unsigned ws_get_a_chunk_index(unsigned row, unsigned chunk) {
    return row * WS_ROW_CHUNKS + (chunk ^ row % 8);
}

// Returns the index of a float in a warp's tile of B or C. The swizzle avoids bank conflicts when a
// half-warp accesses 8 columns in each of 4 rows that are ROW_STEP apart.
template <unsigned ROW_STEP>
WS_DEVICE unsigned ws_get_warp_tile_index(unsigned row, unsigned column) {
    return row * WS_WARP_SIZE + (column ^ row / ROW_STEP % 4 * 8);
}

// TF32 has FP32's exponent range, so unlike in split FP16 the scale is a constant, and needs no
// pass over the operands. It makes the least subnormal number normal, so nothing is lost to
// underflow. Elements from 2^92 up, or sums from 2^82 up, overflow, which leaves a non-finite sum.
constexpr float WS_TF32_SCALE = 0x1p23F;

// The tensor cores compute C^T += B^T A^T, because a block's rows fit their N dimension, and
// wgmma's M is always 64. A warp has two MMA tiles of 16 columns of C. In each, lane 4 g + t holds
// columns 2 g and 2 g + 1: of B in rows 4 i + t, and of C in rows 8 j + 2 t and 8 j + 2 t + 1.
// Tensor cores truncate their sums, so they add the small products first, and only those of one
// k-tile.
template <int TILE_M, int TILE_K>
struct ws_sparse_tf32_accumulators {
    static constexpr int K_STEPS = TILE_K / 8, COUNT = TILE_M / 2;
    // The low halves of A are further rows of its tile.
    static constexpr uint32_t LOW_OFFSET = TILE_M * WS_ROW_BYTES;
    struct b_values {
        float2 rows[TILE_K / 4];
    };
    struct b_fragments {
        uint32_t high[K_STEPS][4], low[K_STEPS][4];
    };

    float sums[2][COUNT] = {}; // scaled by WS_TF32_SCALE^2

    WS_DEVICE void stage_a(ws_float_chunk values, ws_float_chunk *chunk) {
        ws_float_chunk high, low;
#pragma unroll
        for (int i = 0; i < 4; i++)
            ws_split_tf32(values.data[i], WS_TF32_SCALE, high.data[i], low.data[i]);
        chunk[0] = high;
        chunk[LOW_OFFSET / sizeof(ws_float_chunk)] = low;
    }

    WS_DEVICE b_values load_b(const float *b_tile, unsigned mma_tile) {
        unsigned lane = threadIdx.x % WS_WARP_SIZE;
        b_tile += ws_get_warp_tile_index<1>(lane % 4, 16 * mma_tile + lane / 4 * 2);
        b_values values;
#pragma unroll
        for (int i = 0; i < TILE_K / 4; i++)
            values.rows[i] = *(const float2 *)(b_tile + 4 * i * WS_WARP_SIZE);
        return values;
    }

    WS_DEVICE b_fragments split_b(const b_values &values) {
        b_fragments fragments;
#pragma unroll
        for (int i = 0; i < 4 * K_STEPS; i++) {
            float high, low;
            ws_split_tf32(i % 2 ? values.rows[i / 2].y : values.rows[i / 2].x, WS_TF32_SCALE, high,
                          low);
            fragments.high[i / 4][i % 4] = __float_as_uint(high);
            fragments.low[i / 4][i % 4] = __float_as_uint(low);
            // This keeps the splitting before a wgmma fence.
            asm volatile(""
                         : "+r"(fragments.high[i / 4][i % 4]), "+r"(fragments.low[i / 4][i % 4]));
        }
        return fragments;
    }

#if WS_ARCH_SM90A
    template <typename Release>
    __device__ __forceinline__ void multiply(const ws_float_chunk *a_tile, const float *b_tile,
                                             Release release_b) {
        uint64_t a_high = ws_make_wgmma_descriptor(ws_cvta_to_shared(a_tile), 8 * WS_ROW_BYTES),
                 a_low = a_high + LOW_OFFSET / 16;
#pragma unroll
        for (int mma_tile = 0; mma_tile < 2; mma_tile++) {
            b_values values = load_b(b_tile, mma_tile);
            if (mma_tile == 1)
                release_b();
            b_fragments b = split_b(values);
            float partials[COUNT];
            ws_wgmma_fence();
#pragma unroll
            for (int step = 0; step < K_STEPS; step++) {
                ws_wgmma_mma_async_tf32(partials, b.low[step], a_high + 2ULL * step, step > 0);
                ws_wgmma_mma_async_tf32(partials, b.high[step], a_low + 2ULL * step, true);
            }
#pragma unroll
            for (int step = 0; step < K_STEPS; step++)
                ws_wgmma_mma_async_tf32(partials, b.high[step], a_high + 2ULL * step, true);
            ws_wgmma_commit_group();
            ws_wgmma_wait_group(partials);
#pragma unroll
            for (int i = 0; i < COUNT; i++)
                sums[mma_tile][i] += partials[i];
        }
    }
#else
    template <typename Release>
    __device__ __forceinline__ void multiply(const ws_float_chunk *a_tile, const float *b_tile,
                                             Release release_b) {
        b_values values[2] = {load_b(b_tile, 0), load_b(b_tile, 1)};
        release_b();
        b_fragments b[2] = {split_b(values[0]), split_b(values[1])};
        unsigned lane = threadIdx.x % WS_WARP_SIZE,
                 a_address = ws_cvta_to_shared(a_tile) + lane / 16 * LOW_OFFSET;
#pragma unroll
        for (int group = 0; group < TILE_M / 8; group++) {
            uint32_t a_high[K_STEPS][2];
            float partials[2][4] = {};
#pragma unroll
            for (int step = 0; step < K_STEPS; step++) {
                uint32_t halves[4]; // a 16-byte row of ldmatrix is also 4 TF32 elements
                ws_ldmatrix_x4(halves,
                               a_address + 8 * group * WS_ROW_BYTES +
                                   16 * ws_get_a_chunk_index(lane % 8, 2 * step + lane / 8 % 2));
                a_high[step][0] = halves[0];
                a_high[step][1] = halves[1];
#pragma unroll
                for (int tile = 0; tile < 2; tile++) {
                    ws_mma_m16n8k8_tf32(partials[tile], b[tile].low[step], a_high[step]);
                    ws_mma_m16n8k8_tf32(partials[tile], b[tile].high[step], {halves[2], halves[3]});
                }
            }
#pragma unroll
            for (int i = 0; i < 2 * K_STEPS; i++)
                ws_mma_m16n8k8_tf32(partials[i % 2], b[i % 2].high[i / 2], a_high[i / 2]);
#pragma unroll
            for (int i = 0; i < 8; i++)
                sums[i / 4][4 * group + i % 4] += partials[i / 4][i % 4];
        }
    }
#endif

    __device__ __forceinline__ void store(float *c_tile) const {
        constexpr float FACTOR = 1 / (WS_TF32_SCALE * WS_TF32_SCALE);
        unsigned lane = threadIdx.x % WS_WARP_SIZE;
#pragma unroll
        for (int mma_tile = 0; mma_tile < 2; mma_tile++) {
            float *first_row =
                c_tile + ws_get_warp_tile_index<2>(lane % 4 * 2, 16 * mma_tile + lane / 4 * 2);
#pragma unroll
            for (int i = 0; i < TILE_M / 4; i++) {
                const float *pair = &sums[mma_tile][i / 2 * 4 + i % 2];
                *(float2 *)(first_row + (i / 2 * 8 + i % 2) * WS_WARP_SIZE) = {pair[0] * FACTOR,
                                                                               pair[2] * FACTOR};
            }
        }
    }

    __device__ __forceinline__ bool is_finite() const {
        float zero_or_nan = 0;
#pragma unroll
        for (int i = 0; i < TILE_M; i++)
            zero_or_nan = fmaf(sums[i % 2][i / 2], 0, zero_or_nan);
        return zero_or_nan == 0;
    }
};

// Lane 8 r + c holds columns 4 c to 4 c + 3 of rows 4 i + r.
template <int TILE_M, int TILE_K>
struct ws_sparse_fp32_accumulators {
    static constexpr int PASS_ROWS = 4; // of a lane, at a time, which limits the registers
    ws_float_chunk sums[TILE_M / 4] = {};

    WS_DEVICE void stage_a(ws_float_chunk values, ws_float_chunk *chunk) {
        *chunk = values;
    }

    template <typename Release>
    __device__ __forceinline__ void multiply(const ws_float_chunk *a_tile, const float *b_tile,
                                             Release release_b) {
        unsigned lane = threadIdx.x % WS_WARP_SIZE;
#pragma unroll
        for (int first = 0; first < TILE_M / 4; first += PASS_ROWS) {
            float partials[PASS_ROWS][4] = {};
#pragma unroll 1
            for (unsigned chunk = 0; chunk < TILE_K / 4; chunk++) {
                ws_float_chunk b[4];
#pragma unroll
                for (unsigned k = 0; k < 4; k++)
                    b[k] = *(const ws_float_chunk *)(b_tile + 4 * chunk * WS_WARP_SIZE +
                                                     ws_get_warp_tile_index<1>(k, lane % 8 * 4));
#pragma unroll
                for (int i = 0; i < PASS_ROWS; i++) {
                    ws_float_chunk a =
                        a_tile[ws_get_a_chunk_index(4 * (first + i) + lane / 8, chunk)];
#pragma unroll
                    for (int j = 0; j < 16; j++)
                        partials[i][j % 4] =
                            fmaf(a.data[j / 4], b[j / 4].data[j % 4], partials[i][j % 4]);
                }
            }
#pragma unroll
            for (int i = 0; i < 4 * PASS_ROWS; i++)
                sums[first + i / 4].data[i % 4] += partials[i / 4][i % 4];
        }
        release_b();
    }

    __device__ __forceinline__ void store(float *c_tile) const {
        unsigned lane = threadIdx.x % WS_WARP_SIZE;
#pragma unroll
        for (int i = 0; i < TILE_M / 4; i++)
            *(ws_float_chunk *)(c_tile + ws_get_warp_tile_index<2>(4 * i + lane / 8,
                                                                   lane % 8 * 4)) = sums[i];
    }
};

// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)

#endif
#endif
