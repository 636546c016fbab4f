// The libraries of the references, without a GPU: OpenBLAS's threads and kernels, and a cuDNN
// installation that lacks a sub-library.
#include "cases/gemm/gemm.h"
#include "plan/registry.h"
#include "tests/support/program.h"

#include <unistd.h>

static void require_openblas() {
    if (!ws_find_implementation("gemm", "openblas"))
        skip();
}

static long get_thread_count() {
    FILE *status = fopen("/proc/self/status", "re");
    long thread_count = 0;
    for (char line[256]; status && fgets(line, sizeof line, status);)
        if (strncmp(line, "Threads:", strlen("Threads:")) == 0)
            thread_count = strtol(line + strlen("Threads:"), nullptr, 10);
    if (status)
        fclose(status);
    return thread_count;
}

// Linux can still count a thread briefly after pthread_join returns, so this polls for up to 1 s.
static void assert_single_threaded() {
    for (int attempt = 0; attempt < 1000 && get_thread_count() > 1; attempt++)
        usleep(1000);
    assert_int_equal(get_thread_count(), 1);
}

static void openblas_has_threads_only_while_it_is_measured([[maybe_unused]] void **state) {
    require_openblas();
    assert_single_threaded();
    constexpr int SIZE = 256;
    static float ones[SIZE * SIZE], product[SIZE * SIZE];
    for (size_t index = 0; index < WS_ARRAY_LENGTH(ones); index++)
        ones[index] = 1;
    const ws_implementation *openblas = ws_find_implementation("gemm", "openblas");
    ws_call call = {.params = (int64_t[WS_MAX_PARAMS]){SIZE, SIZE, SIZE},
                    .buffers = {ones, ones, product}};
    for (int repetition = 0; repetition < 3; repetition++) {
        memset(product, 0, sizeof product);
        openblas->set_up(&call);
        long thread_count = get_thread_count();
        openblas->run(&call);
        assert_int_equal(get_thread_count(), thread_count); // the timed call started none
        openblas->tear_down(&call);
        assert_single_threaded();
        assert_true(product[0] == SIZE && product[WS_ARRAY_LENGTH(product) - 1] == SIZE);
    }
}

#define SHORT_RUN "--scope host --set n=64 --rounds 2 --no-plots"

static void the_report_warns_of_openblas_fallback_kernels(void **state) {
    require_openblas();
    if (ws_run_shell(*state, "grep -qw avx2 /proc/cpuinfo").exit_status != 0)
        skip();
    assert_exit_status(
        ws_run_shell(*state, "OPENBLAS_CORETYPE=Prescott warpstat run dot " SHORT_RUN " --out old"),
        0);
    if (!strstr(ws_read_test_file(*state, "old/run.json"), "DYNAMIC_ARCH"))
        skip(); // this build of OpenBLAS has kernels for one CPU
    assert_contains(ws_read_test_file(*state, "old/report.md"), "This baseline is weak");
    assert_contains(ws_read_test_file(*state, "old/report.html"), "set OPENBLAS_CORETYPE=");
    assert_exit_status(
        ws_run_shell(*state, "OPENBLAS_CORETYPE=Haswell warpstat run dot " SHORT_RUN " --out new"),
        0);
    assert_not_contains(ws_read_test_file(*state, "new/report.md"), "This baseline is weak");
}

// The real libcudnn aborts in every function that it cannot find in libcudnn_graph. The mocks are
// preloaded under those sonames, since the toolkit's directory may precede LD_LIBRARY_PATH.
static void a_cudnn_without_its_graph_library_does_not_abort(void **state) {
    if (!ws_find_implementation("conv", "cudnn"))
        skip();
    assert_exit_status(
        ws_run_shell(*state,
                     "echo 'int cudnnGetProperty() { __builtin_abort(); }' >shim.c && "
                     "cc -shared -fPIC shim.c -Wl,-soname,libcudnn.so.9 -o shim.so && "
                     "cc -shared -x c /dev/null -Wl,-soname,libcudnn_graph.so.9 -o graph.so"),
        0);
    assert_exit_status(ws_run_shell(*state, "LD_PRELOAD='./shim.so ./graph.so' warpstat run "
                                            "'dot/*/cpu/*' " SHORT_RUN " --out run"),
                       0);
    assert_contains(ws_read_test_file(*state, "run/run.json"), "\"cuDNN\": \"missing\"");
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(openblas_has_threads_only_while_it_is_measured),
        WS_TEST_WITH_CONTEXT(the_report_warns_of_openblas_fallback_kernels),
        WS_TEST_WITH_CONTEXT(a_cudnn_without_its_graph_library_does_not_abort),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
