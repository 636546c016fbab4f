// conv and convnet through the command line, without a GPU.
#include "tests/support/program.h"

#define PASSES "--set pass=forward,backward-data,backward-filter"

static void an_invalid_layer_is_rejected(void **state) {
    static const struct {
        const char *arguments, *expected_error;
    } rows[] = {
        {"conv --set size=4 --set pad=1 --set kernel=7", "kernel is larger than the padded image"},
        {"conv --set width=2 --set pad_width=0", "kernel is wider than the padded image"},
        {"conv --set dilation=100", "at least dilation (kernel - 1) + 1"},
        {"conv --set channels=6 --set groups=4", "channels must be a multiple of groups"},
        {"conv --set channels=8 --set filters=6 --set groups=4",
         "filters must be a multiple of groups"},
        {"conv --set groups=0", "from 1 to 2147483647"},
        {"conv --set batch,channels=2e9", "at most 2^40 elements"},
        {"conv --set size,pad=1048576 --set batch,channels=1", "at most 2^40 elements"},
        {"conv --set stride=0", "from 1 to 1048576"},
        {"conv --set pad=-1", "from 0 to 1048576"},
        {"conv --set pass=total", "forward backward-data backward-filter"},
        {"convnet --set batch=4097", "from 1 to 4096"},
    };
    for (size_t i = 0; i < WS_ARRAY_LENGTH(rows); i++) {
        ws_shell_result result = ws_run_shell(*state, "warpstat list %s", rows[i].arguments);
        assert_exit_status(result, 2);
        assert_contains(result.stderr_text, rows[i].expected_error);
    }
}

static void the_cpu_references_are_correct(void **state) {
    ws_assert_check_passes(*state,
                           "warpstat check conv --scope host " PASSES
                           " --set batch=2 --set channels=3 --set filters=67 --set size=7,12 "
                           "--set kernel=1,2,7 --set stride=1,3 --set pad=0,4");
    ws_assert_check_passes(*state, "warpstat check convnet --scope host --set net=toy " PASSES
                                   ",total --set batch=1,3");
}

#define SMALL_LAYER "--scope host --set batch=2 --set channels=6 --set filters=12 --set kernel=3"

static void the_cpu_reference_is_correct_on_general_layers(void **state) {
    ws_assert_check_passes(*state, "warpstat check conv " SMALL_LAYER " " PASSES
                                   " --set size=9 --set width=14 --set kernel_width=4 --set pad=2 "
                                   "--set pad_width=0 --set stride=1,2 --set dilation=1,3 "
                                   "--set groups=2,6");
}

static void names_omit_widths_that_equal_the_heights(void **state) {
    ws_shell_result result = ws_run_shell(
        *state, "warpstat list 'conv/*/cpu/*' " SMALL_LAYER " --set pass=forward --set stride=1 "
                "--set size=7,9 --set width=9 --set pad=1 --set pad_width=0,1 | sed 's/.*size=//'");
    assert_string_equal(result.stdout_text,
                        "7,kernel=3,stride=1,pad=1,width=9,pad_width=0/cpu/host\n"
                        "7,kernel=3,stride=1,pad=1,width=9/cpu/host\n"
                        "9,kernel=3,stride=1,pad=1,pad_width=0/cpu/host\n"
                        "9,kernel=3,stride=1,pad=1/cpu/host\n");
}

static void a_corrupted_relu_mask_is_wrong(void **state) {
    ws_shell_result result = ws_run_shell(
        *state, "doubles check 'convnet/*/corrupted-relu-mask/*' --scope host --set net=toy "
                "--set pass=backward-data,backward-filter --set batch=1");
    assert_contains(result.stdout_text, "0 ok, 2 wrong");
    assert_contains(result.stdout_text, "by more than the tie tolerance");
}

int main() {
    const struct CMUnitTest tests[] = {
        WS_TEST_WITH_CONTEXT(an_invalid_layer_is_rejected),
        WS_TEST_WITH_CONTEXT(the_cpu_references_are_correct),
        WS_TEST_WITH_CONTEXT(the_cpu_reference_is_correct_on_general_layers),
        WS_TEST_WITH_CONTEXT(names_omit_widths_that_equal_the_heights),
        WS_TEST_WITH_CONTEXT(a_corrupted_relu_mask_is_wrong),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
