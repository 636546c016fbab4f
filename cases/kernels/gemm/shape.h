// The shape of C = A B, all row-major: A is m x k, B is k x n. This header is installed.
#ifndef CASES_KERNELS_GEMM_SHAPE_H
#define CASES_KERNELS_GEMM_SHAPE_H

#include "cases/kernels/common/base.h"

typedef struct {
    int64_t m, n, k;
} ws_gemm_shape;

// Which operands are stored as their transposes: A as k x m, and B as n x k. These are bit flags.
typedef enum {
    WS_GEMM_PLAIN,
    WS_GEMM_TRANSPOSED_A,
    WS_GEMM_TRANSPOSED_B,
    WS_GEMM_TRANSPOSED_BOTH,
} ws_gemm_layout;

WS_HOST_DEVICE double ws_gemm_flops(ws_gemm_shape shape) {
    return 2 * (double)shape.m * (double)shape.n * (double)shape.k;
}

#endif
