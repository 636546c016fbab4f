// Any candidate can win the tuner's search, so this checks every candidate of the dense and the
// quantized GEMM against FP64.
#include "cases/kernels/tuning/tuner.h"
#include "cases/quantized-gemm/decoding_gemm.h"
#include "tests/support/gpu.cuh"
#include "tests/support/kernel_context.cuh"

#include <set>

// C is followed by this many floats, which must keep their values.
constexpr size_t GUARD_FLOATS = 64;

// Each dimension ends inside a tile, with rows that are aligned and rows that are not.
static const ws_gemm_shape SHAPES[] = {
    {1, 1, 1},      {1, 1040, 1501}, {1, 7, 70001},   {2, 20001, 21},  {3, 1, 100001},
    {1001, 1, 700}, {4, 516, 2052},  {6, 2001, 333},  {8, 301, 3001},  {16, 520, 772},
    {29, 403, 515}, {9001, 20, 44},  {2003, 3, 171},  {40, 40, 5001},  {333, 41, 93},
    {68, 260, 136}, {131, 203, 7},   {257, 130, 301}, {1301, 1403, 70}};

// Elements that are both floats and codes, so that both sets of kernels compute the same product.
struct test_operand {
    std::vector<uint8_t> codes;
    std::vector<float> values, codebook;

    test_operand(uint64_t seed, int64_t element_count) {
        for (int code = 0; code < WS_CODEBOOK_ENTRIES; code++)
            codebook.push_back(float(2 * ws_uniform(seed, code) - 1));
        for (int64_t i = 0; i < element_count; i++) {
            codes.push_back((uint8_t)ws_random(seed + 2, i));
            values.push_back(codebook[codes.back()]);
        }
    }

    ws_gemm_operand upload(ws_test_kernel_context &memory, bool is_quantized) const {
        return is_quantized ? ws_gemm_operand{memory.upload(codes), memory.upload(codebook)}
                            : ws_gemm_operand{memory.upload(values)};
    }
};

struct test_problem {
    ws_gemm_problem problem;
    ws_test_kernel_context memory;
    ws_gemm_operand a, b;
    float *c;
    std::vector<double> expected;

    test_problem(ws_gemm_shape shape, bool is_quantized)
        : problem(ws_gemm_make_problem(shape, WS_GEMM_PLAIN, 1)), expected(shape.m * shape.n) {
        auto [m, n, k] = shape;
        test_operand host_a(1, m * k), host_b(2, k * n);
        a = host_a.upload(memory, is_quantized);
        b = host_b.upload(memory, is_quantized);
        c = memory.upload(std::vector<float>(m * n + GUARD_FLOATS));
        for (int64_t i = 0; i < m * k; i++)
            for (int64_t column = 0; column < n; column++)
                expected[i / k * n + column] +=
                    double{host_a.values[i]} * host_b.values[i % k * n + column];
    }

    std::vector<float> run_kernel(const ws_gemm_kernel *kernel, const ws_gemm_kernel_plan &plan,
                                  void *workspace) const {
        std::vector<float> result(expected.size() + GUARD_FLOATS);
        cudaMemset(c, 0xff, result.size() * sizeof(float));
        kernel->enqueue(plan.state, a, b, c, workspace, nullptr);
        cudaMemcpy(result.data(), c, result.size() * sizeof(float), cudaMemcpyDefault);
        assert_int_equal(cudaGetLastError(), cudaSuccess);
        return result;
    }

    bool is_accurate(const std::vector<float> &result) const {
        double squared_error = 0, squared_expected = 0;
        for (size_t i = 0; i < expected.size(); i++) {
            squared_error += (result[i] - expected[i]) * (result[i] - expected[i]);
            squared_expected += expected[i] * expected[i];
        }
        for (size_t i = expected.size(); i < result.size(); i++)
            if (!isnan(result[i]))
                return false;
        // A few outputs may all be small by cancellation.
        return sqrt(squared_error / squared_expected) <= (expected.size() < 1000 ? 1e-5 : 3e-7);
    }

    bool is_candidate_correct(ws_tuning_goal goal, const ws_candidate *candidate) const {
        ws_test_kernel_context owner;
        const auto *kernel = (const ws_gemm_kernel *)candidate->kernel;
        ws_gemm_kernel_plan plan = {};
        assert_true(kernel->create_plan(owner.get_context(goal), &problem, candidate, &plan));
        void *workspace = owner.arena.allocate(WS_ALLOCATE_DEVICE, plan.workspace_bytes);
        cudaMemset(workspace, 0xff, plan.workspace_bytes);
        std::vector<float> first = run_kernel(kernel, plan, workspace),
                           second = run_kernel(kernel, plan, workspace);
        return is_accurate(first) &&
               memcmp(first.data(), second.data(), first.size() * sizeof(float)) == 0;
    }

    std::set<std::string> checked_names; // the goals share most candidates
    int violation_count = 0;
};

static int check_candidates(void *user_data, const char *key, const ws_candidate_list *list) {
    auto *self = (test_problem *)user_data;
    for (int i = 0; i < list->count; i++)
        if (self->checked_names.insert(list->items[i].name).second &&
            !self->is_candidate_correct(list->goal, &list->items[i])) {
            print_error("%s: %s is inaccurate or not repeatable\n", key, list->items[i].name);
            self->violation_count++;
        }
    return 0;
}

static void assert_candidates_correct(const ws_gemm_kernel_set *set) {
    require_gpu();
    int violation_count = 0;
    for (ws_gemm_shape shape : SHAPES) {
        test_problem test(shape, set->is_quantized);
        ws_set_candidate_selector(check_candidates, &test);
        for (ws_tuning_goal goal : {WS_GOAL_LATENCY, WS_GOAL_THROUGHPUT})
            assert_non_null(
                ws_gemm_create_plan_from_set(test.memory.get_context(goal), &test.problem, set));
        ws_set_candidate_selector(nullptr, nullptr);
        assert_true(test.checked_names.size() > 1);
        violation_count += test.violation_count;
    }
    assert_int_equal(violation_count, 0);
}

static void every_dense_candidate_is_correct(void **) {
    assert_candidates_correct(&ws_dense_gemm_kernels);
}

static void every_quantized_candidate_is_correct(void **) {
    assert_candidates_correct(&ws_quantized_gemm_kernels);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_dense_candidate_is_correct),
        cmocka_unit_test(every_quantized_candidate_is_correct),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
