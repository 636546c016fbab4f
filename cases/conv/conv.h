// The case `conv`: one pass of one convolution layer, as defined in layer.h.
#ifndef CASES_CONV_CONV_H
#define CASES_CONV_CONV_H

#include "cases/kernels/conv/layer.h"
#include "warpstat.h"

// Parameter indices. The buffer indices are CONV_FIRST, CONV_SECOND and CONV_RESULT, and
// ws_problem.form is a ws_layout.
enum {
    CONV_PASS,
    CONV_BATCH,
    CONV_CHANNELS,
    CONV_FILTERS,
    CONV_SIZE,
    CONV_KERNEL,
    CONV_STRIDE,
    CONV_PAD,
    // These have their defaults unless an implementation lists them in `supports`.
    CONV_WIDTH,
    CONV_KERNEL_WIDTH,
    CONV_PAD_WIDTH,
    CONV_DILATION,
    CONV_GROUPS
};

WS_PORTABLE ws_layer ws_layer_of(const int64_t *params) {
    ws_layer layer = {params[CONV_BATCH],     params[CONV_CHANNELS], params[CONV_FILTERS],
                      params[CONV_SIZE],      params[CONV_KERNEL],   params[CONV_STRIDE],
                      params[CONV_PAD],       params[CONV_WIDTH],    params[CONV_KERNEL_WIDTH],
                      params[CONV_PAD_WIDTH], params[CONV_DILATION], params[CONV_GROUPS]};
    return ws_normalize_layer(layer);
}

#endif
