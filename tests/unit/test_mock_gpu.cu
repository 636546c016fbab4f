// The GPU implementations' set-up against mocks: reported arithmetic, skips and searches.
#include "cases/convnet/driver.h"
#include "cases/gemm/gemm.h"
#include "cases/kernels/vendor/loader.cuh"
#include "tests/doubles/mock_libraries.cuh"

using std::string;
using params = std::vector<int64_t>;

static void assert_has_text(const string &text, const char *substring) {
    if (text.find(substring) == string::npos)
        fail_msg("'%s' lacks '%s'", text.c_str(), substring);
}

static params make_layer_params(ws_pass pass, ws_layer layer) {
    return {pass,       layer.batch,  layer.channels, layer.filters,
            layer.size, layer.kernel, layer.stride,   layer.pad};
}

constexpr ws_layer ALEXNET_1 = {128, 3, 64, 224, 11, 4, 2},
                   WIDE_LAYER = {128, 512, 512, 12, 3, 1, 1};
constexpr ws_layer SMALL_LAYER = {2, 3, 4, 8, 3, 1, 1};

// ---- Arithmetic ----

static void implementations_report_their_unit_and_flops(void **) {
    const struct {
        const char *case_name, *name;
        params values;
        const char *variant_substring;
        ws_arithmetic_unit unit;
        double flops;
        const char *candidate_glob = "";
    } rows[] = {
        {"gemm", "tuned", {4096, 4096, 4096}, "split-FP16", WS_UNIT_TENSOR, 3 * 0x1p37, "split:*"},
        {"gemm", "tuned", {256, 256, 256}, "FP32", WS_UNIT_FP32, 0x1p25, "simt*"},
        {"gemm", "tuned", {16, 8192, 8192}, "FP64 tensor", WS_UNIT_TENSOR, 0x1p31, "skinny-16x*"},
        {"gemm", "cublas-tf32", {256, 256, 256}, "", WS_UNIT_TENSOR, 0x1p25},
        {"quantized-gemm", "tuned", {256, 256, 256}, "fused", WS_UNIT_TENSOR, 3 * 0x1p25, "fused*"},
        {"quantized-gemm", "tuned", {1, 8192, 8192}, "FP32", WS_UNIT_FP32, 0x1p27, "gemv*"},
        // At density 10, 410 of 4,096 blocks are nonzero. The dense methods multiply the zeros too.
        {"sparse-gemm",
         "tuned",
         {2048, 2048, 2048, 32, 10},
         "split TF32",
         WS_UNIT_TENSOR,
         3 * 410 * 0x1p22,
         "split-tf32*"},
        {"sparse-gemm", "cusparse-bsr", {2048, 2048, 2048, 32, 10}, "", WS_UNIT_FP32, 410 * 0x1p22},
        {"sparse-gemm",
         "tuned",
         {2048, 2048, 2048, 32, 50},
         "split",
         WS_UNIT_TENSOR,
         3 * 0x1p34,
         "split:*"},
        {"sparse-gemm", "cublas", {2048, 2048, 2048, 32, 10}, "", WS_UNIT_FP32, 0x1p34},
        {"sparse-gemm", "simt", {33, 5, 40, 32, 100}, "", WS_UNIT_FP32, 2 * 33 * 5 * 40},
        {"nbody", "tuned", {1024}, "direct", WS_UNIT_FP32, 20 * 0x1p20},
        {"nbody", "tuned", {32768}, "each pair once", WS_UNIT_FP32, 14.0 * 32768 * 32767},
        {"conv", "tuned", make_layer_params(WS_FORWARD, ALEXNET_1), "implicit GEMM, split-FP16",
         WS_UNIT_TENSOR, 3 * ws_layer_flops(ALEXNET_1), "implicit:*-f1"},
        // F(4 x 4, 3 x 3) has 36 products where the direct method has 144.
        {"conv", "tuned", make_layer_params(WS_FORWARD, WIDE_LAYER), "Winograd", WS_UNIT_TENSOR,
         3 * ws_layer_flops(WIDE_LAYER) / 4, "winograd*"},
        {"conv", "tuned", make_layer_params(WS_BACKWARD_FILTER, WIDE_LAYER), "Winograd",
         WS_UNIT_TENSOR, 3 * ws_layer_flops(WIDE_LAYER) / 4, "winograd*"},
        {"conv", "tuned", make_layer_params(WS_BACKWARD_FILTER, SMALL_LAYER), "SIMT implicit GEMM",
         WS_UNIT_FP32, ws_layer_flops(SMALL_LAYER), "implicit-simt*"},
        // One tile of 30 x 30 reals for each plane is 450 complex points.
        {"conv", "tuned", make_layer_params(WS_FORWARD, {128, 64, 192, 27, 5, 1, 2}),
         "tiles of 30 x 30", WS_UNIT_TENSOR, 3 * 8.0 * 450 * 128 * 64 * 192, "fft:30*"},
        // Along each axis, 2 of the 36 pairs of an output and a tap lie in the padding.
        {"conv", "direct", make_layer_params(WS_FORWARD, WIDE_LAYER), "", WS_UNIT_FP32,
         2.0 * 128 * 512 * 512 * 34 * 34},
        {"conv", "fft", make_layer_params(WS_FORWARD, WIDE_LAYER), "FFT-13 on 1 x 1", WS_UNIT_FP32,
         8.0 * 128 * 512 * 512 * (13 * 13 + 1) / 2},
    };
    for (const auto &row : rows) {
        setenv("WARPSTAT_CANDIDATE", row.candidate_glob, 1);
        ws_call *call = set_up_implementation(row.case_name, row.name, row.values);
        unsetenv("WARPSTAT_CANDIDATE");
        assert_string_equal(mock.outcome.c_str(), "");
        assert_has_text(call->path, row.variant_substring);
        if (mock.unit != row.unit || mock.executed_flops != row.flops)
            fail_msg("%s/%s (%s) reports %.0f flops on unit %d; expected %.0f on unit %d",
                     row.case_name, row.name, call->path, mock.executed_flops, mock.unit, row.flops,
                     row.unit);
        reset_mock();
    }
}

