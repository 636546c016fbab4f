// Incorrect host GEMMs, which the check would accept if its error limit grew too fast with k,
// and a correct one in TF32.
#include "cases/gemm/gemm.h"

#include <string.h>

static float mask_bits(float value, uint32_t mask) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits &= mask;
    memcpy(&value, &bits, sizeof value);
    return value;
}

// Computes C from the first term_count of the k terms, and the bits of `operand_mask`.
static void multiply_prefix(ws_call *call, int64_t term_count, uint32_t operand_mask) {
    ws_gemm_shape shape = ws_gemm_shape_of(call->params);
    const float *a = call->buffers[GEMM_A], *b = call->buffers[GEMM_B];
    float *c = call->buffers[GEMM_C];
    memset(c, 0, (size_t)(shape.m * shape.n) * sizeof *c);
    for (int64_t row = 0; row < shape.m; row++)
        for (int64_t i = 0; i < term_count; i++)
            for (int64_t column = 0; column < shape.n; column++)
                c[row * shape.n + column] += mask_bits(a[row * shape.k + i], operand_mask) *
                                             mask_bits(b[i * shape.n + column], operand_mask);
}

static void multiply_in_tf32(ws_call *call) {
    multiply_prefix(call, ws_gemm_shape_of(call->params).k, UINT32_MAX << 13);
}

static void write_zeros(ws_call *call) {
    multiply_prefix(call, 0, UINT32_MAX);
}

static void drop_last_term(ws_call *call) {
    multiply_prefix(call, ws_gemm_shape_of(call->params).k - 1, UINT32_MAX);
}

#define REGISTER(id, label, function, accuracy_class)                                              \
    static const ws_implementation id = {.case_name = "gemm",                                      \
                                         .name = (label),                                          \
                                         .on_host = true,                                          \
                                         .accuracy = (accuracy_class),                             \
                                         .run = (function)};                                       \
    WS_IMPLEMENTATION(id)
REGISTER(truncated, "truncated-tf32", multiply_in_tf32, WS_TF32)
REGISTER(zeros, "bad-zeros", write_zeros, WS_FP32)
REGISTER(zeros_tf32, "bad-zeros-tf32", write_zeros, WS_TF32)
REGISTER(drop_last, "bad-drop-last", drop_last_term, WS_FP32)
