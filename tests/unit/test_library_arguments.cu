// The public API refuses invalid arguments before it uses the GPU, and names the argument.
#include "cases/kernels/api/warpstat_kernels.h"

#include <string.h>
#include <thread>

// cmocka defines a macro `fail`, so it follows the C++ headers.
#include "tests/support/gpu.cuh"

struct sgemm_call {
    wsk_options options;
    wsk_order order = WSK_ROW_MAJOR;
    bool transpose_a, transpose_b;
    int64_t m = 2, n = 3, k = 5, lda = 5, ldb = 3, ldc = 3;
    int64_t stride_a = 10, stride_b = 15, stride_c = 6, batch_count = 4;

    wsk_status create_plan(wsk_plan **plan) const {
        return wsk_create_batched_sgemm_plan(plan, &options, order, transpose_a, transpose_b, m, n,
                                             k, 1, lda, stride_a, ldb, stride_b, 0, ldc, stride_c,
                                             batch_count);
    }
};

static void assert_refused(wsk_status status, const char *expected_message) {
    assert_int_equal(status, WSK_INVALID_ARGUMENT);
    if (!strstr(wsk_get_error_message(), expected_message))
        fail_msg("'%s' lacks '%s'", wsk_get_error_message(), expected_message);
}

static void invalid_sgemm_arguments_are_named(void **) {
    const struct {
        sgemm_call call;
        const char *expected_message;
    } rows[] = {
        {{.m = -1}, "m is -1, and must be from 0 to 2147483647"},
        {{.k = INT64_MAX}, "k is 9223372036854775807,"},
        {{.batch_count = -1}, "batch_count is -1,"},
        {{.lda = 4}, "lda is 4, and must be from 5 to"},
        {{.transpose_a = true, .lda = 1}, "lda is 1, and must be from 2 to"},
        {{.transpose_b = true}, "ldb is 3, and must be from 5 to"},
        {{.order = WSK_COLUMN_MAJOR}, "ldb is 3, and must be from 5 to"},
        {{.n = 0, .ldc = 0}, "ldc is 0, and must be from 1 to"},
        {{.stride_b = -15}, "stride_b is -15,"},
        {{.stride_c = 0}, "stride_c is 0, and must be at least 6"},
        {{.ldc = 11, .stride_c = 3}, "stride_c is 3, and must be at least 14"},
        {{.stride_a = int64_t{1} << 39}, "A spans more than 2^40 floats"},
        // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): it is the invalid argument
        {{.options = {.goal = (wsk_goal)(WSK_GOAL_BATCH + 1)}}, "options->goal is 3"},
    };
    for (const auto &[call, expected_message] : rows) {
        auto *plan = (wsk_plan *)&call;
        assert_refused(call.create_plan(&plan), expected_message);
        assert_null(plan);
    }
    assert_refused(sgemm_call{}.create_plan(nullptr), "plan is NULL");
}

// Without a GPU, a valid problem gets as far as a CUDA error.
static void broadcast_and_interleaved_batches_are_valid(void **) {
    for (sgemm_call call : {sgemm_call{.stride_a = 0, .stride_b = 0}, {.ldc = 12, .stride_c = 3}}) {
        wsk_plan *plan = nullptr;
        wsk_status status = call.create_plan(&plan);
        assert_true(status == WSK_SUCCESS || status == WSK_FAILURE);
        assert_int_equal(plan != nullptr, status == WSK_SUCCESS);
        wsk_destroy_plan(plan);
    }
}

static void invalid_conv_arguments_are_named(void **) {
    wsk_plan *plan = nullptr;
    wsk_conv_layer layer = {1, 6, 4, 8, 3, 0, 1};
    assert_refused(wsk_create_conv_plan(&plan, nullptr, WSK_FORWARD, nullptr), "layer is NULL");
    assert_refused(wsk_create_conv_plan(&plan, nullptr, WSK_FORWARD, &layer), "stride");
    layer.stride = 1;
    layer.groups = 4;
    assert_refused(wsk_create_conv_plan(&plan, nullptr, WSK_FORWARD, &layer),
                   "channels must be a multiple of groups");
}

static void a_null_plan_is_harmless(void **) {
    assert_refused(wsk_enqueue_plan(nullptr, nullptr, nullptr, nullptr, nullptr, 0, nullptr),
                   "plan is NULL");
    assert_string_equal(wsk_get_plan_info(nullptr).variant, "");
    wsk_destroy_plan(nullptr);
}

static void each_thread_has_its_own_message(void **) {
    wsk_plan *plan = nullptr;
    wsk_status status = sgemm_call{.n = -7}.create_plan(&plan);
    std::thread([] { sgemm_call{}.create_plan(nullptr); }).join();
    assert_refused(status, "n is -7,");
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(invalid_sgemm_arguments_are_named),
        cmocka_unit_test(broadcast_and_interleaved_batches_are_valid),
        cmocka_unit_test(invalid_conv_arguments_are_named),
        cmocka_unit_test(a_null_plan_is_harmless),
        cmocka_unit_test(each_thread_has_its_own_message),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
