// Tests the limits for 16- and 8-bit types, and for reference oracles, on seeded random shapes:
// correct kernels pass, and planted faults fail.
#include "tests/support/emulated_kernels.h"
#include "tests/support/program.h"
#include "worker/accuracy.h"
#include "worker/inputs.h"
#include "worker/reference_oracle.h"

enum { X, W, Y };
typedef enum { PLAIN_ORACLE, SCALED_ORACLE, REFERENCE_ORACLE, ORACLE_KIND_COUNT } oracle_kind;
typedef enum { NO_FAULT, ZEROS, GAIN, ONE_ELEMENT, SHIFTED, STALE_ROW } output_fault;

static const struct {
    ws_type input, output;
    ws_type intermediate; // the narrowest that a correct kernel may use
    double gain;          // a relative error of every element that must fail
} type_sets[] = {
    {WS_F32, WS_F32, WS_F32, 3e-4},       {WS_F16, WS_F16, WS_F16, 4e-3},
    {WS_BF16, WS_BF16, WS_BF16, 0.025},   {WS_BF16, WS_F32, WS_BF16, 0.02},
    {WS_F8_E4M3, WS_BF16, WS_BF16, 0.04}, {WS_BF16, WS_F8_E4M3, WS_BF16, 0.125},
    {WS_F16, WS_F8_E5M2, WS_BF16, 0.25},
};

typedef struct {
    ws_emulated_problem problem;
    oracle_kind oracle;
    ws_emulated_kernel kernel, reference;
    output_fault fault;
    double gain, rtol, atol;
    bool has_mask; // every other output is -1e9
    ws_accuracy accuracy, reference_accuracy;
    uint64_t seed;
} trial;

static const trial *current_trial;

static void emulate(const ws_emulated_kernel *kernel, const void *const *buffers,
                    ws_truth *outputs) {
    ws_emulate_kernel(&current_trial->problem, kernel, buffers[X], buffers[W], outputs);
    for (int64_t i = 0; i < ws_count_emulated_outputs(&current_trial->problem); i++) {
        if (current_trial->oracle != SCALED_ORACLE)
            outputs[i].scale = 0;
        if (current_trial->has_mask && i % 2)
            outputs[i].value = -1e9;
    }
}

static void compute_expected(const ws_query *query) {
    emulate(&(ws_emulated_kernel){WS_F64, WS_F64, .lane_count = 1}, query->inputs.buffers,
            query->truth);
}

static void write_outputs(const ws_emulated_kernel *kernel, output_fault fault,
                          void *const *buffers) {
    const ws_emulated_problem *problem = &current_trial->problem;
    int64_t count = ws_count_emulated_outputs(problem), row_length = count / problem->row_count;
    ws_truth *outputs = ws_allocate_array((size_t)count, sizeof *outputs);
    emulate(kernel, (const void *const *)buffers, outputs);
    double mean_magnitude = 0;
    for (int64_t i = 0; i < count; i++)
        mean_magnitude += fabs(outputs[i].value) / (double)count;
    for (int64_t i = count - 1; i >= 0; i--) {
        double value = outputs[i].value;
        if (fault == GAIN && value != -1e9)
            value *= 1 + current_trial->gain;
        if (fault == SHIFTED || (fault == STALE_ROW && i >= count - row_length))
            value = outputs[(i + (fault == SHIFTED ? 1 : row_length)) % count].value;
        if (fault == ZEROS || (fault == ONE_ELEMENT && fabs(value) >= mean_magnitude)) {
            value = 0;
            fault = fault == ZEROS ? ZEROS : NO_FAULT;
        }
        ws_set_element_value(problem->output_type, buffers[Y], i, value);
    }
    free(outputs);
}

static void run_reference(ws_call *call) {
    write_outputs(&current_trial->reference, NO_FAULT, call->buffers);
}

