#include "reference/cublaslt/matmul.cuh"

#include "cases/adapter/context.h"
#include "cases/kernels/common/device.cuh"
#include "cases/kernels/gemm/problem.h"

constexpr int MAX_HEURISTIC_RESULTS = 16; // for each compute type

#define TRY(...) WS_VENDOR_TRY(ws_cublaslt_library, __VA_ARGS__)
#define CHECK(call, ...)                                                                           \
    WS_VENDOR_CALL(ws_make_kernel_context(call), ws_cublaslt_library, __VA_ARGS__)

static cublasLtHandle_t handle; // one for the process

static const char *describe_status(int status) {
    return WS_VENDOR_FUNCTION(ws_cublaslt_library, cublasLtGetStatusString)((cublasStatus_t)status);
}

const ws_vendor_library ws_cublaslt_library = {WS_VENDOR_FILE("cublasLt", CUBLAS_VER_MAJOR),
                                               describe_status, ws_cublas_is_unsupported};

static cudaDataType get_data_type(ws_type type) {
    return type == WS_F32    ? CUDA_R_32F
           : type == WS_F16  ? CUDA_R_16F
           : type == WS_BF16 ? CUDA_R_16BF
                             : CUDA_R_8F_E4M3;
}

// cuBLASLt is column-major, so a row-major matrix is described as its transpose.
static bool create_layout(ws_call *call, const ws_gemm_config &config, ws_gemm_matrix matrix,
                          cublasLtMatrixLayout_t *layout) {
    ws_gemm_problem problem = ws_gemm_make_problem(config.shape, config.layout, config.batch_count);
    ws_matrix_view view = ws_gemm_get_stored_view(&problem, matrix);
    ws_type type = matrix == WS_GEMM_MATRIX_C ? config.output_type : config.input_type;
    const auto batch_count = (int32_t)config.batch_count;
    return CHECK(call, cublasLtMatrixLayoutCreate, layout, get_data_type(type), view.column_count,
                 view.row_count, view.row_stride) &&
           (batch_count == 1 ||
            (CHECK(call, cublasLtMatrixLayoutSetAttribute, *layout,
                   CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch_count, sizeof batch_count) &&
             CHECK(call, cublasLtMatrixLayoutSetAttribute, *layout,
                   CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &view.batch_stride,
                   sizeof view.batch_stride)));
}

template <typename Value>
static bool set_attribute(ws_call *call, cublasLtMatmulDesc_t operation,
                          cublasLtMatmulDescAttributes_t attribute, Value value) {
    return CHECK(call, cublasLtMatmulDescSetAttribute, operation, attribute, &value, sizeof value);
}

// cuBLASLt's first operand is B, and its second is A.
static bool set_transposes(ws_call *call, cublasLtMatmulDesc_t operation, ws_gemm_layout layout) {
    return set_attribute<int32_t>(call, operation, CUBLASLT_MATMUL_DESC_TRANSA,
                                  layout & WS_GEMM_TRANSPOSED_B ? CUBLAS_OP_T : CUBLAS_OP_N) &&
           set_attribute<int32_t>(call, operation, CUBLASLT_MATMUL_DESC_TRANSB,
                                  layout & WS_GEMM_TRANSPOSED_A ? CUBLAS_OP_T : CUBLAS_OP_N);
}

static bool create_operations(ws_call *call, ws_cublaslt_matmul *matmul) {
    cublasLtMatmulDesc_t *operations = matmul->operations;
    ws_type input_type = matmul->config.input_type;
#if CUBLAS_VERSION >= 120900 // an older library at run time rejects the type, and leaves it nullptr
    if (input_type == WS_F32 && ws_get_device_attribute(cudaDevAttrComputeCapabilityMajor) == 10)
        TRY(cublasLtMatmulDescCreate, &operations[WS_CUBLASLT_BF16X9],
            CUBLAS_COMPUTE_32F_EMULATED_16BFX9, CUDA_R_32F);
#endif
    bool ok = CHECK(call, cublasLtMatmulDescCreate, &operations[WS_CUBLASLT_FP32],
                    CUBLAS_COMPUTE_32F, CUDA_R_32F);
    if (ok && input_type == WS_F8_E4M3)
        ok = CHECK(call, cublasLtMatmulDescCreate, &operations[WS_CUBLASLT_FAST_ACCUM],
                   CUBLAS_COMPUTE_32F, CUDA_R_32F) &&
             set_attribute<int8_t>(call, operations[WS_CUBLASLT_FAST_ACCUM],
                                   CUBLASLT_MATMUL_DESC_FAST_ACCUM, 1);
    for (cublasLtMatmulDesc_t operation : matmul->operations)
        ok = ok && (!operation || set_transposes(call, operation, matmul->config.layout));
    return ok;
}

bool ws_cublaslt_create_matmul(ws_call *call, ws_cublaslt_matmul *matmul) {
    if (!handle && !CHECK(call, cublasLtCreate, &handle))
        return false;
    const uint64_t workspace_bytes = WS_CUBLAS_WORKSPACE_BYTES;
    matmul->workspace = ws_device_memory(call, workspace_bytes);
    return matmul->workspace && create_operations(call, matmul) &&
           create_layout(call, matmul->config, WS_GEMM_MATRIX_A, &matmul->a_layout) &&
           create_layout(call, matmul->config, WS_GEMM_MATRIX_B, &matmul->b_layout) &&
           create_layout(call, matmul->config, WS_GEMM_MATRIX_C, &matmul->c_layout) &&
           CHECK(call, cublasLtMatmulPreferenceCreate, &matmul->preference) &&
           CHECK(call, cublasLtMatmulPreferenceSetAttribute, matmul->preference,
                 CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspace_bytes,
                 sizeof workspace_bytes);
}

