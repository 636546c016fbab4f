// Tests the error limits on seeded random shapes: FP32 sums pass in any order, and injected faults
// fail.
#include "tests/support/program.h"
#include "worker/accuracy.h"
#include "worker/inputs.h"

#include <math.h>

enum { A, B, SUMS };
enum { OUTPUT_COUNT, TERM_COUNT };
constexpr uint64_t SHAPE_COUNT = 60;

// Output i is the dot product of row i of A with B.
static ws_truth compute_expected(const ws_inputs *inputs, ws_element element) {
    int64_t term_count = inputs->params[TERM_COUNT];
    const float *a = inputs->buffers[A], *b = inputs->buffers[B];
    ws_truth expected = {};
    for (int64_t i = 0; i < term_count; i++) {
        double term = (double)a[element.index * term_count + i] * b[i];
        expected.value += term;
        expected.scale += fabs(term);
    }
    return expected;
}
WS_ORACLE(sums_oracle, compute_expected);

typedef enum { UNIFORM, NORMAL, POSITIVE, DISTRIBUTION_COUNT } distribution;

typedef struct {
    int64_t output_count, term_count;
    distribution inputs;
    uint64_t seed;
} test_shape;

// Returns the sum of `terms`, which it may reorder.
typedef float sum_function(float *terms, int64_t term_count);

static float sum_sequentially(float *terms, int64_t term_count) {
    float sum = 0;
    for (int64_t i = 0; i < term_count; i++)
        sum += terms[i];
    return sum;
}

static float sum_shuffled(float *terms, int64_t term_count) {
    float sum = 0;
    for (; term_count > 0; term_count--) {
        int64_t index = (int64_t)(ws_random(7, (uint64_t)term_count) % (uint64_t)term_count);
        sum += terms[index];
        terms[index] = terms[term_count - 1];
    }
    return sum;
}

static float sum_pairwise(float *terms, int64_t term_count) {
    for (; term_count > 1; term_count -= term_count / 2)
        for (int64_t i = 0; i < term_count / 2; i++)
            terms[i] += terms[term_count - 1 - i];
    return terms[0];
}

static float sum_in_lanes(float *terms, int64_t term_count) {
    float lanes[32] = {};
    for (int64_t i = term_count - 1; i >= 0; i--)
        lanes[i % 32] += terms[i];
    return sum_sequentially(lanes, 32);
}

// The worst-case order: partial sums reach half of the sum of the terms' magnitudes.
static float sum_positive_first(float *terms, int64_t term_count) {
    float sum = 0;
    for (int64_t i = 0; i < 2 * term_count; i++)
        sum += i < term_count ? fmaxf(terms[i], 0) : fminf(terms[i - term_count], 0);
    return sum;
}

static float return_zero([[maybe_unused]] float *terms, [[maybe_unused]] int64_t term_count) {
    return 0;
}

static float drop_last_term(float *terms, int64_t term_count) {
    return sum_sequentially(terms, term_count - 1);
}

static float drop_last_percent(float *terms, int64_t term_count) {
    return sum_pairwise(terms, term_count - term_count / 100);
}

static float double_the_sum(float *terms, int64_t term_count) {
    return 2 * sum_pairwise(terms, term_count);
}

// As if both factors had been truncated to TF32.
static float sum_tf32_terms(float *terms, int64_t term_count) {
    for (int64_t i = 0; i < term_count; i++)
        terms[i] *=
            (float)(1 - 0x1p-9 * ws_uniform(3, (uint64_t)i) * ws_uniform(4, (uint64_t)i) * 1.4);
    return sum_pairwise(terms, term_count);
}

static void compute_sums(const ws_fixture *fixture, sum_function *sum_terms) {
    int64_t term_count = fixture->problem.params[TERM_COUNT];
    const float *a = fixture->device_buffers[0][A], *b = fixture->device_buffers[0][B];
    float *terms = ws_allocate_array((size_t)term_count, sizeof *terms);
    for (int64_t row = 0; row < fixture->problem.params[OUTPUT_COUNT]; row++) {
        for (int64_t i = 0; i < term_count; i++)
            terms[i] = a[row * term_count + i] * b[i];
        ((float *)fixture->device_buffers[0][SUMS])[row] = sum_terms(terms, term_count);
    }
    free(terms);
}

