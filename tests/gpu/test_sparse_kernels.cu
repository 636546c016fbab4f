// Tests that the command line cannot express: every candidate of the tuner, also on extreme values,
// the consistency of sparse-gemm's layouts, determinism, and infinities multiplied by zero blocks.
#include "cases/kernels/common/ceil_div.h"
#include "cases/kernels/tuning/tuner.h"
#include "cases/sparse-gemm/pattern.h"
#include "tests/support/gpu.cuh"

#include <initializer_list>

extern "C" {
#include "plan/registry.h"
#include "worker/check.h"
#include "worker/inputs.h"
}

// Elements are 2^(center + e) times a uniform value in [-1, 1), with e uniform in +-spread.
struct exponent_range {
    int center, spread;
};

static exponent_range exponent_ranges[2]; // of A and B

template <int BUFFER>
static void fill_with_exponents(const int64_t *params, void *values, uint64_t seed) {
    ws_sparse_shape shape = ws_sparse_shape_of(params);
    int64_t count = BUFFER == GEMM_A ? shape.kept * shape.block * shape.block : shape.k * shape.n;
    auto [center, spread] = exponent_ranges[BUFFER];
    for (int64_t i = 0; i < count; i++)
        ((float *)values)[i] =
            (float)ldexp(2 * ws_uniform(seed, i) - 1,
                         center - spread + (int)(ws_random(~seed, i) % (2 * spread + 1)));
}

// Opens `tuned`. `uses_exponent_ranges` replaces its uniform inputs.
static ws_fixture *open_fixture(ws_sweep_point point, bool uses_exponent_ranges = false) {
    static ws_fixture fixture;
    require_gpu();
    const ws_implementation *implementation = ws_find_implementation("sparse-gemm", "tuned");
    fixture = {.definition = ws_find_case(implementation->case_name),
               .implementation = implementation,
               .scope = WS_KERNEL};
    fixture.pool = &memory;
    assert_true(ws_describe_problem(fixture.definition, implementation, &point, &fixture.problem,
                                    &fixture.reason));
    if (uses_exponent_ranges) {
        fixture.problem.buffers[GEMM_A].fill = fill_with_exponents<GEMM_A>;
        fixture.problem.buffers[GEMM_B].fill = fill_with_exponents<GEMM_B>;
    }
    assert_true(ws_open_fixture(&fixture, ""));
    return &fixture;
}

// Checks and closes `fixture`. Returns the relative L2 error.
static double assert_correct_and_deterministic(ws_fixture *fixture,
                                               ws_expected_cache *expected_cache) {
    static ws_case deterministic_case;
    deterministic_case = *fixture->definition;
    deterministic_case.repeatable = true;
    fixture->definition = &deterministic_case;
    json_t *check_result = json_object();
    ws_run_check(fixture, expected_cache, 0, check_result);
    double error = json_number_value(json_object_get(check_result, "error"));
    json_decref(check_result);
    const int64_t *params = fixture->problem.params;
    if (fixture->status != WS_STATUS_OK)
        fail_msg("%ld x %ld x %ld, %s: %s", params[GEMM_M], params[GEMM_N], params[GEMM_K],
                 fixture->streams[0].call.path, fixture->reason.text);
    ws_close_fixture(fixture);
    return error;
}

static int forced_index, candidate_count;

// Calls `test`, which must open one fixture, with each of that problem's candidates.
template <typename Test>
static void for_each_candidate(Test test) {
    ws_set_candidate_selector(
        [](void *, const char *, const ws_candidate_list *list) {
            candidate_count = list->count;
            return forced_index;
        },
        nullptr);
    for (forced_index = 0, candidate_count = 1; forced_index < candidate_count; forced_index++)
        test();
    ws_set_candidate_selector(nullptr, nullptr);
    assert_true(candidate_count > 1);
}

static void assert_every_candidate_is_accurate(ws_sweep_point point, bool uses_exponent_ranges) {
    ws_expected_cache expected_cache = {};
    for_each_candidate([&] {
        ws_fixture *fixture = open_fixture(point, uses_exponent_ranges);
        double error = assert_correct_and_deterministic(fixture, &expected_cache);
        if (point.params[GEMM_M] * point.params[GEMM_N] >= 1000 && !(error <= 3e-7))
            fail_msg("%s: the relative L2 error is %g", fixture->streams[0].call.path, error);
    });
    ws_clear_expected_cache(&expected_cache, memory.backend);
}

