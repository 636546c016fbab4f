// Copies, transposes and scales a batch of matrices.
#ifndef CASES_KERNELS_GEMM_MATRIX_COPY_H
#define CASES_KERNELS_GEMM_MATRIX_COPY_H

#include "cases/kernels/gemm/problem.h"

// destination = alpha source + beta destination. A matrix whose factor is 0 is not read. The views
// have the same extents, and each has a stride of 1 along its rows or its columns.
typedef struct {
    const float *source;
    float *destination;
    ws_matrix_view source_view, destination_view;
    int64_t batch_count;
    float alpha, beta;
} ws_matrix_copy;

WS_EXTERN_C void ws_enqueue_matrix_copy(ws_matrix_copy copy, cudaStream_t stream);

#endif
