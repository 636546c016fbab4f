// The polyphase decomposition of backward-data, along one axis.
//
// Output i and tap r meet at the padded pixel h = i stride + r dilation. With
//   r = phase + count * coarse tap,  coarse pixel = i + coarse_dilation * coarse tap,
// that is h = stride * coarse pixel + dilation * phase. So each phase is a convolution of stride 1,
// and no two phases share a pixel.
#ifndef CASES_KERNELS_CONV_PHASES_H
#define CASES_KERNELS_CONV_PHASES_H

#include "cases/kernels/conv/layer.h"

typedef struct {
    int64_t count; // those from `kernel` on have no taps
    int64_t coarse_kernel, coarse_dilation;
} ws_phases;

static inline ws_phases ws_get_phases(ws_layer_axis axis) {
    int64_t divisor = axis.stride; // becomes the greatest common divisor of stride and dilation
    for (int64_t remainder = axis.dilation; remainder;) {
        int64_t next_remainder = divisor % remainder;
        divisor = remainder;
        remainder = next_remainder;
    }
    int64_t count = axis.stride / divisor;
    ws_phases phases = {count, (axis.kernel - 1) / count + 1, axis.dilation / divisor};
    return phases;
}

#endif
