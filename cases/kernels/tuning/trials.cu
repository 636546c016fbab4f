#include "cases/kernels/tuning/trials.cuh"

#include "cases/kernels/common/warp.cuh"
#include "cases/kernels/tuning/arena.cuh"
#include "cases/kernels/tuning/search.h"
#include "cases/kernels/tuning/timer.cuh"

#include <chrono>
#include <link.h>
#include <math.h>
#include <memory>
#include <stdio.h>
#include <utility>

constexpr int THREADS = 256, BLOCKS = 1024;

// Counts the events that may have kept the fastest candidate from winning, in nested searches too.
static thread_local int distortion_count;

static __global__ void fill_random_kernel(uint32_t *words, size_t count, uint32_t seed,
                                          bool is_float) {
    for (size_t i = blockIdx.x * THREADS + threadIdx.x; i < count; i += size_t{BLOCKS} * THREADS) {
        uint64_t bits = (i + (uint64_t{seed} << 40)) * 0x9e3779b97f4a7c15; // as in SplitMix64
        bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
        auto word = uint32_t((bits ^ bits >> 27) * 0x94d049bb133111eb >> 32);
        words[i] = is_float ? __float_as_uint(float(int32_t(word) >> 7) * 0x1p-24f) : word;
    }
}

// Adds the squared L2 norms of actual - expected and of expected to squares[0] and squares[1].
static __global__ void compare_kernel(const float *actual, const float *expected, size_t count,
                                      float *squares) {
    float sums[2] = {};
    for (size_t i = blockIdx.x * THREADS + threadIdx.x; i < count; i += size_t{BLOCKS} * THREADS) {
        sums[0] += (actual[i] - expected[i]) * (actual[i] - expected[i]);
        sums[1] += expected[i] * expected[i];
    }
    for (int i = 0; i < 2; i++)
        if (float sum = ws_warp_reduce_sum(sums[i]); threadIdx.x % WS_WARP_SIZE == 0)
            atomicAdd(squares + i, sum);
}

namespace {

// The plans of one candidate, one for each stream.
struct candidate_plans {
    candidate_plans(cudaStream_t stream, int stream_count) : arena(stream, stream_count) {}

    ws_arena arena;
    void *plans[WS_MAX_CONCURRENT_CALLS] = {};
    char variant[WS_MAX_VARIANT_BYTES] = "";
    bool has_failed = false;
};

class trial_runner {
  public:
    trial_runner(const ws_tuning_problem &problem, const ws_candidate_list &list)
        : problem_(problem), list_(list), timer_(list.device, list.goal, list.items[0].estimate_ns),
          stream_(timer_.get_stream(0)), scratch_(stream_, 1), plans_(list.count) {}

    ws_trials_result run(ws_tuning_mode mode) {
        if (timer_.is_ready() && allocate_buffers(mode == ws_tuning_mode::ALL)) {
            std::vector<ws_trial> trials(list_.count);
            int index = ws_search_candidates(&list_, get_callbacks(), mode == ws_tuning_mode::ALL,
                                             trials.data());
            if (mode != ws_tuning_mode::SILENT)
                print_trials(trials, index);
            return {index, timer_.is_reliable()};
        }
        return {-1, false};
    }

    int find_first_plannable() {
        for (int index = 0; index < list_.count; index++) {
            bool is_planned = create_plans(index, 1);
            plans_[index].reset();
            if (is_planned)
                return index;
        }
        return -1;
    }

  private:
    using clock = std::chrono::steady_clock;

    ws_trial_runner get_callbacks() {
        return {[](void *self, int index) { return ((trial_runner *)self)->measure_ns(index); },
                [](void *self, int index) { ((trial_runner *)self)->plans_[index].reset(); },
                [](void *self) { return ((trial_runner *)self)->get_elapsed_ns(); }, this};
    }

    double get_elapsed_ns() const {
        return std::chrono::duration<double, std::nano>(clock::now() - start_time_).count();
    }