// Whether the sums pass on both of the check's data sets. Output `zeroed_index` is set to 0, unless
// the index is negative.
static bool passes_check(test_shape shape, ws_accuracy accuracy, sum_function *sum_terms,
                         int64_t zeroed_index) {
    static ws_fixture fixture;
    ws_memory_pool pool = {.backend = &ws_host_backend};
    double high = shape.inputs == POSITIVE;
    fixture = (ws_fixture){
        .definition = &(ws_case){.oracle = &sums_oracle},
        .implementation = &(ws_implementation){.accuracy = accuracy},
        .scope = WS_HOST,
        .problem = {.params = {shape.output_count, shape.term_count},
                    .buffers = {{"a", WS_INPUT, WS_F32, shape.output_count * shape.term_count,
                                 .high = high},
                                {"b", WS_INPUT, WS_F32, shape.term_count, .high = high},
                                {"sums", WS_OUTPUT, WS_F32, shape.output_count,
                                 .terms = shape.term_count}}},
        .seed = shape.seed,
        .input_distributions = shape.inputs == NORMAL ? "normal" : "uniform",
        .pool = &pool};
    assert_true(ws_open_fixture(&fixture, ""));
    ws_expected_cache expected_cache = {};
    for (int data_set = WS_TIMED_DATA_SET;
         data_set <= WS_WARM_UP_DATA_SET && fixture.status == WS_STATUS_OK; data_set++) {
        ws_load_inputs(&fixture, (uint64_t)data_set);
        compute_sums(&fixture, sum_terms);
        if (zeroed_index >= 0)
            ((float *)fixture.device_buffers[0][SUMS])[zeroed_index] = 0;
        ws_check_accuracy(&fixture, &expected_cache, SUMS, 1);
    }
    ws_clear_expected_cache(&expected_cache, pool.backend);
    ws_close_fixture(&fixture);
    ws_free_idle_slabs(&pool);
    return fixture.status == WS_STATUS_OK;
}

// Both counts are log-uniform, with at most `max_total_terms` terms in total.
static test_shape draw_shape(uint64_t seed, double max_term_count, double max_total_terms) {
    int64_t term_count = (int64_t)pow(max_term_count, ws_uniform(seed, 0));
    double max_output_count = fmin(4000, max_total_terms / (double)term_count);
    return (test_shape){(int64_t)pow(max_output_count, ws_uniform(seed, 1)), term_count,
                        (distribution)(seed % DISTRIBUTION_COUNT), seed};
}