void ws_cublaslt_destroy_matmul(const ws_cublaslt_matmul &matmul) {
    for (cublasLtMatmulDesc_t operation : matmul.operations)
        if (operation)
            TRY(cublasLtMatmulDescDestroy, operation);
    for (cublasLtMatrixLayout_t layout : {matmul.a_layout, matmul.b_layout, matmul.c_layout})
        if (layout)
            TRY(cublasLtMatrixLayoutDestroy, layout);
    if (matmul.preference)
        TRY(cublasLtMatmulPreferenceDestroy, matmul.preference);
}

// Only for 32-bit attributes.
static int get_attribute(const cublasLtMatmulAlgo_t &algorithm,
                         cublasLtMatmulAlgoConfigAttributes_t attribute) {
    int32_t value = 0;
    size_t written_bytes = 0;
    TRY(cublasLtMatmulAlgoConfigGetAttribute, &algorithm, attribute, &value, sizeof value,
        &written_bytes);
    return value;
}

static ws_cublaslt_candidate create_candidate(ws_cublaslt_compute_type compute_type, int rank,
                                              const cublasLtMatmulAlgo_t &algorithm) {
    static const char *const compute_type_names[] = {"FP32", "BF16x9", "Fast accumulation"};
    ws_cublaslt_candidate candidate = {compute_type, algorithm};
    snprintf(candidate.name, sizeof candidate.name, "%s rank %d: algorithm %d, tile %d, split-K %d",
             compute_type_names[compute_type], rank,
             get_attribute(algorithm, CUBLASLT_ALGO_CONFIG_ID),
             get_attribute(algorithm, CUBLASLT_ALGO_CONFIG_TILE_ID),
             get_attribute(algorithm, CUBLASLT_ALGO_CONFIG_SPLITK_NUM));
    return candidate;
}

// Returns the documented requirement of cuBLASLt that `config` violates, or nullptr. It explains an
// empty result of the heuristic, so a library that lifts a requirement is not held to it.
static const char *find_violated_requirement(const ws_gemm_config &config) {
    int major = ws_get_device_attribute(cudaDevAttrComputeCapabilityMajor),
        minor = ws_get_device_attribute(cudaDevAttrComputeCapabilityMinor);
    if (config.input_type == WS_BF16 && major < 8)
        return "BF16 needs compute capability 8.0 or later";
    if (config.input_type != WS_F8_E4M3)
        return nullptr;
    if (10 * major + minor < 89)
        return "FP8 needs compute capability 8.9 or later";
    if (config.layout != WS_GEMM_TRANSPOSED_B && major != 10)
        return "FP8 needs transpose=b on this GPU";
    if (config.shape.k % 16 || config.shape.n % 8)
        return "FP8 needs rows aligned to 16 bytes, so k must be a multiple of 16, and n of 8";
    return nullptr;
}

std::vector<ws_cublaslt_candidate> ws_cublaslt_list_candidates(ws_call *call,
                                                               const ws_cublaslt_matmul &matmul) {
    std::vector<ws_cublaslt_candidate> candidates;
    const char *requirement = find_violated_requirement(matmul.config);
    for (ws_cublaslt_compute_type compute_type :
         {WS_CUBLASLT_FP32, WS_CUBLASLT_BF16X9, WS_CUBLASLT_FAST_ACCUM}) {
        if (!matmul.operations[compute_type])
            continue;
        cublasLtMatmulHeuristicResult_t results[MAX_HEURISTIC_RESULTS] = {};
        int result_count = 0;
        int status = TRY(cublasLtMatmulAlgoGetHeuristic, handle, matmul.operations[compute_type],
                         matmul.b_layout, matmul.a_layout, matmul.c_layout, matmul.c_layout,
                         matmul.preference, MAX_HEURISTIC_RESULTS, results, &result_count);
        // The other compute types need not support every shape.
        if (compute_type == WS_CUBLASLT_FP32 && !requirement &&
            !ws_vendor_check_status(ws_make_kernel_context(call), &ws_cublaslt_library,
                                    "cublasLtMatmulAlgoGetHeuristic", status))
            return {};
        for (int rank = 0; status == CUBLAS_STATUS_SUCCESS && rank < result_count; rank++)
            if (results[rank].state == CUBLAS_STATUS_SUCCESS)
                candidates.push_back(create_candidate(compute_type, rank, results[rank].algo));
    }
    if (candidates.empty())
        ws_skip(call, "cuBLASLt's heuristic offers no algorithm for this shape%s%s",
                requirement ? ": " : "", requirement ? requirement : "");
    return candidates;
}

// In column-major terms, C^T = B^T A^T.
int ws_cublaslt_enqueue(const ws_cublaslt_matmul &matmul, const ws_cublaslt_candidate &candidate,
                        void *const *buffers, ws_stream stream) {
    const float alpha = 1, beta = 0;
    return TRY(cublasLtMatmul, handle, matmul.operations[candidate.compute_type], &alpha,
               buffers[GEMM_B], matmul.b_layout, buffers[GEMM_A], matmul.a_layout, &beta,
               buffers[GEMM_C], matmul.c_layout, buffers[GEMM_C], matmul.c_layout,
               &candidate.algorithm, matmul.workspace, WS_CUBLAS_WORKSPACE_BYTES, stream);
}
