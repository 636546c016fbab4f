// Copies k-tiles of an FP32 operand to shared memory, in a layout that is known only at run time.
// That costs a uniform branch per k-tile.
#ifndef CASES_KERNELS_GEMM_SIMT_STRIDED_LOADER_CUH
#define CASES_KERNELS_GEMM_SIMT_STRIDED_LOADER_CUH

#include "cases/kernels/gemm/simt/tile.cuh"
#include "cases/kernels/gemm/strided_operand.h"

template <ws_simt_tile TILE, bool IS_A>
struct ws_strided_loader {
    static constexpr int THREADS = TILE.get_thread_count(), EXTENT = IS_A ? TILE.m : TILE.n;
    // A warp that copies 8 k elements of 4 rows reads whole sectors, and writes to 32 banks.
    static constexpr int K_THREADS = THREADS > 8 * EXTENT ? THREADS / EXTENT : 8;
    static_assert(TILE.pads_b && THREADS >= EXTENT && 4 * THREADS <= EXTENT * TILE.k);

    // All of these describe the thread's first element of the next k-tile.
    const float *source;
    int shared_offset, remaining_extent, remaining_k;

    static __device__ int get_shared_offset(int outer_index, int k_index) {
        constexpr ws_simt_tile tile = TILE;
        return outer_index + (IS_A ? tile.get_a_offset(k_index)
                                   : tile.get_a_offset(TILE.k) + tile.get_b_offset(k_index));
    }

    // Loads k elements [k_begin, k_end) of the tile that starts at `first_outer`.
    __device__ ws_strided_loader(const ws_strided_operand &operand, unsigned entry, int first_outer,
                                 int k_begin, int k_end) {
        bool is_k_major = operand.is_k_major;
        unsigned first_float = threadIdx.x * (operand.is_aligned ? 4 : 1);
        int outer_index = (int)(is_k_major ? threadIdx.x / K_THREADS : first_float % EXTENT),
            k_index = (int)(is_k_major ? threadIdx.x % K_THREADS : first_float / EXTENT);
        int64_t outer = int64_t{first_outer} + outer_index, k = int64_t{k_begin} + k_index;
        source = operand.elements + entry * operand.batch_stride +
                 (is_k_major ? outer * operand.pitch + k : k * operand.pitch + outer);
        shared_offset = get_shared_offset(outer_index, k_index);
        remaining_extent = operand.extent - first_outer - outer_index;
        remaining_k = k_end - k_begin - k_index;
    }

    template <int WIDTH>
    __device__ void copy(float *stage, int outer_index, int k_index, const float *address) const {
        bool in_bounds = outer_index < remaining_extent && k_index < remaining_k;
        ws_cp_async_zfill<4 * WIDTH, false>(stage + shared_offset +
                                                get_shared_offset(outer_index, k_index) -
                                                get_shared_offset(0, 0),
                                            address, in_bounds ? 4 * WIDTH : 0);
    }

    template <int WIDTH>
    __device__ void copy_outer_major(float *stage, uint64_t pitch) {
#pragma unroll
        for (int k_index = 0; k_index < TILE.k; k_index += THREADS * WIDTH / EXTENT)
            copy<WIDTH>(stage, 0, k_index, source + pitch * k_index);
        source += pitch * TILE.k;
    }

    __device__ void copy_k_major(float *stage, uint64_t pitch) {
#pragma unroll
        for (int outer_index = 0; outer_index < EXTENT; outer_index += THREADS / K_THREADS)
#pragma unroll
            for (int k_index = 0; k_index < TILE.k; k_index += K_THREADS)
                copy<1>(stage, outer_index, k_index, source + pitch * outer_index + k_index);
        source += TILE.k;
    }

    // Issues the copies of the next k-tile. Elements outside the operand are zero.
    __device__ void start_load(const ws_strided_operand &operand, float *stage) {
        if (operand.is_k_major)
            copy_k_major(stage, operand.pitch);
        else if (operand.is_aligned)
            copy_outer_major<4>(stage, operand.pitch);
        else
            copy_outer_major<1>(stage, operand.pitch);
        remaining_k -= TILE.k;
    }
};

#endif
