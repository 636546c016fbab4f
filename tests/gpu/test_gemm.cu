// Tests the accuracy guarantee of gemm's `tuned` on data that is difficult for an FP16 split:
// through the dispatcher, and with every tiling of the split-FP16 and FP64 MMA kernels.
#include "cases/adapter/context.h"
#include "cases/gemm/gemm.h"
#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/gemm/dispatch.h"
#include "cases/kernels/gemm/split_fp16/plan.cuh"
#include "tests/support/gpu.cuh"

#include <float.h>
#include <string.h>

// The harness's headers are C.
extern "C" {
#include "plan/registry.h"
#include "worker/fixture.h"
}

// The operands' values. A row means a row of A or a column of B.
enum distribution {
    UNIFORM,
    NORMAL,
    POSITIVE,
    NARROW_RANGE,    // positive and nearly equal, so that truncation errors never cancel
    WIDE_RANGE,      // each element has a random exponent
    WIDE_ROW_SCALES, // each row has a random exponent
    WIDE_K_SCALES,   // each k index has a random exponent in A, and its negative in B
    OUTLIERS,        // a row's maximum is multiplied by zero, so all other terms underflow
    FEW_OUTLIERS,    // OUTLIERS in a few rows
    SUBNORMAL,       // A is subnormal and B is huge
    UNDERFLOWING,    // C is subnormal
    ZERO_ROWS,
    IDENTITY_A, // the other operand is WIDE_RANGE
    IDENTITY_B,
    NOT_FINITE,
    SKEWED,              // positive, over 12 binades: small terms are all truncated downwards
    PERIODIC_PEAKS,      // positive, and one element in 64 is 64 times the others
    CORRELATED_SIGNS,    // PERIODIC_PEAKS with a sign per k index that A and B share
    FEW_ROWS_WITH_PEAKS, // a few rows of PERIODIC_PEAKS among UNIFORM rows
    ONE_PEAK,            // positive, and one k index is much larger than all others
    FRONT_LOADED,        // positive, and 8 k indices in 32 are three times the others
    GRAM,                // normal, and B is the transpose of A
    CONSTANT,            // within each row
    RECTIFIED,           // normal, with negative elements replaced by zero
    LOG_NORMAL,
    GROWING,         // grows by 200 binades along k in A, and shrinks in B
    SOFTMAX,         // A is exp(4 g - 16), for a normal g
    GRADIENTS,       // both are exp(4 g - 16), with random signs
    GAUSSIAN_KERNEL, // both are banded, and decay through FP32's whole range
    GRADED_OUTLIERS, // OUTLIERS on either side of both underflow thresholds
    DISTRIBUTION_COUNT
};

static const char *const DISTRIBUTION_NAMES[DISTRIBUTION_COUNT] = {"uniform",
                                                                   "normal",
                                                                   "positive",
                                                                   "narrow range",
                                                                   "wide range",
                                                                   "wide row scales",
                                                                   "wide k scales",
                                                                   "outliers",
                                                                   "few outliers",
                                                                   "subnormal",
                                                                   "underflowing",
                                                                   "zero rows",
                                                                   "identity A",
                                                                   "identity B",
                                                                   "not finite",
                                                                   "skewed",
                                                                   "periodic peaks",
                                                                   "correlated signs",
                                                                   "few rows with peaks",
                                                                   "one peak",
                                                                   "front-loaded",
                                                                   "Gram",
                                                                   "constant",
                                                                   "rectified",
                                                                   "log-normal",
                                                                   "growing",
                                                                   "softmax",
                                                                   "gradients",
                                                                   "Gaussian kernel",
                                                                   "graded outliers"};

