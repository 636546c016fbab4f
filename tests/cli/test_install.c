// The installed program and library, the manual's examples, and the source tarball.
#include "tests/support/program.h"

static void require_example(ws_test_context *context, const char *name) {
    if (ws_run_shell(context, "test -x \"$TESTS/examples/%s\"", name).exit_status != 0)
        skip();
}

static void a_users_c_file_gets_every_command(void **state) {
    assert_exit_status(ws_run_shell(*state, "\"$TESTS/examples/root\" run --rounds 2 --out run"),
                       0);
    assert_contains(ws_read_test_file(*state, "run/summary.csv"), "root/n=1000/mine/host");
    assert_contains(ws_run_shell(*state, "ls run/plots").stdout_text, ".png");
    assert_contains(ws_run_shell(*state, "\"$TESTS/examples/root\" --help").stdout_text,
                    "calibrate");
}

static void a_users_program_has_only_its_own_case(void **state) {
    require_example(*state, "saxpy");
    assert_string_equal(
        ws_run_shell(*state, "\"$TESTS/examples/saxpy\" list | cut -d/ -f1 | uniq").stdout_text,
        "saxpy\n");
    assert_exit_status(
        ws_run_shell(*state, "grep -aE 'libcu(dnn|blas)|libopenblas' \"$TESTS/examples/saxpy\""),
        1);
}

static void a_users_implementation_registers_with_a_built_in_case(void **state) {
    require_example(*state, "my_gemm");
    const char *names =
        ws_run_shell(*state, "\"$TESTS/examples/my_gemm\" list gemm --set m,n,k=64").stdout_text;
    assert_contains(names, "gemm/m=64,n=64,k=64/mine/kernel");
    assert_contains(names, "gemm/m=64,n=64,k=64/cublas/kernel");
}

static void the_released_cuda_examples_pass_their_checks(void **state) {
    ws_require_gpu(*state);
    ws_assert_check_passes(*state, "\"$TESTS/examples/saxpy\" check --set n=1,1001");
    ws_assert_check_passes(
        *state,
        "\"$TESTS/examples/my_gemm\" check 'gemm/*/mine/kernel' --set m=67 --set n=129 --set k=33");
}

#define INSTALLED_WARPSTAT "XDG_CACHE_HOME=$PWD \"$TESTS/installed/bin/warpstat\""
#define RMSNORM "\"$SOURCE/docs/examples/rmsnorm.cu\""
#define MY_GEMM "\"$SOURCE/docs/examples/my_gemm.cu\" --set m=67 --set n=129 --set k=33 -- -lcublas"
#define BF16_GEMM "\"$SOURCE/docs/examples/bf16_gemm.cu\" --set m,n,k=72 --set dtype=bf16"

static void the_installed_program_runs_a_source_file(void **state) {
    ws_assert_check_passes(*state,
                           INSTALLED_WARPSTAT " check "
                                              "\"$SOURCE/tests/data/examples-0.3.0/root.c\"");
}

static void the_documented_cuda_files_compile(void **state) {
    require_example(*state, "saxpy");
    ws_shell_result result = ws_run_shell(
        *state,
        "sed -n '/^```cuda/,/^```$/{/^```/!p}' \"$SOURCE/README.md\" >scale.cu "
        "&& " INSTALLED_WARPSTAT " list scale.cu && " INSTALLED_WARPSTAT " list " RMSNORM
        " && " INSTALLED_WARPSTAT " list " MY_GEMM " && " INSTALLED_WARPSTAT " list " BF16_GEMM);
    assert_exit_status(result, 0);
    assert_contains(result.stdout_text, "scale/n=10000/mine/kernel");
    assert_contains(result.stdout_text, "/vectorized:block=256/kernel");
    assert_contains(result.stdout_text, "my_gemm/m=67,n=129,k=33/cublas/kernel");
    assert_contains(result.stdout_text, "k=72,dtype=bf16/mine/kernel");
    assert_contains(result.stdout_text, "k=72,dtype=bf16/cublaslt/kernel");
}

static void the_documented_cuda_files_pass_their_checks(void **state) {
    ws_require_gpu(*state);
    ws_assert_check_passes(*state, INSTALLED_WARPSTAT " check " RMSNORM " --set rows=3,256");
    ws_assert_check_passes(*state, INSTALLED_WARPSTAT " check " MY_GEMM);
    ws_assert_check_passes(*state, INSTALLED_WARPSTAT " check " BF16_GEMM " --scope kernel");
}

static void the_cmake_package_keeps_cases_of_static_libraries(void **state) {
    ws_require_cmake(*state);
    assert_exit_status(ws_run_shell(*state,
                                    "cp -R \"$TESTS/installed\" 'moved prefix' && "
                                    "cmake -S \"$SOURCE/tests/data/cmake-project\" -B build "
                                    "-DCMAKE_PREFIX_PATH=\"$PWD/moved prefix\" && "
                                    "env -u MAKEFLAGS cmake --build build"),
                       0);
    assert_string_equal(ws_run_shell(*state, "build/indirect list").stdout_text,
                        "root/n=1000/mine/host\nroot/n=100000/mine/host\n");
    const char *names = ws_run_shell(*state, "build/built_in list root dot").stdout_text;
    assert_contains(names, "root/");
    assert_contains(names, "dot/");
    if (ws_run_shell(*state, "test -x \"$TESTS/examples/saxpy\"").exit_status == 0)
        assert_contains(ws_run_shell(*state, "build/cuda list").stdout_text, "saxpy/");
}