static void assert_outcome(test_shape shape, ws_accuracy accuracy, sum_function *sum_terms,
                           bool should_pass, const char *label) {
    if (passes_check(shape, accuracy, sum_terms, -1) != should_pass)
        fail_msg("%s %s: %lld outputs of %lld terms, distribution %d, seed %d", label,
                 should_pass ? "failed" : "passed", (long long)shape.output_count,
                 (long long)shape.term_count, (int)shape.inputs, (int)shape.seed);
}
#define assert_passes(shape, accuracy, sum_terms)                                                  \
    assert_outcome(shape, accuracy, sum_terms, true, #sum_terms)
#define assert_fails(shape, accuracy, sum_terms)                                                   \
    assert_outcome(shape, accuracy, sum_terms, false, #sum_terms)

static void fp32_sums_pass_in_any_order([[maybe_unused]] void **state) {
    for (uint64_t seed = 0; seed < SHAPE_COUNT; seed++) {
        test_shape shape = draw_shape(seed, 1e6, 1e6);
        assert_passes(shape, WS_FP32, sum_sequentially);
        assert_passes(shape, WS_FP32, sum_shuffled);
        assert_passes(shape, WS_FP32, sum_pairwise);
        assert_passes(shape, WS_FP32, sum_in_lanes);
        assert_passes(shape, WS_TF32, sum_tf32_terms);
        // Beyond this length, sorting by sign loses as much as TF32 operands do.
        if (shape.term_count <= (shape.output_count < 1000 ? 4096 : 1024))
            assert_passes(shape, WS_FP32, sum_positive_first);
    }
    assert_passes(((test_shape){1, 10'000'000, UNIFORM, 1}), WS_FP32, sum_sequentially);
    assert_passes(((test_shape){1, 2'000'000, POSITIVE, 1}), WS_FP32, sum_sequentially);
    assert_passes(((test_shape){1, 10'000'000, POSITIVE, 1}), WS_FP32, sum_in_lanes);
}

static void injected_faults_fail_at_every_shape([[maybe_unused]] void **state) {
    for (uint64_t seed = 0; seed < SHAPE_COUNT; seed++) {
        test_shape shape = draw_shape(seed, 1e6, 1e6);
        for (ws_accuracy accuracy = WS_FP32; accuracy <= WS_TF32; accuracy++) {
            assert_fails(shape, accuracy, return_zero);
            assert_fails(shape, accuracy, double_the_sum);
        }
        assert_false(passes_check(shape, WS_FP32, sum_sequentially, shape.output_count / 2));
        // In longer sums these faults are no larger than a correct sum's rounding.
        if (shape.term_count <= (shape.inputs == POSITIVE ? 10'000 : 100'000)) {
            assert_fails(shape, WS_FP32, drop_last_term);
            assert_fails(shape, WS_FP32, sum_tf32_terms);
        }
    }
    assert_fails(((test_shape){1, 10'000'000, POSITIVE, 1}), WS_FP32, drop_last_percent);
    assert_false(passes_check((test_shape){2000, 4096, UNIFORM, 1}, WS_TF32, sum_tf32_terms, 5));
}

static void wrong_gemms_fail_at_a_large_k(void **state) {
    ws_shell_result result = ws_run_shell(
        *state, "doubles check 'gemm/*/bad-*' --scope host --set m,n=16 --set k=65536");
    assert_contains(result.stdout_text, "0 ok, 3 wrong");
    result = ws_run_shell(*state,
                          "doubles check 'gemm/*/bad-zeros*' --scope host --set m,n=1 --set k=1e7");
    assert_contains(result.stdout_text, "0 ok, 2 wrong");
}

// Two terms that dominate a sum may cancel, and leave their operands' errors.
static void correct_tf32_passes_on_wide_range_inputs(void **state) {
    ws_shell_result result = ws_run_shell(
        *state, "doubles check 'gemm/*/[bt]*-tf32/host' --scope host --set m,n=12 --set "
                "k=2^17 --inputs signed-log-normal");
    assert_contains(result.stdout_text, "1 ok, 1 wrong");
}

// Whether the fixture's first buffer passes.
static bool check_and_close(ws_fixture *fixture) {
    ws_memory_pool *pool = fixture->pool;
    ws_expected_cache expected_cache = {};
    ws_check_accuracy(fixture, &expected_cache, 0, 1);
    ws_clear_expected_cache(&expected_cache, pool->backend);
    ws_close_fixture(fixture);
    ws_free_idle_slabs(pool);
    return fixture->status == WS_STATUS_OK;
}

static ws_truth compute_expected_byte([[maybe_unused]] const ws_inputs *inputs,
                                      ws_element element) {
    return (ws_truth){.value = (double)(element.index % 200), .scale = 255};
}
WS_ORACLE(bytes_oracle, compute_expected_byte);

static bool accepts_byte_error(ws_buffer buffer, int error) {
    static ws_fixture fixture;
    ws_memory_pool pool = {.backend = &ws_host_backend};
    buffer.name = "pixels", buffer.role = WS_OUTPUT, buffer.type = WS_U8, buffer.count = 2000;
    fixture = (ws_fixture){.definition = &(ws_case){.oracle = &bytes_oracle},
                           .implementation = &(ws_implementation){},
                           .scope = WS_HOST,
                           .problem = {.buffers = {buffer}},
                           .pool = &pool};
    assert_true(ws_open_fixture(&fixture, ""));
    for (int i = 0; i < buffer.count; i++)
        ((uint8_t *)fixture.device_buffers[0][0])[i] = (uint8_t)(i % 200 + error);
    return check_and_close(&fixture);
}

static void an_integer_output_is_exact_unless_it_has_a_tolerance([[maybe_unused]] void **state) {
    assert_true(accepts_byte_error((ws_buffer){}, 0));
    assert_false(accepts_byte_error((ws_buffer){}, 1));
    const ws_buffer buffers_with_tolerance[] = {
        {.tolerance = 1.5 / 255}, {.rms_tolerance = 0.013}, {.l2_tolerance = 0.013}};
    for (size_t i = 0; i < WS_ARRAY_LENGTH(buffers_with_tolerance); i++) {
        assert_true(accepts_byte_error(buffers_with_tolerance[i], 1));
        assert_false(accepts_byte_error(buffers_with_tolerance[i], 2));
    }
}

constexpr int OUTLIER_OUTPUTS = 1 << 16;

// The RMS is about 1/256 of element 0.
static ws_truth compute_expected_outlier([[maybe_unused]] const ws_inputs *inputs,
                                         ws_element element) {
    return (ws_truth){.value = element.index ? 1 : 0x1p16};
}
WS_ORACLE(outlier_oracle, compute_expected_outlier);

static bool accepts_error_at(int index, float error) {
    static ws_fixture fixture;
    ws_memory_pool pool = {.backend = &ws_host_backend};
    fixture = (ws_fixture){.definition = &(ws_case){.oracle = &outlier_oracle},
                           .implementation = &(ws_implementation){},
                           .scope = WS_HOST,
                           .problem = {.buffers = {{"y", WS_OUTPUT, WS_F32, OUTLIER_OUTPUTS,
                                                    .rms_tolerance = 1e-4, .l2_tolerance = 1e-4}}},
                           .pool = &pool};
    assert_true(ws_open_fixture(&fixture, ""));
    for (int i = 0; i < OUTLIER_OUTPUTS; i++)
        ((float *)fixture.device_buffers[0][0])[i] = (i ? 1 : 0x1p16F) + (i == index ? error : 0);
    return check_and_close(&fixture);
}

static void only_an_outlier_may_exceed_the_rms_tolerance([[maybe_unused]] void **state) {
    assert_true(accepts_error_at(0, 1));
    assert_false(accepts_error_at(0, 2));
    assert_true(accepts_error_at(1, 0.02F));
    assert_false(accepts_error_at(1, 0.03F));
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fp32_sums_pass_in_any_order),
        cmocka_unit_test(injected_faults_fail_at_every_shape),
        WS_TEST_WITH_CONTEXT(wrong_gemms_fail_at_a_large_k),
        WS_TEST_WITH_CONTEXT(correct_tf32_passes_on_wide_range_inputs),
        cmocka_unit_test(an_integer_output_is_exact_unless_it_has_a_tolerance),
        cmocka_unit_test(only_an_outlier_may_exceed_the_rms_tolerance),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
