// Tests the host copy that stages pageable memory.
#include "cases/kernels/transfer/thread_pool.h"
#include "tests/support/test_context.h"

static void every_alignment_and_length_copies_exactly_its_bytes(void **) {
    constexpr size_t LINE_BYTES = 64;
    uint8_t source[4 * LINE_BYTES];
    for (size_t i = 0; i < sizeof source; i++)
        source[i] = (uint8_t)(1 + i % 251);
    for (size_t offset = 0; offset < LINE_BYTES; offset++)
        for (size_t bytes = 0; bytes <= 3 * LINE_BYTES; bytes++) {
            uint8_t actual[sizeof source] = {}, expected[sizeof source] = {};
            memcpy(expected + offset, source + offset % 7, bytes);
            ws_copy_streaming(actual + offset, source + offset % 7, bytes, WS_COPY_PREFETCH_BYTES);
            ws_fence_streaming_copies();
            assert_memory_equal(actual, expected, sizeof actual);
        }
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_alignment_and_length_copies_exactly_its_bytes),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
