// The interface of a kernel that `tuned` can select for NCHW tensors. dispatch.cu lists them.
#ifndef CASES_KERNELS_CONV_KERNEL_H
#define CASES_KERNELS_CONV_KERNEL_H

#include "cases/kernels/conv/algorithm.h"
#include "cases/kernels/tuning/candidates.h"

typedef struct {
    // Offers each configuration that can run the pass on this GPU, which may be none. The
    // dispatcher sets their `kernel`.
    void (*offer_candidates)(ws_candidate_list *list, ws_layer layer, ws_pass pass);
    // As in ws_conv_algorithm, for a candidate that was offered for plan->layer and plan->pass.
    bool (*create_plan)(ws_kernel_context context, ws_conv_plan *plan,
                        const ws_candidate *candidate);
    void (*enqueue)(ws_kernel_context context, const ws_conv_plan *plan, ws_conv_tensors tensors);
} ws_conv_kernel;

WS_EXTERN_C const ws_conv_kernel ws_unpacked_gemm_kernel, ws_implicit_gemm_kernel,
    ws_few_channels_kernel, ws_winograd_kernel, ws_gemm_col2im_kernel, ws_padded_gemm_kernel,
    ws_grouped_kernel, ws_untiled_conv_kernel, ws_direct_nchw_kernel;
// Runs any layer, slowly. It offers a candidate only to an empty list.
WS_EXTERN_C const ws_conv_kernel ws_naive_kernel;

#endif
