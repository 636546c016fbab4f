// The accuracy of conv's FP32 FFT, at each tile size.
#include "tests/support/conv_variants.cuh"
#include "tests/support/gpu.cuh"

// These cover partial GEMM tiles, several tiles per plane, one tile that shares its padding, and a
// kernel that is too large for the tiled fallback.
static void every_tile_size_is_accurate_on_every_distribution(void **) {
    std::initializer_list<ws_layer> layers = {
        {3, 5, 6, 150, 9, 1, 2}, {5, 3, 9, 44, 7, 1, 3, 93, 5, 2}, {2, 2, 3, 90, 41, 1, 20}};
    require_ampere_or_later();
    assert_int_equal(count_layer_violations(layers, "fft-fp32:", DISTRIBUTION_COUNT), 0);
}

// A peak of 400 to 2,000 times the RMS adds little to its tile's mean square, but an FFT
// concentrates its rounding errors on a few outputs. The filter is the identity.
static void a_moderate_peak_leaves_other_outputs_accurate(void **) {
    require_ampere_or_later();
    conv_test_problem problem = {{64, 1, 1, 512, 7, 1, 3}, WS_FORWARD};
    int violation_count = 0;
    for (int trial = 0; trial < 48; trial++) {
        float weights[7][7] = {}, peak = 1200 - 20 * (float)trial;
        weights[3][3] = 1;
        problem.fill_operands();
        cudaMemcpy(problem.second.get(), weights, sizeof weights, cudaMemcpyDefault);
        cudaMemcpy(problem.first.get() + ws_random(4, trial) % problem.count_elements(CONV_FIRST),
                   &peak, sizeof peak, cudaMemcpyDefault);
        problem.run_oracle(problem.expected);
        violation_count += count_variant_violations(problem, "fft-fp32:");
    }
    assert_int_equal(violation_count, 0);
}

// The rounding errors of equal terms do not cancel. The tiles of 64 have nearly the most split-K
// slices that are offered, and smaller tiles would have more.
static void a_long_sum_of_equal_terms_is_accurate(void **) {
    require_ampere_or_later();
    conv_test_problem problem = {{3600, 1, 1, 176, 9, 1, 0}, WS_BACKWARD_FILTER};
    problem.fill_operands();
    for (const guarded_buffer *operand : {&problem.first, &problem.second})
        replace_elements<<<GRID_BLOCKS, BLOCK_THREADS>>>(
            operand->get(), int64_t(operand->bytes / sizeof(float)), 0.1F, 0);
    problem.run_oracle(problem.expected);
    assert_int_equal(count_variant_violations(problem, "fft-fp32:"), 0);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_tile_size_is_accurate_on_every_distribution),
        cmocka_unit_test(a_moderate_peak_leaves_other_outputs_accurate),
        cmocka_unit_test(a_long_sum_of_equal_terms_is_accurate),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
