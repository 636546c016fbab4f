// The accuracy of conv's kernels for few channels per group, and of its fallback.
#include "cases/kernels/conv/kernel.h"
#include "tests/support/conv_variants.cuh"
#include "tests/support/gpu.cuh"
#include "tests/support/layers.h"

// Planes of odd sizes leave the tiles unaligned, and large ones are divided into bands.
static void grouped_kernels_are_accurate_on_every_distribution(void **) {
    std::initializer_list<ws_layer> layers = {{.batch = 37,
                                               .channels = 83,
                                               .filters = 83,
                                               .size = 7,
                                               .kernel = 3,
                                               .stride = 1,
                                               .pad = 1,
                                               .groups = 83},
                                              {.batch = 9,
                                               .channels = 5,
                                               .filters = 10,
                                               .size = 101,
                                               .kernel = 3,
                                               .stride = 2,
                                               .pad = 1,
                                               .width = 67,
                                               .groups = 5},
                                              {.batch = 11,
                                               .channels = 12,
                                               .filters = 24,
                                               .size = 30,
                                               .kernel = 3,
                                               .stride = 1,
                                               .pad = 2,
                                               .dilation = 2,
                                               .groups = 3}};
    require_gpu();
    assert_int_equal(count_layer_violations(layers, "grouped:", DISTRIBUTION_COUNT), 0);
}

static int count_violations(ws_layer layer) {
    return count_layer_violations({layer}, "grouped:", 1);
}

static void grouped_kernels_are_accurate_on_their_kernels_and_strides(void **) {
    require_gpu();
    int violation_count = 0;
    for (int64_t group_planes : {1, 4, 8})
        for (int64_t kernel : {1, 3, 5, 7})
            for (int64_t stride : {1, 2})
                violation_count += count_violations({.batch = 21,
                                                     .channels = 6 * group_planes,
                                                     .filters = 6 * group_planes,
                                                     .size = 29,
                                                     .kernel = kernel,
                                                     .stride = stride,
                                                     .pad = kernel / 2,
                                                     .width = 45,
                                                     .groups = 6});
    // One-dimensional.
    violation_count += count_violations({.batch = 3,
                                         .channels = 5,
                                         .filters = 5,
                                         .size = 1,
                                         .kernel = 1,
                                         .stride = 1,
                                         .width = 20001,
                                         .kernel_width = 31,
                                         .pad_width = 15,
                                         .groups = 5});
    assert_int_equal(violation_count, 0);
}

static void grouped_kernels_are_accurate_on_seeded_layers(void **) {
    require_gpu();
    int violation_count = 0;
    uint64_t draw_count = 0;
    for (int trial = 0; trial < 40; trial++)
        violation_count += count_violations(ws_draw_small_layer(&draw_count));
    assert_int_equal(violation_count, 0);
}

// Its kernel is too large for the views' masks, its padding for a padded copy and for the grouped
// kernels, and its im2col matrix for col2im.
static void a_layer_beyond_the_other_kernels_limits_runs_on_the_naive_one(void **) {
    ws_layer layer = {2, 8, 6, 100, 17, 40, 4100, 103, 18, 4099, 2, 2};
    require_gpu();
    for (ws_pass pass : PASSES) {
        conv_test_problem problem = {layer, pass};
        problem.load(UNIFORM);
        conv_test_plan plan(layer, pass, 0);
        assert_string_equal(plan.candidates[0].name, "naive");
        assert_true(problem.is_accurate(plan));
    }
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(grouped_kernels_are_accurate_on_every_distribution),
        cmocka_unit_test(grouped_kernels_are_accurate_on_their_kernels_and_strides),
        cmocka_unit_test(grouped_kernels_are_accurate_on_seeded_layers),
        cmocka_unit_test(a_layer_beyond_the_other_kernels_limits_runs_on_the_naive_one),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
