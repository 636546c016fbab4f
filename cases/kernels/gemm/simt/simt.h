// The SIMT GEMM: register-tiled FP32 on the CUDA cores, for any shape and any GPU. These kernels
// take dense FP32 matrices; launch.cuh runs the same plans on other operand types.
#ifndef CASES_KERNELS_GEMM_SIMT_SIMT_H
#define CASES_KERNELS_GEMM_SIMT_SIMT_H

#include "cases/kernels/gemm/kernel.h"
#include "cases/kernels/gemm/split_k.h"

// Each of the first `unsplit_tiles` tiles of C is computed by one thread block. The remaining tiles
// would leave much of the GPU idle, so each is split along k among several blocks.
typedef struct {
    int64_t unsplit_tiles;
    ws_split_k_plan reduction;
} ws_simt_split_k;

typedef struct {
    ws_gemm_shape shape;
    int tile_index;     // index into a table of tile shapes
    int64_t tile_count; // in C
    ws_simt_split_k split_k;
    bool overlaps_calls;
} ws_simt_plan;

// Sums k in short blocks, which keeps the error under 3e-7.
WS_EXTERN_C const ws_gemm_kernel ws_simt_kernel;

// Also offers the tiles whose error grows with sqrt(k). It is still in accuracy class fp32.
WS_EXTERN_C const ws_gemm_kernel ws_any_summation_simt_kernel;

// Enqueues `problem` for pointers that are aligned only to a float, without a plan or a workspace.
WS_EXTERN_C void ws_simt_enqueue_unaligned(const ws_gemm_problem *problem, const float *a,
                                           const float *b, float *c, cudaStream_t stream);

#endif
