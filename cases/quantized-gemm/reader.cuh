// The split-FP16 GEMM's reader for a quantized matrix. See split_fp16/accessors.cuh.
#ifndef CASES_QUANTIZED_GEMM_READER_CUH
#define CASES_QUANTIZED_GEMM_READER_CUH

#include "cases/quantized-gemm/decoding_gemm.h"

struct ws_quantized_reader {
    ws_gemm_operand matrix;
    int64_t columns;

    __device__ const uint8_t *get_code_address(int64_t row, int64_t column) const {
        return (const uint8_t *)matrix.elements + row * columns + column;
    }
    __device__ float decode(uint8_t code) const {
        return __ldg(matrix.codebook + code);
    }
    __device__ float load_float(int64_t row, int64_t column) const {
        return decode(__ldg(get_code_address(row, column)));
    }
    __device__ float4 load_float4(int64_t row, int64_t column) const {
        uchar4 codes = __ldg((const uchar4 *)get_code_address(row, column));
        return {decode(codes.x), decode(codes.y), decode(codes.z), decode(codes.w)};
    }
    ws_matrix_source get_source() const {
        return {matrix, (unsigned)columns, 1};
    }
};

#endif