static void unpadded_flops_match_enumeration(void **) {
    uint64_t draw_count = 0;
    auto draw = [&](int limit) { return (int64_t)(ws_random(12, draw_count++) % limit); };
    for (int trial = 0; trial < 200; trial++) {
        ws_layer layer = {2, 3, 5, 1 + draw(20), 1, 1 + draw(5), draw(8)};
        layer.kernel += draw(int(layer.size + 2 * layer.pad));
        int64_t tap_count = 0;
        for (int64_t output = 0; output < ws_output_size(layer); output++)
            for (int64_t tap = 0; tap < layer.kernel; tap++) {
                int64_t row = output * layer.stride + tap - layer.pad;
                tap_count += row >= 0 && row < layer.size;
            }
        assert_int_equal((int64_t)ws_count_unpadded_flops(layer), 60 * tap_count * tap_count);
    }
}

// A backward pass plans the forward pass too, but only `prepare` runs that.
static void a_network_reports_only_its_timed_passes(void **) {
    double pass_flops = 0;
    for (int pass : {WS_FORWARD, WS_BACKWARD_DATA, WS_BACKWARD_FILTER}) {
        set_up_implementation("convnet", "im2col", {0, pass, 2});
        assert_true(mock.executed_flops > 0);
        pass_flops += mock.executed_flops;
    }
    set_up_implementation("convnet", "im2col", {0, CONVNET_TOTAL, 2});
    assert_int_equal(mock.unit, WS_UNIT_FP32);
    assert_true(mock.executed_flops == pass_flops);
}

template <ws_op_class OP_CLASS, int FLOPS>
static bool plan_fixed_arithmetic(ws_kernel_context, ws_conv_plan *plan) {
    plan->arithmetic = {OP_CLASS, FLOPS};
    return true;
}

