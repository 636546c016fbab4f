// The gemm case: C = A B, where A is m x k, B is k x n, and all three are row-major. An
// implementation gets one untransposed FP32 product, unless its `supports` admits other values of
// `dtype`, `transpose` or `batch`.
#ifndef CASES_GEMM_GEMM_H
#define CASES_GEMM_GEMM_H

#include "cases/kernels/gemm/shape.h"
#include "warpstat.h"

// The first three parameters of every case of the GEMM family.
enum { GEMM_M, GEMM_N, GEMM_K };
// The further parameters of gemm. params[GEMM_TRANSPOSE] is a ws_gemm_layout.
enum { GEMM_DTYPE = GEMM_K + 1, GEMM_TRANSPOSE, GEMM_BATCH, GEMM_A_VALUES };
enum { GEMM_DTYPE_FP32, GEMM_DTYPE_FP16, GEMM_DTYPE_BF16, GEMM_DTYPE_FP8 };
enum { GEMM_A, GEMM_B, GEMM_C };

// Declares a dimension parameter. It fits in an int, so the product of two cannot overflow int64_t.
#define GEMM_SIDE(name) {name, .least = 1, .most = INT32_MAX}

WS_PORTABLE ws_gemm_shape ws_gemm_shape_of(const int64_t *params) {
    ws_gemm_shape shape = {params[GEMM_M], params[GEMM_N], params[GEMM_K]};
    return shape;
}

// A problem of gemm. The matrices of a batch follow each other in their buffer, without padding.
typedef struct {
    ws_gemm_shape shape;
    ws_gemm_layout layout;
    int64_t batch_count;
    ws_type input_type, output_type; // of A and B, and of C
} ws_gemm_config;

WS_PORTABLE ws_gemm_config ws_gemm_get_config(const int64_t *params) {
    int64_t dtype = params[GEMM_DTYPE];
    ws_type output_type = dtype == GEMM_DTYPE_FP32   ? WS_F32
                          : dtype == GEMM_DTYPE_FP16 ? WS_F16
                                                     : WS_BF16;
    ws_gemm_config config = {ws_gemm_shape_of(params), (ws_gemm_layout)params[GEMM_TRANSPOSE],
                             params[GEMM_BATCH] > 1 ? params[GEMM_BATCH] : 1,
                             dtype == GEMM_DTYPE_FP8 ? WS_F8_E4M3 : output_type, output_type};
    return config;
}

WS_EXTERN const ws_oracle ws_gemm_oracle;

#endif
