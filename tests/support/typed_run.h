// Runs the case `typed` on every 1- and 2-byte type.
#ifndef WS_TESTS_SUPPORT_TYPED_RUN_H
#define WS_TESTS_SUPPORT_TYPED_RUN_H

#include "tests/support/program.h"

// Asserts that the correct implementations are timed, and that the faulty ones are wrong.
static inline void ws_assert_typed_faults_are_found(ws_test_context *context, const char *options) {
    assert_exit_status(ws_run_shell(context,
                                    "typed run typed --set dtype=f16,bf16,e4m3,e5m2,i8,u8,i16,u16 "
                                    "--quick --rounds 1 --no-plots --out a %s",
                                    options),
                       1);
    ws_load_run(context, "a");
    size_t timed_count = 0;
    for (size_t i = 0; i < context->summary.measurement_count; i++) {
        const ws_summary_row *row = &context->summary.rows[i];
        bool is_correct = strstr(row->measurement->implementation, "-correct");
        if (row->status != (is_correct ? WS_STATUS_OK : WS_STATUS_WRONG))
            fail_msg("%s is %s: %s", row->measurement->name, ws_get_status_name(row->status),
                     row->reason);
        timed_count += is_correct && row->round_count == 1;
    }
    assert_true(timed_count >= 8);
    assert_int_equal(4 * timed_count, context->summary.measurement_count);
}

#endif