static void every_candidate_is_accurate_on_any_shape(void **) {
    static const ws_sweep_point points[] = {{{1, 1, 1, 16, 100}},       {{70, 3, 50, 32, 0}},
                                            {{53, 1, 8076, 32, 97}},    {{333, 7, 1111, 16, 30}},
                                            {{160, 12, 96, 32, 20}},    {{130, 20, 2050, 128, 60}},
                                            {{333, 777, 1111, 64, 30}}, {{1001, 516, 260, 16, 10}},
                                            {{70, 260, 9001, 64, 100}}, {{96, 2052, 4000, 32, 5}}};
    for (ws_sweep_point point : points)
        assert_every_candidate_is_accurate(point, false);
}

// Split TF32 overflows from elements of 2^92 or sums of 2^82, and then recomputes the outputs.
static void every_candidate_is_accurate_on_extreme_values(void **) {
    static const exponent_range ranges[][2] = {
        {{0, 20}, {0, 20}},    {{0, 55}, {0, 55}}, {{-135, 0}, {60, 0}}, {{60, 0}, {-144, 0}},
        {{127, 0}, {-100, 0}}, {{40, 0}, {39, 0}}, {{-60, 0}, {-60, 0}}};
    for (auto [a_range, b_range] : ranges) {
        exponent_ranges[GEMM_A] = a_range;
        exponent_ranges[GEMM_B] = b_range;
        assert_every_candidate_is_accurate({{150, 261, 200, 64, 50}}, true);
    }
}

static void tuned_is_accurate_and_deterministic_on_random_problems(void **) {
    uint64_t draw_count = 0;
    auto draw_log_uniform = [&](double max_value) {
        return (int64_t)ceil(pow(max_value, ws_uniform(3, draw_count++)));
    };
    for (int i = 0; i < 40; i++) {
        int64_t m = 20 + draw_log_uniform(2000),
                n = i % 5 > 1 ? 20 + draw_log_uniform(2000)
                    : i % 5   ? draw_log_uniform(20)
                              : 1,
                k = 20 + draw_log_uniform(8000);
        ws_fixture *fixture = open_fixture({{m, n, k, 16 << i % 4, 1 + i * 37 % 100}});
        assert_true(fixture->workspace_bytes < 64e6 + 6.0 * (double)(k * n + m * n));
        ws_expected_cache expected_cache = {};
        double error = assert_correct_and_deterministic(fixture, &expected_cache);
        assert_true(m * n < 1000 || error <= 3e-7);
        ws_clear_expected_cache(&expected_cache, memory.backend);
        ws_free_idle_slabs(&memory);
    }
}

static void a_seed_gives_the_same_pattern_in_every_layout(void **) {
    enum {
        BLOCK_SIZE = 16,
        M = 7 * BLOCK_SIZE - 3,
        K = 9 * BLOCK_SIZE - 5,
        ROWS = 7,
        MAX_BLOCKS = ROWS * 9
    };
    static int32_t offsets[ROWS + 1], columns[MAX_BLOCKS], ell_columns[MAX_BLOCKS], width;
    static int32_t csr_offsets[M + 1], csr_columns[M * K];
    static float dense[M * K];
    for (int64_t density = 0; density <= 100; density++) {
        int64_t params[] = {M, 1, K, BLOCK_SIZE, density};
        uint64_t seed = ws_random(1, density);
        ws_sparse_fill_block_offsets(params, offsets, seed);
        ws_sparse_fill_block_columns(params, columns, seed);
        ws_sparse_fill_csr_offsets(params, csr_offsets, seed);
        ws_sparse_fill_csr_columns(params, csr_columns, seed);
        ws_sparse_fill_ell_width(params, &width, seed);
        ws_sparse_fill_ell_columns(params, ell_columns, seed);
        ws_sparse_fill_dense(params, dense, seed);
        assert_int_equal(offsets[ROWS], (MAX_BLOCKS * density + 50) / 100);
        for (int row = 0; row < M; row++) {
            int first = offsets[row / BLOCK_SIZE],
                block_count = offsets[row / BLOCK_SIZE + 1] - first;
            assert_in_range(block_count, 0, width);
            for (int i = 0; i < width; i++)
                assert_int_equal(ell_columns[row / BLOCK_SIZE * width + i],
                                 i < block_count ? columns[first + i] : -1);
            int length = 0;
            for (int column = 0; column < K; column++)
                if (dense[row * K + column] != 0) {
                    assert_int_equal(columns[first + length / BLOCK_SIZE], column / BLOCK_SIZE);
                    assert_int_equal(csr_columns[csr_offsets[row] + length++], column);
                }
            assert_int_equal(csr_offsets[row + 1] - csr_offsets[row], length);
            assert_int_equal(ws_ceil_div(length, BLOCK_SIZE), block_count);
        }
    }
}

