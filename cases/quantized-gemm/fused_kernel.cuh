// The kernel of the fused GEMM. Each warp computes a small tile of C over a slice of k. It loads
// codes from global memory into registers, looks up their FP16 halves in shared memory, and passes
// those to the tensor cores.
//
// A codebook is scaled and split like one row of the split-FP16 GEMM, but its low halves are
// multiplied by LOW_SCALE = 2^11. An entry x then equals high + low / 2^11 to within 2^-22 |x|,
// provided that x is 0 or at least 2^-28 of the largest magnitude. No output needs an underflow
// check: if any entry is smaller, or is not finite, the whole GEMM runs in FP32 instead.
#ifndef CASES_QUANTIZED_GEMM_FUSED_KERNEL_CUH
#define CASES_QUANTIZED_GEMM_FUSED_KERNEL_CUH

#include "cases/kernels/common/dependent_launch.cuh"
#include "cases/kernels/common/ptx_sm80.cuh"
#include "cases/kernels/common/vector.cuh"
#include "cases/kernels/gemm/operand.h"
#include "cases/quantized-gemm/code_loader.cuh"
#include "cases/quantized-gemm/codebook.cuh"
#include "cases/quantized-gemm/lookup_table.cuh"

// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): offsets fit 32 bits

constexpr int K_STEPS = 2; // MMA instructions along k per k-tile
constexpr int TILE_K = K_STEPS * WS_MMA_K;
constexpr int THREAD_K = TILE_K / 4;
constexpr float LOW_SCALE = 0x1p11F;

typedef struct {
    unsigned m, n, k;
    unsigned tiles_n;
    int log_k_slices;       // log2 of the number of warps that share a tile
    unsigned slice_k_tiles; // per split-K slice
    int64_t slice_stride;
    unsigned a_last_unit, b_last_unit; // the index of each matrix's last load unit
} fused_params;

// A warp tile is (8 THREAD_M) x (8 THREAD_N). Below, g is group_id and t is thread_in_group.
// Lane 4 g + t loads k elements [8 t, 8 t + 8) of each k-tile, from rows g, g + 8, ... of A and
// from the THREAD_N columns of B that start at g THREAD_N. Its accumulators cover the same rows,
// and twice as many columns, starting at 2 t THREAD_N. The epilogue stores the warp tiles in the
// shared memory of the lookup tables.
template <int THREAD_M, int THREAD_N>
using shared_tile = float[8 * THREAD_M][8 * THREAD_N + 4];

// Returns the maximum warps per block, which allows 128 registers per thread, or 255 for the
// largest tile.
constexpr int get_max_warps(int thread_m, int thread_n) {
    return thread_m * thread_n > 16 ? 8 : 16;
}

#if __CUDA_ARCH__ >= 800

