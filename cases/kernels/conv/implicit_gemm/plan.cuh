// The plan of the split-FP16 implicit GEMM, over the views of views.cuh. A first kernel packs B. A
// is never materialized: the consumer warps load it from its tensor, and scale and split it in
// registers.
#ifndef CASES_KERNELS_CONV_IMPLICIT_GEMM_PLAN_CUH
#define CASES_KERNELS_CONV_IMPLICIT_GEMM_PLAN_CUH

#include "cases/kernels/conv/implicit_gemm/views.cuh"
#include "cases/kernels/gemm/split_fp16/plan.cuh"

struct ws_implicit_gemm_tile {
    int m, n;
    bool has_patches; // A is staged in shared memory; see patch.cuh
};
constexpr ws_implicit_gemm_tile WS_IMPLICIT_GEMM_TILES[] = {
    {128, 64}, {128, 96}, {128, 128}, {192, 32}, {192, 48}, {192, 64}, {192, 64, true}};

// The parameters that the tuner selects.
struct ws_implicit_gemm_tiling {
    ws_implicit_gemm_tile tile; // one of WS_IMPLICIT_GEMM_TILES
    int split_k_slices;         // an upper bound
    int fold_factor;            // see ws_make_gemm_views
    bool is_transposed;
};

// The padding holds a pixel's scale, and puts eight consecutive pixels in different banks.
constexpr int WS_PATCH_PIXEL_BYTES = WS_PACKED_ROW_BYTES + 16;
constexpr int WS_MAX_PATCH_STAGES = 4; // of B

// A patch is a block of WS_TILE_K channels of the consecutive pixels that a tile's windows cover. A
// k-tile is one tap of one block, and the taps of a block are consecutive.
struct ws_patch_plan : ws_patch_view {
    int block_count;
    int pixel_count; // per patch
    int round_taps;  // between the start and the end of a round of staging
    int stage_count; // of B
};

// Output tiles are in row-major order, one group after another. The first `unsplit_tiles` fill
// whole waves. The rest would leave SMs idle, so they use split-K. A work tile is an unsplit tile,
// or one split-K slice of a tile.
struct ws_implicit_gemm_plan {
    ws_gemm_views views;
    ws_implicit_gemm_tiling tiling;
    ws_patch_plan patch; // if the tile has patches
    bool is_vectorized;  // A is loaded as float4 along k
    int k_tiles, split_k_slices, slice_k_tiles;
    ws_fast_divisor tiles_m, tiles_n; // of one group
    ws_fast_divisor split_tiles;      // the tiles that use split-K
    int unsplit_tiles, work_tile_count, block_count;

    // Each slice's partial result is a column-major matrix. It covers `split_rows` rows, from
    // `first_split_row` on, of the groups' matrices C, which are padded to whole tiles and stacked.
    ws_im2col_view partial_view;
    int first_split_row;
    ws_fast_divisor split_rows, padded_rows, padded_columns; // the last two of one group
    unsigned partial_bytes;                                  // per slice

    ws_split_fp16_plan pack_plan; // the rows of its operand `a` are the groups' columns of B
    size_t scales_offset, partials_offset, workspace_bytes;
    float min_output_ratio; // see ws_rows_need_recompute

    // A zero that is opaque to the compiler. For a literal it clears two registers with one 64-bit
    // instruction, which stalls until the wgmma completes.
    float zero;
};

// Takes a plan whose tensors and workspace are bound.
void ws_implicit_gemm_enqueue_pack(const ws_implicit_gemm_plan &plan, cudaStream_t stream);

void ws_implicit_gemm_enqueue(ws_implicit_gemm_plan plan, ws_conv_tensors tensors,
                              cudaStream_t stream);

#endif
