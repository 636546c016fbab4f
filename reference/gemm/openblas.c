// The reference `openblas` of `gemm`.
#include "reference/openblas.h"
#include "cases/gemm/gemm.h"
#include "cases/kernels/gemm/problem.h"

#include <cblas.h>

// A long call has no warm-up, so set-up starts the threads outside the timed region. A short call
// may not use them, and its warm-up starts them if it does.
static void start_threads(ws_call *call) {
    constexpr double MIN_FLOPS = 1e7;
    if (ws_gemm_flops(ws_gemm_shape_of(call->params)) >= MIN_FLOPS)
        ws_start_openblas_threads();
}

static void run_gemm(ws_call *call) {
    ws_gemm_config config = ws_gemm_get_config(call->params);
    ws_gemm_problem problem = ws_gemm_make_problem(config.shape, config.layout, config.batch_count);
    const float *a = call->buffers[GEMM_A], *b = call->buffers[GEMM_B];
    float *c = call->buffers[GEMM_C];
    for (int64_t entry = 0; entry < problem.batch_count; entry++)
        cblas_sgemm(CblasRowMajor,
                    problem.layout & WS_GEMM_TRANSPOSED_A ? CblasTrans : CblasNoTrans,
                    problem.layout & WS_GEMM_TRANSPOSED_B ? CblasTrans : CblasNoTrans,
                    (int)problem.shape.m, (int)problem.shape.n, (int)problem.shape.k, 1,
                    a + entry * problem.stride_a, (int)problem.lda, b + entry * problem.stride_b,
                    (int)problem.ldb, 0, c + entry * problem.stride_c, (int)problem.ldc);
}

static ws_implementation openblas = {
    .case_name = "gemm",
    .name = "openblas",
    .note = "cblas_sgemm, on every core.",
    .reference = true,
    .on_host = true,
    .budget_flops = 5e9,
    .set_up = start_threads,
    .run = run_gemm,
    .supports = "transpose batch",
};
WS_OPENBLAS_REFERENCE(openblas)