// Multiplies one k-tile. `remaining_k` is k minus the thread's first k index. Tensor cores truncate
// their sums, so each high x high MMA starts from zero, and FP32 additions accumulate the results.
template <int THREAD_M, int THREAD_N, int WORDS>
WS_DEVICE void mma_k_tile(float (&accumulators)[THREAD_M][2 * THREAD_N],
                          const ws_codebook_table *tables, const unsigned (&a)[THREAD_M][K_STEPS],
                          const unsigned (&b)[THREAD_K][WORDS], int remaining_k) {
    unsigned a_high[THREAD_M / 2][K_STEPS][4], a_low[THREAD_M / 2][K_STEPS][4];
    auto for_each_a_pair = [&](auto function) {
#pragma unroll
        for (int row = 0; row < THREAD_M; row++)
#pragma unroll
            for (int k_index = 0; k_index < THREAD_K; k_index += 2)
                function(row, k_index, a_high[row / 2][k_index / 4][k_index % 4 + row % 2],
                         a_low[row / 2][k_index / 4][k_index % 4 + row % 2]);
    };
    for_each_a_pair([&](int row, int k_index, unsigned &high, unsigned &low) {
        unsigned entry0 = tables[0].look_up_entry(a[row][k_index / 4], k_index % 4);
        unsigned entry1 = tables[0].look_up_entry(a[row][k_index / 4], k_index % 4 + 1);
        high = ws_pack_high_halves(entry0, entry1), low = ws_pack_low_halves(entry0, entry1);
    });
    if (__any_sync(WS_FULL_MASK, remaining_k < THREAD_K))
        for_each_a_pair([&](int, int k_index, unsigned &high, unsigned &low) {
            unsigned mask = remaining_k > k_index + 1 ? ~0U : remaining_k > k_index ? 0xffff : 0;
            high &= mask, low &= mask;
        });
#pragma unroll
    for (int column = 0; column < THREAD_N; column++) {
        unsigned b_high[K_STEPS][2], b_low[K_STEPS][2];
#pragma unroll
        for (int k_index = 0; k_index < THREAD_K; k_index += 2) {
            unsigned entry0 = tables[1].look_up_entry(b[k_index][column / 4], column % 4);
            unsigned entry1 = tables[1].look_up_entry(b[k_index + 1][column / 4], column % 4);
            b_high[k_index / 4][k_index / 2 % 2] = ws_pack_high_halves(entry0, entry1);
            b_low[k_index / 4][k_index / 2 % 2] = ws_pack_low_halves(entry0, entry1);
        }
#pragma unroll
        for (int mma_row = 0; mma_row < THREAD_M / 2; mma_row++) {
            float high_products[K_STEPS][4] = {}, cross_products[4] = {};
            for (int k_step = 0; k_step < K_STEPS; k_step++) {
                ws_mma_m16n8k16(cross_products, a_low[mma_row][k_step], b_high[k_step]);
                ws_mma_m16n8k16(high_products[k_step], a_high[mma_row][k_step], b_high[k_step]);
                ws_mma_m16n8k16(cross_products, a_high[mma_row][k_step], b_low[k_step]);
            }
            for (int i = 0; i < 4; i++)
                accumulators[2 * mma_row + i / 2][i % 2 * THREAD_N + column] +=
                    high_products[0][i] +
                    fmaf(cross_products[i], 1 / LOW_SCALE, high_products[1][i]);
        }
    }
}

// The fallback for codebooks that cannot be split: one k-tile in FP32, read from global memory.
template <int ROWS, int COLUMNS>
WS_DEVICE void accumulate_k_tile_fp32(float (&accumulators)[ROWS][COLUMNS],
                                      const ws_codebook_table *tables, const fused_params &params,
                                      const uint8_t *a, const uint8_t *b, unsigned row,
                                      unsigned column, unsigned k_begin) {
    float partials[ROWS][COLUMNS] = {};
#pragma unroll 1
    for (unsigned k_index = k_begin; k_index < min(k_begin + TILE_K, params.k); k_index++)
#pragma unroll
        for (int i = 0; i < ROWS * COLUMNS; i++) {
            unsigned a_code = a[min(row + i / COLUMNS * 8, params.m - 1) * params.k + k_index];
            unsigned b_code = b[k_index * params.n + min(column + i % COLUMNS, params.n - 1)];
            partials[i / COLUMNS][i % COLUMNS] +=
                __uint_as_float(tables[0].look_up_entry(a_code, 0)) *
                __uint_as_float(tables[1].look_up_entry(b_code, 0));
        }
#pragma unroll
    for (int i = 0; i < ROWS * COLUMNS; i++)
        accumulators[i / COLUMNS][i % COLUMNS] += partials[i / COLUMNS][i % COLUMNS];
}

// Returns true if the tables hold FP16 halves, whose products must be multiplied by 2^exponent, and
// false if they hold FP32 entries. `prefetch` runs while the codebook loads are in flight.
template <typename Prefetch>
WS_DEVICE bool fill_tables(ws_codebook_table *tables, const float *a, const float *b, int *exponent,
                           Prefetch prefetch) {
    ws_warp_codebook codebooks[] = {ws_warp_codebook(a), ws_warp_codebook(b)};
    float entries[] = {a[threadIdx.x % QUANTIZED_CODES], b[threadIdx.x % QUANTIZED_CODES]};
    prefetch();
    float max_abs[] = {codebooks[0].get_max_abs(), codebooks[1].get_max_abs()};
    bool is_split = true;
    for (int i = 0; i < 2; i++)
        is_split &=
            isfinite(max_abs[i]) && codebooks[i].get_min_nonzero_abs() * 0x1p28F >= max_abs[i];
    for (int i = 0; i < 2 && threadIdx.x < QUANTIZED_CODES; i++)
        tables[i].store_entry(is_split ? ws_split_entry(entries[i], max_abs[i], LOW_SCALE)
                                       : __float_as_uint(entries[i]));
    *exponent =
        is_split ? -ws_get_scale_exponent(max_abs[0]) - ws_get_scale_exponent(max_abs[1]) : 0;
    __syncthreads();
    return is_split;
}

