// The accuracy of conv's split-TF32, padded and untiled kernels.
#include "tests/support/conv_variants.cuh"
#include "tests/support/gpu.cuh"

// The first layer is copied as float4, and the second has a padded B in backward-data.
static void split_tf32_is_accurate_on_every_distribution(void **) {
    require_ampere_or_later();
    assert_int_equal(
        count_layer_violations({{5, 44, 72, 14, 1, 1, 0}, {3, 38, 50, 21, 3, 2, 1, 17, 5, 2, 1, 2}},
                               "implicit-tf32:", DISTRIBUTION_COUNT),
        0);
}

static void kernels_beyond_the_masks_are_accurate_on_a_padded_copy(void **) {
    require_gpu();
    assert_int_equal(count_layer_violations({{3, 20, 24, 1, 1, 1, 0, 301, 41, 20},
                                             {2, 6, 10, 40, 17, 1, 16, 43, 18, 17, 2, 2},
                                             {2, 5, 7, 50, 33, 2, 9, 61, 31, 15},
                                             {2, 3, 4, 90, 35, 2, 40, 81, 33, 30, 3}},
                                            "padded:", 1),
                     0);
}

// The border of dy must cover the windows of every fold factor.
static void backward_data_folds_pixels_on_a_padded_copy(void **) {
    static const ws_layer layers[] = {{3, 1, 5, 1, 1, 1, 0, 200, 51, 0}, {2, 2, 3, 61, 37, 2, 5}};
    require_ampere_or_later();
    for (ws_layer layer : layers)
        for (conv_distribution distribution : {UNIFORM, NOT_FINITE_FIRST}) {
            conv_test_problem problem = {layer, WS_BACKWARD_DATA};
            problem.load(distribution);
            conv_test_plan first_plan(layer, problem.pass, 0);
            int folded_count = 0;
            for (int index = 0; const ws_candidate &candidate : first_plan.candidates) {
                std::string name = candidate.name;
                if (name.starts_with("padded:") &&
                    (name.ends_with("-f4") || name.ends_with("-f6"))) {
                    assert_true(problem.is_accurate({layer, problem.pass, index}));
                    folded_count++;
                }
                index++;
            }
            assert_true(folded_count > 0);
        }
}

static void the_untiled_kernel_is_accurate_on_every_distribution(void **) {
    require_gpu();
    conv_test_problem problem = {{5, 12, 18, 19, 3, 2, 2, 23, 5, 1, 2, 6}, WS_FORWARD};
    for (int distribution = 0; distribution < DISTRIBUTION_COUNT; distribution++) {
        problem.load((conv_distribution)distribution);
        assert_int_equal(count_variant_violations(problem, "untiled"), 0);
    }
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(split_tf32_is_accurate_on_every_distribution),
        cmocka_unit_test(kernels_beyond_the_masks_are_accurate_on_a_padded_copy),
        cmocka_unit_test(backward_data_folds_pixels_on_a_padded_copy),
        cmocka_unit_test(the_untiled_kernel_is_accurate_on_every_distribution),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
