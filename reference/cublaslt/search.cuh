// Chooses among cuBLASLt's algorithms by timing them.
#ifndef REFERENCE_CUBLASLT_SEARCH_CUH
#define REFERENCE_CUBLASLT_SEARCH_CUH

#include "reference/cublaslt/matmul.cuh"

// For set-up. Returns the fastest of `candidates` that is accurate for its types and deterministic
// on random operands. If there is none, returns the first, which the check then verifies. Returns
// nullptr after ws_skip.
const ws_cublaslt_candidate *
ws_cublaslt_find_fastest(ws_call *call, const ws_cublaslt_matmul &matmul,
                         const std::vector<ws_cublaslt_candidate> &candidates);

#endif