// A warp tile's address in C, the extent that is in bounds, and the exponent that unscales it.
struct output_tile {
    float *origin;
    unsigned rows, columns;
    int exponent;
};

// Reduces a tile's k slices and stores the result, using all warps that share the tile. A thread
// stores four outputs at a time: adjacent ones if VECTORIZED (C's rows are 16-byte aligned), and
// otherwise one from each of four rows, so that a warp's stores are still coalesced.
template <bool VECTORIZED, int HEIGHT, int PITCH>
WS_DEVICE void store_tile(const float (*slices)[HEIGHT][PITCH], output_tile tile,
                          const fused_params &params) {
    auto [origin, rows, columns, exponent] = tile;
    constexpr unsigned WIDTH = PITCH - 4, THREADS_PER_ROW = VECTORIZED ? WIDTH / 4 : WIDTH;
    // 2^exponent may be outside FP32's range, so it is applied as four factors.
    float2 scale0 = ws_factor_power_of_two(exponent / 2),
           scale1 = ws_factor_power_of_two(exponent - exponent / 2);
    unsigned thread_count = WS_WARP_SIZE << params.log_k_slices;
#pragma unroll 1
    for (unsigned index = threadIdx.x & (thread_count - 1);; index += thread_count) {
        unsigned row = index / THREADS_PER_ROW * (VECTORIZED ? 1 : 4),
                 column = index % THREADS_PER_ROW * (VECTORIZED ? 4 : 1);
        if (row >= rows)
            return;
        ws_float_vector<4> sum = {};
#pragma unroll 1
        for (int slice = 0; slice < 1 << params.log_k_slices; slice++) {
            const float *source = &slices[slice][row][column];
            auto partial = VECTORIZED ? *(const ws_float_vector<4> *)source
                                      : ws_float_vector<4>{source[0], source[PITCH],
                                                           source[2 * PITCH], source[3 * PITCH]};
            for (int i = 0; i < 4; i++)
                sum.data[i] += partial.data[i];
        }
        for (float &value : sum.data)
            value = value * scale0.x * scale0.y * scale1.x * scale1.y;
        float *destination = origin + uint64_t{row} * params.n + column;
        if (VECTORIZED && column < columns)
            *(ws_float_vector<4> *)destination = sum;
        for (unsigned i = 0; i < 4 && !VECTORIZED; i++, destination += params.n)
            if (row + i < rows && column < columns)
                *destination = sum.data[i];
    }
}

// `tiles` has one element per warp.
template <int THREAD_M, int THREAD_N>
WS_DEVICE void run_epilogue(shared_tile<THREAD_M, THREAD_N> *tiles,
                            const float (&accumulators)[THREAD_M][2 * THREAD_N], output_tile tile,
                            const fused_params &params) {
    constexpr int VECTOR_WIDTH = THREAD_N > 1 ? 4 : 2;
    unsigned warp = threadIdx.x / WS_WARP_SIZE, group_id = threadIdx.x % WS_WARP_SIZE / 4,
             thread_in_group = threadIdx.x % 4;
    __syncthreads();
#pragma unroll
    for (int row = 0; row < THREAD_M; row++)
        for (int i = 0; i < 2 * THREAD_N; i += VECTOR_WIDTH) {
            ws_float_vector<VECTOR_WIDTH> vector;
            memcpy(&vector, &accumulators[row][i], sizeof vector);
            (ws_float_vector<VECTOR_WIDTH> &)
                tiles[warp][8 * row + group_id][2 * thread_in_group * THREAD_N + i] = vector;
        }
    __syncthreads();
    tiles += warp >> params.log_k_slices << params.log_k_slices;
    if (params.n % 4)
        store_tile<false>(tiles, tile, params);
    else
        store_tile<true>(tiles, tile, params);
}