// With a block size of 64, the blocks at the edges have fewer subblocks.
static void bsr_subblocks_match_the_dense_pattern(void **) {
    enum { BLOCK_SIZE = SPARSE_LEAST_BLOCK, ROWS = 11, COLUMNS = 14, K = COLUMNS * BLOCK_SIZE };
    static int32_t offsets[ROWS + 1], columns[ROWS * COLUMNS];
    static float dense[ROWS * BLOCK_SIZE][K];
    for (int64_t density = 0; density <= 100; density += 5) {
        int64_t params[] = {int64_t{ROWS} * BLOCK_SIZE, 1, K, 64, density};
        ws_sparse_fill_bsr_offsets(params, offsets, density);
        ws_sparse_fill_bsr_columns(params, columns, density);
        ws_sparse_fill_dense(params, dense, density);
        int block_count = 0;
        for (int64_t row = 0; row < ROWS; row++) {
            for (int64_t column = 0; column < COLUMNS; column++)
                if (dense[row * BLOCK_SIZE][column * BLOCK_SIZE] != 0)
                    assert_int_equal(columns[block_count++], column);
            assert_int_equal(offsets[row + 1], block_count);
        }
    }
}

// Runs one call with element `index` of input `buffer` set to `value`, and copies the result to
// `c`.
static void run_with_injected_value(ws_fixture *fixture, int buffer, int64_t index, float value,
                                    float *c) {
    ws_call *call = &fixture->streams[0].call;
    memcpy(call->buffers, fixture->device_buffers[0], sizeof call->buffers);
    ws_load_inputs(fixture, WS_TIMED_DATA_SET);
    memory.backend->copy_memory((float *)call->buffers[buffer] + index, &value, sizeof value);
    fixture->implementation->run(call);
    assert_true(ws_synchronize_stream(fixture));
    memory.backend->copy_memory(c, call->buffers[GEMM_C],
                                ws_get_buffer_bytes(&fixture->problem.buffers[GEMM_C]));
}

static void out_of_bounds_block_elements_are_ignored(void **) {
    enum { SIZE = 260, BLOCK_SIZE = 64, K = 3 * BLOCK_SIZE + 1 };
    static float c[SIZE * SIZE];
    for (int64_t n : {1, 3, (int)SIZE})
        for_each_candidate([&] {
            ws_fixture *fixture = open_fixture({{SIZE, n, K, BLOCK_SIZE, 100}});
            // In the last block of block row 0, this is the first out-of-bounds element of row 0.
            run_with_injected_value(fixture, GEMM_A, K / BLOCK_SIZE * BLOCK_SIZE * BLOCK_SIZE + 1,
                                    NAN, c);
            for (int64_t column = 0; column < n; column++)
                assert_true(isfinite(c[column]));
            ws_close_fixture(fixture);
        });
}

// An infinity in B's first row affects only the rows of C whose block row has a block in column 0.
static void zero_blocks_do_not_propagate_infinities(void **) {
    enum { SIZE = 256, BLOCK_SIZE = 32 };
    static float c[SIZE][SIZE];
    for_each_candidate([] {
        ws_fixture *fixture = open_fixture({{SIZE, SIZE, SIZE, BLOCK_SIZE, 50}});
        run_with_injected_value(fixture, GEMM_B, 0, INFINITY, c[0]);
        const int32_t *offsets = (const int32_t *)fixture->host_buffers[SPARSE_OFFSETS];
        const int32_t *columns = (const int32_t *)fixture->host_buffers[SPARSE_COLUMNS];
        for (int row = 0; row < SIZE; row++) {
            int first = offsets[row / BLOCK_SIZE];
            bool has_first_block = first < offsets[row / BLOCK_SIZE + 1] && columns[first] == 0;
            assert_true(has_first_block ? isinf(c[row][0]) : isfinite(c[row][0]));
            assert_true(isfinite(c[row][1]));
        }
        ws_close_fixture(fixture);
    });
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_candidate_is_accurate_on_any_shape),
        cmocka_unit_test(every_candidate_is_accurate_on_extreme_values),
        cmocka_unit_test(tuned_is_accurate_and_deterministic_on_random_problems),
        cmocka_unit_test(a_seed_gives_the_same_pattern_in_every_layout),
        cmocka_unit_test(bsr_subblocks_match_the_dense_pattern),
        cmocka_unit_test(out_of_bounds_block_elements_are_ignored),
        cmocka_unit_test(zero_blocks_do_not_propagate_infinities),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
