// Row panels: the rows of a block-sparse A that one tile of C needs, without the zero blocks.
#ifndef CASES_SPARSE_GEMM_PANELS_CUH
#define CASES_SPARSE_GEMM_PANELS_CUH

#include "cases/sparse-gemm/kernel.h"

// row_length counts the in-bounds columns of the panel's nonzero blocks.
struct alignas(16) ws_row_panel {
    int first_row, first_block, row_length;
    int first_block_column; // avoids a dependent load before the first k-tile
};

// Where the elements at one position of a panel's rows are stored.
struct ws_panel_location {
    int64_t a_offset; // in A's values, for the panel's first row
    int k_index;      // their column in A, and row in B
};

// A's pattern in device memory, divided into panels.
struct ws_panel_table {
    const ws_row_panel *panels; // longest first, so that the short ones balance the SMs' load
    const int32_t *block_columns;
    int log_block_size;

    // Both require position < panel.row_length. A kernel can load `block_column` ahead of its use.
    __device__ int load_block_column(ws_row_panel panel, unsigned position) const {
        unsigned block_offset = position >> log_block_size;
        return block_offset ? block_columns[panel.first_block + block_offset]
                            : panel.first_block_column;
    }
    __device__ ws_panel_location locate(ws_row_panel panel, unsigned position,
                                        int block_column) const {
        unsigned mask = (1U << log_block_size) - 1, column_in_block = position & mask;
        int64_t block = panel.first_block + (position >> log_block_size);
        return {(block << 2 * log_block_size) +
                    (((panel.first_row & mask) << log_block_size) + column_in_block),
                (block_column << log_block_size) + (int)column_in_block};
    }
};

// Uploads the panels of `panel_rows` rows, which must divide the block size. Returns false after
// reporting a failure.
bool ws_create_panel_table(ws_kernel_context context, const ws_sparse_problem *problem,
                           int panel_rows, ws_panel_table *table);

#endif
