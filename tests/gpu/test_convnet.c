// convnet through the command line. The cuDNN references, whose search is slow, are in
// test_cudnn.c.
#include "tests/support/program.h"

#define CHECK "warpstat check --no-trace "
#define TOY_NET " --set net=toy --set batch=5"

// These are the scopes in which the schedule differs.
static void every_pass_of_every_implementation_is_correct(void **state) {
    ws_require_gpu(*state);
    ws_shell_result result = ws_assert_check_passes(
        *state, CHECK
        "'convnet/*/[!c]*/*' 'convnet/*/cpu/host'" TOY_NET
        " --set pass=forward,backward-data,backward-filter,total --scope kernel,roundtrip,host");
    assert_contains(result.stdout_text, "36 ok");
}

// The implementations share one driver, and test_conv.c checks each algorithm in every scope.
// Backward-data depends on the untimed forward pass.
static void the_driver_is_correct_in_the_other_scopes(void **state) {
    ws_require_gpu(*state);
    ws_shell_result result = ws_assert_check_passes(
        *state, CHECK "'convnet/*=total,*/tuned/*' 'convnet/*=backward-data,*/im2col/*'" TOY_NET
                      " --set pass=backward-data,total --scope batch,streams,download,pageable");
    assert_contains(result.stdout_text, "8 ok");
}

static void alexnet_and_overfeat_are_correct_at_odd_batch_sizes(void **state) {
    ws_require_gpu(*state);
    ws_shell_result result = ws_assert_check_passes(
        *state, CHECK "'convnet/*alexnet*=37/[!c]*/kernel' 'convnet/*overfeat*=1/[!c]*/kernel' "
                      "--set net=alexnet,overfeat --set pass=total --set batch=1,37");
    assert_contains(result.stdout_text, "8 ok");
}

// In `roundtrip`, the first layers run on 1, 2 and 4 chunks of these batches.
static void resident_weights_are_correct_with_chunked_uploads(void **state) {
    ws_require_gpu(*state);
    ws_shell_result result = ws_assert_check_passes(
        *state, CHECK "'convnet/*=total,*/[!c]*/roundtrip' 'convnet/*=5,*/tuned/*' --set net=toy "
                      "--set pass=backward-filter,total --set batch=5,128,256 --set "
                      "weights=resident --scope roundtrip,pageable");
    assert_contains(result.stdout_text, "15 ok");
}

int main() {
    const struct CMUnitTest tests[] = {
        WS_TEST_WITH_CONTEXT(every_pass_of_every_implementation_is_correct),
        WS_TEST_WITH_CONTEXT(the_driver_is_correct_in_the_other_scopes),
        WS_TEST_WITH_CONTEXT(alexnet_and_overfeat_are_correct_at_odd_batch_sizes),
        WS_TEST_WITH_CONTEXT(resident_weights_are_correct_with_chunked_uploads),
    };
    setenv("WARPSTAT_REPEAT_MS", "2", 1);
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
