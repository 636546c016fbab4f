// Tests the distributions of --inputs, and the parser of their names.
#include "plan/distributions.h"
#include "tests/support/program.h"

static void last_distribution_repeats([[maybe_unused]] void **state) {
    ws_distribution_list list;
    ws_error error;
    assert_true(ws_parse_distributions("signed-log-normal,uniform,relu", &list, &error));
    assert_int_equal(list.items[0], WS_DISTRIBUTION_SIGNED_LOG_NORMAL);
    assert_int_equal(list.items[1], WS_DISTRIBUTION_UNIFORM);
    assert_int_equal(list.items[WS_MAX_BUFFERS - 1], WS_DISTRIBUTION_RELU);
}

static void malformed_lists_are_rejected([[maybe_unused]] void **state) {
    ws_distribution_list list;
    ws_error error;
    const char *const texts[] = {"", "relu,", ",relu", "soft", "softmax2"};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        assert_false(ws_parse_distributions(texts[i], &list, &error));
        assert_contains(error.text, "unknown distribution");
    }
#define SEVEN_TIMES(text) text text text text text text text
    assert_false(ws_parse_distributions(SEVEN_TIMES(SEVEN_TIMES("relu,")) "relu", &list, &error));
    assert_contains(error.text, "at most 48");
}

static void log_normal_distributions_have_their_moments([[maybe_unused]] void **state) {
    const struct {
        ws_distribution distribution;
        double log_mean, log_deviation, negative_fraction;
    } expected[] = {{WS_DISTRIBUTION_SOFTMAX, -8, 2, 0},
                    {WS_DISTRIBUTION_LOG_NORMAL, -16, 4, 0},
                    {WS_DISTRIBUTION_SIGNED_LOG_NORMAL, -16, 4, 0.5}};
    constexpr int COUNT = 20000;
    for (size_t i = 0; i < sizeof expected / sizeof *expected; i++) {
        double sum = 0, sum_of_squares = 0, negative_count = 0;
        for (int index = 0; index < COUNT; index++) {
            double value = ws_generate_value(expected[i].distribution, 42, index, 1);
            double deviation = log(fabs(value)) - expected[i].log_mean;
            sum += deviation, sum_of_squares += deviation * deviation;
            negative_count += value < 0;
        }
        assert_near(sum / COUNT, 0, 0.1);
        assert_near(sqrt(sum_of_squares / COUNT), expected[i].log_deviation, 0.1);
        assert_near(negative_count / COUNT, expected[i].negative_fraction, 0.02);
    }
}

static double generate_kernel_element(uint64_t seed, int64_t row, int64_t column) {
    return ws_generate_value(WS_DISTRIBUTION_GAUSSIAN_KERNEL, seed, row * 300 + column, 300);
}

static void gaussian_kernel_decays_from_the_diagonal([[maybe_unused]] void **state) {
    assert_near(generate_kernel_element(1, 70, 70), 1, 0.001);
    assert_near(generate_kernel_element(1, 70, 6), exp(-1), 0.001);
    assert_near(generate_kernel_element(1, 370, 198), exp(-4), 0.0001);
    assert_true(generate_kernel_element(1, 70, 70) != generate_kernel_element(2, 70, 70));
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(last_distribution_repeats),
        cmocka_unit_test(malformed_lists_are_rejected),
        cmocka_unit_test(log_normal_distributions_have_their_moments),
        cmocka_unit_test(gaussian_kernel_decays_from_the_diagonal),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
