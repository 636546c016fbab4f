// The common part of the kernels that run a pass as the implicit GEMM of another layer. One tensor
// of that layer is at the start of the workspace, and the others are the caller's.
#ifndef CASES_KERNELS_CONV_NESTED_GEMM_H
#define CASES_KERNELS_CONV_NESTED_GEMM_H

#include "cases/kernels/conv/kernel.h"

// Offers the implicit GEMMs of `gemm_layer` in `family`, and adds `extra_ns` to their estimates.
WS_EXTERN_C void ws_offer_nested_gemms(ws_candidate_list *list, ws_layer gemm_layer, ws_pass pass,
                                       const char *family, double extra_ns);

// `workspace_tensor` is CONV_FIRST or CONV_RESULT. `variant_prefix` precedes the GEMM's variant.
WS_EXTERN_C bool ws_create_nested_gemm(ws_kernel_context context, ws_conv_plan *plan,
                                       const ws_candidate *candidate, ws_layer gemm_layer,
                                       int workspace_tensor, const char *variant_prefix);

WS_EXTERN_C void ws_enqueue_nested_gemm(ws_kernel_context context, const ws_conv_plan *plan,
                                        ws_conv_tensors tensors);

#endif