// Asserts the outcome on the check's two data sets.
static void assert_outcome(const trial *self, bool should_pass, const char *label) {
    static ws_fixture fixture;
    current_trial = self;
    const ws_emulated_problem *problem = &self->problem;
    ws_memory_pool pool = {.backend = &ws_host_backend};
    ws_implementation reference = {.name = "reference",
                                   .on_host = true,
                                   .accuracy = self->reference_accuracy,
                                   .run = run_reference};
    bool has_terms = self->oracle == SCALED_ORACLE && problem->operation == WS_EMULATE_GEMM;
    fixture = (ws_fixture){
        .definition = &(ws_case){.oracle = &(ws_oracle){.on_host = compute_expected}},
        .implementation = &(ws_implementation){.accuracy = self->accuracy},
        .variants =
            &(ws_variant_list){
                &(ws_variant){.name = (char[]){"reference"}, .implementation = &reference}, 1},
        .scope = WS_HOST,
        .problem =
            {.buffers = {{"x", WS_INPUT, problem->input_type, problem->row_count * problem->k},
                         {"w", WS_INPUT, problem->input_type, problem->n * problem->k},
                         {"y", WS_OUTPUT, problem->output_type, ws_count_emulated_outputs(problem),
                          .terms = has_terms ? problem->k : 0, .rtol = self->rtol,
                          .atol = self->atol}},
             .reference_oracle = self->oracle == REFERENCE_ORACLE ? "reference" : nullptr},
        .seed = self->seed,
        .input_distributions = self->seed % 3 ? "normal" : "uniform",
        .pool = &pool};
    assert_true(ws_open_fixture(&fixture, ""));
    ws_expected_cache expected_cache = {};
    for (uint64_t data_set = WS_TIMED_DATA_SET;
         data_set <= WS_WARM_UP_DATA_SET && fixture.status == WS_STATUS_OK; data_set++) {
        ws_load_inputs(&fixture, data_set);
        write_outputs(&self->kernel, self->fault, fixture.device_buffers[0]);
        ws_check_accuracy(&fixture, &expected_cache, Y, 1);
        ws_close_reference(&fixture);
    }
    bool is_as_expected = fixture.status == (should_pass ? WS_STATUS_OK : WS_STATUS_WRONG);
    if (!is_as_expected)
        print_error(
            "%s: operation %d, %lld x %lld x %lld, types %d to %d, oracle %d, seed %d: %s\n", label,
            problem->operation, (long long)problem->row_count, (long long)problem->n,
            (long long)problem->k, problem->input_type, problem->output_type, self->oracle,
            (int)self->seed, should_pass ? ws_get_reason(&fixture) : "it passed");
    ws_clear_expected_cache(&expected_cache, pool.backend);
    ws_close_fixture(&fixture);
    ws_free_idle_slabs(&pool);
    assert_true(is_as_expected);
}

static int64_t draw_log_uniform(uint64_t seed, uint64_t index, double low, double high) {
    return (int64_t)(low * pow(high / low, ws_uniform(seed, index)));
}

static ws_emulated_kernel draw_correct_kernel(uint64_t bits, ws_type intermediate_type) {
    static const int lane_counts[] = {1, 7, 32, 256};
    return (ws_emulated_kernel){WS_F32, bits & 4 ? intermediate_type : WS_F32,
                                .lane_count = lane_counts[bits % 4]};
}

// Consecutive seeds enumerate the combinations of types, operations and oracles.
constexpr uint64_t COMBINATION_COUNT =
    WS_ARRAY_LENGTH(type_sets) * WS_EMULATED_OPERATION_COUNT * ORACLE_KIND_COUNT;

static trial draw_trial(uint64_t seed) {
    size_t set = seed % WS_ARRAY_LENGTH(type_sets);
    ws_emulated_problem problem = {seed % WS_EMULATED_OPERATION_COUNT,
                                   draw_log_uniform(seed, 0, 2, 9),
                                   1,
                                   draw_log_uniform(seed, 1, 32, 2000),
                                   type_sets[set].input,
                                   type_sets[set].output};
    if (problem.operation == WS_EMULATE_GEMM) {
        problem.k = draw_log_uniform(seed, 1, 32, 65536);
        problem.n = problem.row_count = 2 + (int64_t)fmin(40, 400 / sqrt((double)problem.k));
    } else if (problem.operation == WS_EMULATE_ATTENTION) {
        problem.k = 32;
        problem.n = problem.row_count = draw_log_uniform(seed, 0, 8, 100);
    }
    // Class fp32 needs a scale from an FP64 oracle, so the FP32 trials all use a reference.
    return (trial){
        .problem = problem,
        .oracle = problem.input_type == WS_F32 ? REFERENCE_ORACLE : seed % ORACLE_KIND_COUNT,
        .kernel = draw_correct_kernel(ws_random(seed, 2), type_sets[set].intermediate),
        .reference = draw_correct_kernel(ws_random(seed, 3), type_sets[set].intermediate),
        .gain = type_sets[set].gain,
        .seed = ws_random(seed, 4) % 1000000};
}

static void test_correct_kernels_pass([[maybe_unused]] void **state) {
    for (uint64_t seed = 0; seed < 3 * COMBINATION_COUNT; seed++) {
        trial self = draw_trial(seed);
        assert_outcome(&self, true, "correct");
    }
}