// The forward pass has five convolutions and three fully connected layers.
static void a_network_of_mixed_units_reports_the_unit_with_most_flops(void **) {
    const ws_conv_algorithm tensor = {.create_plan =
                                          plan_fixed_arithmetic<WS_OP_CLASS_TENSOR_OP, 100>};
    const ws_conv_algorithm fp32 = {.create_plan = plan_fixed_arithmetic<WS_OP_CLASS_SIMT, 70>};
    const ws_conv_algorithm unreported = {
        .create_plan = [](ws_kernel_context, ws_conv_plan *) { return true; }};
    const struct {
        ws_network_config config;
        ws_arithmetic_unit expected_unit;
        double expected_flops;
    } rows[] = {{{&tensor, &fp32, &ws_gpu_bias_relu_pool}, WS_UNIT_TENSOR, 500},
                {{&fp32, &tensor, &ws_gpu_bias_relu_pool}, WS_UNIT_FP32, 350},
                {{&tensor, &unreported, &ws_gpu_bias_relu_pool}, WS_UNIT_UNKNOWN, 0}};
    const int64_t values[] = {0, WS_FORWARD, 1};
    for (const auto &row : rows) {
        ws_call call = {.params = values, .scope = WS_KERNEL};
        ws_net_set_up(&call, &row.config);
        assert_int_equal(mock.unit, row.expected_unit);
        assert_true(mock.executed_flops == row.expected_flops);
    }
}

static void emulated_fp32_has_no_arithmetic_ceiling(void **) {
    setenv("CUBLAS_EMULATE_SINGLE_PRECISION", "1", 1);
    set_up_implementation("convnet", "direct", {0, WS_FORWARD, 2});
    unsetenv("CUBLAS_EMULATE_SINGLE_PRECISION");
    assert_int_equal(mock.unit, WS_UNIT_UNKNOWN);
    assert_true(mock.executed_flops == 0);
}

// ---- Skips ----

static void the_tf32_class_is_skipped_below_compute_capability_8(void **) {
    const std::map<string, params> case_params = {
        {"gemm", {64, 64, 64}},
        {"sparse-gemm", {64, 64, 64, 32, 50}},
        {"conv", make_layer_params(WS_FORWARD, SMALL_LAYER)},
        {"convnet", {0, WS_FORWARD, 1}}};
    mock.major_version = 7;
    mock.minor_version = 5;
    int tf32_count = 0;
    for (size_t index = 0; index < ws_get_registry()->implementation_count; index++) {
        const ws_implementation *implementation = ws_get_registry()->implementations[index];
        if (implementation->accuracy != WS_TF32)
            continue;
        set_up_implementation(implementation->case_name, implementation->name,
                              case_params.at(implementation->case_name));
        assert_string_equal(
            mock.outcome.c_str(),
            "skipped: TF32 needs compute capability 8.0 or later, and this GPU has 7.5");
        tf32_count++;
    }
    assert_true(tf32_count >= 2);
}

static ws_call *run_once(const char *case_name, const char *name, const params &values) {
    ws_call *call = set_up_implementation(case_name, name, values);
    const ws_implementation *implementation = ws_find_implementation(case_name, name);
    if (implementation->prepare)
        implementation->prepare(call);
    implementation->run(call);
    return call;
}

static void only_unsupported_statuses_are_skips(void **) {
    const struct {
        int cublas_status, cusparse_status;
        const char *outcome;
    } rows[] = {{CUBLAS_STATUS_NOT_SUPPORTED, CUSPARSE_STATUS_NOT_SUPPORTED, "skipped: "},
                {CUBLAS_STATUS_ARCH_MISMATCH, CUSPARSE_STATUS_ARCH_MISMATCH, "skipped: "},
                {CUBLAS_STATUS_EXECUTION_FAILED, CUSPARSE_STATUS_INVALID_VALUE, "failed: "}};
    for (auto [cublas_status, cusparse_status, outcome] : rows) {
        libraries.gemm_status = cublas_status;
        run_once("gemm", "cublas", {64, 64, 64});
        assert_has_text(mock.outcome, outcome);
        libraries.gemm_status = cusparse_status;
        run_once("sparse-gemm", "cusparse-bsr", {64, 64, 64, 32, 50});
        assert_has_text(mock.outcome, outcome);
    }
}

