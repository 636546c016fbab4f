// Tests the split-FP16 GEMM's recomputation on general problems: batches, strides, alpha and beta.
// test_gemm.cu covers more data, on plain problems.
#include "cases/kernels/tuning/tuner.h"
#include "tests/support/sgemm_trial.cuh"

#include <string_view>
#include <vector>

// cmocka defines a macro `fail`, so it follows the C++ headers.
#include "tests/support/gpu.cuh"

// Makes k index 0 contribute nothing, but gives it a huge value in every `period`-th row of A. All
// other elements of those rows underflow, so their outputs are recomputed.
static __global__ void add_masked_outliers(trial_matrix a, trial_matrix b, int64_t batch_count,
                                           int period) {
    for_each_element(a, batch_count, [&](int64_t entry, int64_t row, int64_t k_index) {
        if (k_index == 0 && row % period == 0)
            a.get_element(entry, row, 0) = 1e20F;
    });
    for_each_element(b, batch_count, [&](int64_t entry, int64_t k_index, int64_t column) {
        if (k_index == 0)
            b.get_element(entry, 0, column) = 0;
    });
}

struct split_selector {
    uint64_t seed;
    int selected_count;
};

// Selects a random split-FP16 candidate, if there is one.
static int select_split_candidate(void *user_data, const char *, const ws_candidate_list *list) {
    auto *selector = (split_selector *)user_data;
    std::vector<int> indices;
    for (int i = 0; i < list->count; i++)
        if (std::string_view name = list->items[i].name;
            name.starts_with("split:") || name.starts_with("split-unpacked:"))
            indices.push_back(i);
    selector->selected_count += !indices.empty();
    return indices.empty() ? 0 : indices[selector->seed % indices.size()];
}

static void recomputed_outputs_follow_blas(void **) {
    require_ampere_or_later();
    constexpr int TRIAL_COUNT = 200;
    split_selector selector = {};
    ws_set_candidate_selector(select_split_candidate, &selector);
    std::string fault;
    for (int seed = 0; seed < TRIAL_COUNT && fault.empty(); seed++) {
        sgemm_trial trial(draw_sgemm_case(seed));
        selector.seed = ws_random(seed, 100);
        trial.fill_matrices(1);
        add_masked_outliers<<<TRIAL_BLOCKS, TRIAL_THREADS, 0, trial.stream>>>(
            trial.matrices[0], trial.matrices[1], trial.gemm.batch_count, seed % 2 ? 3 : 150);
        fault =
            trial.create_plan() || trial.enqueue() ? wsk_get_error_message() : trial.find_fault();
    }
    ws_set_candidate_selector(nullptr, nullptr);
    assert_string_equal(fault.c_str(), "");
    assert_true(selector.selected_count >= TRIAL_COUNT / 2);
}

int main() {
    const struct CMUnitTest tests[] = {cmocka_unit_test(recomputed_outputs_follow_blas)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