static void the_library_exports_only_prefixed_symbols(void **state) {
    ws_shell_result names =
        ws_run_shell(*state, "nm -gC --defined-only \"$TESTS/installed/lib/libwarpstat.a\" "
                             "\"$TESTS/installed/lib/warpstat/cases.o\" | "
                             "awk '$2 ~ /^[TDRB]$/ && $3 !~ /^(wsk?_|__)/ { print $3 }'");
    assert_string_equal(names.stdout_text, "main\n");
}

static void the_man_page_has_every_command_and_option(void **state) {
    const char *page =
        ws_run_shell(*state, "cat \"$TESTS/installed/share/man/man1/warpstat.1\"").stdout_text;
    assert_contains(page, "warpstat compare");
    assert_contains(page, "\\-\\-rounds N");
    assert_not_contains(page, "@");
}

#define MAKE "env -u MAKEFLAGS -u MFLAGS -u BUILD make CUDA=no CFLAGS=-O0"

static void the_tarball_installs_a_program_that_runs_without_its_source(void **state) {
    if (ws_run_shell(*state, "test -e \"$SOURCE/.git\"").exit_status != 0)
        skip();
    assert_exit_status(
        ws_run_shell(
            *state,
            MAKE " -C \"$SOURCE\" dist BUILD=\"$TESTS/packed\" && tar -xf "
                 "\"$TESTS\"/packed/*.tar.gz && " MAKE
                 " -C warpstat-* install PREFIX=/opt/w DESTDIR=\"$PWD/a root\" && mv warpstat-* "
                 "moved && "
                 "'a root/opt/w/bin/warpstat' run dot --set n=1000 --rounds 2"),
        0);
    assert_contains(ws_run_shell(*state, "ls results/latest/plots").stdout_text, ".png");
    const char *commit =
        ws_run_shell(*state, "git -C \"$SOURCE\" rev-parse HEAD | head -c 12").stdout_text;
    assert_contains(ws_read_test_file(*state, "results/latest/run.json"), commit);
    assert_contains(ws_read_test_file(*state, "a root/opt/w/lib/pkgconfig/warpstat.pc"),
                    "prefix=/opt/w\n");
    assert_contains(ws_run_shell(*state, MAKE " -C moved dist").stderr_text, "needs a git clone");
    assert_contains(ws_run_shell(*state, MAKE " -C moved install PREFIX=here").stderr_text,
                    "absolute path");
    // As in a makefile, a shell reads pkg-config's output.
    ws_shell_result special_prefix_result = ws_run_shell(
        *state,
        "P=\"$PWD/Jo's #1\"; umask 077; " MAKE " -C moved install PREFIX=\"$P\" && "
        "eval cc moved/tests/data/examples-0.3.0/root.c \"$(PKG_CONFIG_PATH=\"$P/lib/pkgconfig\" "
        "pkg-config --cflags --libs warpstat)\" && ./a.out list");
    assert_exit_status(special_prefix_result, 0);
    assert_contains(special_prefix_result.stdout_text, "cannot use a GPU");
    assert_string_equal(ws_run_shell(*state, "find Jo* ! -perm -004").stdout_text, "");
    assert_exit_status(
        ws_run_shell(*state, MAKE " -C moved uninstall PREFIX=/opt/w DESTDIR=\"$PWD/a root\""), 0);
    assert_string_equal(ws_run_shell(*state, "find 'a root' -type f").stdout_text, "");
}

int main() {
    const struct CMUnitTest tests[] = {
        WS_TEST_WITH_CONTEXT(a_users_c_file_gets_every_command),
        WS_TEST_WITH_CONTEXT(a_users_program_has_only_its_own_case),
        WS_TEST_WITH_CONTEXT(a_users_implementation_registers_with_a_built_in_case),
        WS_TEST_WITH_CONTEXT(the_released_cuda_examples_pass_their_checks),
        WS_TEST_WITH_CONTEXT(the_installed_program_runs_a_source_file),
        WS_TEST_WITH_CONTEXT(the_documented_cuda_files_compile),
        WS_TEST_WITH_CONTEXT(the_documented_cuda_files_pass_their_checks),
        WS_TEST_WITH_CONTEXT(the_cmake_package_keeps_cases_of_static_libraries),
        WS_TEST_WITH_CONTEXT(the_library_exports_only_prefixed_symbols),
        WS_TEST_WITH_CONTEXT(the_man_page_has_every_command_and_option),
        WS_TEST_WITH_CONTEXT(the_tarball_installs_a_program_that_runs_without_its_source),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
