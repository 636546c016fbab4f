// The tile loaders of the skinny GEMM. They copy a tile of a matrix to shared memory,
// with zeros for out-of-bounds elements.
#ifndef CASES_KERNELS_GEMM_SKINNY_LOADER_CUH
#define CASES_KERNELS_GEMM_SKINNY_LOADER_CUH

#include "cases/kernels/common/ptx.cuh"
#include "cases/kernels/common/vector.cuh"
#include "cases/kernels/gemm/skinny/tiling.h"

// The mapping of a block's threads to the vectors of a tile. In one pass, a thread loads one column
// of vectors. Several passes are needed only if a row has more vectors than the block has threads.
typedef struct {
    int pitch, tile_pitch, tile_rows;
    int vector_width, log_vectors_per_row; // floats per vector; log2 of the vectors per tile row
    int log_row_step, shared_step;
    int64_t global_step; // from one vector of a thread to its next
    int64_t tile_step;   // from one tile to the next
    bool is_single_pass;
    // Set if many blocks read the same tiles. Without L1, they would contend for a few lines of L2.
    bool use_l1;
} loader_params;

static inline loader_params make_loader_params(int64_t pitch, int tile_rows, int tile_columns,
                                               int tile_pitch, int64_t tile_step, int thread_count,
                                               bool is_shifted) {
    int vector_width = is_shifted ? 4 : ws_skinny_get_vector_width(pitch),
        vectors_per_row = tile_columns / vector_width,
        row_step = max(thread_count / vectors_per_row, 1);
    return {(int)pitch,
            tile_pitch,
            tile_rows,
            vector_width,
            __builtin_ctz(vectors_per_row),
            __builtin_ctz(row_step),
            row_step * tile_pitch,
            row_step * pitch,
            tile_step,
            vectors_per_row <= thread_count};
}

struct tile_loader {
    const loader_params &params;
    const float *global_address; // of the thread's first vector in the next tile
    int shared_offset;           // of that vector, within the tile
    int vector_count;            // the thread's in-bounds vectors in the previous tile

    __device__ int get_first_row() const {
        return (int)threadIdx.x >> params.log_vectors_per_row;
    }

    __device__ int get_first_column() const {
        return ((int)threadIdx.x & ((1 << params.log_vectors_per_row) - 1)) * params.vector_width;
    }

    __device__ tile_loader(const loader_params &matrix_params, const float *matrix,
                           int64_t origin_offset)
        : params(matrix_params),
          global_address(matrix + origin_offset + int64_t{get_first_row()} * params.pitch +
                         get_first_column()),
          shared_offset(get_first_row() * params.tile_pitch + get_first_column()), vector_count(0) {
    }

    template <int WIDTH>
    __device__ void load_vectors(float *destination, const float *source) const {
        int remaining = vector_count;
        auto load_in_batches = [&](int batch_size) {
#pragma unroll 1
            for (; remaining >= batch_size; remaining -= batch_size)
#pragma unroll
                for (int i = 0; i < batch_size;
                     i++, destination += params.shared_step, source += params.global_step)
                    ws_cp_async_zfill<4 * WIDTH>(destination, source, 4 * WIDTH, params.use_l1);
        };
        load_in_batches(4);
        load_in_batches(1);
    }

    // Sets vector_count for one pass, and zero-fills the thread's out-of-bounds vectors.
    __device__ void prepare_pass(float *destination, int valid_rows, bool is_column_valid) {
        auto count_vectors_above = [&](int row) {
            return ((row - get_first_row() - 1) >> params.log_row_step) + 1;
        };
        vector_count = is_column_valid ? count_vectors_above(min(valid_rows, params.tile_rows)) : 0;
#pragma unroll 1
        for (int i = vector_count, offset = vector_count * params.shared_step;
             i < count_vectors_above(params.tile_rows); i++, offset += params.shared_step)
            if (params.vector_width == 4)
                *(float4 *)(destination + offset) = {};
            else
                destination[offset] = destination[offset + params.vector_width - 1] = 0;
    }

    // Loads the next tile, of which valid_rows x valid_columns elements are in bounds. If
    // `reuse_bounds`, the tile has the same bounds as the previous one, and `tile` is already
    // zero-filled.
    __device__ void load_next_tile(float *tile, int valid_rows, int valid_columns,
                                   bool reuse_bounds) {
        int pass_offset = 0;
#pragma unroll 1
        do {
            if (!reuse_bounds || !params.is_single_pass)
                prepare_pass(tile + shared_offset + pass_offset, valid_rows,
                             get_first_column() + pass_offset < valid_columns);
            if (params.vector_width == 4)
                load_vectors<4>(tile + shared_offset + pass_offset, global_address + pass_offset);
            else if (params.vector_width == 2)
                load_vectors<2>(tile + shared_offset + pass_offset, global_address + pass_offset);
            else
                load_vectors<1>(tile + shared_offset + pass_offset, global_address + pass_offset);
        } while (!params.is_single_pass && (pass_offset += (int)blockDim.x * params.vector_width) <
                                               params.vector_width << params.log_vectors_per_row);
        global_address += params.tile_step;
    }
};

// Loads the first `row_count` rows of a tile with 16-byte copies at any pitch, since narrower
// copies are slower. Each row starts at the aligned vector that contains its first element, so it
// is shifted right by row * pitch % 4 elements. Unless `is_last`, at least four k elements follow
// the tile, so no zero-fill is needed and reading slightly past the tile is safe.
WS_DEVICE void load_shifted_tile(float *tile, const loader_params &params, const float *origin,
                                 int row_count, int valid_rows, int valid_columns, bool is_last) {
    auto copy_column = [&](int row, int row_step, int column) {
        float *destination = tile + (row * params.tile_pitch + column);
        uintptr_t source = (uintptr_t)(origin + int64_t{row} * params.pitch + column);
        auto for_each_row = [&](auto copy) {
#pragma unroll 1
            for (; row < row_count; row += row_step) {
                copy((const float *)(source - source % 16));
                destination += (ptrdiff_t)(row_step * params.tile_pitch);
                source += sizeof(float) * row_step * params.pitch;
            }
        };
        if (is_last)
            for_each_row([&](const float *aligned_source) {
                int shift = (int)(source / 4 % 4);
                int valid_floats =
                    row < valid_rows ? max(min(valid_columns - column, 4 - shift) + shift, 0) : 0;
                if (valid_floats % 4 == 0 || row + 3 < valid_rows)
                    return ws_cp_async_zfill<16>(destination, aligned_source, 4 * valid_floats,
                                                 params.use_l1);
#pragma unroll 1
                for (int i = 0; i < 4; i++) // the matrix may end inside this vector
                    ws_cp_async_zfill<4>(destination + i, aligned_source + i,
                                         i < valid_floats ? 4 : 0);
            });
        else if (column - 3 < valid_columns)
            for_each_row([&](const float *aligned_source) {
                ws_cp_async_zfill<16>(destination, aligned_source, 16, params.use_l1);
            });
    };
    int thread = (int)threadIdx.x, vectors_per_row = 1 << params.log_vectors_per_row;
    copy_column(thread >> params.log_vectors_per_row, 1 << params.log_row_step,
                4 * (thread & (vectors_per_row - 1)));
    if (params.pitch % 4)
        copy_column(thread, (int)blockDim.x, 4 * vectors_per_row);
}

#endif
