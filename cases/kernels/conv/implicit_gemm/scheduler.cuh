// The tile scheduler of the split-FP16 implicit GEMM, and the tables in which three helper warps
// precompute a work tile's addresses for the consumer warps.
#ifndef CASES_KERNELS_CONV_IMPLICIT_GEMM_SCHEDULER_CUH
#define CASES_KERNELS_CONV_IMPLICIT_GEMM_SCHEDULER_CUH

#include "cases/kernels/conv/implicit_gemm/plan.cuh"
#include "cases/kernels/gemm/split_fp16/mainloop.cuh"
#include "cases/kernels/gemm/split_fp16/split.cuh"

#if WS_ARCH_SM80

struct ws_work_tile {
    int group, row, column; // of the tile's first element
    ws_k_range k_tiles;
    int slice; // the split-K slice, or -1 for an unsplit tile
};

// An index past the end returns the last work tile.
WS_DEVICE ws_work_tile ws_get_work_tile(const ws_implicit_gemm_plan &plan, int work_index) {
    ws_work_tile work = {.k_tiles = {0, plan.k_tiles}, .slice = -1};
    work_index = min(work_index, plan.work_tile_count - 1);
    if (work_index >= plan.unsplit_tiles) {
        auto [slice, split_tile] =
            ws_fast_divmod(work_index - plan.unsplit_tiles, plan.split_tiles);
        work.slice = slice;
        work.k_tiles = {slice * plan.slice_k_tiles,
                        min((slice + 1) * plan.slice_k_tiles, plan.k_tiles)};
        work_index = plan.unsplit_tiles + split_tile;
    }
    auto [stacked_row, tile_column] = ws_fast_divmod(work_index, plan.tiles_n);
    auto [group, tile_row] = ws_fast_divmod(stacked_row, plan.tiles_m);
    work.group = group;
    work.row = tile_row * plan.tiling.tile.m;
    work.column = tile_column * plan.tiling.tile.n;
    return work;
}

// The row of the packed B that holds the tile's first column.
WS_DEVICE int ws_get_packed_column(const ws_implicit_gemm_plan &plan, ws_work_tile work) {
    return (plan.views.b.group_stride ? work.group * (int)plan.padded_columns.value : 0) +
           work.column;
}

// The data that the consumers need for a work tile's epilogue.
template <int TILE_M, int TILE_N>
struct alignas(16) ws_epilogue_table {
    ws_im2col_coord rows[TILE_M], columns[TILE_N]; // in C, or in a slice's partial result
    float inverse_scales[TILE_N];
    intptr_t output_address;
    float b_max_abs; // over the tile's columns of B
};

// If a column's inverse scale underflows as a single factor, `b_max_abs` becomes infinite, which
// makes the guard recompute the tile.
template <int TILE_M, int TILE_N>
WS_DEVICE void ws_fill_column_scales(const ws_implicit_gemm_plan &plan, ws_work_tile work,
                                     ws_epilogue_table<TILE_M, TILE_N> *table) {
    const ws_scale_info *column_scales = ws_get_scale_info(
        plan.pack_plan.a, plan.unsplit_tiles ? 0 : work.slice, ws_get_packed_column(plan, work));
    float max_abs = 0;
    ws_griddepcontrol_wait();
#pragma unroll
    for (int first_column = 0; first_column < TILE_N; first_column += WS_WARP_SIZE) {
        int i = min(first_column + (int)threadIdx.x % WS_WARP_SIZE, TILE_N - 1);
        ws_scale_info scale_info = column_scales[i];
        float inverse_scale = table->inverse_scales[i] =
            scale_info.inverse_scale[0] * scale_info.inverse_scale[1];
        max_abs = ws_max_nan(max_abs, inverse_scale == 0 && scale_info.half_max_abs != 0
                                          ? INFINITY
                                          : 2 * scale_info.half_max_abs * inverse_scale);
    }
    table->b_max_abs = __uint_as_float(__reduce_max_sync(WS_FULL_MASK, __float_as_uint(max_abs)));
}

// Stores get_value(i) in each element i of `array`. All lanes of a warp must call it.
template <typename Element, int COUNT, typename GetValue>
WS_DEVICE void ws_fill_array(Element (&array)[COUNT], GetValue get_value) {
#pragma unroll 2
    for (int i = threadIdx.x % WS_WARP_SIZE; i < COUNT; i += WS_WARP_SIZE)
        array[i] = get_value(i);
}

// One helper warp fills in the table's rows, and another its columns.
template <int TILE_M, int TILE_N>
WS_DEVICE void ws_fill_epilogue_table(const ws_implicit_gemm_plan &plan, int work_index,
                                      bool fills_rows, ws_epilogue_table<TILE_M, TILE_N> *table) {
    ws_work_tile work = ws_get_work_tile(plan, work_index);
    const ws_im2col_view &output = work.slice < 0 ? plan.views.c : plan.partial_view;
    if (fills_rows) {
        ws_fill_array(table->rows, [&](int i) {
            return ws_get_group_coord(output, output.rows, work.group, work.row + i);
        });
        table->output_address =
            ws_add_address_offset(output.base, max(work.slice, 0) * plan.partial_bytes);
    } else {
        ws_fill_array(table->columns,
                      [&](int i) { return ws_get_im2col_coord(output.columns, work.column + i); });
        ws_fill_column_scales(plan, work, table);
    }
}

// The first of the two tile rows, 8 apart, in which a consumer thread has accumulators.
WS_DEVICE int ws_get_thread_row() {
    return threadIdx.x / WS_WARP_SIZE * 16 + threadIdx.x % WS_WARP_SIZE / 4;
}

#endif
#endif
