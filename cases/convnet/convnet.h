// The case `convnet`: a whole convolutional network. Each layer is a convolution plus a bias,
// followed in all but the last layer by a fused ReLU and max pooling. A fully connected layer is a
// convolution whose kernel is as large as its input.
//
// In these names, `sums` are the pre-activations (the output of the convolution), and `decisions`
// are the ReLU mask and argmax indices.
#ifndef CASES_CONVNET_CONVNET_H
#define CASES_CONVNET_CONVNET_H

#include "cases/conv/conv.h"

// Parameter indices.
enum { CONVNET_NET, CONVNET_PASS, CONVNET_BATCH, CONVNET_RESIDENCY };
// The values of the parameter `weights`.
enum { CONVNET_TRANSFERRED, CONVNET_RESIDENT };
// The parameter `pass` is a ws_pass or CONVNET_TOTAL.
enum { CONVNET_PASSES = WS_BACKWARD_FILTER + 1, CONVNET_TOTAL = CONVNET_PASSES };

enum {
    CONVNET_LAYERS = 8,
    CONVNET_LAST = CONVNET_LAYERS - 1,
    CONVNET_FIRST_DENSE = 5, // the index of the first fully connected layer
    CONVNET_POOL_STRIDE = 2,
    CONVNET_MOST_BATCH = 4096, // the maximum batch, which keeps tensors below 2^31 elements
};

// An element of `decisions` is the row-major index of the maximum in its pooling window, or this
// value if the ReLU set the output to zero.
enum { CONVNET_ZERO_WON = 0xff };

typedef struct {
    ws_layer shape;
    int window;               // the pooling window size; 1 without pooling
    ws_extents sums, outputs; // before and after pooling
} ws_net_layer;

typedef struct {
    ws_net_layer layers[CONVNET_LAYERS];
} ws_net;

WS_EXTERN const char *const ws_net_names[];
WS_EXTERN ws_net ws_net_of(const int64_t *params);

// ---- The problem's buffers ----

// The first buffer indices of every pass. Weights and biases have one buffer per layer.
enum {
    CONVNET_IMAGES,
    CONVNET_WEIGHTS,
    CONVNET_BIASES = CONVNET_WEIGHTS + CONVNET_LAYERS,
    CONVNET_COMMON_BUFFERS = CONVNET_BIASES + CONVNET_LAYERS,
};

// The indices of the remaining buffers. An index is 0 if the pass has no such buffer.
typedef struct {
    int score_gradient; // the input of the backward passes
    int scores;
    int first_gradient;                   // of layer 0's `sums`: the output of backward-data
    int bias_gradients, weight_gradients; // the first of CONVNET_LAYERS buffers
    int decisions;                        // WS_EVIDENCE: all layers, laid out as in ws_net_state
} ws_net_buffers;

WS_EXTERN ws_net_buffers ws_net_buffers_of(const int64_t *params);

// ---- Intermediate tensors, which the passes share ----

// Without pooling, `sums` aliases `outputs`, and `sum_gradient` aliases `output_gradient`. With
// pooling, `sum_gradient` aliases `sums`, which no later pass reads.
typedef struct {
    void *sums, *outputs, *sum_gradient, *output_gradient;
    uint8_t *decisions; // one byte per output
} ws_layer_state;

typedef struct {
    ws_layer_state layers[CONVNET_LAYERS];
    size_t decision_bytes; // all layers' `decisions` are at the start of the memory
    size_t bytes;
} ws_net_state;

static inline size_t ws_aligned_size(size_t bytes) {
    return (bytes + 255) / 256 * 256;
}

// Lays out the state in `memory`, aligned to 256 bytes. If `memory` is NULL, only the sizes are
// valid.
WS_EXTERN ws_net_state ws_net_state_in(void *memory, const ws_net *net, size_t element_bytes);

WS_EXTERN const ws_oracle ws_convnet_oracle;
// Returns the size of the oracle's scratch memory: the state in FP64, followed by the number of
// mismatched `decisions`.
WS_EXTERN size_t ws_convnet_oracle_bytes(const ws_net *net);

#endif