static void test_faulty_outputs_fail([[maybe_unused]] void **state) {
    static const char *const labels[] = {"",        "zeros",    "gain", "one element",
                                         "shifted", "stale row"};
    for (uint64_t seed = 0; seed < COMBINATION_COUNT; seed++) {
        trial self = draw_trial(seed);
        // With fewer elements the limit is up to twice as wide.
        self.gain *= ws_count_emulated_outputs(&self.problem) < 1000 ? 2 : 1;
        for (self.fault = ZEROS; self.fault <= STALE_ROW; self.fault++)
            assert_outcome(&self, false, labels[self.fault]);
    }
}

static trial create_gemm_trial(size_t set, oracle_kind oracle, int64_t size, int64_t k) {
    return (trial){
        .problem = {WS_EMULATE_GEMM, size, size, k, type_sets[set].input, type_sets[set].output},
        .oracle = oracle,
        .kernel = {WS_F32, WS_F32, .lane_count = 1},
        .reference = {WS_F32, WS_F32, .lane_count = 256},
        .seed = 1};
}

static void test_faulty_reductions_fail([[maybe_unused]] void **state) {
    for (size_t set = 0; set < WS_ARRAY_LENGTH(type_sets); set++) {
        trial self = create_gemm_trial(set, REFERENCE_ORACLE - set % ORACLE_KIND_COUNT, 12, 2048);
        assert_outcome(&self, true, "correct");
        bool has_fp8_output = ws_get_type_traits(self.problem.output_type).bytes == 1;
        self.kernel.dropped_term_count = has_fp8_output ? 128 : set < 2 ? 1 : 8;
        assert_outcome(&self, false, "dropped terms");
        self.kernel = (ws_emulated_kernel){set == 0 ? WS_F16 : type_sets[set].intermediate, WS_F32,
                                           .lane_count = 1};
        if (!has_fp8_output)
            assert_outcome(&self, false, "narrow accumulator");
    }
}

static void test_tf32_needs_its_class([[maybe_unused]] void **state) {
    trial self = create_gemm_trial(0, REFERENCE_ORACLE, 32, 256);
    self.kernel.has_tf32_operands = true;
    assert_outcome(&self, false, "undeclared");
    self.accuracy = WS_TF32;
    assert_outcome(&self, true, "declared");
    self = create_gemm_trial(0, REFERENCE_ORACLE, 32, 256);
    self.reference.has_tf32_operands = true;
    self.reference_accuracy = WS_TF32;
    assert_outcome(&self, true, "declared by the reference");
}

static void test_scalar_outputs([[maybe_unused]] void **state) {
    for (uint64_t seed = 0; seed < 200; seed++) {
        size_t set = seed % 4;
        trial self = create_gemm_trial(set, set ? seed % ORACLE_KIND_COUNT : REFERENCE_ORACLE, 1,
                                       draw_log_uniform(seed, 0, 16, 20000));
        self.seed = seed;
        self.kernel.lane_count = 32;
        assert_outcome(&self, true, "correct");
        self.fault = ZEROS;
        assert_outcome(&self, false, "zero");
    }
}

static void test_masked_values_do_not_widen_the_limits([[maybe_unused]] void **state) {
    trial self = create_gemm_trial(2, REFERENCE_ORACLE, 40, 64);
    self.has_mask = true;
    assert_outcome(&self, true, "correct");
    self.fault = GAIN;
    self.gain = 0.03;
    assert_outcome(&self, false, "gain");
}

static void test_rtol_and_atol_replace_the_class([[maybe_unused]] void **state) {
    trial self = create_gemm_trial(2, PLAIN_ORACLE, 40, 64);
    self.fault = GAIN;
    self.gain = 0.1;
    self.atol = 1e-6;
    self.rtol = 0.11;
    assert_outcome(&self, true, "within rtol");
    self.rtol = 0.09;
    assert_outcome(&self, false, "beyond rtol");
    self.rtol = 0;
    self.atol = 100;
    assert_outcome(&self, true, "within atol");
    self.fault = ZEROS;
    assert_outcome(&self, false, "unrelated");
    self.fault = NO_FAULT;
    self.atol = 1e-6;
    assert_outcome(&self, false, "tighter than the rounding");
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_correct_kernels_pass),
        cmocka_unit_test(test_faulty_outputs_fail),
        cmocka_unit_test(test_faulty_reductions_fail),
        cmocka_unit_test(test_tf32_needs_its_class),
        cmocka_unit_test(test_scalar_outputs),
        cmocka_unit_test(test_masked_values_do_not_widen_the_limits),
        cmocka_unit_test(test_rtol_and_atol_replace_the_class),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
