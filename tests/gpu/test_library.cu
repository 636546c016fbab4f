// Tests libwarpstat-kernels through its public API: BLAS's conventions on every candidate kernel,
// graph capture, and threads.
#include "cases/kernels/tuning/tuner.h"
#include "tests/support/sgemm_trial.cuh"

#include <future>
#include <set>
#include <string.h>
#include <vector>

// cmocka defines a macro `fail`, so it follows the C++ headers.
#include "tests/support/gpu.cuh"

static void assert_no_fault(const std::string &fault) {
    if (!fault.empty())
        fail_msg("%s", fault.c_str());
}

// Selects one candidate of each family in turn, at a position that varies with `seed`.
struct family_selector {
    uint64_t seed;
    std::set<std::string> selected_families;
    bool has_selected = false;

    static int select(void *user_data, const char *, const ws_candidate_list *list) {
        auto &self = *(family_selector *)user_data;
        for (int step = 0; step < list->count && !self.has_selected; step++) {
            auto index = int((self.seed + step) % list->count);
            const char *name = list->items[index].name;
            self.has_selected = self.selected_families.emplace(name, strcspn(name, ":")).second;
            if (self.has_selected)
                return index;
        }
        return 0;
    }

    // Returns the first fault of `run`, which creates one plan.
    template <typename Run>
    std::string run_each(Run run) {
        std::string fault;
        ws_set_candidate_selector(select, this);
        do {
            has_selected = false;
            fault = run();
        } while (has_selected && fault.empty());
        ws_set_candidate_selector(nullptr, nullptr);
        return fault;
    }
};

static void every_kernel_family_runs_general_problems(void **) {
    require_gpu();
    for (uint64_t seed = 0; seed < 120; seed++) {
        sgemm_trial trial(draw_sgemm_case(seed));
        assert_no_fault(
            family_selector{ws_random(seed, 100) >> 1}.run_each([&] { return trial.run(); }));
    }
}

static void a_plan_for_aligned_pointers_accepts_unaligned_ones(void **) {
    require_gpu();
    for (uint64_t seed = 0; seed < 12; seed++) {
        sgemm_case gemm = draw_sgemm_case(seed);
        gemm.expects_unaligned_pointers = false;
        gemm.offsets[seed % 3] = 1 + int(seed / 4);
        assert_no_fault(sgemm_trial(gemm).run());
    }
}

static void degenerate_problems_follow_blas(void **) {
    require_gpu();
    for (int degeneracy = 0; degeneracy < 5; degeneracy++)
        for (float beta : {0.0F, 1.0F, -2.0F}) {
            sgemm_case gemm = {.m = degeneracy == 0 ? 0 : 37,
                               .n = degeneracy == 1 ? 0 : 45,
                               .k = degeneracy == 2 ? 0 : 9,
                               .batch_count = degeneracy == 3 ? 0 : 2,
                               .alpha = degeneracy == 4 ? 0.0F : 1.0F,
                               .beta = beta,
                               .row_padding = {0, 0, 3}};
            assert_no_fault(sgemm_trial(gemm).run());
        }
}

static void a_batch_may_exceed_the_grid_limit(void **) {
    require_gpu();
    sgemm_trial trial(
        {.m = 3, .n = 5, .k = 2, .batch_count = 70000, .transpose_b = true, .beta = 1});
    assert_no_fault(trial.run());
}

static void threads_create_and_run_plans_concurrently(void **) {
    require_gpu();
    std::vector<std::future<std::string>> faults;
    for (uint64_t seed : {200, 200, 201, 202})
        faults.push_back(std::async(
            std::launch::async, [seed] { return sgemm_trial(draw_sgemm_case(seed)).run(false); }));
    for (std::future<std::string> &fault : faults)
        assert_no_fault(fault.get());
}

static void a_plan_can_be_created_during_a_capture(void **) {
    require_gpu();
    sgemm_trial trial({.m = 77, .n = 130, .k = 2000});
    assert_true(sgemm_trial::replay_captured(
        [&] {
            wsk_plan *plan = nullptr;
            wsk_status status = wsk_create_sgemm_plan(&plan, nullptr, WSK_ROW_MAJOR, false, false,
                                                      77, 130, 2000, 1, 2000, 130, 0, 130);
            wsk_destroy_plan(plan);
            return status;
        },
        [] {}, trial.stream));
}