static void a_missing_library_is_a_skip(void **) {
    const ws_vendor_library vendor = {"libmissing.so.1"};
    mock.missing_library = vendor.file;
    ws_call call = {};
    assert_false(ws_vendor_check_status(ws_make_kernel_context(&call), &vendor, "create",
                                        WS_VENDOR_STATUS_MISSING));
    assert_has_text(mock.outcome, "skipped: ");
    assert_has_text(mock.outcome, vendor.file);
}

static void an_old_or_incomplete_cudnn_is_skipped(void **) {
    set_up_implementation("conv", "cudnn", make_layer_params(WS_FORWARD, SMALL_LAYER));
    assert_has_text(mock.outcome, "skipped: cuDNN 9.0 is installed, and 9.1 or later is needed");
    libraries.cudnn_minor_version = 1;
    for (const char *file : {"libcudnn_engines_precompiled.so.9", "libcudnn_heuristic.so.9",
                             "libcudnn_engines_runtime_compiled.so.9"}) {
        mock.missing_library = file;
        set_up_implementation("convnet", "cudnn", {0, WS_FORWARD, 1});
        assert_has_text(mock.outcome, "skipped: ");
        assert_has_text(mock.outcome, file);
    }
}

// ---- Baselines ----

static void cublaslt_selects_the_fastest_valid_algorithm(void **) {
    libraries.algorithms = {{5},
                            {.time_ms = 1, .error = 1e-3F},
                            {.time_ms = 1, .is_nondeterministic = true},
                            {.time_ms = 1, .is_unsupported = true},
                            {3},
                            {4}};
    for (const char *case_name : {"gemm", "sparse-gemm", "quantized-gemm"}) {
        params values = string(case_name) == "gemm" ? params{8, 8, 64} : params{8, 8, 64, 32, 50};
        ws_call *call = set_up_implementation(case_name, "cublaslt", values);
        assert_string_equal(mock.outcome.c_str(), "");
        assert_has_text(call->path, "FP32 rank 4:");
        assert_true(mock.unit == WS_UNIT_FP32 && mock.executed_flops == 2 * 8 * 8 * 64);
    }
}

static void cublaslt_rebuilds_its_algorithm_from_the_variant(void **) {
    libraries.algorithms = {{5}, {3}, {4}};
    string variant = set_up_implementation("gemm", "cublaslt", {8, 8, 8})->path;
    libraries.matmul_count = 0;
    ws_call *call = set_up_implementation("gemm", "cublaslt", {8, 8, 8}, variant.c_str());
    assert_int_equal(libraries.matmul_count, 0);
    call->buffers[GEMM_C] = allocate_zeroed(sizeof(float));
    ws_find_implementation("gemm", "cublaslt")->run(call);
    assert_true(mock.call_ms == 3);

    libraries.algorithms = {{5}};
    set_up_implementation("gemm", "cublaslt", {8, 8, 8}, variant.c_str());
    assert_has_text(mock.outcome, "failed: cuBLASLt no longer offers 'FP32 rank 1:");
    libraries.algorithms = {};
    set_up_implementation("gemm", "cublaslt", {8, 8, 8});
    assert_has_text(mock.outcome, "skipped: cuBLASLt's heuristic offers no algorithm");
}

static void cublaslt_names_the_requirement_that_a_type_violates(void **) {
    const struct {
        int major_version;
        params values;
        const char *reason;
    } rows[] = {
        {7, {8, 8, 16, GEMM_DTYPE_BF16}, "BF16 needs compute capability 8.0"},
        {8, {8, 8, 16, GEMM_DTYPE_FP8, WS_GEMM_TRANSPOSED_B}, "FP8 needs compute capability 8.9"},
        {9, {8, 8, 16, GEMM_DTYPE_FP8}, "FP8 needs transpose=b"},
        {9, {8, 8, 17, GEMM_DTYPE_FP8, WS_GEMM_TRANSPOSED_B}, "k must be a multiple of 16"},
    };
    for (const auto &[major_version, values, reason] : rows) {
        mock.major_version = major_version;
        set_up_implementation("gemm", "cublaslt", values);
        assert_has_text(mock.outcome, "skipped: ");
        assert_has_text(mock.outcome, reason);
    }
}

