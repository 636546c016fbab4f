// Tests the partition of a GEMM's transfers by executing its schedules on the host.
#include "cases/kernels/transfer/schedule.h"
#include "tests/support/test_context.h"

#include <gsl/gsl_rng.h>

static uint8_t get_element(const uint8_t *matrix, int64_t count, int64_t k, bool is_k_major,
                           int64_t index, int64_t k_index) {
    return matrix[is_k_major ? index * k + k_index : k_index * count + index];
}

// C = A B for packed matrices of bytes, with the layouts and the k of `problem`.
static void multiply_matrices(const ws_panel_problem *problem, int64_t m, int64_t n,
                              const uint8_t *a, const uint8_t *b, uint32_t *c) {
    for (int64_t i = 0; i < m * n; i++) {
        c[i] = 0;
        for (int64_t j = 0; j < problem->k; j++)
            c[i] += (uint32_t)get_element(a, m, problem->k, !problem->is_a_transposed, i / n, j) *
                    get_element(b, n, problem->k, problem->is_b_transposed, i % n, j);
    }
}

static void execute_step(const ws_panel_grid *grid, const ws_transfer_step *step,
                         uint8_t *const *host, uint8_t *const *device) {
    const size_t *offsets = step->device_offsets;
    if (step->kind == WS_STEP_COMPUTE) {
        assert_int_equal((offsets[WS_PANEL_A] | offsets[WS_PANEL_B] | offsets[WS_PANEL_C]) % 256,
                         0);
        multiply_matrices(&grid->problem, grid->panel_m, grid->panel_n,
                          device[WS_PANEL_A] + offsets[WS_PANEL_A],
                          device[WS_PANEL_B] + offsets[WS_PANEL_B],
                          (uint32_t *)(device[WS_PANEL_C] + offsets[WS_PANEL_C]));
    }
    ws_copy_region region = step->region;
    for (size_t row = 0; row < region.row_count; row++) {
        uint8_t *host_row = host[region.buffer] + region.host_offset + row * region.host_pitch;
        uint8_t *device_row =
            device[region.buffer] + region.device_offset + row * region.device_pitch;
        if (step->kind == WS_STEP_UPLOAD)
            memcpy(device_row, host_row, region.row_bytes);
        else
            memcpy(host_row, device_row, region.row_bytes);
    }
}

static void check_schedule(ws_panel_grid grid, gsl_rng *random) {
    size_t m = (size_t)grid.problem.m, n = (size_t)grid.problem.n, k = (size_t)grid.problem.k;
    size_t panel_m = (size_t)grid.panel_m, panel_n = (size_t)grid.panel_n;
    size_t bytes[] = {m * k, k * n, m * n * sizeof(uint32_t)};
    ws_transfer_config config = {
        .output_mask = 1 << WS_PANEL_C,
        .bytes = {panel_m * k, k * panel_n, panel_m * panel_n * sizeof(uint32_t)},
        .grid = grid};
    ws_transfer_schedule schedule;
    ws_make_transfer_schedule(&config, &schedule);
    assert_int_equal(schedule.tile_count, grid.panels_m * grid.panels_n);
    uint8_t *host[WS_PANEL_MATRICES], *device[WS_PANEL_MATRICES];
    for (int i = 0; i < WS_PANEL_MATRICES; i++) {
        host[i] = test_calloc(1, bytes[i]);
        device[i] = test_calloc(1, schedule.padded_bytes[i] ? schedule.padded_bytes[i] : bytes[i]);
        for (size_t j = 0; j < bytes[i] && i != WS_PANEL_C; j++)
            host[i][j] = (uint8_t)(1 + gsl_rng_uniform_int(random, UINT8_MAX));
    }
    for (int i = 0; i < schedule.step_count; i++)
        execute_step(&grid, &schedule.steps[i], host, device);
    uint32_t *expected = test_malloc(bytes[WS_PANEL_C]);
    multiply_matrices(&grid.problem, grid.problem.m, grid.problem.n, host[WS_PANEL_A],
                      host[WS_PANEL_B], expected);
    assert_int_equal(memcmp(host[WS_PANEL_C], expected, bytes[WS_PANEL_C]), 0);
    test_free(expected);
    for (int i = 0; i < WS_PANEL_MATRICES; i++)
        test_free(host[i]), test_free(device[i]);
}

static void random_schedules_compute_the_whole_product(void **) {
    gsl_rng *random = gsl_rng_alloc(gsl_rng_mt19937);
    for (int i = 0; i < 40; i++) {
        int64_t multiple = i % 4 ? 1 : 128;
        ws_panel_problem problem = {
            .element_bytes = 1, .is_a_transposed = i & 8, .is_b_transposed = i & 16};
        problem.m = multiple * (1 + (int64_t)gsl_rng_uniform_int(random, 600 / multiple));
        problem.n = multiple * (1 + (int64_t)gsl_rng_uniform_int(random, 600 / multiple));
        problem.k = 1 + i % 3;
        check_schedule(ws_make_panel_grid(problem, 1 + i % 5, 1 + i % 6), random);
    }
    gsl_rng_free(random);
}

static ws_panel_grid select_square_grid(int64_t size, bool is_a_sparse) {
    return ws_select_panel_grid((ws_panel_problem){size, size, size, sizeof(float),
                                                   .is_a_sparse = is_a_sparse, .a_density = 0.1});
}

static void only_large_problems_are_partitioned(void **) {
    ws_panel_grid small = select_square_grid(256, false), large = select_square_grid(4096, false);
    assert_int_equal(small.panels_m * small.panels_n, 1);
    assert_true(large.panels_m * large.panels_n >= 8);
    assert_true(large.panels_m * large.panels_n <= WS_MAX_TRANSFER_TILES);
}

static void a_sparse_operand_is_a_single_panel(void **) {
    ws_panel_grid grid = select_square_grid(2048, true);
    assert_int_equal(grid.panels_m, 1);
    assert_true(grid.panels_n > 1);
}

static void a_batch_is_partitioned_by_its_size(void **) {
    constexpr int64_t MEBIBYTE_ELEMENTS = 1 << 18;
    assert_int_equal(ws_select_batch_grid(37, 100, 100, 0).panels_m, 1);
    assert_int_equal(ws_select_batch_grid(3, 64 * MEBIBYTE_ELEMENTS, 1, 0).panels_m, 3);
    assert_int_equal(ws_select_batch_grid(128, MEBIBYTE_ELEMENTS, 1, 0).panel_m, 16);
    assert_int_equal(ws_select_batch_grid(128, MEBIBYTE_ELEMENTS, 1, 50 << 20).panel_m, 64);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_schedules_compute_the_whole_product),
        cmocka_unit_test(only_large_problems_are_partitioned),
        cmocka_unit_test(a_sparse_operand_is_a_single_panel),
        cmocka_unit_test(a_batch_is_partitioned_by_its_size),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