// Returns element `k_index` of a row of A or a column of B.
static __device__ double generate_element(distribution kind, bool is_a, int64_t row,
                                          int64_t k_index, int64_t k) {
    uint64_t seed = ws_random(is_a || kind == GRAM, row);
    double u = ws_uniform(seed, 2 * k_index), v = ws_uniform(seed, 2 * k_index + 1), x = 2 * u - 1;
    bool is_outlier_row = kind == OUTLIERS || row % 37 == 5;
    double normal = sqrt(-2 * log(1 - u)) * cospi(2 * v),
           with_peaks = (1 + u) * (k_index % 64 ? 1.0 / 64 : 1);
    switch (kind) {
    case NORMAL:
    case GRAM:
        return normal;
    case RECTIFIED:
        return fmax(normal, 0.0);
    case LOG_NORMAL:
        return exp(normal);
    case SOFTMAX:
        return is_a ? exp(4 * normal - 16) : x;
    case GRADIENTS:
        return copysign(exp(4 * normal - 16), ws_uniform(~seed, k_index) - 0.5);
    case GAUSSIAN_KERNEL:
        return exp(-pow(double(row - k_index) / 16, 2)) * (1 + u);
    case GRADED_OUTLIERS:
        return k_index == k - 1 - is_a ? exp2(10.0 + double(row % 29)) : k_index >= k - 2 ? 0 : x;
    case CONSTANT:
        return 1 + ws_uniform(seed, 0);
    case CORRELATED_SIGNS:
        return copysign(with_peaks, ws_uniform(7, k_index) - 0.5);
    case FEW_ROWS_WITH_PEAKS:
        return is_outlier_row ? 64 * with_peaks : x;
    case ONE_PEAK:
        return u + (k_index == k / 128 * 64 ? sqrt((double)k) : 0);
    case FRONT_LOADED:
        return (1 + u) * (k_index % 32 < 8 ? 3 : 1);
    case GROWING:
        return x * exp2((200.0 * (double)k_index / (double)k - 100) * (is_a ? 1 : -1));
    case POSITIVE:
        return u;
    case NARROW_RANGE:
        return 1 + u / 64;
    case SKEWED:
        return exp2(12 * u);
    case PERIODIC_PEAKS:
        return with_peaks;
    case IDENTITY_A:
    case IDENTITY_B:
        if (is_a == (kind == IDENTITY_A))
            return row == k_index;
        [[fallthrough]];
    case WIDE_RANGE:
        return x * exp2(80 * v - 40);
    case WIDE_ROW_SCALES:
        return x * exp2(110 * ws_uniform(seed, 2 * k) - 55);
    case WIDE_K_SCALES:
        return x * exp2((80 * ws_uniform(7, k_index) - 40) * (is_a ? 1 : -1));
    case OUTLIERS:
    case FEW_OUTLIERS:
        return k_index == k - 1 - is_a ? (is_outlier_row ? 1e9 : x) : k_index >= k - 2 ? 0 : x;
    case SUBNORMAL:
        return x * (is_a ? exp2(-126.0 - (double)(row % 20)) : 0x1p127);
    case UNDERFLOWING:
        return x * 0x1p-68;
    case ZERO_ROWS:
        return row % 3 == 1 || k_index / 64 % 3 == 1 ? 0 : x;
    case NOT_FINITE:
        if (row % 29 < 3 && k_index == (row * 7 + is_a) % k)
            return row % 29 == 0 ? INFINITY : row % 29 == 1 ? -INFINITY : NAN;
        return v < 0.1 ? 0 : x;
    default:
        return x;
    }
}

// `is_k_major` means that k is the contiguous dimension of `operand`.
static __global__ void fill_operand_kernel(distribution kind, bool is_a, bool is_k_major,
                                           int64_t row_count, int64_t k, float *operand) {
    int64_t index = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
    if (index < row_count * k)
        operand[index] =
            (float)generate_element(kind, is_a, is_k_major ? index / k : index % row_count,
                                    is_k_major ? index % k : index / row_count, k);
}

static void fill_operands(distribution kind, ws_gemm_shape shape, ws_gemm_layout layout,
                          const ws_call *call) {
    unsigned block_count = (unsigned)ws_ceil_div(max(shape.m, shape.n) * shape.k, 128);
    fill_operand_kernel<<<block_count, 128, 0, call->stream>>>(
        kind, true, layout != WS_GEMM_TRANSPOSED_A, shape.m, shape.k,
        (float *)call->buffers[GEMM_A]);
    fill_operand_kernel<<<block_count, 128, 0, call->stream>>>(
        kind, false, layout == WS_GEMM_TRANSPOSED_B, shape.n, shape.k,
        (float *)call->buffers[GEMM_B]);
}

struct error_stats {
    double squared_error, squared_expected; // over the finite expected values
    unsigned mismatch_count;                // outputs outside the tolerance of class fp32
};

static __global__ void compare_outputs_kernel(const float *c, const ws_truth *expected_values,
                                              int64_t output_count, double k,
                                              error_stats *device_stats) {
    error_stats thread_stats = {};
    for (int64_t index = blockIdx.x * blockDim.x + threadIdx.x; index < output_count;
         index += int64_t{gridDim.x} * blockDim.x) {
        ws_truth expected = expected_values[index];
        double error = c[index] - expected.value;
        if (!isfinite(expected.value)) {
            thread_stats.mismatch_count +=
                isnan(expected.value) ? !isnan(c[index]) : c[index] != expected.value;
            continue;
        }
        thread_stats.mismatch_count +=
            !(fabs(error) <= (16 + 4 * sqrt(k)) * 0x1p-24 * expected.scale + k * FLT_MIN);
        thread_stats.squared_error += error * error,
            thread_stats.squared_expected += expected.value * expected.value;
    }
    atomicAdd(&device_stats->squared_error, thread_stats.squared_error);
    atomicAdd(&device_stats->squared_expected, thread_stats.squared_expected);
    atomicAdd(&device_stats->mismatch_count, thread_stats.mismatch_count);
}

