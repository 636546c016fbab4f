// One k-tile of 128 rows of an unpacked operand, in shared memory in the operand's storage order.
// Every copy is of an aligned 16-byte chunk, so each stored row starts at the chunk that contains
// its first element.
#ifndef CASES_KERNELS_GEMM_SPLIT_FP16_UNPACKED_TILE_CUH
#define CASES_KERNELS_GEMM_SPLIT_FP16_UNPACKED_TILE_CUH

#include "cases/kernels/common/ptx.cuh"
#include "cases/kernels/common/warp.cuh"
#include "cases/kernels/gemm/split_fp16/plan.cuh"

// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): offsets within a row

// K_MAJOR means that k is the contiguous dimension of the m x k operand.
template <typename Element, bool K_MAJOR>
struct alignas(16) ws_unpacked_tile {
    static constexpr unsigned CHUNK_BYTES = 16, ELEMENT_BYTES = sizeof(Element);
    static constexpr unsigned ROWS = K_MAJOR ? WS_TILE_M : WS_TILE_K;
    static constexpr unsigned CHUNKS_PER_ROW =
        (K_MAJOR ? WS_TILE_K : WS_TILE_M) * ELEMENT_BYTES / CHUNK_BYTES;
    // A row has one extra chunk. That and the padding after every 32 rows avoid bank conflicts.
    static constexpr unsigned PITCH = (CHUNKS_PER_ROW + 1) * CHUNK_BYTES, PADDING_BYTES = 64;
    char bytes[ROWS * PITCH + ROWS / 32 * PADDING_BYTES];

    static __device__ unsigned get_row_offset(unsigned row) {
        return row * PITCH + row / 32 * PADDING_BYTES;
    }

    static __device__ unsigned get_stored_stride(const ws_matrix_source &matrix) {
        return K_MAJOR ? matrix.row_stride : matrix.column_stride;
    }

    // Called by one warpgroup. Starts copying k-tile `k_tile` of the rows from `first_m`, and
    // zero-fills past the end of the m x k batch entry, which is aligned to a chunk.
    __device__ __forceinline__ void start_load(const ws_matrix_source &batch, unsigned entry, int m,
                                               int k, int first_m, int k_tile) {
        constexpr unsigned ROW_STEP = WS_WARPGROUP_SIZE / CHUNKS_PER_ROW;
        static_assert(ROW_STEP * ELEMENT_BYTES % CHUNK_BYTES == 0,
                      "rows that are ROW_STEP apart must have the same misalignment");
        const Element *matrix = (const Element *)batch.stored.elements + entry * batch.batch_stride;
        unsigned pitch = get_stored_stride(batch) * ELEMENT_BYTES, first_k = k_tile * WS_TILE_K,
                 thread = threadIdx.x % WS_WARPGROUP_SIZE;
        const char *origin = (const char *)matrix +
                             uint64_t{pitch} * (K_MAJOR ? first_m : first_k) +
                             (K_MAJOR ? first_k : first_m) * ELEMENT_BYTES;
        const char *end = (const char *)matrix + uint64_t{pitch} * unsigned((K_MAJOR ? m : k) - 1) +
                          (K_MAJOR ? k : m) * ELEMENT_BYTES;
        auto get_chunk_address = [&](unsigned row, unsigned chunk) {
            return origin + (uint64_t{pitch} * row & -uint64_t{CHUNK_BYTES}) + chunk * CHUNK_BYTES;
        };
        auto for_each_chunk = [&](auto copy) {
            unsigned row = thread / CHUNKS_PER_ROW, chunk = thread % CHUNKS_PER_ROW;
            const char *source = get_chunk_address(row, chunk);
#pragma unroll
            for (unsigned row_offset = 0; row_offset < ROWS;
                 row_offset += ROW_STEP, source += uint64_t{pitch} * ROW_STEP)
                copy(bytes + row * PITCH + chunk * CHUNK_BYTES + get_row_offset(row_offset),
                     source);
            if (pitch % CHUNK_BYTES && thread < ROWS)
                copy(bytes + get_row_offset(thread) + CHUNKS_PER_ROW * CHUNK_BYTES,
                     get_chunk_address(thread, CHUNKS_PER_ROW));
        };
        if (get_chunk_address(ROWS - 1, CHUNKS_PER_ROW + 1) <= end)
            return for_each_chunk([](char *destination, const char *source) {
                ws_cp_async_zfill<CHUNK_BYTES>(destination, source, CHUNK_BYTES);
            });

        // The chunk in which the matrix ends is copied element by element, in each row that
        // includes it.
        const char *last_chunk = end - (uintptr_t)end % CHUNK_BYTES;
        for_each_chunk([&](char *destination, const char *source) {
            if (source != last_chunk)
                ws_cp_async_zfill<CHUNK_BYTES>(destination, source,
                                               source < last_chunk ? CHUNK_BYTES : 0);
        });
        if (size_t last_chunk_offset = last_chunk - get_chunk_address(thread, 0);
            thread < ROWS &&
            last_chunk_offset < (pitch % CHUNK_BYTES ? PITCH : PITCH - CHUNK_BYTES))
#pragma unroll 1
            for (unsigned i = 0; i < CHUNK_BYTES; i += ELEMENT_BYTES)
                *(Element *)(bytes + get_row_offset(thread) + last_chunk_offset + i) =
                    last_chunk + i < end ? *(const Element *)(last_chunk + i) : 0;
    }

    // Returns the k index of a lane's element i, in the order that the pack kernel uses.
    static __device__ unsigned get_k_index(int i) {
        return threadIdx.x % 2 * 2 + threadIdx.x % 4 / 2 * 32 + i / 2 * 4 + i % 2;
    }

    // Returns element i of row m_index + m_offset of the warp's 16 rows. For k indices past k, it
    // returns unrelated data.
    __device__ __forceinline__ Element get_element(const ws_matrix_source &matrix, unsigned m_index,
                                                   unsigned m_offset, int i) const {
        unsigned row_stride = get_stored_stride(matrix);
        m_index += threadIdx.x / WS_WARP_SIZE * 16;
        unsigned lane_k = get_k_index(0), k_offset = i / 2 * 4 + i % 2;
        unsigned shift = K_MAJOR ? (m_index + m_offset % (CHUNK_BYTES / ELEMENT_BYTES)) *
                                       row_stride * ELEMENT_BYTES % CHUNK_BYTES
                                 : (lane_k + k_offset % (CHUNK_BYTES / ELEMENT_BYTES)) *
                                       row_stride * ELEMENT_BYTES % CHUNK_BYTES;
        unsigned lane_offset = K_MAJOR ? get_row_offset(m_index) + lane_k * ELEMENT_BYTES
                                       : get_row_offset(lane_k) + m_index * ELEMENT_BYTES;
        return *(const Element *)(bytes + (lane_offset + shift) +
                                  (K_MAJOR ? m_offset * PITCH + k_offset * ELEMENT_BYTES
                                           : k_offset * PITCH + m_offset * ELEMENT_BYTES));
    }
};

// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)

#endif
