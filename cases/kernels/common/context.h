// The services that the caller provides to the kernel library: memory allocation, error reporting,
// a stream and a tuning goal.
#ifndef CASES_KERNELS_COMMON_CONTEXT_H
#define CASES_KERNELS_COMMON_CONTEXT_H

#include "cases/kernels/common/base.h"

enum { WS_MAX_VARIANT_BYTES = 256, WS_MAX_CHOICES_BYTES = 8192 };

// What the selection of a kernel variant optimizes.
typedef enum {
    WS_GOAL_LATENCY,    // the time of one call on an otherwise idle GPU
    WS_GOAL_THROUGHPUT, // the rate of calls that run concurrently on many streams
    WS_GOAL_BATCH,      // the rate of back-to-back calls on one stream, with warm caches
} ws_tuning_goal;

typedef enum { WS_ALLOCATE_HOST, WS_ALLOCATE_PINNED, WS_ALLOCATE_DEVICE } ws_allocation_kind;

typedef enum {
    WS_KERNEL_FAILURE,
    WS_KERNEL_UNSUPPORTED, // by this GPU, this installation or the kernel's size limits
} ws_kernel_error;

// Passed by value.
typedef struct {
    cudaStream_t stream;
    ws_tuning_goal goal;
    char *variant; // WS_MAX_VARIANT_BYTES; receives a description of the selected kernel variant
    // Returns zeroed memory, aligned to 256 bytes, or nullptr after reporting the failure. The
    // caller owns the memory, and keeps it as long as it uses the plan.
    void *(*allocate)(void *user_data, ws_allocation_kind kind, size_t bytes);
    void (*report_error)(void *user_data, ws_kernel_error error, const char *message);
    void *user_data;
    // Optional; a string in WS_MAX_CHOICES_BYTES. The tuner appends its choices, and repeats those
    // that it finds here, so that another process can create the same plans without the cache.
    char *choices;
} ws_kernel_context;

static inline void *ws_allocate_host(ws_kernel_context context, size_t bytes) {
    return context.allocate(context.user_data, WS_ALLOCATE_HOST, bytes);
}

static inline void *ws_allocate_pinned(ws_kernel_context context, size_t bytes) {
    return context.allocate(context.user_data, WS_ALLOCATE_PINNED, bytes);
}

static inline void *ws_allocate_device(ws_kernel_context context, size_t bytes) {
    return context.allocate(context.user_data, WS_ALLOCATE_DEVICE, bytes);
}

// Each formats a message and passes it to context.report_error.
WS_EXTERN_C __attribute__((format(printf, 2, 3))) void ws_report_failure(ws_kernel_context context,
                                                                         const char *format, ...);
WS_EXTERN_C __attribute__((format(printf, 2, 3))) void
ws_report_unsupported(ws_kernel_context context, const char *format, ...);

#endif