    bool allocate_buffers(bool compares_outputs) {
        for (int i = 0; i < WS_MAX_TUNING_BUFFERS; i++) {
            auto [kind, bytes] = problem_.buffers[i];
            if (!bytes)
                continue;
            bool is_output = kind == WS_SCRATCH_OUTPUT;
            size_t stride = is_output ? (bytes + 255) / 256 * 256 : 0;
            auto *memory = (char *)scratch_.allocate(
                WS_ALLOCATE_DEVICE, bytes + stride * (timer_.get_stream_count() - 1));
            if (!memory)
                return false;
            for (int stream = 0; stream < timer_.get_stream_count(); stream++)
                buffers_[stream][i] = memory + stream * stride;
            if (is_output)
                output_index_ = i;
            else
                fill_random_kernel<<<BLOCKS, THREADS, 0, stream_>>>(
                    (uint32_t *)memory, (bytes + 3) / 4, i, kind == WS_SCRATCH_FLOATS);
        }
        if (compares_outputs && output_index_ >= 0) {
            differences_.resize(list_.count, NAN);
            expected_ = (float *)scratch_.allocate(WS_ALLOCATE_DEVICE,
                                                   problem_.buffers[output_index_].bytes);
            squares_ = (float *)scratch_.allocate(WS_ALLOCATE_DEVICE, 2 * sizeof(float));
        }
        return cudaStreamSynchronize(stream_) == cudaSuccess;
    }

    ws_kernel_context make_context(candidate_plans &plans, int stream_index) const {
        return {
            .stream = timer_.get_stream(stream_index),
            .goal = list_.goal,
            .variant = plans.variant,
            .allocate =
                [](void *user_data, ws_allocation_kind kind, size_t bytes) {
                    auto *self = (candidate_plans *)user_data;
                    void *memory = self->arena.allocate(kind, bytes);
                    self->has_failed |= !memory;
                    distortion_count += !memory;
                    return memory;
                },
            .report_error = [](void *user_data, ws_kernel_error,
                               const char *) { ((candidate_plans *)user_data)->has_failed = true; },
            .user_data = &plans};
    }

    // A workspace that is too small stays in use if a larger one does not fit.
    bool reserve_workspaces(size_t bytes, int stream_count) {
        if (bytes <= workspace_bytes_)
            return true;
        auto arena = std::make_unique<ws_arena>(stream_, stream_count);
        for (int i = 0; i < stream_count; i++) {
            void *workspace = arena->allocate(WS_ALLOCATE_DEVICE, bytes);
            distortion_count += !workspace;
            if (!workspace) // only the first can fail
                return false;
            workspaces_[i] = workspace;
        }
        workspace_arena_ = std::move(arena);
        workspace_bytes_ = bytes;
        return true;
    }

    bool create_plans(int index, int stream_count) {
        plans_[index] = std::make_unique<candidate_plans>(stream_, stream_count);
        candidate_plans &plans = *plans_[index];
        for (int i = 0; i < stream_count; i++) {
            size_t workspace_bytes = 0;
            plans.plans[i] = problem_.create_plan(make_context(plans, i), problem_.arguments,
                                                  &list_.items[index], &workspace_bytes);
            if (!plans.plans[i] || plans.has_failed ||
                !reserve_workspaces(workspace_bytes, stream_count))
                return false;
        }
        return true;
    }

    void enqueue_call(int index, int stream_index) {
        problem_.enqueue(make_context(*plans_[index], stream_index), problem_.arguments,
                         plans_[index]->plans[stream_index], buffers_[stream_index],
                         workspaces_[stream_index]);
    }

    // Makes the candidate's first call, which loads its kernels.
    bool warm_up(int index) {
        bool compares_output = expected_ && squares_;
        if (compares_output) // NaNs reveal the elements that the call does not write
            cudaMemsetAsync(buffers_[0][output_index_], 0xff, problem_.buffers[output_index_].bytes,
                            stream_);
        enqueue_call(index, 0);
        for (int i = 0; i < timer_.get_stream_count(); i++) // a plan may have uploads in flight
            cudaStreamSynchronize(timer_.get_stream(i));
        if (cudaGetLastError() != cudaSuccess)
            return false;
        if (compares_output)
            differences_[index] = compare_output();
        return true;
    }

