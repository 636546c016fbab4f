// The slabs that a worker's memory pool allocates over a round.
#include "tests/support/test_context.h"
#include "worker/memory_pool.h"

#include <string.h>

constexpr size_t MIB = 1 << 20;

static size_t allocated_bytes;

static void *allocate_and_count(ws_memory_kind kind, size_t bytes) {
    allocated_bytes += bytes;
    return ws_host_backend.allocate_memory(kind, bytes);
}

// Allocates and releases three pinned buffers of `bytes`, as one measurement does. Returns the
// first buffer's address, and the pool's used bytes in *used_bytes.
static void *allocate_measurement(ws_memory_pool *pool, size_t bytes, size_t *used_bytes) {
    void *buffers[3];
    for (int i = 0; i < 3; i++) {
        buffers[i] = ws_allocate_from_pool(pool, WS_PINNED_MEMORY, bytes, "x", &(ws_error){});
        assert_non_null(buffers[i]);
    }
    *used_bytes = ws_sum_used_bytes(pool, WS_PINNED_MEMORY);
    ws_reset_pool(pool);
    return buffers[0];
}

static void test_a_round_allocates_the_peak_once([[maybe_unused]] void **state) {
    ws_backend backend = ws_host_backend;
    backend.allocate_memory = allocate_and_count;
    size_t peak_bytes, used_bytes;
    ws_memory_pool check_pool = {.backend = &backend};
    allocate_measurement(&check_pool, 100 * MIB, &peak_bytes);
    ws_free_idle_slabs(&check_pool);
    assert_in_range(peak_bytes, 300 * MIB, 301 * MIB);

    ws_memory_pool pool = {
        .backend = &backend, .shares_slabs = true, .peak_bytes[WS_PINNED_MEMORY] = peak_bytes};
    allocated_bytes = 0;
    allocate_measurement(&pool, MIB, &used_bytes);
    assert_int_equal(allocated_bytes, 16 * MIB); // small problems never allocate the peak
    for (size_t bytes = 20 * MIB; bytes <= 100 * MIB; bytes += 20 * MIB)
        assert_ptr_equal(allocate_measurement(&pool, bytes, &used_bytes),
                         allocate_measurement(&pool, bytes, &used_bytes));
    assert_int_equal(allocated_bytes, 16 * MIB + peak_bytes);
    ws_free_idle_slabs(&pool);
}

static void test_host_scratch_is_reused_and_grows([[maybe_unused]] void **state) {
    ws_memory_pool pool = {.backend = &ws_host_backend};
    assert_non_null(ws_reserve_host_scratch(&pool, 0));
    void *scratch = ws_reserve_host_scratch(&pool, MIB);
    assert_ptr_equal(ws_reserve_host_scratch(&pool, MIB / 2), scratch);
    assert_ptr_equal(ws_reserve_host_scratch(&pool, MIB), scratch);
    memset(ws_reserve_host_scratch(&pool, 2 * MIB), 0, 2 * MIB); // ASan checks the size
    ws_free_idle_slabs(&pool);
    assert_null(pool.host_scratch);
}

int main() {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_a_round_allocates_the_peak_once),
                                       cmocka_unit_test(test_host_scratch_is_reused_and_grows)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
