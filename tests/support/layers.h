// Seeded convolution layers.
#ifndef TESTS_SUPPORT_LAYERS_H
#define TESTS_SUPPORT_LAYERS_H

#include "cases/conv/conv.h"

// Returns a valid layer that uses every field, and is small enough for loops on the host.
static inline ws_layer ws_draw_small_layer(uint64_t *draw_count) {
    static const int limits[] = {2, 3, 3, 9, 7, 5, 4, 9, 7, 4, 6, 3};
    int64_t draws[sizeof limits / sizeof *limits];
    for (size_t i = 0; i < sizeof limits / sizeof *limits; i++)
        draws[i] = 1 + (int64_t)(ws_random(17, (*draw_count)++) % (uint64_t)limits[i]);
    int64_t group_count = draws[11], dilation = draws[10] > 4 ? 1 : draws[10];
    ws_layer layer = {draws[0],
                      draws[1] * group_count,
                      draws[2] * group_count,
                      draws[3],
                      draws[4],
                      draws[5],
                      draws[6] - 1,
                      draws[7],
                      draws[8],
                      draws[9] - 1,
                      dilation,
                      group_count};
    // Shrinks the kernel to fit.
    layer.kernel = 1 + (layer.kernel - 1) % ((layer.size + 2 * layer.pad - 1) / dilation + 1);
    layer.kernel_width =
        1 + (layer.kernel_width - 1) % ((layer.width + 2 * layer.pad_width - 1) / dilation + 1);
    return layer;
}

#endif
