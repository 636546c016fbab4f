// The algorithm of `tuned`: for NCHW tensors, runs the kernel that the tuner finds fastest for the
// layer and the GPU.
#ifndef CASES_KERNELS_CONV_DISPATCH_H
#define CASES_KERNELS_CONV_DISPATCH_H

#include "cases/kernels/conv/algorithm.h"

WS_EXTERN_C const ws_conv_algorithm ws_tuned_algorithm;

#endif
