// Threads that copy between pageable and pinned memory, because one core's memcpy is several times
// slower than PCIe. They sleep between runs.
#ifndef CASES_KERNELS_TRANSFER_THREAD_POOL_H
#define CASES_KERNELS_TRANSFER_THREAD_POOL_H

#include "cases/kernels/common/context.h"

enum { WS_MAX_COPY_THREADS = 16 };
// Hardware prefetchers stop at page boundaries. Prefetching one page ahead made a core's copy 55%
// faster on an Emerald Rapids Xeon.
enum { WS_COPY_PREFETCH_BYTES = 4096 };

typedef struct ws_thread_pool ws_thread_pool;

// The calling thread has `thread_index` 0, and the pool's threads the following ones.
typedef void ws_pool_task(void *user_data, int thread_index);

// Returns the number of cores that this thread may run on, up to WS_MAX_COPY_THREADS.
WS_EXTERN_C int ws_get_max_copy_threads(void);

// `thread_count` includes the calling thread. Returns nullptr after reporting the failure.
WS_EXTERN_C ws_thread_pool *ws_thread_pool_create(ws_kernel_context context, int thread_count);

// Runs `task` on the calling thread, and on each pool thread that wakes before that call returns.
// Returns when all of them have returned. A pool thread may run it more than once.
WS_EXTERN_C void ws_thread_pool_run(ws_thread_pool *pool, ws_pool_task *task, void *user_data);

// Accepts nullptr.
WS_EXTERN_C void ws_thread_pool_destroy(ws_thread_pool *pool);

// For the body of a polling loop. It does not yield: on a busy host, that costs a time slice of
// several milliseconds.
WS_EXTERN_C void ws_pause_polling(void);

// A memcpy with non-temporal stores. They do not read the destination, and the GPU reads pinned
// memory faster when no CPU cache holds it. It prefetches the source `prefetch_offset` bytes ahead,
// which need not be valid memory. Call ws_fence_streaming_copies before publishing the data.
WS_EXTERN_C void ws_copy_streaming(void *destination, const void *source, size_t bytes,
                                   size_t prefetch_offset);
WS_EXTERN_C void ws_fence_streaming_copies(void);

#endif
