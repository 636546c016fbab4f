// libwarpstat-kernels: SGEMM and convolution at FP32 accuracy, by plan, workspace and stream. The
// header is C17 and C++, and needs no toolkit.
//
// Any thread may call any function, and different plans are independent. A plan belongs to the
// device that was current when it was created. It holds device state, so its calls, and replays of
// graphs that captured them, must not overlap: use one plan per concurrent stream.
#ifndef WARPSTAT_KERNELS_H
#define WARPSTAT_KERNELS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct CUstream_st; // cudaStream_t is a pointer to it

typedef struct wsk_plan wsk_plan;

typedef enum {
    WSK_SUCCESS,
    WSK_INVALID_ARGUMENT,
    WSK_UNSUPPORTED, // no kernel can run the problem on this GPU
    WSK_OUT_OF_MEMORY,
    WSK_FAILURE, // a CUDA error, such as a missing driver, or an invalid environment variable
} wsk_status;

// Describes this thread's last failed call. The text is valid until its next one.
const char *wsk_get_error_message(void);

// ---- Plans ----

// What the choice of a kernel optimizes.
typedef enum {
    WSK_GOAL_LATENCY,    // one call on an idle GPU, with a cold L2
    WSK_GOAL_THROUGHPUT, // calls that run concurrently on many streams
    WSK_GOAL_BATCH,      // back-to-back calls on one stream, with warm caches
} wsk_goal;

enum { WSK_MAX_CHOICES_BYTES = 8192 };

// Zero selects each default, and so does a null pointer to the struct.
typedef struct {
    wsk_goal goal;
    // Every SGEMM plan accepts pointers that are aligned only to a float. Unless this is set, they
    // run on a general FP32 kernel instead of the tuned one, which needs 16 bytes.
    bool expects_unaligned_pointers;
    // Replaces cudaMalloc for the plan's own state. It returns idle device memory that is aligned
    // to 256 bytes, or NULL. The caller frees that memory after wsk_destroy_plan.
    void *(*allocate_device_memory)(void *user_data, size_t bytes);
    void *user_data;
    // A string in WSK_MAX_CHOICES_BYTES, at first empty. Creation appends its choices of kernels,
    // and repeats those that it finds there, so that processes can agree without the disk cache.
    char *choices;
} wsk_options;

typedef enum { WSK_ROW_MAJOR, WSK_COLUMN_MAJOR } wsk_order;

// Creation times the candidate kernels on scratch memory unless its choice is cached, and returns
// when the plan is ready. After a failure, *plan is NULL.
//
// These two plan C = alpha op(A) op(B) + beta C, where op(A) is m x k and op(B) is k x n. Their
// arguments are those of cblas_sgemm and cublasSgemmStridedBatched, without the pointers. Sizes and
// leading dimensions go up to 2^31 - 1. If beta is 0, C is not read; if alpha or k is 0, A and B
// are not. Strides are in floats, and a stride of 0 shares A or B among the batch.
wsk_status wsk_create_sgemm_plan(wsk_plan **plan, const wsk_options *options, wsk_order order,
                                 bool transpose_a, bool transpose_b, int64_t m, int64_t n,
                                 int64_t k, float alpha, int64_t lda, int64_t ldb, float beta,
                                 int64_t ldc);
wsk_status wsk_create_batched_sgemm_plan(wsk_plan **plan, const wsk_options *options,
                                         wsk_order order, bool transpose_a, bool transpose_b,
                                         int64_t m, int64_t n, int64_t k, float alpha, int64_t lda,
                                         int64_t stride_a, int64_t ldb, int64_t stride_b,
                                         float beta, int64_t ldc, int64_t stride_c,
                                         int64_t batch_count);

// A cross-correlation without bias, as in PyTorch's conv2d. The tensors are contiguous:
//   x  batch x channels x size x width
//   w  filters x (channels / groups) x kernel x kernel_width
//   y  batch x filters x ((size + 2 pad - dilation (kernel - 1) - 1) / stride + 1) x (likewise)
typedef struct {
    int64_t batch, channels, filters;
    int64_t size, kernel, stride, pad; // `size`, `kernel` and `pad` are vertical
    int64_t width, kernel_width;       // 0 means `size` and `kernel`
    int64_t pad_width;                 // 0 means `pad`, unless `kernel_width` is set
    int64_t dilation, groups;          // 0 means 1
} wsk_conv_layer;

// The comments name the `first`, `second` and `result` of wsk_enqueue_plan.
typedef enum {
    WSK_FORWARD,         // x, w -> y
    WSK_BACKWARD_DATA,   // dy, w -> dx
    WSK_BACKWARD_FILTER, // x, dy -> dw
} wsk_conv_pass;

wsk_status wsk_create_conv_plan(wsk_plan **plan, const wsk_options *options, wsk_conv_pass pass,
                                const wsk_conv_layer *layer);

// Call it after the plan's calls have completed, and the graphs that captured them are no longer
// replayed. `plan` may be NULL.
void wsk_destroy_plan(wsk_plan *plan);

typedef struct {
    size_t workspace_bytes;
    const char *variant; // describes the kernel; valid as long as the plan
    bool uses_tensor_cores;
    double executed_flops;       // a lower bound for one call on that unit, or 0 if it is unknown
    bool has_uncoalesced_stores; // a result in mapped host memory would be slow
} wsk_plan_info;

// A NULL plan gives zeros, and an empty `variant`.
wsk_plan_info wsk_get_plan_info(const wsk_plan *plan);

// ---- Calls ----

// Enqueues one call on `stream`. It neither allocates nor synchronizes, so a graph can capture it.
// Only a kernel's first launch in a process may wait for the GPU, while CUDA loads it.
// For SGEMM, `first`, `second` and `result` are A, B and C. A convolution's tensors and the
// workspace are aligned to 256 bytes, as cudaMalloc's are. The workspace needs no initialization,
// so calls that do not overlap can share one. It and `result` must not overlap another argument.
wsk_status wsk_enqueue_plan(wsk_plan *plan, const float *first, const float *second, float *result,
                            void *workspace, size_t workspace_bytes, struct CUstream_st *stream);

#ifdef __cplusplus
}
#endif

#endif
