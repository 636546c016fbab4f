// The case `im2col`: the transform that cases/kernels/conv/im2col.h defines.
#ifndef CASES_IM2COL_IM2COL_H
#define CASES_IM2COL_IM2COL_H

#include "cases/conv/conv.h"
#include "cases/kernels/conv/im2col.h"

enum { IM2COL_BATCH, IM2COL_CHANNELS, IM2COL_SIZE, IM2COL_KERNEL, IM2COL_STRIDE, IM2COL_PAD };
enum { IM2COL_IMAGES, IM2COL_MATRIX }; // buffers

// Returns the layer that `params` describe. Its filter count is 0.
WS_PORTABLE ws_layer ws_im2col_layer(const int64_t *params) {
    ws_layer layer = {params[IM2COL_BATCH],
                      params[IM2COL_CHANNELS],
                      0,
                      params[IM2COL_SIZE],
                      params[IM2COL_KERNEL],
                      params[IM2COL_STRIDE],
                      params[IM2COL_PAD],
                      0,
                      0,
                      0,
                      0,
                      0};
    return layer;
}

WS_EXTERN const ws_oracle ws_im2col_oracle;

#endif
