// `quantized-gemm`: its reported quantisation error, every
// implementation in every scope, and `tuned` on codebooks that are difficult to split into FP16
// halves.
#include "cases/quantized-gemm/quantized-gemm.h"
#include "tests/support/gpu.cuh"

#include <float.h>
#include <gsl/gsl_cdf.h>
#include <initializer_list>
#include <jansson.h>
#include <math.h>

extern "C" {
#include "plan/registry.h"
#include "tests/support/program.h"
#include "worker/fixture.h"
}

// Draws a standard normal value, and decodes it with the codebook of interval medians.
static void draw_quantised_normal(uint64_t index, double *exact, double *decoded) {
    double quantile = ws_uniform(1, index), code_count = QUANTIZED_CODES;
    *exact = gsl_cdf_ugaussian_Pinv(quantile);
    *decoded = gsl_cdf_ugaussian_Pinv((floor(quantile * code_count) + 0.5) / code_count);
}

static void the_extra_metrics_match_a_simulated_quantisation(void **) {
    double squared_error = 0, squared_expected = 0;
    for (uint64_t output = 0, draw_count = 0; output < 100000; output++) {
        double exact = 0, quantised = 0, x, y, p, q;
        for (int term = 0; term < 4; term++) {
            draw_quantised_normal(draw_count++, &x, &p);
            draw_quantised_normal(draw_count++, &y, &q);
            exact += x * y;
            quantised += p * q;
        }
        squared_error += pow(quantised - exact, 2);
        squared_expected += exact * exact;
    }
    ws_problem problem = {{100, 300, 70}};
    assert_null(ws_find_case("quantized-gemm")->describe(&problem));
    assert_true(problem.extras[0].value == 3 * (7000 + 21000) - 2048);
    assert_true(fabs(problem.extras[1].value / sqrt(squared_error / squared_expected) - 1) < 0.05);
}

static void matrices_smaller_than_their_codebooks_save_no_bytes(void **) {
    ws_problem problem = {{1, 5, 1}};
    assert_null(ws_find_case("quantized-gemm")->describe(&problem));
    assert_true(problem.extras[0].value == 0);
}

// These shapes cover each kernel of `tuned`, aligned and unaligned, with and without split-K.
static const ws_gemm_shape SHAPES[] = {
    {1, 1, 1},         {1, 4112, 1501}, {1, 48, 70000},   {1, 2501, 1000},
    {2000, 1, 700},    {16, 2048, 999}, {29, 1203, 1100}, {60, 1500, 515},
    {100, 2064, 300},  {33, 20, 20001}, {70, 90, 110},    {700, 900, 1},
    {1100, 1030, 520}, {2500, 2301, 5}, {61, 8203, 2500}, {128, 8208, 1100}};

static void check_shapes(ws_test_context *context, const char *command, const ws_gemm_shape *shapes,
                         size_t shape_count) {
    ws_require_gpu(context);
    for (size_t i = 0; i < shape_count; i++) {
        ws_shell_result result = ws_run_shell(context, "%s --set m=%ld --set n=%ld --set k=%ld",
                                              command, shapes[i].m, shapes[i].n, shapes[i].k);
        assert_exit_status(result, 0);
        assert_contains(result.stdout_text, " ok, 0 wrong, 0 failed, 0 skipped");
    }
}

static void every_implementation_is_correct_in_every_scope(void **state) {
    const ws_gemm_shape shapes[] = {{33, 77, 101}, {30000, 64, 64}, {1752, 4720, 584}};
    check_shapes((ws_test_context *)*state,
                 "warpstat check quantized-gemm --scope "
                 "kernel,batch,streams,download,roundtrip,pageable",
                 shapes, sizeof shapes / sizeof *shapes);
}

static void the_ptx_fallback_is_correct(void **state) {
    ws_require_gpu((ws_test_context *)*state);
    ws_shell_result result = ws_run_shell(
        (ws_test_context *)*state, "CUDA_FORCE_PTX_JIT=1 warpstat check 'quantized-gemm/*/tuned/*' "
                                   "--scope kernel --set m=1,17,700 --set n=5,1040 --set k=1,1001");
    assert_exit_status(result, 0);
    assert_contains(result.stdout_text, "12 ok, 0 wrong, 0 failed, 0 skipped");
}

enum codebook_kind {
    UNIFORM,
    POSITIVE,
    SKEWED,
    HIGH_PEAK_TO_MEAN,
    WIDE_RANGE,
    EXTREME_RANGE,
    ONE_OUTLIER,
    SUBNORMAL,
    ZEROS,
    NOT_FINITE,
    KIND_COUNT
};

static double generate_entry(codebook_kind kind, int matrix, int code) {
    double u = ws_uniform(matrix, code), x = 2 * u - 1;
    switch (kind) {
    case POSITIVE:
        return u;
    case SKEWED:
        return exp2(12 * u);
    case HIGH_PEAK_TO_MEAN:
        return (1 + u) * (code % 16 == 2 ? 16 : 1);
    case WIDE_RANGE:
        return copysign(1 + u, x) * exp2(-(code % 27));
    case EXTREME_RANGE:
        return x * exp2(code % 100 - 50);
    case ONE_OUTLIER:
        return code == 0 ? 1e15 : x;
    case SUBNORMAL:
        return x * (matrix == GEMM_A ? 0x1p-132 : 0x1p127);
    case ZEROS:
        return matrix == GEMM_A || code % 2 ? 0 : x;
    case NOT_FINITE:
        return code == 0 ? INFINITY : code == 1 ? (matrix == GEMM_A ? NAN : -INFINITY) : x;
    default:
        return x;
    }
}

