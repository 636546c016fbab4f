// The host backend's passes over regions that it divides among threads.
#include "base/alloc.h"
#include "device/backend.h"
#include "tests/support/test_context.h"

#include <stdlib.h>

static void test_copy_writes_exactly_its_bytes([[maybe_unused]] void **state) {
    constexpr size_t capacity = 2 * WS_MIN_PARALLEL_BYTES;
    uint64_t *source = malloc(capacity);
    unsigned char *destination = malloc(capacity);
    for (size_t i = 0; i < capacity / sizeof *source; i++)
        source[i] = ws_random(1, i);
    const size_t sizes[] = {0, 1, WS_MIN_PARALLEL_BYTES - 1, WS_MIN_PARALLEL_BYTES,
                            WS_MIN_PARALLEL_BYTES + ws_random(2, 0) % WS_MIN_PARALLEL_BYTES};
    for (size_t i = 0; i < WS_ARRAY_LENGTH(sizes); i++) {
        ws_host_backend.set_memory(destination, 0x5a, sizes[i] + 1);
        ws_host_backend.copy_memory(destination, source, sizes[i]);
        assert_memory_equal(destination, source, sizes[i]);
        assert_int_equal(destination[sizes[i]], 0x5a);
    }
    free(source);
    free(destination);
}

int main() {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_copy_writes_exactly_its_bytes)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
