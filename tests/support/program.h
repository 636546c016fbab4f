// Runs programs as a user would, in the test's temporary directory.
#ifndef WS_TESTS_SUPPORT_PROGRAM_H
#define WS_TESTS_SUPPORT_PROGRAM_H

#include "tests/support/test_context.h"

typedef struct {
    int exit_status; // the exit status, or 128 plus the signal
    const char *stdout_text, *stderr_text;
} ws_shell_result;

// Runs a line of sh, with this build's programs on the PATH and the repository in $SOURCE.
ws_shell_result ws_run_shell(ws_test_context *context, const char *format, ...) WS_PRINTF(2, 3);

void ws_check_exit_status(ws_shell_result result, int expected_status, const char *file, int line);
#define assert_exit_status(result, expected_status)                                                \
    ws_check_exit_status(result, expected_status, __FILE__, __LINE__)

// Reads and summarises the run directory `name`, inside the temporary directory.
void ws_load_run(ws_test_context *context, const char *name);

// Returns the line of `text` that starts with the word `word`. The next call overwrites it.
const char *ws_find_line(const char *text, const char *word);

// Asserts that the line of `check` for the measurement `name` has `status` and contains `reason`.
void ws_assert_check_status(ws_shell_result result, const char *name, const char *status,
                            const char *reason);

// Skips the test if `command`, which looks for an optional tool, fails.
void ws_skip_unless(ws_test_context *context, const char *command);

// Skips the test if there is no GPU, and fails it if there is one that `warpstat` cannot use.
void ws_require_gpu(ws_test_context *context);

// Skips the test without CMake 4.4.
void ws_require_cmake(ws_test_context *context);

// Runs a `check`, and asserts that nothing is wrong or failed, and that no implementation is
// skipped on every problem.
ws_shell_result ws_assert_check_passes(ws_test_context *context, const char *command);

// Builds the locale de_DE, which programs find through LOCPATH=<the temporary directory>.
void ws_build_german_locale(ws_test_context *context);

#endif
