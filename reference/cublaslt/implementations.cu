// The reference `cublaslt` of the three GEMM cases, on dense A, B and C.
#include "cases/adapter/context.h"
#include "reference/cublaslt/search.cuh"

#include <string.h>

struct gemm_plan {
    ws_cublaslt_matmul matmul;
    ws_cublaslt_candidate candidate;
};

// The search runs once, during the check. Every later set-up reads the selected candidate's name
// from call->path.
static const ws_cublaslt_candidate *
select_candidate(ws_call *call, const ws_cublaslt_matmul &matmul,
                 const std::vector<ws_cublaslt_candidate> &candidates) {
    if (!*call->path)
        return ws_cublaslt_find_fastest(call, matmul, candidates);
    for (const ws_cublaslt_candidate &candidate : candidates)
        if (strcmp(candidate.name, call->path) == 0)
            return &candidate;
    ws_fail(call, "cuBLASLt no longer offers '%s', which the check chose; start a new run",
            call->path);
    return nullptr;
}

template <ws_config_getter get_config>
static void create_plan(ws_call *call) {
    auto *plan = (gemm_plan *)(call->state = ws_host_memory(call, sizeof(gemm_plan)));
    if (!plan)
        return;
    ws_gemm_config config = plan->matmul.config = get_config(call->params);
    if (!ws_cublaslt_create_matmul(call, &plan->matmul))
        return;
    std::vector<ws_cublaslt_candidate> candidates = ws_cublaslt_list_candidates(call, plan->matmul);
    const ws_cublaslt_candidate *selected =
        candidates.empty() ? nullptr : select_candidate(call, plan->matmul, candidates);
    if (!selected)
        return;
    plan->candidate = *selected;
    memcpy(call->path, selected->name, sizeof call->path);
    if (config.input_type != WS_F32) // the harness then selects the tensor rate of the type
        return;
    // The emulating compute type permits the tensor cores, but does not guarantee them.
    double flops = (double)config.batch_count * ws_gemm_flops(config.shape);
    ws_report_arithmetic(call, selected->compute_type == WS_CUBLASLT_FP32
                                   ? ws_cublas_get_arithmetic(flops, CUBLAS_DEFAULT_MATH)
                                   : ws_arithmetic{WS_OP_CLASS_UNKNOWN, 0});
}

static void run_plan(ws_call *call) {
    const auto *plan = (const gemm_plan *)call->state;
    int status = ws_cublaslt_enqueue(plan->matmul, plan->candidate, call->buffers, call->stream);
    ws_vendor_check_status(ws_make_kernel_context(call), &ws_cublaslt_library, "cublasLtMatmul",
                           status);
}

static void destroy_plan(ws_call *call) {
    if (call->state)
        ws_cublaslt_destroy_matmul(((const gemm_plan *)call->state)->matmul);
}

template <ws_config_getter get_config = ws_get_plain_config>
static constexpr ws_implementation create_descriptor(const char *case_name, const char *layout,
                                                     const char *supports = nullptr) {
    return {.case_name = case_name,
            .name = "cublaslt",
            .note = "cublasLtMatmul on dense matrices with TF32 off: the fastest accurate "
                    "algorithm among those that its heuristic offers, found by timing them.",
            .reference = true,
            .form = layout,
            .set_up = create_plan<get_config>,
            .run = run_plan,
            .tear_down = destroy_plan,
            .supports = supports};
}

static constexpr ws_implementation gemm =
    create_descriptor<ws_gemm_get_config>("gemm", nullptr, "dtype transpose batch");
WS_IMPLEMENTATION(gemm)

static constexpr ws_implementation sparse_gemm = create_descriptor("sparse-gemm", "dense");
WS_IMPLEMENTATION(sparse_gemm)

static constexpr ws_implementation quantized_gemm = create_descriptor("quantized-gemm", "decoded");
WS_IMPLEMENTATION(quantized_gemm)
