// The tilings of the skinny GEMM. Every size but `split_k_slices` is a power of two, so that one
// kernel can take the tile shape as a run-time parameter.
#ifndef CASES_KERNELS_GEMM_SKINNY_TILING_H
#define CASES_KERNELS_GEMM_SKINNY_TILING_H

#include "cases/kernels/gemm/kernel.h"

enum { WS_SKINNY_STAGES = 4, WS_SKINNY_MAX_THREADS = 256 };

typedef struct {
    // The subtile of C that one thread computes (1 x 4 or 4 x 4), or that one
    // warp computes (16 x 16).
    int subtile_m, subtile_n;
    // log2 of a block's subtiles along m, along n and along k (sliced-K), and of the k-tile size.
    int log_subtiles_m, log_subtiles_n, log_k_slices, log_tile_k;
    int split_k_slices; // blocks along k
} ws_skinny_tiling;

#define WS_SKINNY_MAX_REGISTERS(subtile_m) ((subtile_m) > 1 ? 80 : 48)

WS_HOST_DEVICE int ws_skinny_get_tile_m(ws_skinny_tiling tiling) {
    return tiling.subtile_m << tiling.log_subtiles_m;
}

WS_HOST_DEVICE int ws_skinny_get_tile_n(ws_skinny_tiling tiling) {
    return tiling.subtile_n << tiling.log_subtiles_n;
}

WS_HOST_DEVICE bool ws_skinny_uses_warp_mma(ws_skinny_tiling tiling) {
    return tiling.subtile_m >= 16;
}

WS_HOST_DEVICE int ws_skinny_get_thread_count(ws_skinny_tiling tiling) {
    return (ws_skinny_uses_warp_mma(tiling) ? 32 : 1)
           << (tiling.log_subtiles_m + tiling.log_subtiles_n + tiling.log_k_slices);
}

// Rows are padded to avoid bank conflicts. The padding also holds the elements that
// load_shifted_tile shifts past the end of a row.
enum { WS_SKINNY_A_PADDING = 4, WS_SKINNY_B_PADDING = 8 };

WS_HOST_DEVICE int ws_skinny_get_a_pitch(ws_skinny_tiling tiling) {
    return (1 << tiling.log_tile_k) + WS_SKINNY_A_PADDING;
}

WS_HOST_DEVICE int ws_skinny_get_b_pitch(ws_skinny_tiling tiling) {
    return ws_skinny_get_tile_n(tiling) +
           (ws_skinny_uses_warp_mma(tiling) ? WS_SKINNY_B_PADDING : 0);
}

WS_HOST_DEVICE int ws_skinny_get_stage_floats(ws_skinny_tiling tiling) {
    return ws_skinny_get_tile_m(tiling) * ws_skinny_get_a_pitch(tiling) +
           (ws_skinny_get_b_pitch(tiling) << tiling.log_tile_k);
}

// The widest aligned vector, in elements, for rows that are `pitch` elements apart.
WS_HOST_DEVICE int ws_skinny_get_vector_width(int64_t pitch) {
    return pitch % 2 ? 1 : pitch % 4 ? 2 : 4;
}

// The k-tiles in one split-K slice.
WS_HOST_DEVICE int ws_skinny_count_k_tiles(ws_skinny_tiling tiling, int64_t k) {
    return (int)(((k - 1) >> tiling.log_tile_k) / tiling.split_k_slices + 1);
}

WS_EXTERN_C int ws_skinny_get_shared_bytes(ws_skinny_tiling tiling, int64_t k);

// Each candidate's parameters are a ws_skinny_tiling.
WS_EXTERN_C void ws_skinny_offer_tilings(ws_candidate_list *list, ws_gemm_shape shape,
                                         bool has_fp64_mma);

#endif
