// col2im, the adjoint of im2col: each pixel of the images is the sum of the elements of an im2col
// matrix that correspond to it.
#ifndef CASES_KERNELS_CONV_COL2IM_H
#define CASES_KERNELS_CONV_COL2IM_H

#include "cases/kernels/conv/layer.h"

// Element [c][r][s][n][i][j] of the matrix is at ((c kernel + r) kernel_width + s) row_pitch + n
// image_pitch + i (output width) + j.
typedef struct {
    const float *elements;
    int64_t row_pitch, image_pitch;
} ws_im2col_matrix;

// Writes NCHW images; batch x size x width must be below 2^31. With `use_dependent_launch`, the
// kernel may start before its predecessor ends.
WS_EXTERN_C void ws_col2im_enqueue(ws_layer layer, ws_im2col_matrix matrix, float *images,
                                   bool use_dependent_launch, cudaStream_t stream);

#endif