static void the_gemms_report_the_flops_of_the_whole_batch(void **) {
    libraries.algorithms = {{1}};
    for (const char *name : {"cublas", "cublaslt", "tuned"}) {
        set_up_implementation("gemm", name, {8, 8, 8, GEMM_DTYPE_FP32, WS_GEMM_TRANSPOSED_B, 100});
        assert_string_equal(mock.outcome.c_str(), "");
        int product_count = mock.unit == WS_UNIT_FP32 ? 1 : 3; // a split kernel runs three
        assert_true(mock.executed_flops == product_count * 100 * 2 * 8 * 8 * 8);
    }
}

static void cublaslt_tries_bf16x9_on_compute_capability_10(void **) {
#if CUBLAS_VERSION >= 120900
    libraries.algorithms = {{5},
                            {.time_ms = 2, .compute_type = CUBLAS_COMPUTE_32F_EMULATED_16BFX9}};
    for (int major_version : {9, 10, 12}) {
        mock.major_version = major_version;
        ws_call *call = set_up_implementation("gemm", "cublaslt", {8, 8, 8});
        assert_has_text(call->path, major_version == 10 ? "BF16x9 rank 0" : "FP32 rank 0");
        assert_int_equal(mock.unit, major_version == 10 ? WS_UNIT_UNKNOWN : WS_UNIT_FP32);
    }
#else
    skip();
#endif
}

static void cusparse_writes_to_each_calls_output(void **) {
    for (const char *name : {"cusparse-csr", "cusparse-bsr", "cusparse-ell"}) {
        ws_call *call = run_once("sparse-gemm", name, {64, 64, 64, 32, 50});
        call->buffers[GEMM_C] = allocate_zeroed(1);
        ws_find_implementation("sparse-gemm", name)->run(call);
        assert_ptr_equal(libraries.spmm_output, call->buffers[GEMM_C]);
    }
}

static void fft_gives_cublas_a_workspace(void **) {
    run_once("conv", "fft", make_layer_params(WS_FORWARD, SMALL_LAYER));
    assert_int_equal(libraries.cgemm_workspace_bytes, 32 << 20);
}

static void the_convolution_references_declare_their_kernels_and_layout(void **) {
    for (const char *case_name : {"conv", "convnet"}) {
        assert_has_text(ws_find_implementation(case_name, "im2col")->note,
                        "warpstat's own kernels");
        if (const ws_implementation *tf32 = ws_find_implementation(case_name, "cudnn-tf32"))
            assert_int_equal(ws_find_name_index(ws_find_case(case_name)->forms, tf32->form),
                             WS_NHWC);
    }
}

#define MOCK_TEST(test) cmocka_unit_test_setup(test, reset_libraries)

int main() {
    const CMUnitTest tests[] = {
        MOCK_TEST(implementations_report_their_unit_and_flops),
        MOCK_TEST(unpadded_flops_match_enumeration),
        MOCK_TEST(a_network_reports_only_its_timed_passes),
        MOCK_TEST(a_network_of_mixed_units_reports_the_unit_with_most_flops),
        MOCK_TEST(emulated_fp32_has_no_arithmetic_ceiling),
        MOCK_TEST(the_tf32_class_is_skipped_below_compute_capability_8),
        MOCK_TEST(only_unsupported_statuses_are_skips),
        MOCK_TEST(a_missing_library_is_a_skip),
        MOCK_TEST(an_old_or_incomplete_cudnn_is_skipped),
        MOCK_TEST(cublaslt_selects_the_fastest_valid_algorithm),
        MOCK_TEST(cublaslt_rebuilds_its_algorithm_from_the_variant),
        MOCK_TEST(cublaslt_tries_bf16x9_on_compute_capability_10),
        MOCK_TEST(cublaslt_names_the_requirement_that_a_type_violates),
        MOCK_TEST(the_gemms_report_the_flops_of_the_whole_batch),
        MOCK_TEST(cusparse_writes_to_each_calls_output),
        MOCK_TEST(fft_gives_cublas_a_workspace),
        MOCK_TEST(the_convolution_references_declare_their_kernels_and_layout),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
