#include "reference/cublaslt/search.cuh"

#include "reference/autotune.cuh"
#include "warpstat_elements.h"

#include <algorithm>
#include <math.h>

// Candidates are verified on C's first elements. The harness then checks the selected one in full.
constexpr int64_t MAX_SAMPLE_COUNT = 4096;
constexpr int64_t ORACLE_THREAD_COUNT = 1 << 16;
constexpr int VERIFIED_CALL_COUNT = 3;

// Set-up has no access to the measurement's buffers, so the search allocates separate ones.
struct search_context {
    ws_call *call;
    const ws_cublaslt_matmul &matmul;
    void *buffers[GEMM_C + 1];
    int64_t sample_count;
    ws_truth expected[MAX_SAMPLE_COUNT];
};

static void compute_expected(search_context &context, ws_truth *device_expected) {
    ws_stream stream = context.call->stream;
    int64_t sample_count = context.sample_count;
    size_t bytes = sample_count * sizeof(ws_truth);
    ws_query query = {.output = GEMM_C,
                      .count = sample_count,
                      .parts = ORACLE_THREAD_COUNT / sample_count,
                      .truth = device_expected,
                      .stream = stream};
    // Only `gemm` has other values than the defaults, which are 0, after m, n and k.
    const ws_gemm_config &config = context.matmul.config;
    bool is_plain =
        config.input_type == WS_F32 && config.layout == WS_GEMM_PLAIN && config.batch_count == 1;
    std::copy_n(context.call->params, (is_plain ? +GEMM_K : +GEMM_BATCH) + 1, query.inputs.params);
    std::copy_n(context.buffers, GEMM_B + 1, query.inputs.buffers);
    cudaMemsetAsync(device_expected, 0, bytes, stream);
    ws_gemm_oracle.on_device(&query);
    cudaMemcpyAsync(context.expected, device_expected, bytes, cudaMemcpyDeviceToHost, stream);
    cudaStreamSynchronize(stream);
}

static bool enqueue_candidate(const search_context &context,
                              const ws_cublaslt_candidate &candidate) {
    return ws_cublaslt_enqueue(context.matmul, candidate, context.buffers, context.call->stream) ==
           CUBLAS_STATUS_SUCCESS;
}

// An element that the call does not write is NaN.
static std::vector<float> compute_sample(const search_context &context,
                                         const ws_cublaslt_candidate &candidate) {
    constexpr int NAN_BYTE = 0xff;
    ws_stream stream = context.call->stream;
    ws_type type = context.matmul.config.output_type;
    size_t bytes = context.sample_count * ws_get_type_traits(type).bytes;
    std::vector<char> elements(bytes);
    cudaMemsetAsync(context.buffers[GEMM_C], NAN_BYTE, bytes, stream);
    enqueue_candidate(context, candidate);
    cudaMemcpyAsync(elements.data(), context.buffers[GEMM_C], bytes, cudaMemcpyDeviceToHost,
                    stream);
    cudaStreamSynchronize(stream);
    std::vector<float> sample(context.sample_count);
    for (int64_t index = 0; index < context.sample_count; index++)
        sample[index] = (float)ws_get_element_value(type, elements.data(), index);
    return sample;
}

// With operands uniform in [-1, 1], C's elements have a root mean square of sqrt(k) / 3. A serial
// FP32 sum has a relative error of about 0.3 sqrt(k) 2^-24, and the limit is over 3 times that.
// For a narrow type it is twice the roundoff of its accuracy class, where the check allows 2.5.
static bool is_accurate(const search_context &context, const std::vector<float> &sample) {
    double squared_error = 0, root_k = sqrt((double)context.call->params[GEMM_K]);
    for (size_t index = 0; index < sample.size(); index++)
        squared_error += pow(sample[index] - context.expected[index].value, 2);
    double relative_error = sqrt(squared_error / (double)sample.size()) / (root_k / 3);
    ws_type type = context.matmul.config.input_type;
    return relative_error <= (type == WS_F32    ? (4 + root_k) * 0x1p-24
                              : type == WS_F16  ? 0x1p-10
                              : type == WS_BF16 ? 0x1p-7
                                                : 0x1p-6);
}

static bool verify_candidate(const search_context &context,
                             const ws_cublaslt_candidate &candidate) {
    std::vector<float> first_sample = compute_sample(context, candidate);
    bool is_valid = is_accurate(context, first_sample);
    for (int count = 1; is_valid && count < VERIFIED_CALL_COUNT; count++)
        is_valid = compute_sample(context, candidate) == first_sample;
    return is_valid;
}

// Only a verified candidate sets best_ms, so that an invalid one cannot eliminate a valid one.
static const ws_cublaslt_candidate *
time_candidates(const search_context &context,
                const std::vector<ws_cublaslt_candidate> &candidates) {
    ws_autotune_timer timer = ws_create_autotune_timer(context.call->stream);
    const ws_cublaslt_candidate *best = &candidates.front();
    float best_ms = INFINITY;
    for (const ws_cublaslt_candidate &candidate : candidates) {
        float time_ms = ws_time_candidate_ms(timer, best_ms,
                                             [&] { return enqueue_candidate(context, candidate); });
        if (time_ms < best_ms && verify_candidate(context, candidate)) {
            best_ms = time_ms;
            best = &candidate;
        }
    }
    ws_destroy_autotune_timer(timer);
    return best;
}

const ws_cublaslt_candidate *
ws_cublaslt_find_fastest(ws_call *call, const ws_cublaslt_matmul &matmul,
                         const std::vector<ws_cublaslt_candidate> &candidates) {
    const ws_gemm_config &config = matmul.config;
    auto [m, n, k] = config.shape;
    const int64_t batch = config.batch_count,
                  element_counts[] = {batch * m * k, batch * k * n, batch * m * n};
    search_context context = {.call = call,
                              .matmul = matmul,
                              .sample_count = std::min(element_counts[GEMM_C], MAX_SAMPLE_COUNT)};
    auto *device_expected = (ws_truth *)ws_try_allocate(sizeof context.expected);
    size_t total_bytes = 0;
    for (int index = GEMM_A; index <= GEMM_C; index++) {
        ws_type type = index == GEMM_C ? config.output_type : config.input_type;
        size_t bytes = element_counts[index] * ws_get_type_traits(type).bytes;
        context.buffers[index] = ws_try_allocate(bytes);
        total_bytes += bytes;
    }

    const ws_cublaslt_candidate *best = nullptr;
    if (device_expected && std::ranges::count(context.buffers, nullptr) == 0) {
        for (int index = GEMM_A; index <= GEMM_B; index++)
            ws_fill_uniform(context.buffers[index], element_counts[index], ws_random(0, index),
                            call->stream, config.input_type);
        compute_expected(context, device_expected);
        best = time_candidates(context, candidates);
    } else {
        ws_skip(call,
                "out of device memory: the search for cuBLASLt's algorithm needs %.3g GB more",
                (double)total_bytes / 1e9);
    }
    for (void *buffer : context.buffers)
        cudaFree(buffer);
    cudaFree(device_expected);
    return best;
}
