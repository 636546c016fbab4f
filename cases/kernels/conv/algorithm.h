// The interface of a convolution algorithm. A plan covers one pass of one layer.
#ifndef CASES_KERNELS_CONV_ALGORITHM_H
#define CASES_KERNELS_CONV_ALGORITHM_H

#include "cases/kernels/common/arithmetic.h"
#include "cases/kernels/common/context.h"
#include "cases/kernels/conv/layer.h"

// The plan for one pass of one layer.
typedef struct {
    ws_layer layer;
    ws_pass pass;
    // The passes of a network share one workspace, so its content is undefined when a pass starts.
    size_t workspace_bytes;
    // The selected kernel variant. On entry to `create_plan` it may hold the variant of an earlier
    // plan for the same pass, so that an expensive search runs once. convnet stores only its first
    // word, of at most 15 bytes.
    char variant[WS_MAX_VARIANT_BYTES];
    void *state;              // private to the algorithm
    ws_layout layout;         // an input, for an algorithm that supports several
    bool fuses_relu;          // the algorithm applies the `bias` and `relu_mask` of ws_conv_tensors
    ws_arithmetic arithmetic; // unchanged by a `create_plan` that cannot determine it
} ws_conv_plan;

typedef struct {
    const float *first, *second;
    float *result;
    void *workspace; // aligned to 256 bytes, as the tensors are
    // A fused ReLU, if `relu_mask` is set. The mask has one byte per element of the result. The
    // forward pass adds bias[filter], and sets the byte to 0xff where the sum is at most 0 and to 0
    // elsewhere; backward-data reads the mask. Both store 0 for an element whose byte is nonzero.
    const float *bias;
    uint8_t *relu_mask;
} ws_conv_tensors;

typedef struct {
    ws_layout layout;
    // Given the layer and the pass, fills in the rest of `plan`. It does not write context.variant.
    // Returns false after reporting an error.
    bool (*create_plan)(ws_kernel_context context, ws_conv_plan *plan);
    // Enqueues the pass on context.stream.
    void (*enqueue)(ws_kernel_context context, const ws_conv_plan *plan, ws_conv_tensors tensors);
    void (*destroy_plan)(ws_conv_plan *plan); // optional; called after every `create_plan`
} ws_conv_algorithm;

// With these maxima, the product of two counts or of two lengths cannot overflow int64_t.
enum { WS_MAX_LAYER_COUNT = INT32_MAX, WS_MAX_LAYER_LENGTH = 1 << 20 };

// Returns nullptr if the layer is valid, and otherwise an error message that names its fields.
WS_EXTERN_C const char *ws_validate_layer(ws_layer layer);

// Follows an algorithm's name in its error message for a layer that fails ws_is_plain_layer.
#define WS_PLAIN_LAYERS_ONLY                                                                       \
    "supports only width = size, kernel_width = kernel, pad_width = pad, dilation = 1 and "        \
    "groups = 1"

// The outputs, along one axis, for which a tap is inside the image.
typedef struct {
    int64_t first, count;
} ws_output_range;

static inline ws_output_range ws_get_output_range(ws_layer_axis axis, int64_t tap) {
    int64_t padding = axis.pad - tap * axis.dilation, output_count = ws_count_outputs(axis);
    int64_t first = padding > 0 ? (padding - 1) / axis.stride + 1 : 0;
    int64_t end = (axis.size + padding + axis.stride - 1) / axis.stride;
    end = end < output_count ? end : output_count;
    ws_output_range range = {first, end > first ? end - first : 0};
    return range;
}

// The flops of one pass without the multiplications by padding, which a kernel may skip. Every
// algorithm that does not transform its operands executes at least this many.
WS_EXTERN_C double ws_count_unpadded_flops(ws_layer layer);

#endif