#endif

// blockIdx.y is the split-K slice. A_ALIGNED means that 8 divides k, and B_ALIGNED that THREAD_N
// divides n.
template <int THREAD_M, int THREAD_N, bool A_ALIGNED, bool B_ALIGNED>
static __global__ void __launch_bounds__(get_max_warps(THREAD_M, THREAD_N) * WS_WARP_SIZE)
    quantized_fused_gemm_kernel(fused_params params, ws_gemm_operand a, ws_gemm_operand b,
                                float *c) {
#if __CUDA_ARCH__ >= 800
    constexpr unsigned TILE_M = 8 * THREAD_M, TILE_N = 8 * THREAD_N;
    extern __shared__ ws_codebook_table tables[];
    auto [m, n, k, tiles_n, log_k_slices, slice_k_tiles, slice_stride, a_last_unit, b_last_unit] =
        params;
    // The shuffle tells the compiler that `warp`, and every branch on it, is warp-uniform.
    unsigned warp = __shfl_sync(WS_FULL_MASK, threadIdx.x / WS_WARP_SIZE, 0);
    unsigned group_id = threadIdx.x % WS_WARP_SIZE / 4, thread_in_group = threadIdx.x % 4;
    unsigned slice = warp & ((1U << log_k_slices) - 1), k_stride = TILE_K << log_k_slices;
    unsigned tile_index = (blockIdx.x * (blockDim.x / WS_WARP_SIZE) + warp) >> log_k_slices;
    unsigned tile_row = tile_index / tiles_n * TILE_M, tile_column = tile_index % tiles_n * TILE_N;
    unsigned k_begin = (blockIdx.y * slice_k_tiles + slice) * TILE_K;
    unsigned k_end = tile_row < m ? min((blockIdx.y + 1) * slice_k_tiles * TILE_K, k) : 0;

    unsigned thread_k_begin = k_begin + thread_in_group * THREAD_K;
    code_loader<THREAD_M, THREAD_K, A_ALIGNED> a_loader(
        a.elements, m * k, a_last_unit, (tile_row + group_id) * k + thread_k_begin, 8 * k);
    code_loader<THREAD_K, THREAD_N, B_ALIGNED> b_loader(
        b.elements, k * n, b_last_unit, thread_k_begin * n + tile_column + group_id * THREAD_N, n);
    auto load_k_tile = [&](unsigned k_offset) {
        // This branch also stops the compiler from moving the loads down to their first use.
        if (k_offset >= k_end)
            return;
        b_loader.load(k_stride * params.n);
        a_loader.load(k_stride);
    };
    int exponent;
    bool is_split =
        fill_tables(tables, a.codebook, b.codebook, &exponent, [&] { load_k_tile(k_begin); });
    ws_griddepcontrol_launch_dependents();

    float accumulators[THREAD_M][2 * THREAD_N] = {};
    if (is_split) {
#pragma unroll 1
        for (unsigned k_offset = k_begin; k_offset < k_end; k_offset += k_stride) {
            unsigned a_codes[THREAD_M][K_STEPS], b_codes[THREAD_K][(THREAD_N + 3) / 4];
            a_loader.extract_words(a_codes);
            b_loader.extract_words(b_codes);
            load_k_tile(k_offset + k_stride);
            mma_k_tile<THREAD_M, THREAD_N>(accumulators, tables, a_codes, b_codes,
                                           (int)(k - k_offset - thread_in_group * THREAD_K));
        }
    } else {
#pragma unroll 1
        for (unsigned k_offset = k_begin; k_offset < k_end; k_offset += k_stride)
            accumulate_k_tile_fp32(accumulators, tables, params, (const uint8_t *)a.elements,
                                   (const uint8_t *)b.elements, tile_row + group_id,
                                   tile_column + 2 * thread_in_group * THREAD_N, k_offset);
    }

    run_epilogue<THREAD_M, THREAD_N>(
        (shared_tile<THREAD_M, THREAD_N> *)tables, accumulators,
        {c + blockIdx.y * slice_stride + uint64_t{tile_row} * n + tile_column,
         tile_row < m ? min(m - tile_row, TILE_M) : 0, n - tile_column, exponent},
        params);
#endif
}

// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)

#endif
