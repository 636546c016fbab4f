// A kernel blocks the first stream until the host has enqueued a sample's calls, which hides the
// cost of launching them.
#include "cases/kernels/tuning/timer.cuh"

#include <algorithm>
#include <math.h>

constexpr long long BLOCKING_TIMEOUT_CYCLES = 20'000'000; // about 10 ms
// A sample of back-to-back calls lasts about this long, unless a limit on their number applies.
constexpr double SAMPLE_NS = 200e3;
constexpr int MAX_BATCH_CALLS = 12, FLUSH_THREADS = 1024;

static __global__ void block_stream_kernel(ws_trial_timer::blocking_flags *flags) {
    for (long long start_cycles = clock64(); !flags->is_released;)
        if (clock64() - start_cycles > BLOCKING_TIMEOUT_CYCLES) {
            flags->has_timed_out = true;
            return;
        }
}

// Reads a buffer of zeros. Writing it would leave dirty lines, whose write-back would be timed.
static __global__ void __launch_bounds__(FLUSH_THREADS)
    flush_l2_kernel(int4 *buffer, size_t count) {
    int bits = 0;
    for (size_t i = blockIdx.x * FLUSH_THREADS + threadIdx.x; i < count;
         i += size_t{gridDim.x} * FLUSH_THREADS) {
        int4 words = __ldcg(buffer + i);
        bits |= words.x | words.y | words.z | words.w;
    }
    if (bits)
        buffer->x = 0;
}

ws_trial_timer::ws_trial_timer(const ws_device_model &device, ws_tuning_goal goal,
                               double estimate_ns)
    : sm_count_(device.sm_count) {
    double call_count = SAMPLE_NS / estimate_ns;
    if (goal == WS_GOAL_THROUGHPUT) {
        stream_count_ = (int)std::clamp<double>(2 * call_count, 2, WS_MAX_CONCURRENT_CALLS);
        call_count_ = stream_count_ * (call_count > 2 * stream_count_ ? 2 : 1);
    } else if (goal == WS_GOAL_BATCH) {
        call_count_ = (int)std::clamp<double>(call_count, 1, MAX_BATCH_CALLS);
    } else {
        l2_flush_bytes_ = (size_t)device.l2_bytes * 5 / 2;
    }
    for (int i = 0; i < stream_count_ && is_ready_; i++)
        is_ready_ = cudaStreamCreateWithFlags(&streams_[i], cudaStreamNonBlocking) == cudaSuccess;
    is_ready_ =
        is_ready_ && cudaEventCreate(&start_event_) == cudaSuccess &&
        cudaEventCreate(&stop_event_) == cudaSuccess &&
        cudaEventCreateWithFlags(&join_event_, cudaEventDisableTiming) == cudaSuccess &&
        cudaMallocHost(&flags_, sizeof *flags_) == cudaSuccess &&
        (!l2_flush_bytes_ ||
         (cudaMalloc(&l2_flush_buffer_, l2_flush_bytes_) == cudaSuccess &&
          cudaMemsetAsync(l2_flush_buffer_, 0, l2_flush_bytes_, streams_[0]) == cudaSuccess));
    if (!is_ready_)
        cudaGetLastError();
}

ws_trial_timer::~ws_trial_timer() {
    for (cudaStream_t stream : streams_)
        if (stream)
            cudaStreamDestroy(stream);
    for (cudaEvent_t event : {start_event_, stop_event_, join_event_})
        if (event)
            cudaEventDestroy(event);
    cudaFreeHost(flags_);
    cudaFree(l2_flush_buffer_);
}

double ws_trial_timer::measure_ns(const std::function<void(int)> &enqueue) {
    cudaStream_t stream = streams_[0];
    if (l2_flush_bytes_)
        flush_l2_kernel<<<2 * sm_count_, FLUSH_THREADS, 0, stream>>>(
            (int4 *)l2_flush_buffer_, l2_flush_bytes_ / sizeof(int4));
    flags_->is_released = false;
    flags_->has_timed_out = false;
    if (is_reliable())
        block_stream_kernel<<<1, 1, 0, stream>>>(flags_);
    cudaEventRecord(start_event_, stream);
    for (int i = 1; i < stream_count_; i++)
        cudaStreamWaitEvent(streams_[i], start_event_);
    for (int call = 0; call < call_count_; call++)
        enqueue(call % stream_count_);
    for (int i = 1; i < stream_count_; i++) {
        cudaEventRecord(join_event_, streams_[i]);
        cudaStreamWaitEvent(stream, join_event_);
    }
    cudaEventRecord(stop_event_, stream);
    flags_->is_released = true;
    float elapsed_ms = 0;
    cudaEventSynchronize(stop_event_);
    cudaEventElapsedTime(&elapsed_ms, start_event_, stop_event_);
    if (cudaGetLastError() != cudaSuccess)
        return INFINITY;
    timeout_count_ += flags_->has_timed_out;
    return flags_->has_timed_out ? measure_ns(enqueue) : 1e6 * elapsed_ms / call_count_;
}
