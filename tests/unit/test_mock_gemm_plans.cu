// Plans the GEMM candidates of extreme shapes on a mock GPU, without allocating their device
// memory.
#include "cases/kernels/tuning/tuner.h"
#include "cases/quantized-gemm/decoding_gemm.h"
#include "tests/doubles/mock_gpu.cuh"

#include <math.h>

static double device_bytes;

static void *count_allocation(void *, ws_allocation_kind kind, size_t bytes) {
    device_bytes += kind == WS_ALLOCATE_DEVICE ? (double)bytes : 0;
    return allocate_zeroed(kind == WS_ALLOCATE_DEVICE ? 0 : bytes);
}

static ws_kernel_context make_context(ws_tuning_goal goal) {
    static char variant[WS_MAX_VARIANT_BYTES];
    return {.goal = goal,
            .variant = variant,
            .allocate = count_allocation,
            .report_error = [](void *, ws_kernel_error, const char *message) {
                fail_msg("%s", message);
            }};
}

static int check_memory_limits(void *user_data, const char *key, const ws_candidate_list *list) {
    const auto *problem = (const ws_gemm_problem *)user_data;
    for (int i = 0; i < list->count; i++) {
        const ws_candidate *candidate = &list->items[i];
        ws_gemm_kernel_plan plan = {};
        device_bytes = 0;
        assert_true(candidate->estimate_ns > 0);
        assert_true(((const ws_gemm_kernel *)candidate->kernel)
                        ->create_plan(make_context(list->goal), problem, candidate, &plan));
        device_bytes += (double)plan.workspace_bytes;
        if (device_bytes > 1.5 * ws_gemm_count_bytes(problem->shape, sizeof(float)) + (64 << 20))
            fail_msg("%s: %s needs %.0f bytes", key, candidate->name, device_bytes);
    }
    return 0;
}

static void every_shape_has_candidates_within_the_memory_limit(void **) {
    for (uint64_t trial = 0; trial < 600; trial++) {
        auto draw_dimension = [&](int i) {
            return (int64_t)exp2(31 * pow(ws_uniform(trial, i), 2));
        };
        ws_gemm_problem problem = ws_gemm_make_problem(
            {draw_dimension(0), draw_dimension(1), draw_dimension(2)}, WS_GEMM_PLAIN, 1);
        if (ws_gemm_count_bytes(problem.shape, sizeof(float)) > 256e9)
            continue;
        ws_set_candidate_selector(check_memory_limits, &problem);
        assert_non_null(ws_gemm_create_plan_from_set(
            make_context(ws_tuning_goal(trial % 3)), &problem,
            trial % 2 ? &ws_dense_gemm_kernels : &ws_quantized_gemm_kernels));
        reset_mock();
    }
}

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(every_shape_has_candidates_within_the_memory_limit)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