static ws_call *open_gemm_fixture(ws_fixture *fixture, const ws_implementation *implementation,
                                  ws_gemm_shape shape) {
    *fixture = {.definition = ws_find_case("gemm"),
                .implementation = implementation,
                .scope = WS_KERNEL,
                .problem = {{shape.m, shape.n, shape.k}},
                .pool = &memory};
    assert_null(fixture->definition->describe(&fixture->problem));
    if (!ws_open_fixture(fixture, ""))
        fail_msg("%s", fixture->reason.text);
    memcpy(fixture->streams[0].call.buffers, fixture->device_buffers[0],
           sizeof fixture->device_buffers[0]);
    return &fixture->streams[0].call;
}

struct gemm_result {
    double relative_error;
    unsigned mismatch_count;
    uint64_t digest;
};

static gemm_result run_and_compare(ws_fixture *fixture, const ws_query &query,
                                   error_stats *device_stats) {
    ws_call *call = &fixture->streams[0].call;
    float *c = (float *)call->buffers[GEMM_C];
    error_stats stats;
    // Fills C with a finite value, since NaN is the expected value of some outputs.
    cudaMemsetAsync(c, 0x7f, query.count * sizeof *c, call->stream);
    cudaMemsetAsync(device_stats, 0, sizeof *device_stats, call->stream);
    fixture->implementation->run(call);
    compare_outputs_kernel<<<32, 128, 0, call->stream>>>(
        c, query.truth, query.count, (double)call->params[GEMM_K], device_stats);
    if (!ws_synchronize_stream(fixture))
        fail_msg("%s: %s", call->path, fixture->reason.text);
    memory.backend->copy_memory(&stats, device_stats, sizeof stats);
    return {stats.squared_error == 0 ? 0 : sqrt(stats.squared_error / stats.squared_expected),
            stats.mismatch_count, ws_compute_digest(memory.backend, c, query.count * sizeof *c)};
}

typedef struct {
    ws_gemm_shape shape;
    ws_gemm_layout layout;
    // If the tiling is zero, the dispatcher selects the kernel.
    ws_split_fp16_tiling split_fp16_tiling;
    const char *candidate_glob; // restricts the dispatcher
} test_case;

static test_case current_case;
static void *workspace;
static size_t workspace_bytes;

static void set_up_gemm(ws_call *call) {
    ws_gemm_problem problem = ws_gemm_make_problem(current_case.shape, current_case.layout, 1);
    if (current_case.split_fp16_tiling.tile_n) {
        call->state = ws_split_fp16_create_plan_with_tiling(ws_make_kernel_context(call), &problem,
                                                            current_case.split_fp16_tiling);
        workspace_bytes = ws_split_fp16_get_workspace_bytes((ws_split_fp16_plan *)call->state);
    } else {
        setenv("WARPSTAT_CANDIDATE", current_case.candidate_glob ? current_case.candidate_glob : "",
               1);
        call->state = ws_gemm_create_plan(ws_make_kernel_context(call), &problem);
        workspace_bytes = ws_gemm_get_workspace_bytes((ws_gemm_plan *)call->state);
    }
    workspace = ws_device_memory(call, workspace_bytes);
}

static void run_gemm(ws_call *call) {
    float *const *matrices = (float **)call->buffers;
    float *a = matrices[GEMM_A], *b = matrices[GEMM_B], *c = matrices[GEMM_C];
    static int call_count; // alternates the workspace's initial contents
    cudaMemsetAsync(workspace, call_count++ % 2 ? 0xff : 0x7b, workspace_bytes, call->stream);
    if (current_case.split_fp16_tiling.tile_n)
        ws_split_fp16_kernel.enqueue(call->state, {a}, {b}, c, workspace, call->stream);
    else
        ws_gemm_enqueue((ws_gemm_plan *)call->state, a, b, c, workspace, call->stream);
}

