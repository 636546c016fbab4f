// Definition of the gemm case: its buffers, flop count and default sweeps.
#include "cases/gemm/gemm.h"

static const char *const dtype_names[] = {"fp32", "fp16", "bf16", "fp8", nullptr};
static const char *const transpose_names[] = {"none", "a", "b", "both", nullptr};
// The values of `a_values`, and the ws_problem.inputs of each.
static const char *const a_value_names[] = {"default", "softmax", "log-normal", nullptr};
static const char *const a_value_inputs[] = {nullptr, "softmax,uniform", "log-normal,uniform"};

// Saturates instead of overflowing, so that the harness rejects the buffer by its size.
static int64_t count_elements(int64_t batch_count, int64_t matrix_elements) {
    return matrix_elements > INT64_MAX / batch_count ? INT64_MAX : batch_count * matrix_elements;
}

static const char *describe_problem(ws_problem *problem) {
    ws_gemm_config config = ws_gemm_get_config(problem->params);
    int64_t m = config.shape.m, n = config.shape.n, k = config.shape.k, batch = config.batch_count;
    problem->buffers[GEMM_A] =
        (ws_buffer){"A", WS_INPUT, config.input_type, .count = count_elements(batch, m * k)};
    problem->buffers[GEMM_B] =
        (ws_buffer){"B", WS_INPUT, config.input_type, .count = count_elements(batch, k * n)};
    problem->buffers[GEMM_C] = (ws_buffer){"C", WS_OUTPUT, config.output_type,
                                           .count = count_elements(batch, m * n), .terms = k};
    problem->buffers[GEMM_A].row_length = config.layout & WS_GEMM_TRANSPOSED_A ? m : k;
    problem->buffers[GEMM_B].row_length = config.layout & WS_GEMM_TRANSPOSED_B ? k : n;
    problem->inputs = a_value_inputs[problem->params[GEMM_A_VALUES]];
    problem->flops = (double)batch * ws_gemm_flops(config.shape);
    return nullptr;
}

static const ws_case gemm = {
    .name = "gemm",
    .summary = "Matrix multiplication (GEMM) of two dense matrices, in FP32 unless stated.",
    .params = {GEMM_SIDE("m"),
               GEMM_SIDE("n"),
               GEMM_SIDE("k"),
               {"dtype", .choices = dtype_names, .default_value = "fp32"},
               {"transpose", .choices = transpose_names, .default_value = "none"},
               {"batch", .least = 1, .most = INT32_MAX, .default_value = "1"},
               {"a_values", .choices = a_value_names, .default_value = "default",
                .affects_only_inputs = true}},
    .sweeps =
        {
            {"m,n,k=256,512,1024,1536,2048,2560,3072,3584,4096,8192", WS_KERNEL},
            {"m=1,16,128 n,k=8192", WS_KERNEL},
            {"m=30000 n,k=64", WS_KERNEL},
            {"m=1752 n=4720 k=584", WS_KERNEL},
            {"m,n,k=3001", WS_KERNEL},
            {"m,n,k=4096", WS_BATCH | WS_PAGEABLE, WS_HEADLINE},
            {"m,n,k=4096", WS_SUSTAINED, .only = (const char *const[]){"tuned", "cublas", nullptr}},
            {"m,n,k=256,4096", WS_ROUNDTRIP, WS_QUICK},
            {"m,n,k=1024", WS_ROUNDTRIP},
            {"m,n,k=32,512", WS_PAGEABLE | WS_HOST}, // either side of the break-even size
            {"m,n,k=256", WS_HOST, WS_QUICK},
            {"m=16 n,k=8192 transpose=b", WS_KERNEL, WS_OMIT_WITH_SET},
            {"m,n,k=4096 a_values=log-normal", WS_KERNEL, WS_OMIT_WITH_SET},
            {"m,n,k=512 batch=64", WS_KERNEL, WS_OMIT_WITH_SET},
            {"m,n,k=4096 dtype=bf16,fp8 transpose=b", WS_KERNEL, WS_OMIT_WITH_SET},
        },
    .describe = describe_problem,
    .oracle = &ws_gemm_oracle,
    .repeatable = true,
};
WS_CASE(gemm)
