#include "cases/sparse-gemm/panels.cuh"

#include "cases/kernels/common/ceil_div.h"

#include <stdlib.h>

static int compare_longest_first(const void *left, const void *right) {
    const ws_row_panel *a = (const ws_row_panel *)left, *b = (const ws_row_panel *)right;
    return a->row_length != b->row_length ? b->row_length - a->row_length
                                          : a->first_row - b->first_row;
}

bool ws_create_panel_table(ws_kernel_context context, const ws_sparse_problem *problem,
                           int panel_rows, ws_panel_table *table) {
    ws_sparse_shape shape = problem->shape;
    auto [offsets, columns] = problem->host;
    size_t panel_count = ws_ceil_div(shape.m, panel_rows),
           bytes = panel_count * sizeof(ws_row_panel);
    auto *panels = (ws_row_panel *)ws_allocate_host(context, bytes);
    if (!panels)
        return false;
    for (size_t i = 0; i < panel_count; i++) {
        const int32_t *range = &offsets[i * panel_rows / shape.block];
        int block_count = range[1] - range[0];
        panels[i] = {(int)(i * panel_rows), range[0]};
        if (!block_count)
            continue;
        int64_t last_block_width = ws_sparse_extent(shape.k, shape.block, columns[range[1] - 1]);
        panels[i].row_length = (int)((block_count - 1) * shape.block + last_block_width);
        panels[i].first_block_column = columns[range[0]];
    }
    qsort(panels, panel_count, sizeof *panels, compare_longest_first);
    *table = {(const ws_row_panel *)ws_sparse_upload(context, panels, bytes),
              problem->device.columns, problem->log_block_size};
    return table->panels;
}
