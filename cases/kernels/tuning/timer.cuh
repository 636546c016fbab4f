// Times calls on the GPU under the conditions of a tuning goal.
#ifndef CASES_KERNELS_TUNING_TIMER_CUH
#define CASES_KERNELS_TUNING_TIMER_CUH

#include "cases/kernels/tuning/estimate.h"

#include <functional>

class ws_trial_timer {
  public:
    // `estimate_ns` is the expected time of a call, which sets the number of streams and calls.
    ws_trial_timer(const ws_device_model &device, ws_tuning_goal goal, double estimate_ns);
    ws_trial_timer(const ws_trial_timer &) = delete;
    ws_trial_timer &operator=(const ws_trial_timer &) = delete;
    ~ws_trial_timer();

    // False if a resource could not be created.
    bool is_ready() const {
        return is_ready_;
    }

    // False if launches are synchronous, as under a profiler, so that the times include the host's.
    bool is_reliable() const {
        return timeout_count_ < MAX_TIMEOUT_COUNT;
    }

    int get_stream_count() const {
        return stream_count_;
    }

    cudaStream_t get_stream(int index) const {
        return streams_[index];
    }

    // Returns the time per call, or INFINITY after a CUDA error. `enqueue` receives a stream index.
    // Its kernels must have run before, since loading one can wait for the GPU.
    double measure_ns(const std::function<void(int)> &enqueue);

    // In pinned memory, shared with the kernel that blocks the stream.
    struct blocking_flags {
        volatile bool is_released, has_timed_out;
    };

  private:
    static constexpr int MAX_TIMEOUT_COUNT = 3;

    int stream_count_ = 1, call_count_ = 1, timeout_count_ = 0, sm_count_;
    bool is_ready_ = true;
    cudaStream_t streams_[WS_MAX_CONCURRENT_CALLS] = {};
    cudaEvent_t start_event_ = nullptr, stop_event_ = nullptr, join_event_ = nullptr;
    blocking_flags *flags_ = nullptr;
    void *l2_flush_buffer_ = nullptr;
    size_t l2_flush_bytes_ = 0;
};

#endif
