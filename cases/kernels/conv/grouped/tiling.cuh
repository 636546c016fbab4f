// Turns the parameters that the tuner searches over into a plan of the grouped kernels.
#ifndef CASES_KERNELS_CONV_GROUPED_TILING_CUH
#define CASES_KERNELS_CONV_GROUPED_TILING_CUH

#include "cases/kernels/conv/grouped/plan.cuh"

struct ws_grouped_tiling {
    int variant_index;
    int is_strip_vertical;
    int max_threads;
    int stage_images;
    int max_tile_groups; // the threads that this leaves take further images
    int max_block_count; // the bands and the images are divided among blocks up to this
};

static inline ws_grouped_variant ws_get_grouped_variant(ws_pass pass, int index) {
    return pass == WS_BACKWARD_FILTER ? WS_FILTER_GRADIENT_VARIANTS[index]
                                      : WS_CORRELATION_VARIANTS[index];
}

// Returns false if the variant cannot run the pass, or a tile exceeds `max_shared_bytes`. It does
// not allocate the partial results of split-K.
bool ws_make_grouped_plan(ws_layer layer, ws_pass pass, ws_grouped_tiling tiling,
                          int max_shared_bytes, ws_grouped_plan *plan);

#endif
