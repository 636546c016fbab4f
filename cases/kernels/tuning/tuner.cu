#include "cases/kernels/tuning/tuner.h"

#include "cases/kernels/tuning/choices.h"
#include "cases/kernels/tuning/trials.cuh"

#include <stdlib.h>
#include <string.h>

static thread_local ws_candidate_selector *candidate_selector;
static thread_local void *selector_data;

void ws_set_candidate_selector(ws_candidate_selector *selector, void *user_data) {
    candidate_selector = selector;
    selector_data = user_data;
}

static const char *get_variable(const char *name) {
    const char *value = getenv(name);
    return value ? value : "";
}

static bool parse_tuning_mode(ws_kernel_context context, ws_tuning_mode *mode) {
    const char *value = get_variable("WARPSTAT_TUNING");
    *mode = strcmp(value, "all") == 0     ? ws_tuning_mode::ALL
            : strcmp(value, "print") == 0 ? ws_tuning_mode::PRINT
                                          : ws_tuning_mode::SILENT;
    if (!*value || *mode != ws_tuning_mode::SILENT)
        return true;
    ws_report_failure(context, "WARPSTAT_TUNING is '%s'; expected 'print' or 'all'", value);
    return false;
}

// Returns the cached choice, or else searches. Returns -1 after reporting a failure.
static int load_or_search(ws_kernel_context context, const ws_tuning_problem *problem,
                          const ws_candidate_list *list, ws_choice_key key, bool is_restricted) {
    ws_tuning_mode mode = {};
    if (!parse_tuning_mode(context, &mode))
        return -1;
    if (list->count == 1 && mode == ws_tuning_mode::SILENT)
        return 0;
    bool uses_disk = mode == ws_tuning_mode::SILENT && !is_restricted;
    if (int index = ws_load_choice(key, list, uses_disk); index >= 0)
        return index;
    // The trials clear their own errors, which would also hide this one from the caller.
    if (cudaError_t error = cudaPeekAtLastError(); error != cudaSuccess) {
        ws_report_failure(context, "cannot tune %s after an earlier CUDA error: %s", problem->key,
                          cudaGetErrorString(error));
        return -1;
    }
    auto [index, is_measured] = ws_run_trials(*problem, *list, mode);
    // Planning the first candidate with the caller's context reports why none can run.
    return index < 0 ? 0 : ws_store_choice(key, list, index, uses_disk && is_measured);
}

// Returns -1 after reporting a failure.
static int select_candidate(ws_kernel_context context, const ws_tuning_problem *problem,
                            ws_candidate_list *list) {
    const char *glob = get_variable("WARPSTAT_CANDIDATE");
    ws_filter_candidates(list, glob);
    int index = candidate_selector ? candidate_selector(selector_data, problem->key, list) : -1;
    if (index >= 0 && index < list->count)
        return index;
    ws_choice_key key = ws_make_choice_key(list, problem->key, glob);
    index = context.choices ? ws_find_choice(context.choices, key, list) : -1;
    if (index >= 0)
        return index;
    index = load_or_search(context, problem, list, key, *glob || candidate_selector);
    if (index < 0 || !context.choices ||
        ws_append_choice(context.choices, WS_MAX_CHOICES_BYTES, key, &list->items[index]))
        return index;
    ws_report_failure(context, "the tuning choices up to %s exceed %d bytes", problem->key,
                      WS_MAX_CHOICES_BYTES);
    return -1;
}

void *ws_create_tuned_plan(ws_kernel_context context, const ws_tuning_problem *problem) {
    ws_candidate_list list = {ws_get_device_model(), context.goal};
    problem->offer_candidates(problem->arguments, &list);
    void *plan = nullptr;
    size_t workspace_bytes = 0;
    if (list.is_out_of_memory)
        ws_report_failure(context, "out of host memory for the candidates of %s", problem->key);
    else if (!list.count)
        ws_report_unsupported(context, "no kernel can run %s on this GPU", problem->key);
    else if (int index = select_candidate(context, problem, &list); index >= 0)
        plan =
            problem->create_plan(context, problem->arguments, &list.items[index], &workspace_bytes);
    free(list.items);
    return plan;
}
