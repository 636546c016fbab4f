// Packs B for the split-FP16 implicit GEMM.
#include "cases/kernels/gemm/split_fp16/pack.cuh"

#include "cases/kernels/conv/implicit_gemm/patch.cuh"

template <bool HAS_PATCHES>
struct pack_source {
    ws_im2col_view view;
    ws_fast_divisor padded_columns; // of one group
    bool is_vectorized;
    ws_patch_plan patch;
};

#if WS_ARCH_SM80

WS_DEVICE ws_im2col_coord shuffle_coord(ws_im2col_coord coord, int lane) {
    return {__shfl_sync(WS_FULL_MASK, coord.offset, lane),
            __shfl_sync(WS_FULL_MASK, coord.mask, lane)};
}

// ws_pack_strip loads the columns of B through this overload, in the k order of ws_gather_loader.
// Each lane computes the coordinates of one column and of two k elements for its warp.
template <bool, bool HAS_PATCHES>
WS_DEVICE void ws_load_pack_fragment(const pack_source<HAS_PATCHES> &b, int, int, int first_column,
                                     int k_tile, ws_pack_fragment &fragment) {
    asm volatile("" : "+r"(first_column)); // prevents hoisting of the accessors, which would spill
    int lane = threadIdx.x % WS_WARP_SIZE;
    const ws_im2col_axis &columns = b.view.columns;
    auto [group, column] = ws_fast_divmod(first_column + lane % WS_STRIP_SIZE, b.padded_columns);
    // Columns past the end repeat the last pixel block; see keeps_pixel_blocks_whole in plan.cu.
    ws_im2col_coord column_coord = ws_get_group_coord(
        b.view, columns, group, column - (column < columns.count ? 0 : columns.plane_area.value));
    ws_im2col_accessor accessors[4];
    for (int i = 0; i < 4; i++)
        accessors[i] = ws_make_im2col_accessor(
            b.view.base, shuffle_coord(column_coord, lane / WS_PACK_LANES_K * 4 + i));
#pragma unroll
    for (int half = 0; half < 2; half++) {
        int k = half * WS_WARP_SIZE + lane;
        ws_im2col_coord k_coord =
            ws_get_im2col_coord(b.view.rows, HAS_PATCHES ? ws_get_original_k(b.patch, k_tile, k)
                                                         : k_tile * WS_TILE_K + k);
#pragma unroll
        for (int quad_lane = 0; quad_lane < 4; quad_lane++) {
            ws_im2col_coord coord = shuffle_coord(
                k_coord, ws_get_gather_k_index(b.is_vectorized, quad_lane, lane % WS_PACK_LANES_K));
            for (int i = 0; i < 4; i++)
                fragment[i][2 * quad_lane + half] = accessors[i].load_masked(coord);
        }
    }
}

#endif

template <bool HAS_PATCHES>
static void enqueue_pack(const ws_implicit_gemm_plan &plan, cudaStream_t stream) {
    pack_source<HAS_PATCHES> source = {plan.views.b, plan.padded_columns, plan.is_vectorized,
                                       plan.patch};
    ws_split_fp16_enqueue_pack(&plan.pack_plan, source, source, stream);
}

void ws_implicit_gemm_enqueue_pack(const ws_implicit_gemm_plan &plan, cudaStream_t stream) {
    (plan.tiling.tile.has_patches ? enqueue_pack<true> : enqueue_pack<false>)(plan, stream);
}
