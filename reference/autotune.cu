#include "reference/autotune.cuh"

#include "cases/kernels/common/device.cuh"
#include "warpstat_elements.h"

#include <chrono>
#include <math.h>

constexpr int BLOCK_COUNT = 512, BLOCK_THREADS = 256;
constexpr float CUTOFF_RATIO = 1.15F; // a candidate this much slower than the best is dropped
// Short calls are noisy, and are repeated after the warm-up. One long call is precise enough.
constexpr int MAX_TIMED_CALLS = 4;
constexpr float REPEAT_BUDGET_MS = 8;

static __global__ void fill_uniform(ws_type type, void *values, int64_t count, uint64_t seed) {
    for (int64_t index = blockIdx.x * BLOCK_THREADS + threadIdx.x; index < count;
         index += BLOCK_COUNT * BLOCK_THREADS)
        ws_set_element_value(type, values, index, 2 * ws_uniform(seed, index) - 1);
}

// Evicts L2 by reading, which leaves no dirty lines for the timed call to write back. The buffer
// holds zeros; the store only keeps the compiler from removing the loads.
static __global__ void flush_l2(uint4 *buffer, size_t count) {
    unsigned bits = 0;
    for (size_t index = blockIdx.x * BLOCK_THREADS + threadIdx.x; index < count;
         index += BLOCK_COUNT * BLOCK_THREADS) {
        uint4 words = buffer[index];
        bits |= words.x | words.y | words.z | words.w;
    }
    if (bits)
        buffer->x = 0;
}

// Keeps the stream busy for about 100 us, while the host enqueues the timed call.
static __global__ void block_stream() {
    constexpr int64_t CYCLE_COUNT = 200'000;
    for (int64_t start = clock64(); clock64() - start < CYCLE_COUNT;) {
    }
}

void *ws_try_allocate(size_t bytes) {
    void *memory = nullptr;
    if (cudaMalloc(&memory, bytes) == cudaErrorMemoryAllocation)
        cudaGetLastError();
    return memory;
}

void ws_fill_uniform(void *values, int64_t count, uint64_t seed, ws_stream stream, ws_type type) {
    fill_uniform<<<BLOCK_COUNT, BLOCK_THREADS, 0, stream>>>(type, values, count, seed);
}

ws_autotune_timer ws_create_autotune_timer(ws_stream stream) {
    ws_autotune_timer timer = {stream};
    cudaEventCreate(&timer.start);
    cudaEventCreate(&timer.stop);
    timer.l2_flush_bytes = (size_t)ws_get_device_attribute(cudaDevAttrL2CacheSize) * 5 / 2;
    timer.l2_flush_buffer = (uint4 *)ws_try_allocate(timer.l2_flush_bytes);
    if (timer.l2_flush_buffer)
        cudaMemsetAsync(timer.l2_flush_buffer, 0, timer.l2_flush_bytes, stream);
    return timer;
}

void ws_destroy_autotune_timer(const ws_autotune_timer &timer) {
    cudaFree(timer.l2_flush_buffer);
    cudaEventDestroy(timer.start);
    cudaEventDestroy(timer.stop);
}

struct call_times {
    float device_ms; // INFINITY if the call failed
    float enqueue_ms;
};

static call_times time_call(const ws_autotune_timer &timer, const std::function<bool()> &enqueue) {
    if (timer.l2_flush_buffer)
        flush_l2<<<BLOCK_COUNT, BLOCK_THREADS, 0, timer.stream>>>(
            timer.l2_flush_buffer, timer.l2_flush_bytes / sizeof(uint4));
    block_stream<<<1, 1, 0, timer.stream>>>();
    auto start_time = std::chrono::steady_clock::now();
    cudaEventRecord(timer.start, timer.stream);
    bool is_enqueued = enqueue();
    cudaEventRecord(timer.stop, timer.stream);
    std::chrono::duration<float, std::milli> enqueue_time =
        std::chrono::steady_clock::now() - start_time;
    call_times times = {INFINITY, enqueue_time.count()};
    if (cudaEventSynchronize(timer.stop) == cudaSuccess && is_enqueued)
        cudaEventElapsedTime(&times.device_ms, timer.start, timer.stop);
    return times;
}

float ws_time_candidate_ms(const ws_autotune_timer &timer, float best_ms,
                           const std::function<bool()> &enqueue) {
    float cutoff_ms = CUTOFF_RATIO * best_ms;
    // The first call loads its kernels while the device waits, so its enqueue time is subtracted.
    call_times warm_up = time_call(timer, enqueue);
    if (warm_up.device_ms - warm_up.enqueue_ms >= 2 * cutoff_ms)
        return INFINITY;
    float min_ms = time_call(timer, enqueue).device_ms;
    if (min_ms >= cutoff_ms)
        return INFINITY;
    for (int call_count = 1;
         call_count < MAX_TIMED_CALLS && (float)call_count * min_ms < REPEAT_BUDGET_MS;
         call_count++)
        min_ms = fminf(min_ms, time_call(timer, enqueue).device_ms);
    return min_ms;
}
