#include "cases/kernels/transfer/thread_pool.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

// A wake-up is a system call, so each thread wakes only this many others before it starts its task.
constexpr int WAKE_FAN_OUT = 3;

struct ws_thread_pool {
    pthread_t handles[WS_MAX_COPY_THREADS];
    int size; // the threads that have been created
    sem_t wake_semaphore;
    ws_pool_task *task; // nullptr makes a woken thread exit
    void *user_data;
    atomic_int started_count;
    atomic_int remaining_wake_ups; // that this run may still post
    atomic_int busy_count;         // the wake-ups whose task has not returned
};

int ws_get_max_copy_threads() {
    cpu_set_t affinity;
    int count = sched_getaffinity(0, sizeof affinity, &affinity) == 0 ? CPU_COUNT(&affinity) : 1;
    return count < WS_MAX_COPY_THREADS ? count : WS_MAX_COPY_THREADS;
}

static void run_task(ws_thread_pool *pool, int thread_index) {
    for (int i = 0; i < WAKE_FAN_OUT && pool->remaining_wake_ups-- > 0; i++) {
        pool->busy_count++;
        sem_post(&pool->wake_semaphore);
    }
    pool->task(pool->user_data, thread_index);
}

static void *run_pool_thread(void *argument) {
    ws_thread_pool *pool = argument;
    for (int thread_index = ++pool->started_count;;) {
        if (sem_wait(&pool->wake_semaphore) != 0)
            continue; // a signal interrupted the wait
        if (!pool->task)
            return nullptr;
        run_task(pool, thread_index);
        pool->busy_count--;
    }
}

void ws_thread_pool_run(ws_thread_pool *pool, ws_pool_task *task, void *user_data) {
    pool->task = task;
    pool->user_data = user_data;
    pool->remaining_wake_ups = pool->size;
    run_task(pool, 0);
    pool->remaining_wake_ups = 0;
    while (pool->busy_count)
        if (sem_trywait(&pool->wake_semaphore) == 0) // cancels a wake-up
            pool->busy_count--;
        else
            ws_pause_polling();
}

ws_thread_pool *ws_thread_pool_create(ws_kernel_context context, int thread_count) {
    ws_thread_pool *pool = ws_allocate_host(context, sizeof *pool);
    if (!pool)
        return nullptr;
    sem_init(&pool->wake_semaphore, 0, 0);
    for (; pool->size < thread_count - 1; pool->size++) {
        int error = pthread_create(&pool->handles[pool->size], nullptr, run_pool_thread, pool);
        if (error) {
            ws_report_failure(context, "cannot create a thread to stage pageable memory: %s",
                              strerror(error));
            ws_thread_pool_destroy(pool);
            return nullptr;
        }
    }
    return pool;
}

void ws_thread_pool_destroy(ws_thread_pool *pool) {
    if (!pool)
        return;
    pool->task = nullptr;
    for (int i = 0; i < pool->size; i++)
        sem_post(&pool->wake_semaphore);
    for (int i = 0; i < pool->size; i++)
        pthread_join(pool->handles[i], nullptr);
    sem_destroy(&pool->wake_semaphore);
}

void ws_copy_streaming(void *destination, const void *source, size_t bytes,
                       [[maybe_unused]] size_t prefetch_offset) {
    char *to = destination;
    const char *from = source;
    size_t offset = 0;
#ifdef __SSE2__
    constexpr size_t LINE_BYTES = 64;
    offset = -(uintptr_t)to % LINE_BYTES;
    offset = offset < bytes ? offset : bytes;
    memcpy(to, from, offset);
    for (; offset + LINE_BYTES <= bytes; offset += LINE_BYTES) {
        _mm_prefetch(from + offset + prefetch_offset, _MM_HINT_T1);
#pragma GCC unroll 4
        for (size_t i = 0; i < LINE_BYTES / sizeof(__m128i); i++)
            _mm_stream_si128((__m128i *)(to + offset) + i,
                             _mm_loadu_si128((const __m128i *)(from + offset) + i));
    }
#endif
    memcpy(to + offset, from + offset, bytes - offset);
}

void ws_fence_streaming_copies() {
#ifdef __SSE2__
    _mm_sfence();
#endif
}

void ws_pause_polling() {
#ifdef __SSE2__
    _mm_pause();
#endif
}
