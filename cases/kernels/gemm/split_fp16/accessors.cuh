// How the split-FP16 GEMM accesses its operands and its result.
//
// The pack kernel takes readers. A reader represents a row-major matrix. It is a small struct,
// passed to kernels by value, with load_float, load_float4 and get_source, as in ws_dense_reader.
// The loads are called only for in-bounds elements, and load_float4 only if ws_has_aligned_rows
// holds and `column` is a multiple of 4.
//
// A reader of A may also have `bool has_element(row, column)`. False means a structural zero, which
// reads as 0 but contributes no term, so it does not turn an infinity in B into NaN.
#ifndef CASES_KERNELS_GEMM_SPLIT_FP16_ACCESSORS_CUH
#define CASES_KERNELS_GEMM_SPLIT_FP16_ACCESSORS_CUH

#include "cases/kernels/common/ptx.cuh"
#include "cases/kernels/gemm/operand.h"

#include <stdint.h>
#include <type_traits>

// The block structure of a sparse matrix, whose kept blocks are stored whole and row-major.
struct ws_block_pattern {
    const int32_t *block_indices; // per entry of the block grid: its index among those, or -1
    int64_t block_columns;
    int log_block_size;

    // Returns the element's index in the kept blocks. It is negative for a structural zero.
    __device__ int64_t find_element(int64_t row, int64_t column) const {
        int block = __ldg(block_indices + (row >> log_block_size) * block_columns +
                          (column >> log_block_size)),
            mask = (1 << log_block_size) - 1;
        return (int64_t{block} << 2 * log_block_size) +
               ((((int)row & mask) << log_block_size) + ((int)column & mask));
    }
};

// A batch of matrices in any of the readers' formats. The GEMM kernels recompute outputs from
// these, and so are compiled once for all formats.
struct ws_matrix_source {
    ws_gemm_operand stored;
    unsigned row_stride, column_stride;
    int64_t batch_stride;
    bool has_aligned_rows;    // of floats, as they are stored
    ws_block_pattern pattern; // if it has block_indices, it replaces the strides

    ws_matrix_source transpose() const {
        return {stored, column_stride, row_stride, batch_stride, has_aligned_rows, pattern};
    }
    __device__ int64_t get_offset(unsigned entry, unsigned row, unsigned column) const {
        return entry * batch_stride + int64_t{row} * row_stride + int64_t{column} * column_stride;
    }
};

struct ws_dense_reader {
    const float *values;
    int64_t row_stride; // below 2^31, like `row`
    int64_t batch_stride;
    bool is_unaligned; // some batch entry is not aligned to 16 bytes

    __device__ const float *get_address(int64_t row, int64_t column) const {
        return values + uint64_t{(unsigned)row} * (unsigned)row_stride + column;
    }
    __device__ float load_float(int64_t row, int64_t column) const {
        return __ldg(get_address(row, column));
    }
    __device__ float4 load_float4(int64_t row, int64_t column) const {
        return ws_ld_global_nc_float4(get_address(row, column));
    }
    __host__ __device__ bool has_aligned_rows() const {
        return !is_unaligned && row_stride % 4 == 0;
    }
    ws_matrix_source get_source() const {
        return {{values}, (unsigned)row_stride, 1, batch_stride, has_aligned_rows()};
    }
};

// The transpose of a reader. The pack kernel unwraps it, and reads along the rows of `stored`.
template <typename Reader>
struct ws_transposed_reader {
    Reader stored;

    ws_matrix_source get_source() const {
        return stored.get_source().transpose();
    }
};

template <typename Reader>
constexpr bool WS_IS_DENSE_READER = std::is_same_v<Reader, ws_dense_reader> ||
                                    std::is_same_v<Reader, ws_transposed_reader<ws_dense_reader>>;

template <typename Reader>
WS_DEVICE bool ws_has_aligned_rows(const Reader &, int column_count) {
    return column_count % 4 == 0;
}

WS_DEVICE bool ws_has_aligned_rows(const ws_dense_reader &reader, int) {
    return reader.has_aligned_rows();
}

// Returns the reader of one entry of a batch. Only dense operands have more than one.
template <typename Reader>
WS_DEVICE const Reader &ws_get_batch_entry(const Reader &reader, unsigned) {
    return reader; // NOLINT(bugprone-return-const-ref-from-parameter): a kernel parameter
}

WS_DEVICE ws_dense_reader ws_get_batch_entry(ws_dense_reader reader, unsigned entry) {
    reader.values += entry * reader.batch_stride;
    return reader;
}

// Loads elements [column, column + 4) of a row one by one, with zeros for those out of bounds.
template <typename Reader>
WS_DEVICE float4 ws_load_float4_or_zero(const Reader &reader, int row_count, int column_count,
                                        int64_t row, int64_t column) {
    int valid_count = (int)row < row_count ? column_count - (int)column : 0;
    auto load_or_zero = [&](int i) {
        return i < valid_count ? reader.load_float(row, column + i) : 0;
    };
    return {load_or_zero(0), load_or_zero(1), load_or_zero(2), load_or_zero(3)};
}

// Where the kernels store alpha A B + beta C: C itself, or the partial results of split-K slices.
struct ws_output_writer {
    float *values;
    int64_t row_stride, column_stride, batch_stride, slice_stride; // in floats
    float alpha, beta;
    bool is_vectorized; // rows are contiguous, aligned, and a multiple of 4 floats long
};

// The matrices of one call.
struct ws_split_fp16_matrices {
    ws_output_writer c;
    ws_matrix_source a, b; // m x k and n x k
};

#endif
