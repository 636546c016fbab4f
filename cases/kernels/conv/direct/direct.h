// Direct convolution in SIMT FP32, on any GPU and with no library.
#ifndef CASES_KERNELS_CONV_DIRECT_DIRECT_H
#define CASES_KERNELS_CONV_DIRECT_DIRECT_H

#include "cases/kernels/conv/algorithm.h"

WS_EXTERN_C const ws_conv_algorithm ws_direct_chwn_algorithm; // for CHWN tensors

#endif
