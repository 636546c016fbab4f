// The split-FP16 GEMM: C = A B at FP32 accuracy on Hopper's FP16 tensor cores. launch.cuh runs the
// same plans on operands that are not dense FP32 matrices.
#ifndef CASES_KERNELS_GEMM_SPLIT_FP16_SPLIT_FP16_H
#define CASES_KERNELS_GEMM_SPLIT_FP16_SPLIT_FP16_H

#include "cases/kernels/gemm/kernel.h"

typedef struct ws_split_fp16_plan ws_split_fp16_plan;

// The operand types. An operand that is much larger than the other may stay unpacked, and be split
// in the mainloop: either operand with WS_OPERANDS_DENSE, and B with WS_OPERANDS_QUANTIZED.
typedef enum { WS_OPERANDS_GENERIC, WS_OPERANDS_DENSE, WS_OPERANDS_QUANTIZED } ws_operand_kind;

// Whether this GPU runs the program's sm_90a code.
WS_EXTERN_C bool ws_has_sm90a_code();

// Whether this GPU runs code for sm_80 or later, which every split-FP16 kernel needs.
WS_EXTERN_C bool ws_has_sm80_code();

// The parts of a ws_gemm_kernel. ws_gemm_kernel_plan.state is a ws_split_fp16_plan, and its
// workspace needs no initialization. Only dense operands may need a WS_GEMM_FEATURE.
WS_EXTERN_C void ws_split_fp16_offer_candidates(const ws_gemm_problem *problem,
                                                ws_operand_kind operand_kind,
                                                ws_candidate_list *list);
WS_EXTERN_C bool ws_split_fp16_create_plan(ws_kernel_context context,
                                           const ws_gemm_problem *problem,
                                           const ws_candidate *candidate,
                                           ws_gemm_kernel_plan *kernel_plan);

// For dense FP32 matrices.
extern const ws_gemm_kernel ws_split_fp16_kernel;

#endif