    double compare_output() {
        auto *actual = (const float *)buffers_[0][output_index_];
        size_t bytes = problem_.buffers[output_index_].bytes;
        if (!std::exchange(has_expected_, true))
            cudaMemcpyAsync(expected_, actual, bytes, cudaMemcpyDeviceToDevice, stream_);
        float squares[2] = {};
        cudaMemsetAsync(squares_, 0, sizeof squares, stream_);
        compare_kernel<<<BLOCKS, THREADS, 0, stream_>>>(actual, expected_, bytes / sizeof(float),
                                                        squares_);
        cudaMemcpyAsync(squares, squares_, sizeof squares, cudaMemcpyDeviceToHost, stream_);
        cudaStreamSynchronize(stream_);
        return squares[0] == 0 ? 0 : sqrt(squares[0] / squares[1]);
    }

    double measure_ns(int index) {
        if (!plans_[index] && !(create_plans(index, timer_.get_stream_count()) && warm_up(index))) {
            cudaGetLastError();
            return INFINITY;
        }
        double time_ns =
            timer_.measure_ns([&](int stream_index) { enqueue_call(index, stream_index); });
        return plans_[index]->has_failed ? INFINITY : time_ns;
    }

    void print_trials(const std::vector<ws_trial> &trials, int winner) const {
        static const char *const GOAL_NAMES[] = {"latency", "throughput", "batch"};
        fprintf(stderr, "tuning %s for %s: %d candidates, %.1f ms\n", problem_.key,
                GOAL_NAMES[list_.goal], list_.count, get_elapsed_ns() / 1e6);
        for (int i = 0; i < list_.count; i++) {
            fprintf(stderr, "%c %-32s estimate %9.2f us", i == winner ? '*' : ' ',
                    list_.items[i].name, list_.items[i].estimate_ns / 1e3);
            if (trials[i].sample_count)
                fprintf(stderr, "  time %9.2f us", trials[i].time_ns / 1e3);
            if (!differences_.empty())
                fprintf(stderr, "  difference %.1e", differences_[i]);
            fputc('\n', stderr);
        }
    }

    const ws_tuning_problem &problem_;
    const ws_candidate_list &list_;
    clock::time_point start_time_ = clock::now();
    ws_trial_timer timer_;
    cudaStream_t stream_;
    ws_arena scratch_;
    void *buffers_[WS_MAX_CONCURRENT_CALLS][WS_MAX_TUNING_BUFFERS] = {};
    std::unique_ptr<ws_arena> workspace_arena_;
    void *workspaces_[WS_MAX_CONCURRENT_CALLS] = {};
    size_t workspace_bytes_ = 0;
    std::vector<std::unique_ptr<candidate_plans>> plans_;

    // For ws_tuning_mode::ALL.
    int output_index_ = -1;
    float *expected_ = nullptr, *squares_ = nullptr;
    bool has_expected_ = false;
    std::vector<double> differences_;
};

} // namespace

// compute-sanitizer injects this library, and slows kernels by unequal factors.
static int is_sanitizer_library(dl_phdr_info *library, size_t, void *) {
    return strstr(library->dlpi_name, "libsanitizer-collection") != nullptr;
}

ws_trials_result ws_run_trials(const ws_tuning_problem &problem, const ws_candidate_list &list,
                               ws_tuning_mode mode) {
    // The trials' streams are not part of a graph capture that may be in progress.
    ws_relaxed_capture_scope scope;
    int initial_distortion_count = distortion_count;
    ws_trials_result result = trial_runner(problem, list).run(mode);
    if (result.index < 0) // a new runner holds no scratch buffers
        result = {trial_runner(problem, list).find_first_plannable(), false};
    distortion_count += !result.is_measured || dl_iterate_phdr(is_sanitizer_library, nullptr);
    return {result.index, distortion_count == initial_distortion_count};
}
