// The dense product that a reference computes for a case of the GEMM family.
#ifndef REFERENCE_GEMM_CONFIG_H
#define REFERENCE_GEMM_CONFIG_H

#include "cases/gemm/gemm.h"

// ws_gemm_get_config for `gemm`, and ws_get_plain_config for the other cases.
typedef ws_gemm_config ws_config_getter(const int64_t *params);

// Reads only m, n and k, since the cases' further parameters differ.
static inline ws_gemm_config ws_get_plain_config(const int64_t *params) {
    return {ws_gemm_shape_of(params), WS_GEMM_PLAIN, 1, WS_F32, WS_F32};
}

#endif