// Returns the number of distributions on which current_case violates the accuracy guarantee.
static int count_violations() {
    static const ws_implementation implementation = {.set_up = set_up_gemm, .run = run_gemm};
    ws_gemm_shape shape = current_case.shape;
    static ws_fixture tested_fixture, cublas_fixture;
    ws_call *call = open_gemm_fixture(&tested_fixture, &implementation, shape);
    ws_call *cublas_call =
        open_gemm_fixture(&cublas_fixture, ws_find_implementation("gemm", "cublas"), shape);
    float *a = (float *)call->buffers[GEMM_A], *b = (float *)call->buffers[GEMM_B];
    cublas_call->buffers[GEMM_A] = a, cublas_call->buffers[GEMM_B] = b;
    ws_query query = {{{shape.m, shape.n, shape.k}, 0, {a, b}}, GEMM_C, 0, shape.m * shape.n, 1};
    query.truth = (ws_truth *)ws_device_memory(cublas_call, query.count * sizeof(ws_truth));
    query.stream = call->stream;
    error_stats *device_stats = (error_stats *)ws_device_memory(cublas_call, sizeof *device_stats);
    ws_fill_guard_bands(&memory);

    int violation_count = 0;
    for (int kind = 0; kind < DISTRIBUTION_COUNT; kind++) {
        fill_operands((distribution)kind, shape, WS_GEMM_PLAIN, call);
        ws_gemm_oracle.on_device(&query);
        double max_error =
            fmax(3e-7, run_and_compare(&cublas_fixture, query, device_stats).relative_error);
        // Every FP32 summation rounds these terms identically, so the two errors may tie.
        if (kind == UNDERFLOWING || kind == CONSTANT)
            max_error *= 1.001;
        // A few outputs dominate this norm, so the error varies by chance.
        if (kind == WIDE_ROW_SCALES)
            max_error *= 2;
        if (current_case.layout != WS_GEMM_PLAIN)
            fill_operands((distribution)kind, shape, current_case.layout, call);
        gemm_result first = run_and_compare(&tested_fixture, query, device_stats);
        bool is_repeatable =
            run_and_compare(&tested_fixture, query, device_stats).digest == first.digest;
        if (!first.mismatch_count && is_repeatable &&
            (query.count < 1000 || first.relative_error <= max_error))
            continue;
        print_error(
            "%ld x %ld x %ld, %s data, %s: %u mismatches, relative error %.3g (limit %.3g)%s\n",
            shape.m, shape.n, shape.k, DISTRIBUTION_NAMES[kind], call->path, first.mismatch_count,
            first.relative_error, max_error, is_repeatable ? "" : ", not repeatable");
        violation_count++;
    }
    ws_error error;
    if (!ws_check_guard_bands(&memory, &error))
        fail_msg("%s: %s", call->path, error.text);
    double element_count = (double)(shape.m * shape.k + shape.k * shape.n + shape.m * shape.n);
    assert_true(tested_fixture.workspace_bytes <= 1.5 * sizeof(float) * element_count + 64e6);
    ws_close_fixture(&tested_fixture), ws_close_fixture(&cublas_fixture);
    ws_free_idle_slabs(&memory);
    return violation_count;
}

template <size_t COUNT>
static void assert_accurate(const test_case (&test_cases)[COUNT]) {
    int violation_count = 0;
    for (const test_case &entry : test_cases) {
        current_case = entry;
        violation_count += entry.split_fp16_tiling.tile_n ? 0 : count_violations();
        // The sample selects either mode on some data. Each must be accurate on all data.
        for (ws_low_scale_mode mode : {WS_LOW_UNSCALED, WS_LOW_SCALED}) {
            current_case.split_fp16_tiling.low_scale_mode = mode;
            violation_count += entry.split_fp16_tiling.tile_n ? count_violations() : 0;
        }
    }
    assert_int_equal(violation_count, 0);
}

constexpr ws_gemm_layout PLAIN = WS_GEMM_PLAIN, TRANSPOSED_A = WS_GEMM_TRANSPOSED_A,
                         TRANSPOSED_B = WS_GEMM_TRANSPOSED_B;

static void tuned_is_accurate_on_any_data(void **) {
    require_gpu();
    assert_accurate(
        {{{1, 1, 1}},         {{1, 2000, 700}},    {{2000, 1, 700}},    {{300, 500, 1}},
         {{16, 1024, 2048}},  {{40, 40, 50001}},   {{256, 256, 256}},   {{512, 512, 512}},
         {{333, 517, 771}},   {{30000, 64, 64}},   {{128, 2048, 2048}}, {{1024, 1024, 1024}},
         {{1752, 4720, 584}}, {{300, 260, 20000}}, {{1531, 1203, 7}},   {{2000, 1022, 20}},
         {{9001, 20, 168}},   {{3, 1001, 3001}},   {{2, 40001, 21}},    {{700, 900, 8192}},
         {{3, 1, 400001}},    {{1, 7, 300001}}});
}

