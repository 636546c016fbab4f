// An operand of the GEMM kernels that take both FP32 and quantized matrices.
#ifndef CASES_KERNELS_GEMM_OPERAND_H
#define CASES_KERNELS_GEMM_OPERAND_H

enum { WS_CODEBOOK_ENTRIES = 256 };

// A row-major matrix in device memory. Its elements are floats or, if `codebook` is not nullptr,
// one-byte indices into `codebook`.
typedef struct {
    const void *elements;
    const float *codebook; // WS_CODEBOOK_ENTRIES entries, or nullptr
} ws_gemm_operand;

#endif
