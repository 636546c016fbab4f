// The split-K reduction. A GEMM kernel writes the partial result of each slice of k to a separate
// array, and a second kernel sums the arrays in a fixed order. These functions take arrays in C's
// layout; split_k.cuh takes any other.
#ifndef CASES_KERNELS_GEMM_SPLIT_K_H
#define CASES_KERNELS_GEMM_SPLIT_K_H

#include "cases/kernels/gemm/problem.h"
#include "cases/kernels/tuning/candidates.h"

enum { WS_MAX_SPLIT_K_SLICES = 65535 }; // the limit of gridDim.y

typedef struct {
    int slice_count;
    int64_t output_count;
    int64_t slice_stride; // floats between partial results; a multiple of 4
    float *partials;      // nullptr if slice_count is 1: the GEMM then writes C directly
} ws_split_k_plan;

// Allocates the partial results. Returns false after reporting a failure.
WS_EXTERN_C bool ws_split_k_create_plan(ws_kernel_context context, int slice_count,
                                        int64_t output_count, ws_split_k_plan *plan);

// Call after enqueuing the kernel that writes plan->partials. Does nothing if slice_count is 1.
WS_EXTERN_C void ws_split_k_enqueue_reduction(const ws_split_k_plan *plan, float *c,
                                              cudaStream_t stream);

// The same for partial results that are a packed batch, and any view of C.
WS_EXTERN_C void ws_split_k_enqueue_strided_reduction(const ws_split_k_plan *plan, float *c,
                                                      ws_matrix_view view, float alpha, float beta,
                                                      cudaStream_t stream);

// Returns the time to write and reduce the partial results; 0 if slice_count is 1.
WS_EXTERN_C double ws_split_k_estimate_ns(const ws_candidate_list *list, int slice_count,
                                          int64_t output_count);

// How a kernel can divide a GEMM.
typedef struct {
    ws_gemm_shape shape;
    int64_t block_count; // of one slice
    int blocks_per_sm;
    int64_t k_tiles;           // a slice is a whole number of these
    int64_t max_slice_k_tiles; // a limit that accuracy sets, or 0
} ws_split_k_options;

typedef struct {
    int count;
    int items[8];
} ws_slice_counts;

// Returns the slice counts that are worth timing, in ascending order. No slice is empty, and the
// partial results total at most the size of A, B and C plus 32 MB. There may be none.
WS_EXTERN_C ws_slice_counts ws_list_slice_counts(const ws_candidate_list *list,
                                                 ws_split_k_options options);

#ifdef __cplusplus
static inline const int *begin(const ws_slice_counts &counts) {
    return counts.items;
}

static inline const int *end(const ws_slice_counts &counts) {
    return counts.items + counts.count;
}
#endif

#endif
