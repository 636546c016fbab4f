// The implementations of `convnet` that use the kernel library.
#include "cases/conv/notes.h"
#include "cases/convnet/driver.h"
#include "cases/convnet/fully_connected.h"
#include "cases/kernels/conv/direct/direct.h"
#include "cases/kernels/conv/dispatch.h"
#include "cases/kernels/conv/fft/fft.h"

static const ws_network_config direct = {&ws_direct_chwn_algorithm, &ws_fully_connected_cublas,
                                         &ws_gpu_bias_relu_pool};
WS_NET_IMPLEMENTATION(direct, .name = "direct", .note = WS_DIRECT_NOTE, .form = "CHWN")

static const ws_network_config fft = {&ws_fft_algorithm, &ws_fully_connected_cublas,
                                      &ws_gpu_bias_relu_pool};
WS_NET_IMPLEMENTATION(fft, .name = "fft", .note = WS_FFT_NOTE)

static const ws_network_config tuned = {&ws_tuned_algorithm, &ws_fully_connected_tuned,
                                        &ws_gpu_bias_relu_pool, true};
WS_NET_IMPLEMENTATION(
    tuned, .name = "tuned",
    .note = "The tuned implementations of conv and gemm, with fused bias, ReLU and pooling.")
