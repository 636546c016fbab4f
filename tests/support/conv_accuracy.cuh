// Checks candidates of conv's `tuned` against the FP64 oracle, on the distributions of
// conv_data.cuh.
#ifndef TESTS_SUPPORT_CONV_ACCURACY_CUH
#define TESTS_SUPPORT_CONV_ACCURACY_CUH

#include "cases/kernels/conv/dispatch.h"
#include "cases/kernels/tuning/tuner.h"
#include "tests/support/conv_data.cuh"

#include <bit>
#include <float.h>
#include <functional>
#include <memory>
#include <stdio.h>
#include <stdlib.h>
#include <vector>

static const ws_pass PASSES[] = {WS_FORWARD, WS_BACKWARD_DATA, WS_BACKWARD_FILTER};

constexpr int GRID_BLOCKS = 256, BLOCK_THREADS = 128;
#define FOR_EACH_ELEMENT(index, count)                                                             \
    for (int64_t index = blockIdx.x * BLOCK_THREADS + threadIdx.x; (index) < (count);              \
         (index) += int64_t{GRID_BLOCKS} * BLOCK_THREADS)

// Device memory between two guard bands. All of it starts as NaNs.
struct guarded_buffer {
    static constexpr size_t BAND_BYTES = 1 << 12;
    size_t bytes;
    char *allocation = nullptr;

    explicit guarded_buffer(size_t bytes) : bytes(bytes) {
        cudaMallocAsync(&allocation, bytes + 2 * BAND_BYTES, nullptr);
        cudaMemsetAsync(allocation, 0xff, bytes + 2 * BAND_BYTES);
    }
    guarded_buffer(const guarded_buffer &) = delete;
    ~guarded_buffer() {
        cudaFreeAsync(allocation, nullptr);
    }
    template <typename Element = float>
    Element *get() const {
        return (Element *)(allocation + BAND_BYTES);
    }
};

// The errors cover the outputs whose actual and expected values are both finite.
struct conv_error_stats {
    double squared_error, squared_expected;
    unsigned long long max_excess_bits; // of a nonnegative double, so atomicMax orders them
    unsigned long long digests[2];      // of two calls
    unsigned non_finite_mismatches, corrupt_guard_bytes;
};

constexpr double ANY_VALUE = DBL_MAX; // as an expected value

// An element's excess is its error less the allowance for its own magnitude.
static __global__ void accumulate_errors(const float *result, const double *expected_values,
                                         int64_t count, conv_error_stats *total) {
    conv_error_stats stats = {};
    double max_excess = 0;
    FOR_EACH_ELEMENT(index, count) {
        double value = result[index], expected = expected_values[index];
        if (expected == ANY_VALUE)
            continue;
        if (isfinite(expected) && isfinite(value)) {
            double error = value == (float)expected ? 0 : fabs(value - expected);
            stats.squared_error += error * error;
            stats.squared_expected += expected * expected;
            max_excess = fmax(max_excess, error - CONV_RMS_TOLERANCE / 4 * fabs(expected));
        } else {
            stats.non_finite_mismatches += isnan(expected) ? isfinite(value) : value != expected;
        }
    }
    if (stats.squared_error > 0 || stats.squared_expected > 0) {
        atomicAdd(&total->squared_error, stats.squared_error);
        atomicAdd(&total->squared_expected, stats.squared_expected);
    }
    atomicMax(&total->max_excess_bits, (unsigned long long)__double_as_longlong(max_excess));
    atomicAdd(&total->non_finite_mismatches, stats.non_finite_mismatches);
}

static __global__ void add_digest(const unsigned *words, int64_t count, unsigned long long *total) {
    unsigned long long digest = 0;
    FOR_EACH_ELEMENT(index, count) digest += ws_random(words[index], index);
    atomicAdd(total, digest);
}

static __global__ void check_guard_bands(const unsigned char *data, size_t bytes,
                                         conv_error_stats *stats) {
    FOR_EACH_ELEMENT(index, (int64_t)guarded_buffer::BAND_BYTES)
    if (data[-1 - index] != 0xff || data[bytes + index] != 0xff)
        atomicAdd(&stats->corrupt_guard_bytes, 1);
}

// Sets each element to `finite_value` if it is finite (unless that is NaN), else to `other_value`.
static __global__ void replace_elements(float *values, int64_t count, float finite_value,
                                        float other_value) {
    FOR_EACH_ELEMENT(index, count)
    if (!isfinite(values[index]))
        values[index] = other_value;
    else if (!isnan(finite_value))
        values[index] = finite_value;
}

