// sparse-gemm through the command line: every implementation against the oracle, and invalid input.
#include "tests/support/program.h"

#define CHECK_TUNED_AND_SIMT "warpstat check 'sparse-gemm/*/tuned/*' 'sparse-gemm/*/simt/*' "

static void invalid_parameters_are_rejected(void **state) {
    static const char *const settings_and_errors[][2] = {
        {"density=101", "from 0 to 100"},        {"density=-1", "from 0 to 100"},
        {"block=48", "16, 32, 64 or 128"},       {"block=8", "from 16 to 128"},
        {"m,k=2e9", "overflows a 32-bit index"}, {"m,n=2e9", "'C' must have from 0 to 2^48"},
        {"n=3e9", "from 1 to 2147483647"},
    };
    for (size_t i = 0; i < WS_ARRAY_LENGTH(settings_and_errors); i++) {
        ws_shell_result result =
            ws_run_shell(*state, "warpstat list sparse-gemm --set %s", settings_and_errors[i][0]);
        assert_exit_status(result, 2);
        assert_contains(result.stderr_text, settings_and_errors[i][1]);
    }
}

static void the_cpu_is_correct_on_partial_blocks(void **state) {
    ws_assert_check_passes(*state,
                           "warpstat check sparse-gemm --scope host --set m=1,129 --set n=1,37 "
                           "--set k=5,96 --set block=16,128 --set density=0,40,100");
}

// 96 and 160 are odd multiples of 32, and density 3 leaves most block rows empty.
static void tuned_and_simt_are_correct_on_any_shape(void **state) {
    ws_require_gpu(*state);
    ws_shell_result result = ws_assert_check_passes(
        *state, CHECK_TUNED_AND_SIMT
        "--scope kernel --set m=1,160,1001 --set n=1,132,777 --set k=1,96,1111 "
        "--set block=16,32,128 --set density=0,3,100");
    assert_contains(result.stdout_text, " 0 skipped");
}

static void references_are_correct_or_skipped_with_a_reason(void **state) {
    ws_require_gpu(*state);
    ws_shell_result result = ws_assert_check_passes(
        *state, "warpstat check sparse-gemm --scope kernel --set m,k=384,333,336 "
                "--set n=1,67 --set block=16,32,64,128 --set density=0,20");
    assert_contains(result.stdout_text, "multiples of the block");
    assert_contains(result.stdout_text, "A has no nonzero blocks");
}

static void every_scope_is_correct(void **state) {
    ws_require_gpu(*state);
    ws_shell_result result = ws_assert_check_passes(
        *state, "warpstat check sparse-gemm --set m,n,k=160,1056 --set density=10,90 "
                "--scope batch,streams,download,roundtrip,pageable");
    assert_contains(result.stdout_text, " 0 skipped");
}

static void the_ptx_fallback_is_correct(void **state) {
    ws_require_gpu(*state);
    ws_assert_check_passes(*state, "CUDA_FORCE_PTX_JIT=1 " CHECK_TUNED_AND_SIMT
                                   "--scope kernel --set m,n,k=333,2048 "
                                   "--set block=16,64 --set density=5,100");
}

int main() {
    const struct CMUnitTest tests[] = {
        WS_TEST_WITH_CONTEXT(invalid_parameters_are_rejected),
        WS_TEST_WITH_CONTEXT(the_cpu_is_correct_on_partial_blocks),
        WS_TEST_WITH_CONTEXT(tuned_and_simt_are_correct_on_any_shape),
        WS_TEST_WITH_CONTEXT(references_are_correct_or_skipped_with_a_reason),
        WS_TEST_WITH_CONTEXT(every_scope_is_correct),
        WS_TEST_WITH_CONTEXT(the_ptx_fallback_is_correct),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
