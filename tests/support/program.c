#include "tests/support/program.h"

#include <libgen.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

// The test programs are in the subdirectories of BUILD/tests, and `warpstat` is in BUILD.
static void export_path_variables(const ws_test_context *context) {
    char *executable_path = realpath("/proc/self/exe", nullptr), *source = realpath(".", nullptr);
    if (!executable_path || !source)
        abort();
    setenv("TESTS", dirname(dirname(executable_path)), 1);
    setenv("SOURCE", source, 1);
    setenv("SCRATCH", context->directory, 1);
    free(executable_path);
    free(source);
}

ws_shell_result ws_run_shell(ws_test_context *context, const char *format, ...) {
    char command[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(command, sizeof command, format, arguments);
    va_end(arguments);
    export_path_variables(context);
    char *script = ws_format_string("cd \"$SCRATCH\" && exec </dev/null >.out 2>.err; "
                                    "PATH=$TESTS/doubles:$TESTS/..:$PATH; %s",
                                    command);
    int wait_status =
        system(script); // NOLINT(bugprone-command-processor): tests are shell commands
    free(script);
    return (ws_shell_result){
        WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 128 + WTERMSIG(wait_status),
        ws_read_test_file(context, ".out"), ws_read_test_file(context, ".err")};
}

void ws_check_exit_status(ws_shell_result result, int expected_status, const char *file, int line) {
    if (result.exit_status == expected_status)
        return;
    fprintf(stderr, "%s%s", result.stdout_text, result.stderr_text);
    print_error("exit status %d, expected %d\n", result.exit_status, expected_status);
    _fail(file, line);
}

void ws_skip_unless(ws_test_context *context, const char *command) {
    if (ws_run_shell(context, "%s", command).exit_status != 0)
        skip();
}

void ws_load_run(ws_test_context *context, const char *name) {
    char *test_directory = context->directory;
    context->directory = ws_get_test_path(context, name);
    bool ok = ws_read_test_run(context);
    context->directory = test_directory;
    if (!ok || !ws_build_summary(&context->run_data, nullptr, &context->summary, &context->error))
        fail_msg("%s", context->error.text);
}

const char *ws_find_line(const char *text, const char *word) {
    static char line[2048];
    size_t length = strlen(word);
    for (const char *start = text; start; start = strchr(start, '\n')) {
        start += *start == '\n';
        if (strncmp(start, word, length) == 0 && start[length] == ' ') {
            snprintf(line, sizeof line, "%.*s", (int)strcspn(start, "\n"), start);
            return line;
        }
    }
    fail_msg("no line starts with %s in:\n%s", word, text);
    return "";
}

void ws_require_gpu(ws_test_context *context) {
    static bool is_probed, is_absent;
    if (!is_probed) {
        ws_shell_result probe =
            ws_run_shell(context, "warpstat check dot --set n=1 --scope kernel");
        is_absent = strstr(probe.stderr_text, "every selected measurement needs a GPU") ||
                    strstr(probe.stderr_text, "Skipped every GPU implementation");
        if (!is_absent)
            assert_exit_status(probe, 0);
        is_probed = true;
    }
    if (is_absent)
        skip();
}

// Counts the lines of `check`'s output that are of `implementation` and have the status ok.
static size_t count_passed_rows(const char *output, const char *implementation) {
    size_t passed_count = 0;
    char name[128], row_status[16];
    for (const char *line = output; strchr(line, '/'); line = strchr(line, '\n') + 1)
        passed_count += sscanf(line, "%*[^/]/%*[^/]/%127[^/]/%*s %15s", name, row_status) == 2 &&
                        strcmp(name, implementation) == 0 && strcmp(row_status, "ok") == 0;
    return passed_count;
}

ws_shell_result ws_assert_check_passes(ws_test_context *context, const char *command) {
    ws_shell_result result = ws_run_shell(context, "%s", command);
    assert_exit_status(result, 0);
    assert_contains(result.stdout_text, " ok, 0 wrong, 0 failed");
    assert_contains(result.stdout_text, "/");
    char implementation[128];
    for (const char *line = result.stdout_text; strchr(line, '/'); line = strchr(line, '\n') + 1) {
        assert_int_equal(sscanf(line, "%*[^/]/%*[^/]/%127[^/]", implementation), 1);
        char *text = strndup(line, strcspn(line, "\n"));
        bool is_over_budget = strstr(text, "time budget");
        free(text);
        if (!is_over_budget && count_passed_rows(result.stdout_text, implementation) == 0)
            fail_msg("every row of %s was skipped:\n%s", implementation, result.stdout_text);
    }
    return result;
}

void ws_build_german_locale(ws_test_context *context) {
    if (ws_run_shell(context, "localedef -i de_DE -f ISO-8859-1 ./de_DE").exit_status != 0)
        fail_msg("localedef cannot build de_DE; install the package locales");
}

void ws_assert_check_status(ws_shell_result result, const char *name, const char *status,
                            const char *reason) {
    const char *line = ws_find_line(result.stdout_text, name) + strlen(name);
    assert_contains(line, status);
    assert_contains(line, reason);
}

void ws_require_cmake(ws_test_context *context) {
    if (ws_run_shell(context,
                     "echo 'cmake_minimum_required(VERSION 4.4)' >v.cmake; cmake -P v.cmake")
            .exit_status != 0)
        skip();
}