static void an_invalid_call_is_refused_and_leaves_the_plan_usable(void **) {
    require_gpu();
    sgemm_trial trial({.m = 2048, .n = 2048, .k = 512});
    assert_no_fault(trial.run(false));
    float *a = trial.matrices[0].allocation;
    assert_int_equal(wsk_enqueue_plan(trial.plan, a, nullptr, a, trial.workspace,
                                      trial.workspace_bytes, trial.stream),
                     WSK_INVALID_ARGUMENT);
    assert_string_equal(wsk_get_error_message(), "second is NULL");
    if (trial.workspace_bytes) {
        assert_int_equal(wsk_enqueue_plan(trial.plan, a, a, a, trial.workspace, 1, trial.stream),
                         WSK_INVALID_ARGUMENT);
        assert_non_null(strstr(wsk_get_error_message(), "workspace_bytes is 1,"));
    }
    assert_int_equal(trial.enqueue(), WSK_SUCCESS);
    assert_no_fault(trial.find_fault());
}

// The case `conv` checks the values, through the same API. Here a replay on new data must have the
// bits of a direct call.
static std::string replay_conv(const wsk_conv_layer &layer, wsk_conv_pass pass,
                               const sgemm_trial &tensors) {
    const auto &[first, second, result, old_result] = tensors.matrices;
    wsk_plan *plan = nullptr;
    if (wsk_create_conv_plan(&plan, nullptr, pass, &layer))
        return wsk_get_error_message();
    wsk_plan_info info = wsk_get_plan_info(plan);
    void *workspace = nullptr;
    cudaMalloc(&workspace, info.workspace_bytes);
    auto enqueue = [&](const trial_matrix &output) {
        return wsk_enqueue_plan(plan, first.allocation, second.allocation, output.allocation,
                                workspace, info.workspace_bytes, tensors.stream);
    };
    tensors.fill_matrices(1);
    bool has_run =
        sgemm_trial::replay_captured([&] { return enqueue(result); },
                                     [&] { tensors.fill_matrices(2); }, tensors.stream) &&
        enqueue(old_result) == WSK_SUCCESS && !cudaStreamSynchronize(tensors.stream);
    std::vector<float> replayed(result.float_count), direct(result.float_count);
    size_t bytes = sizeof(float) * direct.size();
    cudaMemcpy(replayed.data(), result.allocation, bytes, cudaMemcpyDeviceToHost);
    cudaMemcpy(direct.data(), old_result.allocation, bytes, cudaMemcpyDeviceToHost);
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the bits must be equal
    bool is_equal =
        has_run && isfinite(direct[0]) && !memcmp(replayed.data(), direct.data(), bytes);
    std::string fault = is_equal ? "" : std::string("the replay differs: ") + info.variant;
    wsk_destroy_plan(plan);
    cudaFree(workspace);
    return fault;
}

static void every_conv_family_replays_on_new_data(void **) {
    require_gpu();
    sgemm_trial tensors({.m = 512, .n = 512, .k = 512}); // larger than any tensor below
    const wsk_conv_layer layers[] = {{8, 64, 64, 14, 3, 1, 1},
                                     {4, 3, 32, 33, 7, 2, 3},
                                     {8, 48, 40, 14, 1, 1, 0},
                                     {4, 32, 32, 15, 3, 1, 1, 19, 0, 0, 1, 32},
                                     {2, 16, 24, 12, 3, 2, 2, 17, 5, 1, 2, 2}};
    for (const wsk_conv_layer &layer : layers)
        for (wsk_conv_pass pass : {WSK_FORWARD, WSK_BACKWARD_DATA, WSK_BACKWARD_FILTER})
            assert_no_fault(
                family_selector{}.run_each([&] { return replay_conv(layer, pass, tensors); }));
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_conv_family_replays_on_new_data),
        cmocka_unit_test(every_kernel_family_runs_general_problems),
        cmocka_unit_test(a_plan_for_aligned_pointers_accepts_unaligned_ones),
        cmocka_unit_test(degenerate_problems_follow_blas),
        cmocka_unit_test(a_batch_may_exceed_the_grid_limit),
        cmocka_unit_test(threads_create_and_run_plans_concurrently),
        cmocka_unit_test(a_plan_can_be_created_during_a_capture),
        cmocka_unit_test(an_invalid_call_is_refused_and_leaves_the_plan_usable),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