// Codes 0 and 1 are rare, so that most outputs do not depend on their entries.
static void upload_operand(ws_call *call, const ws_problem *problem, codebook_kind kind, int matrix,
                           int codebook) {
    int64_t element_count = problem->buffers[matrix].count;
    uint8_t *codes = (uint8_t *)malloc(element_count);
    float entries[QUANTIZED_CODES];
    for (int code = 0; code < QUANTIZED_CODES; code++)
        entries[code] = (float)generate_entry(kind, matrix, code);
    for (int64_t i = 0; i < element_count; i++) {
        uint64_t bits = ws_random(matrix + 2, i);
        codes[i] = (bits >> 32) % (8 * call->params[GEMM_K]) ? 2 + bits % 254 : bits % 2;
    }
    cudaMemcpy(call->buffers[matrix], codes, element_count, cudaMemcpyDefault);
    cudaMemcpy(call->buffers[codebook], entries, sizeof entries, cudaMemcpyDefault);
    cudaDeviceSynchronize();
    free(codes);
}

static bool is_accurate(const float *c, const ws_truth *expected, int64_t element_count, double k) {
    double squared_error = 0, squared_expected = 0;
    for (int64_t i = 0; i < element_count; i++) {
        auto [value, scale] = expected[i];
        if (!isfinite(value)) {
            if (isnan(value) ? !isnan(c[i]) : c[i] != value)
                return false;
            continue;
        }
        if (!(fabs(c[i] - value) <= (16 + 4 * sqrt(k)) * 0x1p-24 * scale + k * FLT_MIN))
            return false;
        squared_error += pow(c[i] - value, 2);
        squared_expected += value * value;
    }
    return element_count < 1000 || sqrt(squared_error) <= 3e-7 * sqrt(squared_expected);
}

// Returns the number of codebook kinds for which `implementation` exceeds the error limits.
static int count_violations(const ws_implementation *implementation, ws_gemm_shape shape) {
    static ws_fixture fixture;
    require_gpu();
    fixture = {.definition = ws_find_case("quantized-gemm"),
               .implementation = implementation,
               .scope = WS_KERNEL,
               .problem = {{shape.m, shape.n, shape.k}},
               .pool = &memory};
    assert_null(fixture.definition->describe(&fixture.problem));
    assert_true(ws_open_fixture(&fixture, ""));
    ws_call *call = &fixture.streams[0].call;
    ws_query query = {{{shape.m, shape.n, shape.k}}, GEMM_C, 0, shape.m * shape.n, 1};
    memcpy(call->buffers, fixture.device_buffers[0], sizeof call->buffers);
    memcpy(query.inputs.buffers, fixture.device_buffers[0], sizeof call->buffers);
    query.truth = (ws_truth *)ws_pinned_memory(call, query.count * sizeof(ws_truth));
    query.stream = call->stream;
    float *c = (float *)ws_host_memory(call, query.count * sizeof *c);
    ws_fill_guard_bands(&memory);

    int violation_count = 0;
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        cudaMemset(call->buffers[GEMM_C], 0x7f, query.count * sizeof *c);
        upload_operand(call, &fixture.problem, (codebook_kind)kind, GEMM_A, QUANTIZED_A_CODEBOOK);
        upload_operand(call, &fixture.problem, (codebook_kind)kind, GEMM_B, QUANTIZED_B_CODEBOOK);
        fixture.implementation->run(call);
        ws_quantized_gemm_oracle.on_device(&query);
        assert_true(ws_synchronize_stream(&fixture));
        cudaMemcpy(c, call->buffers[GEMM_C], query.count * sizeof *c, cudaMemcpyDefault);
        if (is_accurate(c, query.truth, query.count, (double)shape.k))
            continue;
        print_error("%ld x %ld x %ld, codebook %d, %s\n", shape.m, shape.n, shape.k, kind,
                    call->path);
        violation_count++;
    }
    ws_error error;
    assert_true(ws_check_guard_bands(&memory, &error));
    ws_close_fixture(&fixture);
    return violation_count;
}

static void tuned_is_accurate_for_any_codebook(void **) {
    int violation_count = 0;
    for (ws_gemm_shape shape : SHAPES)
        violation_count +=
            count_violations(ws_find_implementation("quantized-gemm", "tuned"), shape);
    assert_int_equal(violation_count, 0);
}

// test_gemm_candidates.cu covers every tiling, with a uniform codebook.
static void every_kernel_is_accurate_for_any_codebook(void **) {
    const struct {
        const char *glob;
        ws_gemm_shape shape;
    } rows[] = {{"fused-16*", {37, 67, 613}}, {"fused-32*", {50, 72, 584}},
                {"fused*", {3, 8, 41}},       {"gemv*", {1, 4112, 1501}},
                {"split*", {61, 8203, 2500}}, {"split*", {1100, 1030, 520}},
                {"simt*", {100, 264, 300}},   {"untiled*", {3, 20, 20001}},
                {"untiled*", {2000, 1, 700}}, {"small-k", {2500, 301, 5}}};
    int violation_count = 0;
    for (auto [glob, shape] : rows) {
        setenv("WARPSTAT_CANDIDATE", glob, 1);
        violation_count +=
            count_violations(ws_find_implementation("quantized-gemm", "tuned"), shape);
    }
    unsetenv("WARPSTAT_CANDIDATE");
    assert_int_equal(violation_count, 0);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_extra_metrics_match_a_simulated_quantisation),
        cmocka_unit_test(matrices_smaller_than_their_codebooks_save_no_bytes),
        cmocka_unit_test(tuned_is_accurate_for_any_codebook),
        cmocka_unit_test(every_kernel_is_accurate_for_any_codebook),
        WS_TEST_WITH_CONTEXT(every_implementation_is_correct_in_every_scope),
        WS_TEST_WITH_CONTEXT(the_ptx_fallback_is_correct),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