// The oracle multiplies padding too. An output that has no non-finite term inside the tensors must
// be finite all the same, except that the first operand's padding may multiply the second operand.
static __global__ void limit_non_finite_outputs(double *expected, const double *finite_sums,
                                                const double *non_finite_terms, int64_t count,
                                                bool is_second_finite) {
    FOR_EACH_ELEMENT(index, count)
    if (!isfinite(expected[index]) && non_finite_terms[index] == 0)
        expected[index] = is_second_finite ? finite_sums[index] : ANY_VALUE;
}

// nvcc 13.0 crashes on a std::vector of an unnamed struct.
struct listed_candidate : ws_candidate {};

// A plan of ws_tuned_algorithm, with the memory that it allocates.
struct conv_test_plan {
    std::vector<std::unique_ptr<guarded_buffer>> device_memory;
    std::vector<std::unique_ptr<char[]>> host_memory;
    char variant[WS_MAX_VARIANT_BYTES] = "";
    ws_kernel_context context = {.variant = variant,
                                 .allocate = allocate,
                                 .report_error = print_error_message,
                                 .user_data = this};
    ws_conv_plan plan;
    std::vector<listed_candidate> candidates;
    int candidate_index;
    bool is_valid;
    std::function<void()> after_pass = [] {}; // may modify the result before it is checked

    // A `candidate_index` of -1 leaves the choice to the tuner.
    conv_test_plan(ws_layer layer, ws_pass pass, int candidate_index)
        : plan{layer, pass}, candidate_index(candidate_index) {
        ws_set_candidate_selector(select_candidate, this);
        is_valid = ws_tuned_algorithm.create_plan(context, &plan);
        ws_set_candidate_selector(nullptr, nullptr);
    }

    static int select_candidate(void *user_data, const char *, const ws_candidate_list *list) {
        auto *self = (conv_test_plan *)user_data;
        for (int i = 0; i < list->count; i++)
            self->candidates.push_back({list->items[i]});
        return self->candidate_index;
    }
    static void *allocate(void *user_data, ws_allocation_kind kind, size_t bytes) {
        auto *self = (conv_test_plan *)user_data;
        if (kind == WS_ALLOCATE_HOST)
            return self->host_memory.emplace_back(std::make_unique<char[]>(bytes)).get();
        float *values =
            self->device_memory.emplace_back(std::make_unique<guarded_buffer>(bytes))->get();
        cudaMemsetAsync(values, 0, bytes);
        return values;
    }
    static void print_error_message(void *, ws_kernel_error, const char *message) {
        fprintf(stderr, "%s\n", message);
    }
};

// The tensors of one pass, and its expected result.
struct conv_test_problem {
    ws_layer layer;
    ws_pass pass;
    conv_distribution distribution = UNIFORM;
    guarded_buffer first{sizeof(float) * count_elements(CONV_FIRST)},
        second{sizeof(float) * count_elements(CONV_SECOND)},
        result{sizeof(float) * count_elements(CONV_RESULT)}, expected{2 * result.bytes};

    int64_t count_elements(int tensor) const {
        return ws_elements(ws_tensor_extents(layer, pass, tensor));
    }

    void fill_operands() const {
        fill_operand<<<1024, BLOCK_THREADS>>>(distribution, layer, pass, CONV_FIRST, first.get());
        fill_operand<<<1024, BLOCK_THREADS>>>(distribution, layer, pass, CONV_SECOND, second.get());
    }

    void run_oracle(const guarded_buffer &output) const {
        cudaMemsetAsync(output.get(), 0, output.bytes);
        ws_conv_oracle_pass oracle_pass = {layer,
                                           pass,
                                           WS_NCHW,
                                           {first.get(), WS_F32},
                                           {second.get(), WS_F32},
                                           output.get<double>(),
                                           0,
                                           count_elements(CONV_RESULT),
                                           1};
        ws_conv_oracle_run_on_device(&oracle_pass, nullptr);
    }

