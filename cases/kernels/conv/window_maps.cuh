// The im2col index mapping: which pixels of x, w and y a pass's GEMM indices address. A block is a
// rectangle of pixels.
//
//   pass             m               k             n
//   forward          blocks of y     taps over x   filters x pixels of a block
//   backward-filter  filter taps     pixels of y   filters
//   backward-data    blocks of dx    taps over dy  channels x pixels of a block
#ifndef CASES_KERNELS_CONV_WINDOW_MAPS_CUH
#define CASES_KERNELS_CONV_WINDOW_MAPS_CUH

#include "cases/kernels/conv/layer.h"

// Windows along the rows or the columns of a plane of `size` pixels: position i and tap r address
// the pixel start + i stride + r dilation. Pixels outside the plane are padding.
struct ws_window_map {
    int64_t size = 1, position_count = 1, tap_count = 1, start = 0, stride = 1, dilation = 1;
};

// In each tensor, the positions share a GEMM index with the outer dimension (images or filters),
// and the taps share one with the channels.
struct ws_window_maps {
    ws_window_map x, w, y;
};

// `fold_factor` is as in ws_make_gemm_views.
ws_window_maps ws_make_window_maps(ws_layer_axis axis, ws_pass pass, int fold_factor = 1);

#endif
