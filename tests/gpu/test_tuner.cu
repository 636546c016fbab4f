// Tests the tuner on kernels that spin for a known time, and its choices across a run's processes.
#include "cases/kernels/tuning/tuner.h"
#include "tests/support/gpu.cuh"
#include "tests/support/kernel_context.cuh"

extern "C" {
#include "tests/support/program.h"
}

static __global__ void spin_kernel(long long cycles) {
    for (long long start_cycles = clock64(); clock64() - start_cycles < cycles;)
        ;
}

enum behavior { SLOW, FAST, UNPLANNABLE, TOO_LARGE, UNLAUNCHABLE, NESTED };

struct spin_plan {
    behavior kind;
    long long cycles;
};

static int call_count;

// The estimates favor the slow and the failing candidates. `arguments` is not nullptr in the outer
// problem of a nested pair, which lacks the fast candidate.
static void offer_candidates(const void *arguments, ws_candidate_list *list) {
    for (behavior kind : {UNPLANNABLE, TOO_LARGE, UNLAUNCHABLE, SLOW, arguments ? NESTED : FAST})
        ws_offer_candidate(list, {nullptr, {kind}, 1e4 + list->count}, "spin:%d", kind);
}

static ws_tuning_problem make_problem(const std::string &key, const char *inner_key);

static void *create_plan(ws_kernel_context context, const void *arguments,
                         const ws_candidate *candidate, size_t *workspace_bytes) {
    auto kind = (behavior)candidate->parameters[0];
    if (kind == UNPLANNABLE) {
        ws_report_unsupported(context, "unplannable");
        return nullptr;
    }
    if (kind == NESTED) {
        ws_tuning_problem inner = make_problem((const char *)arguments, nullptr);
        return ws_create_tuned_plan(context, &inner);
    }
    *workspace_bytes = size_t{1} << (kind == TOO_LARGE ? 50 : 20);
    auto *plan = (spin_plan *)ws_allocate_host(context, sizeof(spin_plan));
    *plan = {kind, kind == SLOW ? 600000 : 20000};
    return plan;
}

static ws_tuning_problem make_problem(const std::string &key, const char *inner_key) {
    ws_tuning_problem problem = {
        .arguments = inner_key,
        .buffers = {{WS_SCRATCH_FLOATS, 1000}, {WS_SCRATCH_OUTPUT, 1000}},
        .offer_candidates = offer_candidates,
        .create_plan = create_plan,
        .enqueue = [](ws_kernel_context context, const void *, const void *opaque_plan,
                      void *const *, void *) {
            const auto *plan = (const spin_plan *)opaque_plan;
            spin_kernel<<<1, plan->kind == UNLAUNCHABLE ? 4096 : 1, 0, context.stream>>>(
                plan->cycles);
            call_count++;
        }};
    snprintf(problem.key, sizeof problem.key, "%s", key.c_str());
    return problem;
}

static behavior select_behavior(ws_tuning_goal goal, const ws_tuning_problem &problem,
                                char *choices = nullptr) {
    ws_test_kernel_context owner;
    ws_kernel_context context = owner.get_context(goal);
    context.choices = choices;
    call_count = 0;
    const auto *plan = (const spin_plan *)ws_create_tuned_plan(context, &problem);
    assert_string_equal(owner.error.c_str(), "");
    assert_int_equal(cudaGetLastError(), cudaSuccess);
    return plan->kind;
}

static void the_fastest_candidate_that_runs_wins_and_is_cached(void **) {
    require_gpu();
    for (ws_tuning_goal goal : {WS_GOAL_LATENCY, WS_GOAL_THROUGHPUT, WS_GOAL_BATCH})
        for (bool is_cached : {false, true}) {
            assert_int_equal(select_behavior(goal, make_problem("flat", nullptr)), FAST);
            assert_int_equal(call_count == 0, is_cached);
        }
}

static void nested_choices_are_recorded_and_override_the_cache(void **) {
    require_gpu();
    static char choices[WS_MAX_CHOICES_BYTES];
    ws_tuning_problem problem = make_problem("outer", "inner");
    assert_int_equal(select_behavior(WS_GOAL_LATENCY, problem, choices), FAST);
    assert_int_equal(ws_count_occurrences(choices, "\n"), 2);
    char *inner_kind = choices + strlen(choices) - 2;
    assert_int_equal(*inner_kind, '0' + FAST);
    *inner_kind = '0' + SLOW;
    assert_int_equal(select_behavior(WS_GOAL_LATENCY, problem, choices), SLOW);
}

static void estimates_decide_if_the_scratch_buffers_do_not_fit(void **) {
    require_gpu();
    ws_tuning_problem problem = make_problem("huge", nullptr);
    problem.buffers[0].bytes = size_t{1} << 50;
    assert_int_equal(select_behavior(WS_GOAL_LATENCY, problem), UNLAUNCHABLE);
    assert_int_equal(call_count, 0);
}

// A round fails if its output's bits differ from the check's.
static void a_run_without_a_cache_times_the_checked_kernels(void **state) {
    auto *context = (ws_test_context *)*state;
    ws_require_gpu(context);
    ws_shell_result result =
        ws_run_shell(context, "WARPSTAT_TUNING=print warpstat run 'gemm/*/tuned/*' --set m=9 --set "
                              "n,k=777 --scope streams --rounds 2 --no-plots --no-trace --out run");
    assert_exit_status(result, 0);
    assert_int_equal(ws_count_occurrences(result.stderr_text, "tuning gemm 9x777x777"), 1);
}

int main() {
    setenv("XDG_CACHE_HOME", "/dev/null", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_fastest_candidate_that_runs_wins_and_is_cached),
        cmocka_unit_test(nested_choices_are_recorded_and_override_the_cache),
        cmocka_unit_test(estimates_decide_if_the_scratch_buffers_do_not_fit),
        WS_TEST_WITH_CONTEXT(a_run_without_a_cache_times_the_checked_kernels),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
