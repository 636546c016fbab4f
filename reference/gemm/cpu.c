// The reference `cpu` of `gemm`.
#include "cases/gemm/gemm.h"
#include "cases/kernels/gemm/problem.h"
#include "warpstat_elements.h"

#include <string.h>

// The loop order keeps the innermost loop contiguous in B.
static void multiply_matrices(ws_gemm_config config, const float *a, const float *b,
                              float *restrict c) {
    int64_t m = config.shape.m, n = config.shape.n, k = config.shape.k;
    ws_gemm_problem problem = ws_gemm_make_problem(config.shape, config.layout, 1);
    ws_matrix_view a_view = ws_gemm_get_view(&problem, WS_GEMM_MATRIX_A);
    memset(c, 0, (size_t)(m * n) * sizeof *c);
    for (int64_t row = 0; row < m; row++, a += a_view.row_stride, c += n)
        if (config.layout & WS_GEMM_TRANSPOSED_B)
            for (int64_t column = 0; column < n; column++)
                for (int64_t i = 0; i < k; i++)
                    c[column] += a[i * a_view.column_stride] * b[column * k + i];
        else
            for (int64_t i = 0; i < k; i++) {
                float a_value = a[i * a_view.column_stride];
                for (int64_t column = 0; column < n; column++)
                    c[column] += a_value * b[i * n + column];
            }
}

// The narrow types are converted to FP32, one batch entry at a time, in call->state.
static void allocate_conversions(ws_call *call) {
    ws_gemm_config config = ws_gemm_get_config(call->params);
    int64_t m = config.shape.m, n = config.shape.n, k = config.shape.k;
    if (config.input_type != WS_F32)
        call->state = ws_host_memory(call, (size_t)(m * k + k * n + m * n) * sizeof(float));
}

static void decode_matrix(ws_type type, const void *buffer, int64_t entry, int64_t count,
                          float *values) {
    for (int64_t index = 0; index < count; index++)
        values[index] = (float)ws_get_element_value(type, buffer, entry * count + index);
}

static void run_gemm(ws_call *call) {
    ws_gemm_config config = ws_gemm_get_config(call->params);
    int64_t a_count = config.shape.m * config.shape.k, b_count = config.shape.k * config.shape.n,
            c_count = config.shape.m * config.shape.n;
    void *const *buffers = call->buffers;
    for (int64_t entry = 0; entry < config.batch_count; entry++) {
        if (config.input_type == WS_F32) {
            multiply_matrices(config, (float *)buffers[GEMM_A] + entry * a_count,
                              (float *)buffers[GEMM_B] + entry * b_count,
                              (float *)buffers[GEMM_C] + entry * c_count);
            continue;
        }
        float *a = call->state, *b = a + a_count, *c = b + b_count;
        decode_matrix(config.input_type, buffers[GEMM_A], entry, a_count, a);
        decode_matrix(config.input_type, buffers[GEMM_B], entry, b_count, b);
        multiply_matrices(config, a, b, c);
        for (int64_t index = 0; index < c_count; index++)
            ws_set_element_value(config.output_type, buffers[GEMM_C], entry * c_count + index,
                                 c[index]);
    }
}

static const ws_implementation cpu = {
    .case_name = "gemm",
    .name = "cpu",
    .note = "A naive single-threaded triple loop, which accumulates in FP32.",
    .reference = true,
    .on_host = true,
    .budget_flops = 3e8,
    .set_up = allocate_conversions,
    .run = run_gemm,
    .supports = "dtype transpose batch",
};
WS_IMPLEMENTATION(cpu)
