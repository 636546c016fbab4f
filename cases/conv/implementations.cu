// The implementations of `conv` that run one algorithm of the kernel library.
#include "cases/conv/driver.h"
#include "cases/conv/notes.h"
#include "cases/kernels/conv/direct/direct.h"
#include "cases/kernels/conv/fft/fft.h"

WS_CONV_IMPLEMENTATION(ws_direct_chwn_algorithm, .name = "direct", .note = WS_DIRECT_NOTE,
                       .form = "CHWN")

WS_CONV_IMPLEMENTATION(ws_fft_algorithm, .name = "fft", .note = WS_FFT_NOTE)
