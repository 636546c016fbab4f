// conv through the command line: every implementation against the oracle.
#include "tests/support/program.h"

#define PASSES "--set pass=forward,backward-data,backward-filter"

// Each string is a Cartesian product of settings, checked in one process: 40 layers in total.
// cuDNN's search is slow and runs once per pass, so cuDNN is checked on one pass of each layer.
static void every_implementation_is_correct_on_irregular_layers(void **state) {
    static const char *const layers[] = {
        "--set batch=3 --set channels=5 --set filters=7 --set size=23 --set kernel=1,2,3,5,7,9,11 "
        "--set stride=1,2 --set pad=1",
        "--set batch,channels=1,33 --set filters=65 --set size=14 --set kernel=1,3,7 --set "
        "stride=1,3 --set pad=0",
        "--set batch=130 --set channels,filters=3,37 --set size=11 --set kernel=3,11 --set "
        "stride=1,4 --set pad=4",
        "--set batch=32 --set channels=131 --set filters=1,200 --set size=1,9,16 --set kernel=3 "
        "--set stride,pad=1",
    };
    static const char *const passes[] = {"forward", "backward-data", "backward-filter"};
    ws_require_gpu(*state);
    for (size_t i = 0; i < WS_ARRAY_LENGTH(layers); i++) {
        char command[512];
        snprintf(command, sizeof command,
                 "warpstat check 'conv/*/[!c]*/kernel' 'conv/pass=%s,*' --scope kernel " PASSES
                 " %s",
                 passes[i % 3], layers[i]);
        assert_contains(ws_assert_check_passes(*state, command).stdout_text, ", 0 skipped");
    }
}

static void every_scope_is_correct(void **state) {
    ws_require_gpu(*state);
    ws_assert_check_passes(
        *state,
        "warpstat check conv --set pass=backward-data --set batch,channels,filters=9 --set size=23 "
        "--set kernel=3 --set stride,pad=1 --scope batch,streams,download,roundtrip,pageable,host");
}

// The larger batch runs as four tiles, and the last one is padded.
static void tuned_is_correct_with_pipelined_transfers(void **state) {
    ws_require_gpu(*state);
    ws_assert_check_passes(*state,
                           "WARPSTAT_REPEAT_MS=5 warpstat check 'conv/*/tuned/*' " PASSES
                           " --set batch=1,37 --set channels=31 --set filters=48 --set size=41 "
                           "--set kernel=3 --set stride,pad=1 --scope roundtrip,pageable");
}

int main() {
    const struct CMUnitTest tests[] = {
        WS_TEST_WITH_CONTEXT(every_implementation_is_correct_on_irregular_layers),
        WS_TEST_WITH_CONTEXT(every_scope_is_correct),
        WS_TEST_WITH_CONTEXT(tuned_is_correct_with_pipelined_transfers),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
