// Tests gemm's kernels as the driver compiles them from the build's PTX. That compilation takes
// most of the time.
#include "tests/support/program.h"

static void the_jit_compiled_ptx_is_correct(void **state) {
    ws_require_gpu(*state);
    ws_assert_check_passes(*state,
                           "CUDA_FORCE_PTX_JIT=1 warpstat check 'gemm/*/tuned/*' 'gemm/*/simt/*' "
                           "--scope kernel --set m=1,16,1531 --set n=5,1203 --set k=7,300,4099");
}

int main() {
    const struct CMUnitTest tests[] = {WS_TEST_WITH_CONTEXT(the_jit_compiled_ptx_is_correct)};
    setenv("WARPSTAT_REPEAT_MS", "5", 1);
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