    void load(conv_distribution new_distribution) {
        distribution = new_distribution;
        fill_operands();
        run_oracle(expected);
        if (distribution != NOT_FINITE_FIRST && distribution != NOT_FINITE_SECOND)
            return;
        bool is_second_finite = distribution == NOT_FINITE_FIRST;
        auto run_modified_oracle = [&](const guarded_buffer &output, bool counts_terms) {
            for (const guarded_buffer *operand : {&first, &second}) {
                bool is_finite = (operand == &second) == is_second_finite;
                replace_elements<<<GRID_BLOCKS, BLOCK_THREADS>>>(
                    operand->get(), int64_t(operand->bytes / sizeof(float)),
                    counts_terms ? (float)is_finite : NAN, counts_terms);
            }
            run_oracle(output);
            fill_operands();
        };
        guarded_buffer finite_sums(expected.bytes), non_finite_terms(expected.bytes);
        run_modified_oracle(finite_sums, false);
        run_modified_oracle(non_finite_terms, true);
        limit_non_finite_outputs<<<GRID_BLOCKS, BLOCK_THREADS>>>(
            expected.get<double>(), finite_sums.get<double>(), non_finite_terms.get<double>(),
            count_elements(CONV_RESULT), is_second_finite);
    }

    // Runs the pass twice: on a workspace of NaNs, and on the one that the first call left.
    conv_error_stats measure_errors(const conv_test_plan &plan) const {
        guarded_buffer workspace(plan.plan.workspace_bytes), device_stats(sizeof(conv_error_stats));
        auto *total = device_stats.get<conv_error_stats>();
        cudaMemsetAsync(total, 0, sizeof *total);
        for (int call = 0; call < 2; call++) {
            cudaMemsetAsync(result.get(), 0x7f, result.bytes);
            ws_tuned_algorithm.enqueue(plan.context, &plan.plan,
                                       {first.get(), second.get(), result.get(), workspace.get()});
            plan.after_pass();
            add_digest<<<GRID_BLOCKS, BLOCK_THREADS>>>(
                result.get<unsigned>(), count_elements(CONV_RESULT), total->digests + call);
        }
        accumulate_errors<<<GRID_BLOCKS, BLOCK_THREADS>>>(result.get(), expected.get<double>(),
                                                          count_elements(CONV_RESULT), total);
        for (const guarded_buffer *buffer : {&result, (const guarded_buffer *)&workspace})
            check_guard_bands<<<GRID_BLOCKS, BLOCK_THREADS>>>(buffer->get<unsigned char>(),
                                                              buffer->bytes, total);
        conv_error_stats stats = {.squared_error = NAN};
        cudaMemcpy(&stats, total, sizeof stats, cudaMemcpyDeviceToHost);
        return stats;
    }

    // Whether the plan is deterministic and meets the tolerances. From 1,000 outputs up, the L2
    // tolerance is halved. Prints the errors if it does not.
    bool is_accurate(const conv_test_plan &plan) const {
        if (!plan.is_valid)
            return false;
        conv_error_stats stats = measure_errors(plan);
        double count = (double)count_elements(CONV_RESULT), norm = sqrt(stats.squared_expected),
               error = sqrt(stats.squared_error),
               max_excess = std::bit_cast<double>(stats.max_excess_bits) * sqrt(count);
        bool is_deterministic = stats.digests[0] == stats.digests[1];
        cudaError_t status = cudaGetLastError();
        if (status == cudaSuccess && is_deterministic && !stats.non_finite_mismatches &&
            !stats.corrupt_guard_bytes && max_excess <= CONV_RMS_TOLERANCE * norm &&
            error <= CONV_L2_TOLERANCE / (count < 1000 ? 1 : 2) * norm)
            return true;
        fprintf(stderr,
                "pass %d of layer {%ld, %ld, %ld, %ld, %ld, %ld, %ld, %ld, %ld, %ld, %ld, %ld}, %s "
                "data, %s: "
                "L2 error %.2g, max excess / RMS %.2g, %u non-finite mismatches, %u corrupt guard "
                "bytes, %s%s\n",
                pass, layer.batch, layer.channels, layer.filters, layer.size, layer.kernel,
                layer.stride, layer.pad, layer.width, layer.kernel_width, layer.pad_width,
                layer.dilation, layer.groups, DISTRIBUTION_NAMES[distribution],
                plan.candidate_index < 0 ? plan.plan.variant
                                         : plan.candidates[plan.candidate_index].name,
                error / norm, max_excess / norm, stats.non_finite_mismatches,
                stats.corrupt_guard_bytes, cudaGetErrorString(status),
                is_deterministic ? "" : ", not deterministic");
        return false;
    }
};

#endif
