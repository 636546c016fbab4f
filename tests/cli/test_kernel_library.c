// The installed libwarpstat-kernels, linked in each documented way.
#include "tests/support/program.h"

#define INSTALLED "\"$TESTS/installed\""
#define EXAMPLE_OUTPUT "4 4\n10 10\n"

static void require_library(ws_test_context *context) {
    if (ws_run_shell(context, ". " INSTALLED "/lib/warpstat/config.sh && test -z \"$WS_NVCC\"")
            .exit_status == 0)
        skip();
}

// Without a GPU, the example gets an error and a message from the library.
static void assert_example_runs(ws_test_context *context, const char *command) {
    ws_shell_result result = ws_run_shell(context, "%s", command);
    if (result.exit_status == 0) {
        assert_string_equal(result.stdout_text, EXAMPLE_OUTPUT);
        return;
    }
    assert_exit_status(result, 1);
    assert_contains(result.stderr_text, "CUDA");
    assert_int_not_equal(
        ws_run_shell(context, "warpstat check dot/*/tuned/kernel --set n=1").exit_status, 0);
}

static void both_libraries_export_only_the_api(void **state) {
    require_library(*state);
    const char *declared = ws_run_shell(*state, "grep -o 'wsk_[a-z_]*(' " INSTALLED
                                                "/include/warpstat_kernels.h | tr -d '(' | sort -u")
                               .stdout_text;
    assert_contains(declared, "wsk_enqueue_plan\n");
    assert_string_equal(ws_run_shell(*state, "nm -Dj --defined-only " INSTALLED
                                             "/lib/libwarpstat-kernels.so | sort")
                            .stdout_text,
                        declared);
    assert_string_equal(
        ws_run_shell(*state, "nm -gj --defined-only " INSTALLED "/lib/libwarpstat-kernels.a | sort")
            .stdout_text,
        declared);
}

static void the_shared_library_needs_only_the_system_libraries(void **state) {
    require_library(*state);
    const char *names =
        ws_run_shell(*state, "readelf -d " INSTALLED "/lib/libwarpstat-kernels.so | grep NEEDED")
            .stdout_text;
    assert_contains(names, "libc.so");
    assert_not_contains(names, "libcu");
    assert_not_contains(names, "gsl");
    assert_not_contains(names, "jansson");
}

static void the_example_builds_with_pkg_config(void **state) {
    require_library(*state);
    assert_exit_status(
        ws_run_shell(*state,
                     ". " INSTALLED "/lib/warpstat/config.sh && export PKG_CONFIG_PATH=" INSTALLED
                     "/lib/pkgconfig && "
                     "$WS_CC -std=c17 -Wall -Werror $WS_CC_FLAGS -c "
                     "\"$SOURCE/docs/examples/sgemm.c\" $(pkg-config --cflags warpstat-kernels) && "
                     "$WS_CC sgemm.o $(pkg-config --libs --static warpstat-kernels) -o shared && "
                     "$WS_CC sgemm.o $(pkg-config --libs --static warpstat-kernels | sed "
                     "'s/-lwarpstat-kernels/-l:libwarpstat-kernels.a/') -o static"),
        0);
    assert_example_runs(*state, "LD_LIBRARY_PATH=" INSTALLED "/lib ./shared");
    assert_example_runs(*state, "./static");
}

static void the_example_builds_with_cmake(void **state) {
    require_library(*state);
    ws_require_cmake(*state);
    assert_exit_status(
        ws_run_shell(
            *state,
            "cmake -S \"$SOURCE/tests/data/cmake-kernels\" -B build -DCMAKE_PREFIX_PATH=" INSTALLED
            " && env -u MAKEFLAGS cmake --build build"),
        0);
    assert_example_runs(*state, "build/kernels");
    assert_example_runs(*state, "build/kernels_static");
}

int main() {
    const struct CMUnitTest tests[] = {
        WS_TEST_WITH_CONTEXT(both_libraries_export_only_the_api),
        WS_TEST_WITH_CONTEXT(the_shared_library_needs_only_the_system_libraries),
        WS_TEST_WITH_CONTEXT(the_example_builds_with_pkg_config),
        WS_TEST_WITH_CONTEXT(the_example_builds_with_cmake),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