static void either_operand_may_be_transposed(void **) {
    require_gpu();
    assert_accurate({{{1, 1, 1}, TRANSPOSED_A},
                     {{3, 1000, 333}, TRANSPOSED_B},
                     {{1000, 333, 3}, TRANSPOSED_A},
                     {{128, 1000, 4096}, TRANSPOSED_B},
                     {{1000, 1028, 128}, TRANSPOSED_A}});
}

static void every_packed_split_fp16_tiling_is_accurate(void **) {
    require_ampere_or_later();
    assert_accurate({
        {{1, 1, 1}, PLAIN, {256, 1}},
        {{131, 67, 65}, PLAIN, {32, 1}},
        {{129, 260, 1100}, TRANSPOSED_B, {64, 1}},
        {{200, 200, 64}, PLAIN, {64, 1}},
        {{70, 200, 4100}, PLAIN, {96, 5}},
        {{260, 131, 1028}, TRANSPOSED_A, {128, 3}},
        {{391, 388, 300}, PLAIN, {192, 1}},
        {{50, 517, 9001}, PLAIN, {128, ws_has_sm90a_code() ? 1 : 5}},
        {{2100, 2501, 130}, PLAIN, {256, 1}},
        {{2501, 701, 200}, PLAIN, {32, 2}},
        {{2500, 2564, 3000}, PLAIN, {256, 1}}, // defers rows of both operands on 132 SMs
    });
}

static void every_unpacked_split_fp16_tiling_is_accurate(void **) {
    require_ampere_or_later();
    assert_accurate({
        {{1, 1, 1}, PLAIN, {32, 1, WS_UNPACKED_A}},
        {{333, 20, 1001}, PLAIN, {32, 1, WS_UNPACKED_A}},
        {{260, 131, 1028}, TRANSPOSED_A, {64, 3, WS_UNPACKED_A}},
        {{131, 100, 70}, TRANSPOSED_B, {128, 2, WS_UNPACKED_A}},
        {{17, 517, 771}, PLAIN, {32, 2, WS_UNPACKED_B}},
        {{64, 260, 4098}, TRANSPOSED_B, {64, 1, WS_UNPACKED_B}},
        {{200, 130, 640}, TRANSPOSED_A, {128, 1, WS_UNPACKED_B}},
    });
}

// test_gemm_candidates.cu covers every tiling, on uniform data.
static void every_fp32_kernel_is_accurate_on_any_data(void **) {
    require_gpu();
    assert_accurate({{.shape = {333, 41, 93}, .candidate_glob = "fp64-mma*"},
                     {.shape = {50, 40001, 24}, .candidate_glob = "fp64-mma*"},
                     {.shape = {13, 517, 9001}, .candidate_glob = "skinny-?x*"},
                     {.shape = {29, 517, 9001}, .candidate_glob = "skinny-??x*"},
                     {.shape = {200, 131, 9001}, .candidate_glob = "simt*"},
                     {.shape = {200, 131, 2001}, .candidate_glob = "general*"},
                     {.shape = {200, 131, 2001}, .candidate_glob = "tf32-mma*-k1"},
                     {.shape = {1001, 1, 2001}, .candidate_glob = "gemv-t*"},
                     {.shape = {1001, 1, 40001}, .candidate_glob = "untiled*"},
                     {.shape = {5, 2001, 333}, .candidate_glob = "gemv*"},
                     {.shape = {8, 301, 9001}, .candidate_glob = "gemv*"},
                     {.shape = {531, 1203, 7}, .candidate_glob = "outer-product*"},
                     {.shape = {1531, 1203, 31}, .candidate_glob = "small-k"}});
    if (ws_has_sm90a_code())
        assert_accurate({{.shape = {200, 131, 1001}, .candidate_glob = "tf32-wgmma:64*-k1"},
                         {.shape = {200, 131, 9001}, .candidate_glob = "tf32-wgmma:128*-k1"}});
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_packed_split_fp16_tiling_is_accurate),
        cmocka_unit_test(every_unpacked_split_fp16_tiling_is_accurate),
        cmocka_unit_test(every_fp32_kernel_is_accurate_on_any_data),
        cmocka_unit_test(either_operand_may_be_transposed),
        cmocka_unit_test(tuned_is_accurate_on_any_data),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
