// cuBLASLt's GEMM of row-major matrices, and the algorithms that its heuristic offers.
#ifndef REFERENCE_CUBLASLT_MATMUL_CUH
#define REFERENCE_CUBLASLT_MATMUL_CUH

#include "cases/kernels/vendor/cublas.cuh"
#include "reference/gemm/config.h"

#include <cublasLt.h>
#include <vector>

enum ws_cublaslt_compute_type {
    WS_CUBLASLT_FP32,       // FP32 accumulation, for every input type
    WS_CUBLASLT_BF16X9,     // emulates FP32 inputs
    WS_CUBLASLT_FAST_ACCUM, // FP8 sums stay in the tensor cores' narrower accumulators
    WS_CUBLASLT_COMPUTE_TYPES,
};

// Must be zero-initialised, except for `config`.
struct ws_cublaslt_matmul {
    ws_gemm_config config;
    cublasLtMatmulDesc_t operations[WS_CUBLASLT_COMPUTE_TYPES]; // nullptr where it is unavailable
    cublasLtMatrixLayout_t a_layout, b_layout, c_layout;
    cublasLtMatmulPreference_t preference;
    void *workspace;
};

struct ws_cublaslt_candidate {
    ws_cublaslt_compute_type compute_type;
    cublasLtMatmulAlgo_t algorithm;
    char name[WS_MAX_TEXT]; // unique for the shape, and the same in every process
};

// For set-up. Returns false after ws_fail or ws_skip. Destroy `matmul` in either case.
bool ws_cublaslt_create_matmul(ws_call *call, ws_cublaslt_matmul *matmul);
void ws_cublaslt_destroy_matmul(const ws_cublaslt_matmul &matmul);

// Returns the candidates in the heuristic's order, FP32 first, or none after ws_fail or ws_skip.
std::vector<ws_cublaslt_candidate> ws_cublaslt_list_candidates(ws_call *call,
                                                               const ws_cublaslt_matmul &matmul);

// Enqueues C = A B, on the GEMM_A, GEMM_B and GEMM_C of `buffers`. Returns cuBLASLt's status.
int ws_cublaslt_enqueue(const ws_cublaslt_matmul &matmul, const ws_cublaslt_candidate &candidate,
                        void *const *buffers, ws_stream stream);

extern const ws_vendor_library ws_cublaslt_library;

#endif
