// gemm's types, transposes and batch through the command line, without a GPU.
#include "tests/support/program.h"

static void the_cpu_references_are_correct_in_every_form(void **state) {
    ws_shell_result result = ws_assert_check_passes(
        *state, "warpstat check gemm --scope host --set m=1,37 --set n=29 --set k=1,203 --set "
                "dtype=fp32,fp16,bf16,fp8 --set transpose=none,a,b,both --set batch=1,3");
    ws_assert_check_status(result, "gemm/m=37,n=29,k=203/cpu/host", " ok ", "error");
    ws_assert_check_status(result, "gemm/m=37,n=29,k=203,dtype=fp8,transpose=both,batch=3/cpu/host",
                           " ok ", "error");
}

static void setting_a_size_gives_only_the_plain_problem(void **state) {
    const char *names =
        ws_run_shell(*state, "warpstat list 'gemm/*/cpu/*' --scope host --set m,n,k=8").stdout_text;
    assert_string_equal(names, "gemm/m=8,n=8,k=8/cpu/host\n");
    assert_contains(ws_run_shell(*state, "warpstat list 'gemm/*/cpu/*' --scope host").stdout_text,
                    "gemm/m=512,n=512,k=512,batch=64/cpu/host\n");
}

static void an_implementation_without_supports_gets_only_the_plain_problem(void **state) {
    ws_shell_result result =
        ws_run_shell(*state, "doubles list 'gemm/*/bad-zeros/*' --scope host --set m,n,k=8 --set "
                             "dtype=fp32,bf16 --set transpose=none,b --set batch=1,2");
    assert_string_equal(result.stdout_text, "gemm/m=8,n=8,k=8/bad-zeros/host\n");
}

static void an_invalid_problem_is_rejected(void **state) {
    static const struct {
        const char *arguments, *expected_error;
    } rows[] = {
        {"--set dtype=int8", "fp32 fp16 bf16 fp8"},
        {"--set transpose=c", "none a b both"},
        {"--set batch=0", "from 1 to 2147483647"},
        {"--set m,n,k,batch=2e9", "'A' must have from 0 to 2^48"},
    };
    for (size_t i = 0; i < WS_ARRAY_LENGTH(rows); i++) {
        ws_shell_result result = ws_run_shell(*state, "warpstat list gemm %s", rows[i].arguments);
        assert_exit_status(result, 2);
        assert_contains(result.stderr_text, rows[i].expected_error);
    }
}

int main() {
    const struct CMUnitTest tests[] = {
        WS_TEST_WITH_CONTEXT(the_cpu_references_are_correct_in_every_form),
        WS_TEST_WITH_CONTEXT(setting_a_size_gives_only_the_plain_problem),
        WS_TEST_WITH_CONTEXT(an_implementation_without_supports_gets_only_the_plain_problem),
        WS_TEST_WITH_CONTEXT(an_invalid_problem_is_rejected),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
