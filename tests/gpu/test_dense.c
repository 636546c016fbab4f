// Tests gemm through the command line: every implementation against the oracle, and invalid input.
#include "tests/support/program.h"

static void a_size_that_overflows_is_rejected(void **state) {
    ws_shell_result result = ws_run_shell(*state, "warpstat list gemm --set m,n=2e9");
    assert_exit_status(result, 2);
    assert_contains(result.stderr_text, "'C' must have from 0 to 2^48");
    assert_contains(ws_run_shell(*state, "warpstat list gemm --set k=3e9").stderr_text,
                    "from 1 to 2147483647");
}

// Every pair of values from m = 1, 97, 1752; n = 1, 33, 4720; and k = 1, 584, 1025. Then a dot
// product, an outer product and a tall shape.
static void every_implementation_is_correct_on_edge_case_shapes(void **state) {
    ws_require_gpu(*state);
    ws_assert_check_passes(
        *state,
        "warpstat check --no-trace --scope kernel --inputs normal --set m=1,97,1752,30000 "
        "--set n=1,33,64,4720 --set k=1,64,584,1025 $(printf 'gemm/m=%s,n=%s,k=%s/*/kernel ' "
        "1 1 1  1 33 584  1 4720 1025  97 1 584  97 33 1025  97 4720 1 "
        "1752 1 1025  1752 33 1  1752 4720 584  1 1 1025  1752 4720 1  30000 64 64)");
}

// Only `tuned` has transfers and kernel choices of its own that depend on both size and scope.
static void every_scope_passes_the_check(void **state) {
    ws_require_gpu(*state);
    ws_assert_check_passes(
        *state, "warpstat check --no-trace 'gemm/m=255,*' 'gemm/*/tuned/*' "
                "--set m,n,k=3,255,1501 --scope batch,streams,download,roundtrip,pageable");
    ws_assert_check_passes(
        *state, "warpstat check --no-trace gemm/*/tuned/* --scope streams --set m=1,5,40 --set "
                "n=77,5001 --set k=90,3001");
}

static void every_implementation_is_correct_with_transposes_and_a_batch(void **state) {
    ws_require_gpu(*state);
    ws_assert_check_passes(
        *state, "warpstat check --no-trace gemm --scope kernel --set m=3,132 --set n=260 "
                "--set k=301 --set transpose=a,b,both --set batch=1,5");
    ws_assert_check_passes(
        *state, "warpstat check --no-trace gemm/*/tuned/* --scope streams,roundtrip,pageable "
                "--set m,n,k=1100 --set transpose=both --set batch=1,2");
}

// An older GPU skips the types that it lacks, but every GPU has FP16.
static void cublaslt_is_correct_in_the_narrow_types(void **state) {
    ws_require_gpu(*state);
    ws_shell_result result = ws_assert_check_passes(
        *state, "warpstat check --no-trace gemm --scope kernel --set m=83 --set n=64 --set k=4096 "
                "--set dtype=fp16,bf16,fp8 --set transpose=a,b --set batch=1,3");
    ws_assert_check_status(result,
                           "gemm/m=83,n=64,k=4096,dtype=fp16,transpose=a,batch=3/cublaslt/kernel",
                           " ok ", "error");
    assert_not_contains(result.stdout_text, "/tuned/");
}

// Each round is a new process, which reconstructs the algorithm from the recorded kernel variant.
static void cublaslt_runs_its_searched_algorithm_in_every_round(void **state) {
    ws_test_context *context = *state;
    ws_require_gpu(context);
    assert_exit_status(
        ws_run_shell(context, "warpstat run '*gemm/*/cublaslt/*' --set m=16,333 --set n,k=1024 "
                              "--scope kernel,streams --rounds 2 --no-trace --no-plots --out run"),
        0);
    ws_load_run(context, "run");
    assert_true(context->run_data.measurement_count >= 12);
    for (size_t index = 0; index < context->run_data.measurement_count; index++) {
        assert_int_equal(context->run_data.measurements[index].repetition_count, 2);
        assert_contains(context->run_data.measurements[index].kernel_variant, " rank ");
    }
}

int main() {
    const struct CMUnitTest tests[] = {
        WS_TEST_WITH_CONTEXT(a_size_that_overflows_is_rejected),
        WS_TEST_WITH_CONTEXT(every_implementation_is_correct_on_edge_case_shapes),
        WS_TEST_WITH_CONTEXT(every_scope_passes_the_check),
        WS_TEST_WITH_CONTEXT(every_implementation_is_correct_with_transposes_and_a_batch),
        WS_TEST_WITH_CONTEXT(cublaslt_is_correct_in_the_narrow_types),
        WS_TEST_WITH_CONTEXT(cublaslt_runs_its_searched_algorithm_in_every_round),
    };
    setenv("WARPSTAT_REPEAT_MS", "2", 1);
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
